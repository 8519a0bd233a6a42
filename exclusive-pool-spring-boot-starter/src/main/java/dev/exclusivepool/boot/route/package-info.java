/** Finds the application's users and resolvers, and carries a route to other threads. Applications use nothing here. */
@NullMarked
package dev.exclusivepool.boot.route;

import org.jspecify.annotations.NullMarked;
