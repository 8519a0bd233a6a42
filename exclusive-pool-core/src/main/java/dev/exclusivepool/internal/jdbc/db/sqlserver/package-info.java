/** SQL Server. */
@NullMarked
package dev.exclusivepool.internal.jdbc.db.sqlserver;

import org.jspecify.annotations.NullMarked;
