package dev.exclusivepool.boot.lifecycle;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.TargetSource;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.scope.ScopedObject;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.jdbc.DataSourceUnwrapper;

/** Finds the pool behind a DataSource bean, which proxies and wrappers may hide. */
public final class DataSourceBeans {
    private DataSourceBeans() {}

    /** Null if the bean is another kind of DataSource. */
    public static @Nullable ExclusivePool<Connection> poolOf(ConfigurableListableBeanFactory beans, String name) {
        ExclusiveDataSource ours = unwrap(beans.getBean(name, DataSource.class));
        return ours == null ? null : poolOf(ours);
    }

    /** A bean in a scope, such as Spring Cloud's refresh scope, gets a new pool now and then, and the result follows. */
    @SuppressWarnings("unchecked")
    public static ExclusivePool<Connection> poolOf(ExclusiveDataSource dataSource) {
        if (!(dataSource instanceof ScopedObject)) {
            return dataSource.pool();
        }
        return ProxyFactory.getProxy(ExclusivePool.class, new TargetSource() {
            @Override
            public Class<?> getTargetClass() {
                return ExclusivePool.class;
            }

            @Override
            public Object getTarget() {
                return dataSource.pool();
            }
        });
    }

    /** Null if it is another kind of DataSource. */
    public static @Nullable ExclusiveDataSource unwrap(DataSource source) {
        return unwrap(source, ExclusiveDataSource.class);
    }

    public static <T> @Nullable T unwrap(DataSource source, Class<T> type) {
        T found = DataSourceUnwrapper.unwrap(source, type);
        try {
            // Boot asks a JDBC wrapper only for interfaces.
            return found == null && source.isWrapperFor(type) ? source.unwrap(type) : found;
        } catch (SQLException | RuntimeException cannotUnwrap) {
            return null;
        }
    }
}
