/** MariaDB and MySQL, through either driver. */
@NullMarked
package dev.exclusivepool.internal.jdbc.db.mysql;

import org.jspecify.annotations.NullMarked;
