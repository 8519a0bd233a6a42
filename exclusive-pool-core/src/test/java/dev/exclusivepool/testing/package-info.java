/**
 * Real servers for tests and benchmarks, started from the installed binaries on loopback, and the means to break and
 * watch them from outside the pool.
 *
 * <p>Start a server in a test or a {@code @BeforeAll} method, not in a field's initializer, and close it with {@code
 * @AutoClose}: where it is not installed, {@code start()} skips the test, or with {@code CI=true} fails it.
 */
@NullMarked
package dev.exclusivepool.testing;

import org.jspecify.annotations.NullMarked;
