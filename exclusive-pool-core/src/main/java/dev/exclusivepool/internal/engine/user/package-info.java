/** Turns routes into users, and keeps what the settings and the directory say of them. */
@NullMarked
package dev.exclusivepool.internal.engine.user;

import org.jspecify.annotations.NullMarked;
