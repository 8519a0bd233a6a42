/** Opens a DolphinDB pool from the keys. Applications use nothing here. */
@NullMarked
package dev.exclusivepool.boot.dolphindb;

import org.jspecify.annotations.NullMarked;
