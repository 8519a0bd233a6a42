/** H2. */
@NullMarked
package dev.exclusivepool.internal.jdbc.db.h2;

import org.jspecify.annotations.NullMarked;
