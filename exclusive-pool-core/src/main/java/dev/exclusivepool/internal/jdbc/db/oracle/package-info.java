/** Oracle. */
@NullMarked
package dev.exclusivepool.internal.jdbc.db.oracle;

import org.jspecify.annotations.NullMarked;
