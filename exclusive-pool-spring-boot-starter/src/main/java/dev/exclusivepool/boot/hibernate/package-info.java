/** Keeps Hibernate's sessions, caches and ids to the route's user. Applications use nothing here. */
@NullMarked
package dev.exclusivepool.boot.hibernate;

import org.jspecify.annotations.NullMarked;
