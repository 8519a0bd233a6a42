package dev.exclusivepool.internal.jdbc.sql;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.internal.jdbc.db.mysql.MySqlSyntax;
import dev.exclusivepool.internal.jdbc.db.postgres.PostgresSyntax;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class MentionsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            select x, y from a p, s.b as q join "C" on p.x = q.y, d where x in (1, 2) order by x, y   | a b c d
            select (select x from a), extract(day from x), x is distinct from y from b group by x, y  | a b
            select * from (a join b using (x, y)), (select x, y from c) q, (values (1), (2)) v, d     | a b c d
            select * from a join b on x = array[y, z], lateral f(x) with ordinality o, only c         | a b c
            with q as (select * from a), r (x) as (table q) select * from q, r, s.r                   | a r
            with a as (select * from a) select * from a                                               | a
            with recursive q as (select 1 union select * from q) table q                              |
            select * from (with a as (select 1) table a) q, a                                         | a
            with q as (delete from a returning x, y) insert into b (x, y) select * from q             | a b
            insert into a (x) values (1), (2) on conflict (x) do update set x = 1, y = 2              | a
            insert into a select * from b on duplicate key update x = 1, y = 2                        | a b
            update a set x = 1, y = 2 from b, c where x = (select 1 from d)                           | a b c d
            delete from a using b, c                                                                  | a b c
            merge into a using b on x = y when matched then update set x = 1, y = 2                   | a b
            select x from a for update of a, q skip locked                                            | a
            select x::timestamp with time zone, y from a union table b; truncate table c, d           | a b c d
            select 'from x' /* from y */ from a -- , z                                                | a
            select x from final table (insert into a values (1))                                      | a
            select * from {oj a left join b on x = y}                                                 | a b
            select x from set, merge; update update set x = 1, y = 2                                  | set merge update
            copy a (x) to stdout                                                                      | a
            explain analyze update a set x = 1                                                        | a
            create table x as select * from a                                                         | a
            create view v as select * from a; grant select, update on b to x                          |
            select 'x\\'' , 1 from a --'                                                              | a
            """)
    void findsTheTablesAndNoColumns(String sql, String tables) {
        assertTables(sql, PostgresSyntax.INSTANCE, tables);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            insert ignore a set x = 1, y = 2                                          | a
            replace `A` values (replace(x, y, z))                                     | a
            update low_priority a, b straight_join c set x = 1, y = 2                 | a b c
            delete p from a p join b on x = y                                         | a b
            select x into @v from a use index for order by (i), b limit 1, 2          | a b
            select 1 from dual /*! union select x from a */                           | a
            """)
    void findsThemInMySqlsForms(String sql, String tables) {
        assertTables(sql, MySqlSyntax.INSTANCE, tables);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"select 1; do $$ $$", "set role x", "execute p", "select 'open", "table U&\"a\"", "show all"})
    void whatCannotBeFollowedIsInDoubt(String sql) {
        assertThat(Mentions.of(sql, PostgresSyntax.INSTANCE).doubt()).isNotNull();
    }

    private static void assertTables(String sql, Syntax syntax, String tables) {
        assertThat(Mentions.of(sql, syntax).names().stream()
                        .filter(name -> name.key().startsWith(Graph.READ))
                        .map(Mentions.Name::name))
                .containsExactly(tables == null ? new String[0] : tables.split(" "));
    }
}
