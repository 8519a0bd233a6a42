/** What the pool needs to know of a database. Each has one package below this one. */
@NullMarked
package dev.exclusivepool.internal.jdbc.db;

import org.jspecify.annotations.NullMarked;
