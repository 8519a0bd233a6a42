/** Refuses SQL that could reach rows which are not its user's. */
@NullMarked
package dev.exclusivepool.internal.jdbc.isolation;

import org.jspecify.annotations.NullMarked;
