package dev.exclusivepool.internal.jdbc.session;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.slf4j.LoggerFactory;

/** A pool of one connection behind a relay, which counts its logins and round trips. */
record WatchedPool(ExclusiveDataSource dataSource, Relay relay) implements AutoCloseable {
    static final String USER = "app";
    static final String PASSWORD = "secret";

    /** Returns once the pool knows the catalog, since until then a reset hides every fault. */
    static WatchedPool open(SqlServer server, String scheme, UnaryOperator<ExclusiveDataSource.Builder> options) {
        Relay relay = Relay.to(server);
        String url = "jdbc:" + scheme + "://" + relay.node() + "/" + SqlServer.DATABASE;
        WatchedPool pool =
                new WatchedPool(options.apply(ExclusiveDataSource.builder(url)).build(settings()), relay);
        Route.defaultUser().run(() -> pool.assertFree("select 1"));
        return pool;
    }

    /** What a pool has to say at its start. */
    static List<String> notices(Supplier<ExclusiveDataSource> pool) {
        Logger log = (Logger) LoggerFactory.getLogger(Dialects.class);
        ListAppender<ILoggingEvent> lines = new ListAppender<>();
        lines.start();
        log.addAppender(lines);
        try {
            pool.get().close();
        } finally {
            log.detachAppender(lines);
        }
        return lines.list.stream().map(ILoggingEvent::getFormattedMessage).toList();
    }

    static PoolSettings settings() {
        return PoolSettings.builder()
                .defaultUser(USER, PASSWORD)
                .count(1)
                .validationTimeout(Duration.ofSeconds(20))
                .build();
    }

    void runAs(String tenant, String... statements) throws SQLException {
        try (Connection connection = Route.user(tenant).call(dataSource::getConnection)) {
            run(connection, statements);
        }
    }

    /** The pool's checks and its looks at the catalog come now and then, and may fall into one attempt. */
    void assertFree(String sql) {
        await().pollInSameThread().atMost(Duration.ofSeconds(20)).untilAsserted(() -> {
            run(dataSource, sql);
            Connection connection = dataSource.getConnection();
            run(connection, sql);
            if (!connection.getAutoCommit()) {
                connection.commit();
            }
            int before = relay.roundTrips();
            connection.close();
            dataSource.getConnection().close();
            assertThat(relay.roundTrips()).as(sql).isEqualTo(before);
        });
    }

    /** The round trips of a whole loan, beside the statement's own. */
    void assertCosts(int roundTrips, String sql) {
        await().pollInSameThread().atMost(Duration.ofSeconds(20)).untilAsserted(() -> {
            run(dataSource, sql);
            int before = relay.roundTrips();
            run(dataSource, sql);
            assertThat(relay.roundTrips() - before).as(sql).isEqualTo(1 + roundTrips);
        });
    }

    /** The change shows in the state during its loan, and not in the next. */
    void assertUndone(String state, String... change) throws SQLException {
        assertFree("select 1");
        String fresh = ask(dataSource, state);
        try (Connection connection = dataSource.getConnection()) {
            run(connection, change);
            assertThat(ask(connection, state)).as("after %s", List.of(change)).isNotEqualTo(fresh);
        }
        assertFree("select 1");
        // Once more without the question, which could itself be what brings the reset about.
        run(dataSource, change);
        assertThat(ask(dataSource, state))
                .as("the loan after %s", List.of(change))
                .isEqualTo(fresh);
    }

    @Override
    public void close() {
        dataSource.close();
        relay.close();
    }
}
