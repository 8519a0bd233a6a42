/** The pool for any JDBC driver, as a {@code DataSource} and for tasks. Start from {@link ExclusiveDataSource}. */
@NullMarked
package dev.exclusivepool.jdbc;

import org.jspecify.annotations.NullMarked;
