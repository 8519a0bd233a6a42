/** Decides who gets which slot or place next, and says what holds the others up. */
@NullMarked
package dev.exclusivepool.internal.engine.match;

import org.jspecify.annotations.NullMarked;
