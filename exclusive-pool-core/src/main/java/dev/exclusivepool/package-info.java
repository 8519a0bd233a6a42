/** The words that programs use: pools, routes, tasks, caps, snapshots and errors. */
@NullMarked
package dev.exclusivepool;

import org.jspecify.annotations.NullMarked;
