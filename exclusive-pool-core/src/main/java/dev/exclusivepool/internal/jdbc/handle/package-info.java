/** The objects that a borrower holds. */
@NullMarked
package dev.exclusivepool.internal.jdbc.handle;

import org.jspecify.annotations.NullMarked;
