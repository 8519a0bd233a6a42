/** Any database that has no package of its own. */
@NullMarked
package dev.exclusivepool.internal.jdbc.db.generic;

import org.jspecify.annotations.NullMarked;
