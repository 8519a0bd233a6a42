package dev.exclusivepool.internal.jdbc.db.mysql;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.internal.node.Position;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MySqlRoleTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            a:1-7          | a:1-7               | true
            a:1-7          | a:1-6               | false
            a:1-7          | a:1-5:7-9           | false
            a:1-5:7        | a:1-5               | false
            a:1-5:7        | a:1-9, b:1          | true
            a:1-7, b:1     | a:1-7               | false
            a:1-7:tag:1-2  | a:1-9:tag:1         | false
            a:1-7:tag:1-2  | a:1-7:other:1-9     | false
            a:1-7:tag:1-2  | a:1-7:tag:1-2       | true
            ''             | ''                  | true""")
    void aReplicaIsFreshOnlyIfItHasEveryTransactionOfThePrimarys(String written, String replayed, boolean fresh) {
        Position primary = MySqlRole.parse(false, "a", written, false).log().reached();
        Position replica = MySqlRole.parse(true, "c", replayed, true).log().reached();

        assertThat(replica.covers(primary)).isEqualTo(fresh);
    }
}
