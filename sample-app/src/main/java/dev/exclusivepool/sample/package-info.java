/** A small application that puts the pool to work and shows it on a page. */
@NullMarked
package dev.exclusivepool.sample;

import org.jspecify.annotations.NullMarked;
