/** Opens, checks and closes connections in the background, and ends waits and pools. */
@NullMarked
package dev.exclusivepool.internal.engine.life;

import org.jspecify.annotations.NullMarked;
