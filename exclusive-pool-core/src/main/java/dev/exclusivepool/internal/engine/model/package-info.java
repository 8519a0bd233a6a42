/** The plain state: pools, nodes, users, slots and waiters. */
@NullMarked
package dev.exclusivepool.internal.engine.model;

import org.jspecify.annotations.NullMarked;
