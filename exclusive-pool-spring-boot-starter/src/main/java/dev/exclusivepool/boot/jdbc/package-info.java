/** Puts a JDBC pool where Boot would put HikariCP. Applications use nothing here. */
@NullMarked
package dev.exclusivepool.boot.jdbc;

import org.jspecify.annotations.NullMarked;
