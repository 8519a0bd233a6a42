/** Runs tasks and fan-outs. Applications with their own connector start at {@code Pools}. */
@NullMarked
package dev.exclusivepool.task;

import org.jspecify.annotations.NullMarked;
