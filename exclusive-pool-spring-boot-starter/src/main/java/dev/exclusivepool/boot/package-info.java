/** Spring Boot auto-configuration: {@code exclusive.pool.*} and {@code realtime.pool.*} in, beans out. */
@NullMarked
package dev.exclusivepool.boot;

import org.jspecify.annotations.NullMarked;
