package dev.exclusivepool.boot.hibernate;

import dev.exclusivepool.Route;
import org.springframework.beans.factory.config.DestructionAwareBeanPostProcessor;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;

/**
 * Lets Hibernate's {@code create-drop}, Boot's default on an embedded database, drop the schema as the user who created
 * it. The application has no place to bind that route. Hibernate ignores the second close that follows.
 */
public final class SchemaDropRoute implements DestructionAwareBeanPostProcessor {
    @Override
    public boolean requiresDestruction(Object bean) {
        return bean instanceof AbstractEntityManagerFactoryBean jpa
                && "create-drop".equals(jpa.getJpaPropertyMap().get("hibernate.hbm2ddl.auto"));
    }

    @Override
    public void postProcessBeforeDestruction(Object bean, String name) {
        Route.defaultUser().run(((AbstractEntityManagerFactoryBean) bean)::destroy);
    }
}
