/** An ordinary Spring Data JPA application, which knows nothing of its pool. */
@NullMarked
package dev.exclusivepool.benchmarks.jpa;

import org.jspecify.annotations.NullMarked;
