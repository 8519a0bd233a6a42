package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DEFINES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNDOABLE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.SoftAssertions.assertSoftly;

import dev.exclusivepool.internal.jdbc.db.generic.GenericSyntax;
import dev.exclusivepool.internal.jdbc.db.h2.H2Syntax;
import dev.exclusivepool.internal.jdbc.db.mysql.MySqlSyntax;
import dev.exclusivepool.internal.jdbc.db.oracle.OracleSyntax;
import dev.exclusivepool.internal.jdbc.db.postgres.PostgresSyntax;
import dev.exclusivepool.internal.jdbc.db.sqlite.SqliteSyntax;
import dev.exclusivepool.internal.jdbc.db.sqlserver.SqlServerSyntax;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SqlClassifierTest {
    private static final Syntax POSTGRESQL = PostgresSyntax.INSTANCE;
    private static final Syntax MYSQL = MySqlSyntax.INSTANCE;
    private static final Syntax H2 = H2Syntax.INSTANCE;
    private static final Syntax SQLITE = SqliteSyntax.INSTANCE;
    private static final Syntax SQL_SERVER = SqlServerSyntax.INSTANCE;
    private static final Syntax ORACLE = OracleSyntax.INSTANCE;
    private static final Syntax OTHER = GenericSyntax.INSTANCE;

    private static final IntPredicate PLAIN =
            anyOf(DOUBT | CHANGES | TRANSACTION_SQL).negate();
    private static final IntPredicate RESETS = anyOf(DOUBT | CHANGES);
    private static final IntPredicate CHANGED = anyOf(CHANGES);

    @Test
    void ordinarySqlIsPlainEverywhere() {
        for (Syntax syntax : List.of(POSTGRESQL, MYSQL, SQLITE, SQL_SERVER, ORACLE, OTHER)) {
            expect(PLAIN, syntax, """
                    select 1
                    SELECT b1_0.id,b1_0.title from book b1_0 where lower(b1_0.title) like ? escape '' order by 1 offset ? rows fetch first ? rows only
                    select count(*), coalesce(max(a), 0) from t where a in (?,?) and not (b or c) and exists (select 1)
                    insert into app.book (title,id) values (?,?),(?,?)
                    INSERT INTO "public"."flyway_schema_history" ("installed_rank", "version") VALUES (?, ?)
                    insert into temp (a) select a from t
                    update book set title=?,version=? where id=? and version=?
                    delete from book where id=?
                    with recursive r(n) as (select 1 union all select n + 1 from r), s (m) as (values (1)) select * from r
                    select cast(a as numeric(10,2)), row_number() over (partition by b order by c) from (values (1)) v(a)
                    /* set role x; f() */ (select 'set_config(1); begin', 'it''s f(x)') union (select 1, 2); -- g()
                    select * from t for update
                    merge into t using (select 1 a) s on (t.a = s.a) when not matched then insert (a) values (s.a)
                    """);
        }
    }

    @Test
    void eachDatabasesOwnOrdinarySqlIsPlain() {
        expect(PLAIN, POSTGRESQL, """
                select nextval('book_seq')
                insert into t (a) values (?) on conflict (a) do update set (a, b) = (1, 2) returning *
                select pg_catalog.now(), a::varchar(3), a #>> '{b}', a @> ?, $1, $x$ f(); $$ $x$, $$;set a$$ from unnest(?) u(a)
                select E'\\'; set role x; --', 1 /* a /* b */ ; set role x; */
                select a from t where a like ? escape '\\'
                select set_config('app.tenant', ?, true)
                SET LOCAL statement_timeout = 5
                SELECT pg_try_advisory_xact_lock(-123)
                SHOW search_path
                """);
        expect(PLAIN, MYSQL, """
                insert into `f(x)` (a) values ('it\\'s') on duplicate key update a = values(a)
                insert ignore t (a) values (1)
                select next value for book_seq
                select /*! STRAIGHT_JOIN */ /*+ MAX_EXECUTION_TIME(1) */ /*!40001 SQL_NO_CACHE */ a from t
                select @@session.sql_mode, @a, ifnull(a, "f(x)") from t use index (i) # ; set @a = 1
                """);
        expect(PLAIN, H2, """
                call next value for book_seq
                select a from t // ; set @a 1
                create table book (id bigint not null, title varchar(255), primary key (id))
                """);
        expect(PLAIN, SQLITE, """
                PRAGMA foreign_keys
                pragma main.user_version
                PRAGMA table_info('book'); pragma index_list(book); pragma integrity_check(5)
                PRAGMA wal_checkpoint(TRUNCATE)
                select [a;set b] from t
                """);
        expect(PLAIN, SQL_SERVER, """
                DECLARE @ids TABLE (id int); INSERT INTO t (a) OUTPUT inserted.id INTO @ids VALUES (1) SELECT * FROM @ids
                update t set a -= 1 update t set a|=2 update t set t.a += -1
                declare @n int set @n = 1 select @n = count(*) from t option (use hint ('a'))
                update t set a += 1, [set] = 2 from t; update t set t.a = 1; update t set [a] = null
                declare c cursor local for select 1; declare @c cursor set @c = cursor for select 1
                select a#, [set rowcount 1] from t /* /* */ use other */
                create procedure p with execute as owner as set rowcount 1 select 1 into #t
                alter table t add foreign key (a) references u (a) on delete set null
                """);
        expect(RESETS.negate(), ORACLE, """
                SET TRANSACTION READ ONLY
                set constraints all deferred
                select serial#, obj#1 from v$session@link
                select q'[it's; alter session set a = 1]', nq'!;set role x!' from dual
                create global temporary table t (a int)
                """);
    }

    @Test
    void whatCannotBeSeenThroughIsDoubt() {
        for (Syntax syntax : List.of(POSTGRESQL, MYSQL, H2)) {
            expect(RESETS, syntax, """
                    select set_tenant('a')
                    select set_tenant /* */ ('a')
                    select app."f"('a')
                    select * from a, f(1) as (b int)
                    with a as (select f(1)) select 1
                    with a as (select 1) select f(1)
                    insert into t (a) values (f(1))
                    create table t as select f(1)
                    call p(1)
                    {call p}
                    {? = call f(?)}
                    flush something
                    select 'unterminated
                    """);
        }
        expect(RESETS, POSTGRESQL, """
                select distinct on (a) f(a) from t
                select '\\'; set role x; --'
                select 'a\\'', f(1) --'
                select a$$, f(1), b$$
                select U&"\\0066"(1)
                select newer_than_the_catalog(1)
                select t.f from t
                select 1 # f(1)
                select set_config('a', f(1), true)
                """);
        expect(RESETS, MYSQL, """
                select 1 /*! , f(1) */
                select 1 /*M!100100 , f(1) */
                select 1 --f(1)
                select 1 /* /* */ , f(1) # */
                select 'a\\', f(1) -- '
                select 1f(1)
                select `f`(1)
                """);
        expect(RESETS, OTHER, "begin p; end");
        expect(RESETS, OTHER, "select 1 /* /* */ ' */ , f(1) --'");
    }

    @Test
    void plainChangesOfTheSessionAreKnownAsSuch() {
        for (Syntax syntax : List.of(POSTGRESQL, MYSQL, H2, SQLITE, ORACLE, OTHER)) {
            expect(CHANGED, syntax, """
                    SET statement_timeout = 12345
                    select 1; set role other
                    select 1;;/* */ SeT a = 1
                    create temporary table t (a int)
                    create local temporary table t (a int)
                    use other
                    alter session set a = 1
                    """);
        }
        expect(CHANGED, POSTGRESQL, """
                select set_config('app.tenant', 'a', false)
                select pg_catalog.set_config('app.tenant', 'a', ?)
                select 1 into temp t
                select 1 into "pg_temp".t
                create table pg_temp.t (a int)
                create or replace temp view v as select 1
                declare c cursor with hold for select 1
                listen a
                explain analyze create temp table t as select 1
                set local.tenant = 1
                """);
        expect(CHANGED, MYSQL, """
                select @a := 1
                select @`a b`:=1
                select 1 into @a
                lock tables t write
                /*!40101 SET NAMES latin1 */
                """);
        expect(CHANGED, H2, "select set(@a, 1)");
        expect(CHANGED, OTHER, "select 1 into #t");
        expect(CHANGED, SQLITE, """
                pragma foreign_keys = on
                pragma main.cache_size(5)
                pragma auto_vacuum(1)
                pragma cell_size_check = on
                create table temp.t (a int)
                """);
        expect(CHANGED, ORACLE, """
                begin dbms_session.set_identifier('a'); end;
                create private temporary table ora$ptt_t (a int)
                """);
        expect(CHANGED, SQL_SERVER, """
                EXECUTE AS USER = 'other'
                SET DEADLOCK_PRIORITY -5
                set lock_timeout -1 select 1
                select 1 exec as login = 'other'
                select 1 set rowcount 5
                set nocount, noexec on
                set identity_insert t on
                set transaction isolation level snapshot
                set context_info 0x01
                if 1 = 1 use other
                select 1 into [#t]
                create table #t (a int)
                declare c cursor for select 1
                exec sys.sp_set_session_context 'a', 1
                open symmetric key k decryption by certificate c
                """);
    }

    @Test
    void someChangesNeedNoReset() {
        IntPredicate undoable = anyOf(UNDOABLE).and(RESETS.negate());
        expect(undoable, MYSQL, "select get_lock('a', 0)");
        expect(undoable, SQL_SERVER, "SET NOCOUNT ON; SET XACT_ABORT ON select 1");
    }

    @Test
    void onlyLastingDefinitionsOutdateTheCatalog() {
        expect(anyOf(DEFINES), POSTGRESQL, """
                create function g() returns int volatile language sql as 'select 1'
                create table temp (a int)
                alter table t rename to u
                do $$ begin execute 'CREATE view v as select 1'; end $$
                """);
        expect(anyOf(DEFINES).negate(), POSTGRESQL, """
                create temp table t (a int)
                create or replace temporary view v as select 1
                truncate t
                """);
    }

    @Test
    void effectsAreFollowedThroughLongChainsAndCycles() {
        List<Definition> chain = new ArrayList<>();
        IntStream.range(0, 20_000).forEach(i -> chain.add(code("g" + i, "select g" + (i + 1) + "(), g0()")));
        chain.add(code("g20000", "begin if a then set role x; end if; end"));
        chain.add(code("ping", "select pong()"));
        chain.add(code("pong", "begin update t set a = 1; perform ping(); set local a = 1; end"));
        Catalog catalog = new Catalog(POSTGRESQL, chain);
        assertThat(catalog.judge("select g0()").effects()).isEqualTo(CHANGES | Effects.CALLS);
        assertThat(catalog.judge("select ping()").effects())
                .isEqualTo(MAY_WRITE | Effects.SETS_LOCALLY | Effects.CALLS);
    }

    @Test
    void deepNestingFitsInASmallHeap() throws Exception {
        Process process = new ProcessBuilder(
                        ProcessHandle.current().info().command().orElseThrow(),
                        "-Xmx48m",
                        "-XX:+UseSerialGC",
                        "-cp",
                        System.getProperty("java.class.path"),
                        DeepNesting.class.getName())
                .redirectErrorStream(true)
                .start();
        assertThat(process.getInputStream()).hasContent("doubt: true");
    }

    static final class DeepNesting {
        private DeepNesting() {}

        public static void main(String[] arguments) {
            String sql = "select " + "(".repeat(10_000_000) + "f(1)";
            System.out.println("doubt: " + ((new Catalog(POSTGRESQL).judge(sql).effects() & DOUBT) != 0));
        }
    }

    @Test
    void writesAndTransactionsAreFollowedInOrder() {
        int shown = WRITES | BEGINS | ENDS;
        expect(effects -> (effects & shown) == 0, POSTGRESQL, """
                select * from t for no key update
                explain update t set a = 1
                rollback to savepoint a
                """);
        expect(effects -> (effects & shown) == WRITES, POSTGRESQL, """
                with gone as (delete from t returning *) select * from gone
                explain analyze update t set a = 1
                select 1 into t
                truncate t
                """);
        expect(effects -> (effects & shown) == (WRITES | BEGINS), POSTGRESQL, "BEGIN; insert into t values (1)");
        expect(effects -> (effects & shown) == ENDS, POSTGRESQL, "begin; insert into t values (1); end");
        expect(effects -> (effects & shown) == (ENDS | BEGINS), POSTGRESQL, "commit and chain");
        expect(effects -> (effects & shown) == ENDS, MYSQL, "create table t (a int)");
    }

    @Test
    void locksAndQuestionsAboutTheSessionAreNoted() {
        expect(anyOf(Effects.LOCKS), POSTGRESQL, """
                select * from t for update
                select * from t for no key update
                select * from t for key share
                lock table t
                """);
        expect(anyOf(Effects.LOCKS).negate(), MYSQL, "insert into t values (1) on duplicate key update a = 1");
        expect(anyOf(Effects.STAYS), MYSQL, "select connection_id()\nselect sql_calc_found_rows a from t");
        expect(anyOf(Effects.LOOKS_BACK), MYSQL, """
                show warnings
                show count(*) errors
                select @@session.warning_count
                select found_rows()
                select row_count()
                get diagnostics @n = number
                """);
    }

    @Test
    void aScriptIsSplitOnlyAtItsOwnSemicolons() {
        assertThat(SqlLexer.statements("set @a = ';'; /* ; */ ; /*!40101 set @c = 1 */; set @b = 2 # ;", MYSQL))
                .containsExactly("set @a = ';'", " /*!40101 set @c = 1 */", " set @b = 2 # ;");
    }

    @Test
    void noTextHidesAChangeThatStandsBeforeIt() {
        List<String> pieces = List.of(
                "'", "\"", "`", "\\", "$$", "$a$", "/*", "*/", "--", "#", "\n", ";", "(", ")", "@", "e", " ", "with ",
                "create ", "commit ", "set ", "begin", "explain", ".", "1", ":", "\0");
        Random random = new Random(7);
        for (int round = 0; round < 5000; round++) {
            StringBuilder sql = new StringBuilder("set a 1;");
            random.ints(random.nextInt(12), 0, pieces.size()).forEach(i -> sql.append(pieces.get(i)));
            for (Syntax syntax : List.of(POSTGRESQL, MYSQL, H2, SQLITE, SQL_SERVER, ORACLE, OTHER)) {
                assertThat(classify(sql.toString(), syntax) & CHANGES)
                        .as("%s", sql)
                        .isNotZero();
            }
        }
    }

    private static Definition code(String function, String body) {
        return new Definition(Graph.CALL + function, Definition.Kind.CODE, body);
    }

    /** With a catalog in which f, 1f, p and set_tenant can do anything. */
    private static int classify(String sql, Syntax syntax) {
        String harmless = """
                lower count coalesce max in not or exists values select union as cast numeric row_number over from using on
                insert nextval conflict set now unnest set_config pg_try_advisory_xact_lock""";
        List<Definition> definitions = Stream.concat(
                        Stream.of(harmless.split("\\s"))
                                .map(name -> new Definition(Graph.CALL + name, Definition.Kind.HARMLESS, "")),
                        Stream.of("f", "1f", "p", "set_tenant").map(name -> code(name, "execute something")))
                .toList();
        return (syntax.hasCatalog() ? new Catalog(syntax, definitions) : new Catalog(syntax))
                .judge(sql)
                .effects();
    }

    private static IntPredicate anyOf(int bits) {
        return effects -> (effects & bits) != 0;
    }

    private static void expect(IntPredicate expected, Syntax syntax, String lines) {
        assertSoftly(softly -> lines.lines()
                .forEach(sql -> softly.assertThat(expected.test(classify(sql, syntax)))
                        .as("%s: %s", syntax, sql)
                        .isTrue()));
    }
}
