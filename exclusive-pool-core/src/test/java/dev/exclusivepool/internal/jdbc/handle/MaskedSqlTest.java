package dev.exclusivepool.internal.jdbc.handle;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.internal.jdbc.net.Database;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MaskedSqlTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            POSTGRESQL | select a1, "b 2" from t where c = 'it''s' and d = $1 | select a1, "b 2" from t where c = ? and d = $1
            POSTGRESQL | select 12, -1.5e-3, .5, 0xFF, ?, ''                  | select ?, -?, ?, ?, ?, ?
            POSTGRESQL | do $x$ secret $$ secret $x$; select $$secret$$       | do ?; select ?
            POSTGRESQL | select /* secret */ 1 -- secret                      | select ?
            POSTGRESQL | select /* a /* b */ it's */ 'secret'                 | select...
            POSTGRESQL | select E'a\\' secret', 2                             | select E?...
            POSTGRESQL | select 'secret                                       | select ?...
            MARIADB    | select "secret", `it's`, 'secret' # secret           | select ?, `it's`, ?
            H2         | select 'secret' // it's 'secret'                     | select ?
            OTHER      | select [a b], [it's] from t where c = 'secret'       | select [a b],...
            OTHER      | alter user a identified by secret                    | alter user a...
            OTHER      | select q'[it's secret]' from dual                    | select...
            """)
    void literalsAndCommentsAreLeftOut(Database database, String sql, String shown) {
        assertThat(MaskedSql.of(sql, database)).isEqualTo(shown);
    }

    /** CockroachDB and DuckDB divide with it. */
    @Test
    void twoSlashesNeedNotBeginAComment() {
        assertThat(MaskedSql.of("select 7 // 2, 'one\nsecret'", Database.POSTGRESQL))
                .isEqualTo("select ?...");
    }

    @Test
    void theTextIsOneShortLine() {
        assertThat(MaskedSql.of("select\n\t" + "a, ".repeat(1_000_000), Database.H2))
                .startsWith("select a, a")
                .endsWith("...")
                .hasSize(MaskedSql.LONGEST);
    }
}
