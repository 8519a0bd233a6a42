package dev.exclusivepool.internal.jdbc.session;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.h2.H2;
import dev.exclusivepool.internal.jdbc.sql.CatalogSource;
import dev.exclusivepool.internal.jdbc.sql.Definition;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class CatalogWatchTest {
    @Test
    void tenantsStaySettledThroughChangesOfTheCatalogForAMinute() throws Exception {
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:");
                Statement statement = connection.createStatement()) {
            Dialect dialect = new H2().open(connection);
            AtomicLong now = new AtomicLong();
            CatalogWatch watch = new CatalogWatch(dialect.syntax, now::get);
            for (int minute = 1; minute <= 2; minute++) {
                watch.settledTenants.add("acme");
                statement.execute("create view early" + minute + " as select 1 as n");
                watch.noteDrop();
                now.addAndGet(CatalogWatch.SETTLED_NANOS / 2);
                watch.refresh(dialect);
                assertThat(watch.settledTenants).containsExactly("acme");

                statement.execute("create view late" + minute + " as select 1 as n");
                now.addAndGet(CatalogWatch.SETTLED_NANOS / 2);
                watch.refresh(dialect);
                assertThat(watch.settledTenants).isEmpty();
            }
        }
    }

    @Test
    void aConnectionThatCannotBeResetWaitsForTheReadingThatAnotherHasBegun() throws Exception {
        try (Connection first = DriverManager.getConnection("jdbc:h2:mem:");
                Connection second = DriverManager.getConnection("jdbc:h2:mem:")) {
            Dialect dialect = new H2().open(first);
            CatalogWatch watch = new CatalogWatch(dialect.syntax, () -> 0);
            FutureTask<Boolean> isVouchedFor = new FutureTask<>(() -> {
                watch.refresh(new H2().open(second));
                return watch.vouchesFor(watch.catalog(), () -> {});
            });
            Thread login = new Thread(isVouchedFor);
            AtomicInteger questions = new AtomicInteger();
            watch.serveTenants(new CatalogSource() {
                @Override
                public String readVersion(Connection connection) {
                    if (questions.incrementAndGet() == 1) {
                        login.start();
                        await().until(() -> isVouchedFor.isDone() || login.getState() == Thread.State.TIMED_WAITING);
                    }
                    return "1";
                }

                @Override
                public List<Definition> read(Connection connection) {
                    return List.of();
                }
            });

            watch.refresh(dialect);

            assertThat(isVouchedFor.get()).isTrue();
            assertThat(questions).hasValue(1);
        }
    }
}
