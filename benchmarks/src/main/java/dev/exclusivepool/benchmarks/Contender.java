package dev.exclusivepool.benchmarks;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import io.agroal.api.AgroalDataSource;
import io.agroal.api.configuration.supplier.AgroalDataSourceConfigurationSupplier;
import io.micrometer.core.instrument.MeterRegistry;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import javax.sql.DataSource;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

/** A pool of eight over the {@link IdleDriver}. Ours comes from the starter, caps and meters on; peers have no meters. */
record Contender(DataSource dataSource, AutoCloseable owner) {
    static final int SIZE = 8;
    static final String OURS = "Exclusive Pool";
    static final String HIKARI = "HikariCP";
    static final String AGROAL = "Agroal";

    /** Longer than any run, so that a starved caller shows as a long wait and not as an error. */
    private static final Duration PATIENCE = Duration.ofMinutes(10);

    static Contender open(String name) throws SQLException {
        return switch (name) {
            case OURS -> ours();
            case HIKARI -> hikari();
            case AGROAL -> agroal();
            default -> throw new IllegalArgumentException(name);
        };
    }

    private static Contender ours() {
        ConfigurableApplicationContext context = Applications.of(Application.class, false)
                .properties(
                        Applications.WITHOUT_JPA,
                        "spring.datasource.url=" + IdleDriver.URL,
                        "spring.datasource.driver-class-name=" + IdleDriver.class.getName(),
                        "exclusive.pool.count=" + SIZE,
                        "realtime.pool.enabled=true")
                .run();
        context.getBean(MeterRegistry.class)
                .get("exclusive.pool.connections.active")
                .gauge();
        return new Contender(context.getBean(DataSource.class), context);
    }

    private static Contender hikari() {
        HikariConfig config = new HikariConfig();
        config.setJdbcUrl(IdleDriver.URL);
        config.setDriverClassName(new IdleDriver().getClass().getName());
        config.setMaximumPoolSize(SIZE);
        config.setConnectionTimeout(PATIENCE.toMillis());
        HikariDataSource pool = new HikariDataSource(config);
        return new Contender(pool, pool);
    }

    private static Contender agroal() throws SQLException {
        AgroalDataSource pool = AgroalDataSource.from(new AgroalDataSourceConfigurationSupplier()
                .connectionPoolConfiguration(config -> config.initialSize(SIZE)
                        .minSize(SIZE)
                        .maxSize(SIZE)
                        .acquisitionTimeout(PATIENCE)
                        .connectionFactoryConfiguration(
                                factory -> factory.jdbcUrl(IdleDriver.URL).connectionProviderClass(IdleDriver.class))));
        // Now and then it leaves a caller waiting beside free connections, until someone else returns one.
        ScheduledExecutorService rescuer = Executors.newSingleThreadScheduledExecutor();
        Runnable borrow = () -> {
            try {
                pool.getConnection().close();
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            }
        };
        Future<?> unused = rescuer.scheduleWithFixedDelay(borrow, 100, 100, TimeUnit.MILLISECONDS);
        return new Contender(pool, () -> {
            rescuer.shutdownNow();
            pool.close();
        });
    }

    @EnableAutoConfiguration
    static class Application {}
}
