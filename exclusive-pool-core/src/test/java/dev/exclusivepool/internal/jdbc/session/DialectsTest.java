package dev.exclusivepool.internal.jdbc.session;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.internal.jdbc.db.Databases;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.postgres.Postgres;
import java.lang.ref.WeakReference;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import org.junit.jupiter.api.Test;

class DialectsTest {
    private final List<String> executed = new ArrayList<>();

    @Test
    void sqlServersSwitchesArePutBackAsTheLoginHadThem() throws SQLException {
        Dialect dialect = Databases.ofUrl("jdbc:p6spy:sqlserver://db").open(fake(Connection.class));
        dialect.ready(false, false);
        assertThat(dialect.undo()).isTrue();
        assertThat(executed).singleElement().asString().contains("SET NOCOUNT OFF", "SET XACT_ABORT ON");
    }

    @Test
    void aNodesConnectionsShareACatalogThatGoesWithTheLastOfThem() {
        Dialects dialects = new Dialects(new HashSet<>());
        Dialect dialect = new Dialect(fake(Connection.class), new Postgres());
        List<CatalogWatch> held = new ArrayList<>(List.of(dialects.watchOf(dialect, "db1", "app")));
        assertThat(dialects.watchOf(dialect, "db1", "bob")).isSameAs(held.get(0));
        assertThat(dialects.watchOf(dialect, "db2", "app")).isNotSameAs(held.get(0));
        WeakReference<CatalogWatch> released = new WeakReference<>(held.remove(0));
        await().until(() -> {
            System.gc();
            return released.refersTo(null);
        });
        assertThat(dialects.watchOf(dialect, "db1", "app")).isNotNull();
    }

    /** Answers every query with the bit of XACT_ABORT. */
    private <T> T fake(Class<T> type) {
        return type.cast(Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {type},
                (proxy, method, arguments) -> switch (method.getName()) {
                    case "createStatement" -> fake(Statement.class);
                    case "executeQuery" -> fake(ResultSet.class);
                    case "execute" -> executed.add((String) arguments[0]);
                    case "next" -> true;
                    case "getString" -> "16384";
                    default -> null;
                }));
    }
}
