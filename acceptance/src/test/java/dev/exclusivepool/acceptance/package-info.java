@NullMarked
package dev.exclusivepool.acceptance;

import org.jspecify.annotations.NullMarked;
