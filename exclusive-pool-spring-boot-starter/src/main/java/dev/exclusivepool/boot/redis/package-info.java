/** Shares the caps between an application's instances, through Redis. */
@NullMarked
package dev.exclusivepool.boot.redis;

import org.jspecify.annotations.NullMarked;
