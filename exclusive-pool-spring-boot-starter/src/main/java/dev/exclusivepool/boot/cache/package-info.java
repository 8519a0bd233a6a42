/** Keeps users apart in Spring's caches. */
@NullMarked
package dev.exclusivepool.boot.cache;

import org.jspecify.annotations.NullMarked;
