/** Support for an application's own tests. */
@NullMarked
package dev.exclusivepool.boot.test;

import org.jspecify.annotations.NullMarked;
