/** Reads SQL and the catalog: what a statement may do, and what its names lead to. */
@NullMarked
package dev.exclusivepool.internal.jdbc.sql;

import org.jspecify.annotations.NullMarked;
