/** Opens, pauses and closes pools with their application context. Applications use nothing here. */
@NullMarked
package dev.exclusivepool.boot.lifecycle;

import org.jspecify.annotations.NullMarked;
