package dev.exclusivepool.boot.test;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a Spring test under a user's route, from before its transaction, {@code @Sql} scripts and {@code @BeforeEach}
 * methods until after them. On a method it overrides the class's.
 */
@Documented
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.METHOD})
public @interface AsUser {
    /** The user's name; empty for the pool's default user. */
    String value() default "";
}
