/** PostgreSQL, through pgjdbc. */
@NullMarked
package dev.exclusivepool.internal.jdbc.db.postgres;

import org.jspecify.annotations.NullMarked;
