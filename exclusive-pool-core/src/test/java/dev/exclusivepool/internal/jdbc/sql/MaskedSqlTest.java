package dev.exclusivepool.internal.jdbc.sql;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.internal.jdbc.db.Databases;
import dev.exclusivepool.internal.jdbc.db.h2.H2;
import dev.exclusivepool.internal.jdbc.db.postgres.Postgres;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MaskedSqlTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            postgresql | select a1, "b 2" from t where c = 'it''s' and d = $1 | select a1, "b 2" from t where c = ? and d = $1
            postgresql | select 12, -1.5e-3, .5, 0xFF, ?, ''                  | select ?, -?, ?, ?, ?, ?
            postgresql | do $x$ secret $$ secret $x$; select $$secret$$       | do ?; select ?
            postgresql | select /* secret */ 1 -- secret                      | select ?
            postgresql | select /* a /* b */ it's */ 'secret'                 | select...
            postgresql | select E'a\\' secret', 2                             | select E?...
            postgresql | select 'secret                                       | select ?...
            mariadb    | select "secret", `it's`, 'secret' # secret           | select ?, `it's`, ?
            h2         | select 'secret' // it's 'secret'                     | select ?
            sqlserver  | select [a b], [it's] from t where c = 'secret'       | select [a b],...
            oracle     | alter user a identified by secret                    | alter user a...
            oracle     | select q'[it's secret]' from dual                    | select...
            """)
    void literalsAndCommentsAreLeftOut(String scheme, String sql, String shown) {
        assertThat(MaskedSql.of(sql, Databases.ofUrl("jdbc:" + scheme + ":").syntax()))
                .isEqualTo(shown);
    }

    /** CockroachDB and DuckDB divide with it. */
    @Test
    void twoSlashesNeedNotBeginAComment() {
        assertThat(MaskedSql.of("select 7 // 2, 'one\nsecret'", new Postgres().syntax()))
                .isEqualTo("select ?...");
    }

    @Test
    void theTextIsOneShortLine() {
        assertThat(MaskedSql.of("select\n\t" + "a, ".repeat(1_000_000), new H2().syntax()))
                .startsWith("select a, a")
                .endsWith("...")
                .hasSize(MaskedSql.LONGEST);
    }
}
