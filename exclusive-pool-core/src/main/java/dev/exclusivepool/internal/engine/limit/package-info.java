/** Counts places under the caps, the pools' maximums and what the servers allow. */
@NullMarked
package dev.exclusivepool.internal.engine.limit;

import org.jspecify.annotations.NullMarked;
