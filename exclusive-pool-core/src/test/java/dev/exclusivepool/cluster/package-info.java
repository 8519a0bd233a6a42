/** The public API on real PostgreSQL nodes that stop, restart, fill up and fall silent. */
@NullMarked
package dev.exclusivepool.cluster;

import org.jspecify.annotations.NullMarked;
