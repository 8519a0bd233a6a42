package dev.exclusivepool.boot.lifecycle;

import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.RealtimePoolProperties;
import dev.exclusivepool.boot.settings.HikariSettings;
import dev.exclusivepool.boot.settings.NamedPools;
import dev.exclusivepool.boot.settings.OnPoolType;
import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.net.WireSocketFactory;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.Driver;
import java.util.List;
import java.util.ServiceLoader;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.aot.hint.TypeReference;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** What the starter needs in an application that is processed ahead of time, or compiled to a native image. */
public final class AheadOfTime implements RuntimeHintsRegistrar {
    /** The records that are bound, or whose keys are listed, by reflection. */
    private static final List<Class<?>> SETTINGS = List.of(
            ExclusivePoolProperties.class,
            ExclusivePoolProperties.User.class,
            ExclusivePoolProperties.SharedLogin.class,
            ExclusivePoolProperties.Replicas.class,
            ExclusivePoolProperties.Tenants.class,
            RealtimePoolProperties.class,
            RealtimePoolProperties.OwnCap.class,
            RealtimePoolProperties.Shared.class,
            HikariSettings.class,
            OnPoolType.Switch.class,
            OnPoolType.Tenancy.class);

    /** Ours with fields that are updated atomically, and others' that keep what the pool needs behind no getter. */
    private static final List<String> PRIVATE_FIELDS = List.of(
            "dev.exclusivepool.internal.engine.model.Slot",
            "org.hibernate.id.enhanced.SequenceStyleGenerator",
            "org.hibernate.id.enhanced.TableGenerator",
            "org.postgresql.core.QueryExecutorBase",
            "org.postgresql.core.v3.QueryExecutorImpl",
            "org.postgresql.jdbc.TypeInfoCache",
            "org.springframework.orm.jpa.AbstractEntityManagerFactoryBean");

    private static final String OPTIMIZER = "org.hibernate.id.enhanced.Optimizer";

    @Override
    public void registerHints(RuntimeHints hints, @Nullable ClassLoader loader) {
        SETTINGS.forEach(type -> hints.reflection()
                .registerType(type, MemberCategory.INVOKE_DECLARED_CONSTRUCTORS, MemberCategory.INVOKE_PUBLIC_METHODS));
        // Drivers make these by name.
        constructible(hints, WireSocketFactory.class.getName());
        if (ClassUtils.isPresent("com.mysql.cj.jdbc.Driver", loader)) {
            constructible(hints, Database.class.getPackageName() + ".mysql.MySqlSocketFactory");
        }
        ServiceLoader.load(Driver.class, loader).stream()
                .forEach(driver -> constructible(hints, driver.type().getName()));
        PRIVATE_FIELDS.forEach(
                type -> hints.reflection().registerTypeIfPresent(loader, type, MemberCategory.ACCESS_DECLARED_FIELDS));

        // For Boot's DataSourceBuilder.
        hints.reflection()
                .registerType(
                        ExclusiveDataSource.class,
                        MemberCategory.INVOKE_PUBLIC_CONSTRUCTORS,
                        MemberCategory.INVOKE_PUBLIC_METHODS);
        // Blocks of ids for each user.
        if (ClassUtils.isPresent(OPTIMIZER, loader)) {
            hints.proxies().registerJdkProxy(TypeReference.of(OPTIMIZER));
            hints.reflection().registerType(TypeReference.of(OPTIMIZER), MemberCategory.INVOKE_PUBLIC_METHODS);
        }
        // The rows of an array that is read after its connection's return.
        hints.resources().registerResourceBundle("com.sun.rowset.RowSetResourceBundle");
        hints.resources().registerPattern("javax/sql/rowset/rowset.properties");
        constructible(hints, "com.sun.rowset.RowSetFactoryImpl");
        constructible(hints, "com.sun.rowset.providers.RIOptimisticProvider");
    }

    private static void constructible(RuntimeHints hints, String type) {
        hints.reflection().registerType(TypeReference.of(type), MemberCategory.INVOKE_PUBLIC_CONSTRUCTORS);
    }

    /** The beans were chosen at build time, so a setting that would choose others must not pass unnoticed. */
    public static void checkPools(ConfigurableListableBeanFactory beans, Environment environment) {
        if (!OnPoolType.isEnabled(environment, ExclusivePoolProperties.PREFIX)) {
            throw changedSinceBuild(ExclusivePoolProperties.PREFIX + ".enabled");
        }
        for (String name : NamedPools.enabled(environment)) {
            if (!beans.containsBeanDefinition(NamedPools.poolBean(name))) {
                throw changedSinceBuild(NamedPools.prefixOf(name));
            }
        }
        NamedPools.refuseUnknownKeys(environment);
    }

    public static InvalidSettingException changedSinceBuild(String key) {
        return new InvalidSettingException(
                key
                        + " decides which beans there are, and differs from when the application was processed ahead of time.",
                "Build the application again with this setting.");
    }
}
