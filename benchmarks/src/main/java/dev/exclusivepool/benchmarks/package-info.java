/** Each class named {@code *Benchmark} has a main method, which {@code benchmarks/run} finds by that name. */
@NullMarked
package dev.exclusivepool.benchmarks;

import org.jspecify.annotations.NullMarked;
