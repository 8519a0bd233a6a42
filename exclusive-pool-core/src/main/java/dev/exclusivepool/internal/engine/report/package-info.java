/** Reads the engine's state for snapshots and for a shared budget. */
@NullMarked
package dev.exclusivepool.internal.engine.report;

import org.jspecify.annotations.NullMarked;
