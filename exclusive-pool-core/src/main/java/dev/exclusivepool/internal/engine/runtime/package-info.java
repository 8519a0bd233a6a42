/** The engine's lock, clock and threads, and the text of its errors. */
@NullMarked
package dev.exclusivepool.internal.engine.runtime;

import org.jspecify.annotations.NullMarked;
