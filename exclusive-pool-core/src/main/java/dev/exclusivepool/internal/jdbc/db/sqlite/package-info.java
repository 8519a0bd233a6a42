/** SQLite. */
@NullMarked
package dev.exclusivepool.internal.jdbc.db.sqlite;

import org.jspecify.annotations.NullMarked;
