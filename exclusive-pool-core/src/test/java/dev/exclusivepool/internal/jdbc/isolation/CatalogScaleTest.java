package dev.exclusivepool.internal.jdbc.isolation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.postgres.Postgres;
import dev.exclusivepool.internal.jdbc.session.CatalogWatch;
import dev.exclusivepool.internal.jdbc.sql.Catalog;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.testing.PostgresServer;
import java.sql.Connection;
import java.sql.SQLException;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class CatalogScaleTest {
    private static final String SCHEMA = """
            create schema %1$s; create table %1$s.item (id serial primary key);
            create function %1$s.items() returns bigint language sql as 'select count(*) from %1$s.item'""";

    private static PostgresServer server;
    private static Connection connection;
    private static Dialect dialect;

    @BeforeAll
    static void start() throws SQLException {
        server = PostgresServer.start();
        connection = server.admin();
        dialect = new Postgres().open(connection);
    }

    @AfterAll
    static void stop() throws SQLException {
        connection.close();
        server.close();
    }

    private static Catalog after(CatalogWatch watch, String ddl) throws SQLException {
        server.execute(ddl);
        watch.noteDrop();
        return watch.readNow(dialect).catalog();
    }

    @Test
    void schemasThatAreAlikeAddNoDefinitions() throws SQLException {
        server.execute(SCHEMA.formatted("first"));
        int ofOne = dialect.catalogQueries().read(connection).size();

        for (int i = 0; i < 20; i++) {
            server.execute(SCHEMA.formatted("s" + i));
        }

        assertThat(dialect.catalogQueries().read(connection)).hasSize(ofOne);
    }

    @Test
    void onlyANewLastingEffectBeginsAGeneration() throws SQLException {
        CatalogWatch watch = new CatalogWatch(dialect.syntax, () -> 0, null);
        Catalog first = after(watch, SCHEMA.formatted("a") + "; create table event (id serial) partition by list (id)");
        String partition = "create table event_1 partition of event for values in (1)";

        assertThat(first.judge(partition).effects() & (Effects.DEFINES | Effects.DROPS))
                .isEqualTo(Effects.DROPS);
        assertThat(after(watch, partition + "; " + SCHEMA.formatted("b"))).isSameAs(first);
        assertThat(first.judge("insert into event_1 default values").effects() & Effects.DRAWS_KEY)
                .isNotZero();
        assertThat(after(watch, "alter table event add note text default set_config('a.b', 'c', false)"))
                .isNotSameAs(first);
    }

    /** As postgis_topology has them. */
    @Test
    void aCastOrOperatorInDoubtCountsOnlyWhereItsTypeAppears() throws SQLException {
        Catalog catalog = after(new CatalogWatch(dialect.syntax, () -> 0, null), """
                create type shape as (id int);
                create function drawn(shape) returns text language plpgsql as $$ begin execute 'select 1'; end $$;
                create cast (shape as text) with function drawn(shape) as implicit;
                create operator ## (rightarg = shape, function = drawn);
                create table parcel (outlines shape[]);
                create function one_shape() returns shape language sql as 'select 1';
                create view parcels as table parcel""");

        assertThat(catalog.judge("select 1").effects()).isZero();
        for (String sql : new String[] {
            "select outlines[1]::text from parcel", "select ## one_shape()", "select ## '(1)'::shape", "table parcels"
        }) {
            assertThat(catalog.judge(sql).effects() & Effects.DOUBT).as(sql).isNotZero();
        }
    }

    @Test
    void ddlOnOneNodeOutdatesWhatIsKnownOfTheOthers() throws SQLException {
        CatalogWatch primary = new CatalogWatch(dialect.syntax, () -> 0, null);
        CatalogWatch standby = new CatalogWatch(dialect.syntax, () -> 0, primary);
        assertThat(standby.readNow(dialect)).isSameAs(standby.current());

        primary.noteDrop();

        assertThat(standby.current()).isNull();
    }
}
