package dev.exclusivepool.internal.jdbc.isolation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import dev.exclusivepool.testing.PgBouncerServer;
import dev.exclusivepool.testing.PostgresServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Objects;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each test starts from a sound table of notes, which a superuser owns. */
class IsolationTest {
    private static final String OWN = "org = current_setting('app.tenant', true)";
    private static final String NOTES = "select string_agg(body, ',' order by body) from note";
    private static final String SKIP =
            "create function skip() returns trigger language plpgsql as $$ begin return null; end $$";

    private static PostgresServer server;

    private ExclusiveDataSource pool;

    @BeforeAll
    static void start() {
        server = PostgresServer.start("shared_preload_libraries=pg_stat_statements");
        server.createUser("app", "secret");
        server.execute("""
                create role keeper; create role tenants; create role worker role app;
                create role t_a in role tenants role app; create role t_b in role tenants role app;
                create schema tools; create extension pg_stat_statements schema tools""");
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    @BeforeEach
    void createNotes() {
        server.execute("""
                drop schema if exists public, s_a, s_b cascade; create schema public; grant all on schema public to public;
                alter role app nosuperuser nobypassrls; alter role t_b nobypassrls;
                alter default privileges in schema public grant all on tables to public;
                create table note (org text, body text, gone boolean default false);
                insert into note values ('a', 'of a'), ('b', 'of b');
                alter table note enable row level security;
                create policy own on note using (%s and not gone)""".formatted(OWN));
    }

    @AfterEach
    void close() {
        pool.close();
    }

    private void open(String url, UnaryOperator<ExclusiveDataSource.Builder> options) {
        pool = options.apply(ExclusiveDataSource.builder(url))
                .build(PoolSettings.builder()
                        .defaultUser("app", "secret")
                        .count(2)
                        .build());
    }

    private void openBySetting(String... shared) {
        open(server.url(), builder -> builder.sharedLoginSetting("app.tenant").sharedObjects(List.of(shared)));
    }

    private String ask(String tenant, String sql) throws SQLException {
        return Route.user(tenant).call(() -> Sql.ask(pool, sql));
    }

    private void run(Route route, String... statements) throws SQLException {
        route.run(() -> Sql.run(pool, statements));
    }

    private void assertRefused(String tenant, String sql, String... words) {
        assertThatThrownBy(() -> run(Route.user(tenant), sql))
                .isInstanceOfSatisfying(
                        SQLException.class, e -> assertThat(e.getSQLState()).isEqualTo("42501"))
                .hasMessageContaining("could reach other tenants' rows")
                .hasMessageContainingAll(words);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            alter role app superuser                                | is a superuser
            alter role app bypassrls                                | has BYPASSRLS
            alter table note owner to app                           | owns public.note
            alter table note owner to worker                        | owns public.note
            """)
    void rightsThatSetPoliciesAsideStopTheStartWithTheSqlThatMendsThem(String mistake, String words)
            throws SQLException {
        server.execute(mistake);
        openBySetting();

        assertRefused("a", NOTES, words);
        assertThatThrownBy(pool::requireIsolation).hasMessageContaining(words);

        server.execute(pool.checkIsolation().get(0).replaceFirst(".*[Rr]un: ", ""));
        pool.requireIsolation();
        assertThat(ask("a", NOTES)).isEqualTo("of a");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            create table x (org text)                                                        | select * from x | but no policy
            create table x (org text)                                      | insert into x values ('b')        | but no policy
            create table x (org text); create policy p on x using (OWN)                      | table x         | not enabled
            create table x (k text); create policy p on x using (k = current_setting('APP.tenant')) | table x  | not enabled
            create table x (org text); GUARD; create policy p on x using (true)              | table x         | Policy p on public.x
            create table x (tenant_id text); GUARD; create policy p on x using (tenant_id <> '') | table x     | Policy p on public.x
            create table x (org text); GUARD; create policy p on x using (org = current_user) | table x        | Policy p on public.x
            create table x (org text); GUARD; create policy p on x using (OWN); create policy q on x for select using (true) | table x | Policy q
            create table x (org text); GUARD; create policy p on x using (OWN) with check (true) | insert into x values ('b') | Policy p
            create table x (org text); GUARD; create policy p on x using (current_setting('app.tenant', true) is not null) | table x | Policy p
            create table x (org text); GUARD; create policy p on x using (current_setting('app.tenant') <> '') | table x | Policy p
            create table x (org text); GUARD; create policy p on x using (nullif(current_setting('app.tenant', true), '') is not null) | table x | Policy p
            create view x as select * from note                                              | table x         | security_invoker
            create view y as table note; revoke all on y from public; create view x as table y | table x       | View public.x
            create view y as select * from note where OWN; create view x as table y union all table note | table x | View public.x
            create view y as select * from note where OWN; create function x() returns setof note security definer language sql as 'table y union all table note' | select x() | Routine public.x
            create materialized view x as select body from note where OWN                    | table x         | Materialized view
            create function x() returns setof note language sql security definer as 'table note' | select * from x() | SECURITY DEFINER
            create function x() returns bigint security definer return (select count(*) from note) | select x()  | SECURITY DEFINER
            create function x() returns setof text language plpgsql security definer as $$ begin return query execute 'select body from note'; end $$ | select x() | SECURITY DEFINER
            create table y (org text) partition by list (org); alter table y enable row level security; create policy p on y using (OWN); create table x partition of y default | table x | Partition
            create table x (org text); create function f() returns setof x language sql as 'table x' | select * from f() | It uses f
            alter table note alter org set default current_setting('app.tenant'); create function x() returns void language sql security definer as 'update note set gone = true' | select x() | SECURITY DEFINER
            create table x (org text); GUARD; create policy p on x using (OWN) with check (true) | do $$ begin insert into x values ('b'); end $$ | Policy p
            create table t (id int, slug text); create table y (tenant_id int); alter table y enable row level security; create policy p on y using (tenant_id = (select id from t where slug = current_setting('app.tenant'))); create table x (tenant_id int) | table x | but no policy
            create table x (org text); GUARD; create policy q on x for select using (org is not null) | table x | Policy q
            create table x (org text, gone date); GUARD; create policy p on x using (OWN); create policy q on x for select using (gone is null) | table x | Policy q
            create table x (org text); create view v with (security_invoker) as table x      | table v         | It uses v
            create table x (org text)                                   | do $$ begin delete from x; end $$    | but no policy
            """)
    void aLeakIsNamedAndRefusedUntilItIsListedAsShared(String mistake, String sql, String words) throws SQLException {
        server.execute(mistake.replace("OWN", OWN).replace("GUARD", "alter table x enable row level security"));
        openBySetting();

        assertRefused("a", sql, words, "shared-objects");
        assertThat(ask("a", NOTES + " x")).isEqualTo("of a");
        pool.requireIsolation();
        assertThat(pool.checkIsolation()).singleElement().asString().contains("public.x");

        pool.close();
        openBySetting("Public.X");
        run(Route.user("a"), sql);
        assertThat(pool.checkIsolation()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "create table x (body text, gone boolean)",
                "create schema s_a; create table s_a.note (org text); create view x as table note; alter view x owner to keeper",
                "create table x (org text); GUARD; create policy p on x using (OWN); create policy q on x for select using (org is null)",
                "alter table note alter org set default current_setting('app.tenant'); create table x ();"
                        + " create function add(text) returns void language sql security definer as 'insert into note (body) values ($1)'",
                "create view x with (security_invoker = on) as table note",
                "create view x as select * from note where OWN",
                "create view y as select * from note where OWN; create view x as table y",
                "create view x as table note; alter view x owner to keeper",
                "create view y with (security_invoker) as table note; create view x as table y",
                "create table y (org text); revoke all on y from public; create view x as select * from y where OWN",
                "create materialized view y as table note; revoke all on y from public; create table x ()",
                "create table x (org text); GUARD",
                "create table x (country text); GUARD; create policy p on x for select using (current_setting('app.tenant', true) is not null)",
                "create table x (org text); GUARD; create policy p on x using (OWN); create policy q on x using (current_setting('app.tenant') = 'admin')",
                "create table x (org text); GUARD; create policy p on x using (OWN and current_setting('app.tenant') <> '')",
                "create table x (org text); GUARD; create policy p on x using (OWN); create policy q on x to keeper using (true)",
                "create table x (org text); GUARD; create policy p on x using (OWN); create policy q on x using (false)",
                "create table x (org text); GUARD; create policy p on x using (true); create policy q on x as restrictive using (OWN)",
                "create table x (org text); GUARD; create policy p on x using (OWN); create policy q on x using (current_setting('app.admin', true) = 'on')",
                "create table x (body text); GUARD; create policy p on x using (exists (select from note n where n.body = x.body))",
                "create table x (org text); GUARD, force row level security, owner to app; create policy p on x using (OWN)",
                "create table x (org text) partition by list (org); GUARD; create policy p on x using (OWN);"
                        + " create table y partition of x default; revoke all on y from public",
                "create function me() returns text language plpgsql stable as $$ begin return current_setting('app.tenant'); end $$;"
                        + " create table x (org text); GUARD; create policy p on x using ((select me()) = org)",
                "create function mine() returns setof text language sql security definer as $$ select body from note where OWN $$;"
                        + " create table x (body text); GUARD; create policy p on x using (body in (select mine()))",
                "create table y (code text primary key); alter table y enable row level security;"
                        + " create policy p on y using (code = current_setting('app.tenant')); create table x (code text)",
                "create table y (org text); revoke all on y from public; create function audit() returns trigger security definer"
                        + " language plpgsql as $$ begin insert into y values (new.org); return new; end $$;"
                        + " create trigger t after insert on note for each row execute function audit(); create table x ()",
            })
    void aSoundSchemaHasNoFindings(String schema) throws SQLException {
        server.execute(schema.replace("OWN", OWN).replace("GUARD", "alter table x enable row level security"));
        openBySetting();

        assertThat(pool.checkIsolation()).isEmpty();
        run(Route.user("a"), "table x", "insert into note values ('a', 'more')");
    }

    @Test
    void anOwnersViewThatFiltersTakesWritesOnlyOnceItChecksThem() throws SQLException {
        server.execute("create view x as select * from note where " + OWN);
        openBySetting();

        assertThat(ask("a", "select body from x")).isEqualTo("of a");
        run(Route.user("a"), "select * from x for update", "insert into note select * from x where false");
        run(Route.user("a"), "update note set gone = false from x where false", "delete from note using x where false");
        assertRefused("a", "insert into x values ('b', 'from a')", "check_option");
        assertRefused("a", "update x set org = 'b'", "check_option");

        server.execute("alter view x set (check_option = cascaded)");
        assertThat(pool.checkIsolation()).isEmpty();
        run(Route.user("a"), "insert into x values ('a', 'more')");
        assertThatThrownBy(() -> run(Route.user("a"), "insert into x values ('b', 'from a')"))
                .hasMessageContaining("violates check option");
        assertThat(ask("b", NOTES)).isEqualTo("of b");
    }

    /** The inner view is one that tenants cannot use themselves. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            where OWN                            |                                      | false
                                                 | where OWN                            | false
            where OWN                            | with local check option              | false
            where not gone with check option     | where OWN                            | false
            where OWN with local check option    |                                      | true
            where OWN                            | with cascaded check option           | true
            where not gone                       | where OWN with local check option    | true
            """)
    void aWriteThroughSeveralViewsMustBeCheckedByTheOneThatFilters(String inner, String outer, boolean sound)
            throws SQLException {
        server.execute(
                "create view y as select * from note %s; revoke all on y from public; create view x as select * from y %s"
                        .formatted(Objects.toString(inner, ""), Objects.toString(outer, ""))
                        .replace("OWN", OWN));
        openBySetting();

        assertThatThrownBy(() -> run(Route.user("a"), "insert into x values ('b', 'from a')"))
                .hasMessageContaining(sound ? "violates check option" : "VIEW public.x SET (check_option = cascaded)");
        assertThat(ask("a", "select body from x")).isEqualTo("of a");
        assertThat(ask("b", NOTES)).isEqualTo("of b");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            instead of delete on x for each row | select                | insert into x values ('b', 'from a')
            instead of update on x for each row | select                | insert into x values ('b', 'from a')
            instead of insert on x for each row | select                | update x set org = 'b'
            after insert or update on x         | select                | update x set org = 'b'
            instead of insert on x for each row | drop trigger t on x   | insert into x values ('b', 'from a')
            """)
    void aViewsTriggerDoesNotVouchForWritesThatItLeavesToTheServer(String trigger, String then, String write)
            throws SQLException {
        server.execute(
                "create view x as select * from note where %s; %s; create trigger t %s execute function skip(); %s"
                        .formatted(OWN, SKIP, trigger, then));
        openBySetting();

        assertRefused("a", write, "check_option");

        server.execute("alter view x set (check_option = cascaded)");
        assertThat(pool.checkIsolation()).isEmpty();
        assertThatThrownBy(() -> run(Route.user("a"), write)).hasMessageContaining("violates check option");
        assertThat(ask("b", NOTES)).isEqualTo("of b");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "select *, (select count(*) from kind) from note where OWN",
                "select *, (select body from kind limit 1) as kind from note where OWN",
                "select * from note where OWN and not exists (select from kind join kind k using (body))",
            })
    void aSubqueryDoesNotKeepTheServerFromWritingThroughAView(String query) throws SQLException {
        server.execute("""
                create table kind (body text); create view x as %s; %s;
                create trigger t instead of delete on x for each row execute function skip()""".formatted(query.replace("OWN", OWN), SKIP));
        openBySetting();

        assertRefused("a", "insert into x values ('b', 'from a')", "check_option");

        server.execute("alter view x set (check_option = cascaded)");
        assertThat(pool.checkIsolation()).isEmpty();
    }

    /** All but the first can have no check option, since the server cannot write through them. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            select * from note where OWN                           | insert or update
            select * from note join kind using (body) where OWN    | insert
            select note.* from note, kind where OWN                | insert
            select distinct * from note where OWN                  | insert
            select org from note where OWN group by org            | insert
            select max(org) from note where OWN                    | insert
            select * from note where OWN offset 1                  | insert
            select org, unnest(array[body]) from note where OWN    | insert
            select * from (select * from note where OWN) own       | insert
            select body from note where OWN union all table kind   | insert
            select max(org) from note where OWN and exists (table kind)             | insert
            select distinct * from note where OWN and exists (table kind)           | insert
            select org from note where OWN and exists (table kind) group by org     | insert
            select org, rank() over () from note where OWN and exists (table kind)  | insert
            select * from note join kind using (body) where OWN and exists (table kind) | insert
            """)
    void aViewThatOnlyItsTriggersWriteThroughNeedsNoCheckOption(String query, String events) throws SQLException {
        server.execute("""
                create table kind (body text); create view x as %s; %s;
                create trigger t instead of %s on x for each row execute function skip()""".formatted(query.replace("OWN", OWN), SKIP, events));
        openBySetting();

        run(Route.user("a"), "insert into x values ('a')");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            view x as select * from note where OWN with check option | insert into x values ('b') | insert into note values (new.org)
            view x as select * from note where OWN with check option | delete from x              | delete from note
            table x (word text)                                      | update x set word = 'b'    | select * from note
            table x (word text)                                      | insert into x values ('b') | update note set body = new.word
            table x (word text)                                      | insert into x values ('b') | insert into y values (new.word)
            """)
    void aRuleThatReachesAGuardedTableWithItsOwnersRightsIsRefused(String relation, String write, String action)
            throws SQLException {
        server.execute(
                """
                create view y as select * from note where %s; revoke all on y from public;
                create %s; create rule r as on %s to x do instead %s""".formatted(OWN, relation.replace("OWN", OWN), write.substring(0, write.indexOf(' ')), action));
        openBySetting();

        assertRefused("a", write, "A rule on public.x", "rows of note");
        run(Route.user("a"), "select * from x");

        server.execute("drop rule r on x");
        assertThat(pool.checkIsolation()).isEmpty();
    }

    private void createMemos() {
        server.execute("""
                create schema s_a authorization app; create table s_a.memo (word text); alter table s_a.memo owner to app;
                create table public.memo (word text); alter table public.memo owner to app""");
    }

    /** The loss comes from elsewhere, and checkIsolation then makes the check of the schema due at once. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            false | alter schema s_a rename to s_b      | insert into memo values ('of a')
            false | revoke usage on schema s_a from app | insert into memo values ('of a'); commit
            false | revoke usage on schema s_a from app | do $$ begin insert into memo values ('of a'); end $$
            false | drop schema s_a cascade             | drop table memo
            true  | alter schema s_a rename to s_b      | insert into memo values ('of a')
            """)
    void aTransactionThatLosesItsSchemaWritesNothingToTheNextOnThePath(boolean pooler, String loss, String write)
            throws SQLException {
        createMemos();
        try (PgBouncerServer bouncer = pooler ? PgBouncerServer.before(server) : null) {
            open(pooler ? bouncer.url() : server.url(), builder -> builder.sharedLoginSchema("s_{user}, public"));
            try (Connection connection = Route.user("a").call(pool::getConnection)) {
                connection.setAutoCommit(false);
                Sql.run(connection, "select 1");
                server.execute(loss);
                // This reads the catalog through another connection, so the holder's takes no lock before its check.
                pool.checkIsolation();

                assertThatThrownBy(() -> Sql.run(connection, write))
                        .hasMessageContainingAll("User 'a'", "schema no longer exists");
                connection.commit();
            }
        }
        assertThat(server.query("select count(*) from public.memo")).containsExactly("0");
    }

    @Test
    void aTransactionMayNarrowItsPathToOneOfItsOwnSchemas() throws SQLException {
        createMemos();
        server.execute("create schema x_a authorization app");
        open(server.url(), builder -> builder.sharedLoginSchema("s_{user}, x_{user}, public"));
        try (Connection connection = Route.user("a").call(pool::getConnection)) {
            connection.setAutoCommit(false);
            Sql.run(connection, "set local search_path = s_a");
            pool.checkIsolation();
            Sql.run(connection, "insert into memo values ('of a')");
            connection.commit();
        } finally {
            server.execute("drop schema x_a");
        }
        assertThat(server.query("select count(*) from s_a.memo")).containsExactly("1");
    }

    @Test
    void theCheckTakesNoSnapshotBeforeALock() throws SQLException {
        openBySetting();
        try (Connection connection = Route.user("a").call(pool::getConnection)) {
            connection.setAutoCommit(false);
            connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            Sql.run(connection, "set local lock_timeout = 0");
            run(Route.defaultUser(), "create table news ()");
            Sql.run(connection, "lock table note in access share mode");
            server.execute("insert into note values ('a', 'later')");

            assertThat(Sql.ask(connection, NOTES)).isEqualTo("later,of a");
        }
    }

    @Test
    void aRuleThatPoliciesBindOrThatReachesNoGuardedTableIsSound() throws SQLException {
        server.execute("""
                create table log (word text); create table x (word text); create table bound (word text);
                create rule r as on insert to x do also insert into log values (new.word);
                create rule r as on insert to bound do also update note set body = new.word;
                alter table bound owner to keeper;
                create rule audit as on update to note do also insert into log values (old.body);
                create rule keep as on delete to note do instead nothing;
                create table off (word text); create rule r as on insert to off do instead delete from note;
                alter table off disable rule r""");
        openBySetting();

        assertThat(pool.checkIsolation()).isEmpty();
        run(Route.user("a"), "insert into x values ('new')", "insert into bound values ('new')", "delete from note");
        assertThat(ask("a", NOTES) + ", " + ask("b", NOTES)).isEqualTo("new, of b");
    }

    @ParameterizedTest
    @ValueSource(strings = {"y", "between_them"})
    void aLocalCheckOptionDoesNotCoverAFilterBelowAViewThatAlsoReadsTheTenant(String below) throws SQLException {
        server.execute("""
                create view y as select * from note where %s; create view between_them as table y;
                revoke all on y, between_them from public;
                create view x as select * from %s where not gone or current_setting('app.tenant') = 'support'
                  with local check option""".formatted(OWN, below));
        openBySetting();

        assertRefused(
                "a", "insert into x values ('b', 'from a', false)", "VIEW public.x SET (check_option = cascaded)");

        server.execute("alter view x set (check_option = cascaded)");
        assertThat(pool.checkIsolation()).isEmpty();
        run(Route.user("a"), "insert into x values ('a', 'more', false)");
    }

    @Test
    void aLocalCheckOptionCoversAViewsOwnFilterByRole() throws SQLException {
        server.execute("""
                alter policy own on note using (org = current_user);
                create view x as select * from note where org = current_user with local check option""");
        open(server.url(), builder -> builder.sharedLoginRole("t_{user}"));

        run(Route.user("a"), "insert into x values ('t_a', 'more')");
        assertThatThrownBy(() -> run(Route.user("a"), "insert into x values ('t_b', 'from a')"))
                .hasMessageContaining("violates check option");
    }

    @Test
    void anApplicationThatOnlyAuditsIsLeftAlone() throws SQLException {
        server.execute("""
                drop table note; alter role app superuser;
                create table note (tenant text default current_setting('app.tenant'), body text)""");
        openBySetting();

        assertThat(pool.checkIsolation()).isEmpty();
        assertThat(ask("a", "insert into note (body) values ('') returning tenant"))
                .isEqualTo("a");
    }

    @Test
    void aPolicyOnAnotherSettingIsNamedButNotRefused() throws SQLException {
        server.execute("alter policy own on note using (org = current_setting('app.tenant_id', true))");
        openBySetting();

        assertThat(pool.checkIsolation())
                .containsExactly(
                        "Policy own on public.note reads the setting app.tenant_id, which the pool does not set");
        assertThat(ask("a", NOTES)).isNull();
    }

    @Test
    void aColumnOfAnotherNameThatTheTenantFillsNeedsAPolicyToo() throws SQLException {
        server.execute("create table invoice (tenant_id text default current_setting('app.tenant'))");
        openBySetting();

        assertThatThrownBy(() -> run(Route.user("a"), "table invoice"))
                .hasMessageContaining("public.invoice has the tenant's column");
    }

    @Test
    void anUnguardedChildOfAGuardedTableIsRefused() throws SQLException {
        server.execute("alter table note add id serial unique; create table line (note int references note (id))");
        openBySetting();

        assertThat(pool.checkIsolation())
                .singleElement()
                .asString()
                .contains("public.line refers to rows of public.note");
        assertThatThrownBy(() -> run(Route.user("a"), "table line")).hasFieldOrPropertyWithValue("SQLState", "42501");

        server.execute("""
                alter table line enable row level security;
                create policy own on line using (exists (select from note where id = line.note))""");
        assertThat(pool.checkIsolation()).isEmpty();
    }

    @Test
    void anUnguardedGrandchildOfAGuardedTableIsRefused() throws SQLException {
        server.execute("""
                alter table note add id serial unique; create table line (id int unique, note int references note (id));
                create table word (id int unique, line int references line (id), previous int references word (id))""");
        openBySetting();

        assertRefused("a", "table word", "public.word refers to rows of public.note");
    }

    @Test
    void aTenantCannotTruncateWhatAllShare() throws SQLException {
        server.execute("""
                create table kind (id int primary key); alter table note add kind int references kind; create table own ();
                create procedure wipe() language plpgsql as $$ begin truncate own, note; end $$""");
        openBySetting("kind");

        assertRefused("a", "truncate table note", "Use DELETE");
        assertRefused("a", "truncate kind cascade", "Use DELETE");
        assertRefused("a", "call wipe()", "Use DELETE");
        assertRefused("a", "do $$ begin call wipe (); end $$", "Use DELETE");
        assertRefused("a", "do $$ begin truncate own, public.note; end $$", "Use DELETE");
        run(Route.user("a"), "truncate own", "do $$ begin truncate own; perform from note; end $$");
        assertThat(ask("b", NOTES)).isEqualTo("of b");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void ddlThroughThePoolCountsFromTheNextStatementEvenInAnOpenTransaction(boolean pooler) throws SQLException {
        try (PgBouncerServer bouncer = pooler ? PgBouncerServer.before(server) : null) {
            open(pooler ? bouncer.url() : server.url(), builder -> builder.sharedLoginSetting("app.tenant"));
            try (Connection open = Route.user("a").call(pool::getConnection)) {
                open.setAutoCommit(false);
                Sql.run(open, "set local statement_timeout = '77s'", "insert into note values ('a', 'pending')");

                run(Route.defaultUser(), "create table x (org text)");

                assertThatThrownBy(() -> Sql.run(open, "table x")).hasMessageContaining("but no policy");
                try (Statement batch = open.createStatement()) {
                    assertThatThrownBy(() -> batch.addBatch("delete from x")).hasMessageContaining("but no policy");
                }
                assertThat(Sql.ask(open, "show statement_timeout")).isEqualTo("77s");
                open.commit();
            }
            assertRefused("b", "table x", "but no policy");
            assertThat(ask("a", NOTES)).isEqualTo("of a,pending");
            pool.close();
        }
    }

    @Test
    void aTransactionsOwnDdlIsNotTakenForCommitted() throws SQLException {
        server.execute("create table x (org text); alter table x owner to app");
        openBySetting();
        try (Connection mending = Route.user("a").call(pool::getConnection)) {
            mending.setAutoCommit(false);
            Sql.run(mending, "alter table x enable row level security, force row level security", "table x");

            assertRefused("b", "table x", "but no policy");
            mending.rollback();
        }
        assertRefused("a", "table x", "but no policy");
    }

    @Test
    void anImmutableFunctionThatIsCreatedLaterGivesNoTenantAnothersPlan() throws SQLException {
        server.execute("alter table note owner to app, force row level security");
        open(server.url(), builder -> builder.sharedLoginSetting("app.tenant").property("prepareThreshold", "1"));
        assertThat(ask("a", NOTES)).isEqualTo("of a");

        run(
                Route.defaultUser(),
                "create function inner_me() returns text language plpgsql stable as $$ begin return current_setting('app.tenant'); end $$",
                "create function me() returns text language plpgsql immutable as $$ begin return inner_me(); end $$",
                "alter policy own on note using (org = me())");

        for (String tenant : List.of("a", "a", "a", "b", "a", "b", "b", "a")) {
            try (Connection connection = Route.user(tenant).call(pool::getConnection);
                    var statement = connection.prepareStatement(NOTES);
                    var rows = statement.executeQuery()) {
                rows.next();
                assertThat(rows.getString(1)).isEqualTo("of " + tenant);
            }
        }
    }

    @Test
    void rolesAreCheckedAsTheServerSeesThemAndOnlyTheFaultyOneIsRefused() throws SQLException {
        server.execute("""
                alter role app bypassrls; alter policy own on note using ('t_' || org = current_user);
                create table x (org text); revoke all on x from public""");
        open(server.url(), builder -> builder.sharedLoginRole("t_{user}"));
        assertThat(pool.checkIsolation()).isEmpty();

        server.execute("alter role t_b bypassrls; grant select on x to tenants");

        pool.requireIsolation();
        assertThat(pool.checkIsolation()).hasSize(2);
        assertThat(ask("a", NOTES)).isEqualTo("of a");
        assertRefused("b", NOTES, "ALTER ROLE t_b");
        assertRefused("a", "table x", "but no policy");
    }

    @Test
    void aTenantThatLacksATableDoesNotFallThroughToTheCommonOne() throws SQLException {
        server.execute("""
                create schema s_a authorization app; create schema s_b authorization app; create table country (code text);
                create table item (name text); create table s_a.item (name text); grant all on s_a.item to app""");
        open(server.url(), builder -> builder.sharedLoginSchema("s_{user}, public"));

        assertRefused("b", "insert into item values ('b')", "public.item");
        assertRefused("b", "drop table if exists item", "public.item");
        run(Route.user("a"), "insert into item values ('a')");
        run(Route.user("b"), "table country", "table public.item");
        assertThat(pool.checkIsolation()).singleElement().asString().contains("'b'");

        try (Connection migration = Route.user("b").call(pool::getConnection)) {
            migration.setAutoCommit(false);
            Sql.run(
                    migration,
                    "create table item (name text); insert into item values ('b')",
                    "alter table item add n int");
            // This reading of the catalog is newer than the DDL, and does not show it.
            assertThat(pool.checkIsolation()).hasSize(1);
            Sql.run(migration, "update item set n = 1");
            migration.commit();
        }
        assertThat(ask("b", "select name from item")).isEqualTo("b");
        assertThat(pool.checkIsolation()).isEmpty();

        run(Route.user("a"), "create table \"Later\" ()", "table \"Later\"");
        run(Route.defaultUser(), "create table public.\"Later\" ()");
        assertRefused("b", "table \"Later\"", "public.\"Later\"");
    }

    @Test
    void aCheckedStatementSendsNothingMore() throws SQLException {
        openBySetting();
        await().pollInSameThread().untilAsserted(() -> {
            ask("a", NOTES);
            server.execute("select tools.pg_stat_statements_reset()");
            for (int i = 0; i < 20; i++) {
                ask("a", NOTES);
            }
            assertThat(server.query("select sum(calls) from tools.pg_stat_statements where query ~ 'pg_class|note'"))
                    .containsExactly("20");
        });
    }
}
