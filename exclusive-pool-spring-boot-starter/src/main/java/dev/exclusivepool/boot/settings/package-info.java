/** Reads and checks the keys, ours and HikariCP's. Applications use nothing here. */
@NullMarked
package dev.exclusivepool.boot.settings;

import org.jspecify.annotations.NullMarked;
