/** Endpoints, health and meters for every pool and limiter in the application. */
@NullMarked
package dev.exclusivepool.boot.actuate;

import org.jspecify.annotations.NullMarked;
