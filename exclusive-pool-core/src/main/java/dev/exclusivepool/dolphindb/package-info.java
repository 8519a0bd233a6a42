/** The pool for DolphinDB, on the vendor's Java client. Only this package needs that client. */
@NullMarked
package dev.exclusivepool.dolphindb;

import org.jspecify.annotations.NullMarked;
