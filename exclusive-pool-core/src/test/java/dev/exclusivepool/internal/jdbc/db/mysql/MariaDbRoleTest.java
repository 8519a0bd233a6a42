package dev.exclusivepool.internal.jdbc.db.mysql;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.internal.node.Position;
import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.Reading.Access;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MariaDbRoleTest {
    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', textBlock = """
            the first primary          | false | 0-2-10 | ''     | false | PRIMARY           | 1  | ''
            a standby                  | true  | 0-1-10 | 0-1-10 | true  | READ_ONLY         | 0  | 1
            one without read_only      | false | 0-1-10 | 0-1-10 | true  | UNGUARDED_REPLICA | 0  | 1
            a new one without it       | false | ''     | ''     | true  | UNGUARDED_REPLICA | 0  | ''
            just promoted              | false | 0-1-10 | 0-1-10 | false | DETACHED          | 11 | 1
            promoted and written to    | false | 0-2-12 | 0-1-10 | false | PRIMARY           | 11 | 1
            then made read-only        | true  | 0-2-12 | 0-1-10 | false | READ_ONLY         | 0  | ''
            the active one of a ring   | false | 0-2-12 | 0-1-10 | true  | PRIMARY           | 0  | 1
            """)
    void theVariablesTellTheRole(
            String situation,
            boolean readOnly,
            String current,
            String replayed,
            boolean replicating,
            Access access,
            long timeline,
            String source) {
        Reading reading = MariaDbRole.parse(readOnly, "2", current, replayed, replicating, "");

        assertThat(reading.access()).isEqualTo(access);
        assertThat(reading.lineage().timeline()).isEqualTo(timeline);
        assertThat(String.join(",", reading.lineage().sources())).isEqualTo(source);
    }

    @Test
    void eachDomainMustBeReplayed() {
        Position written = MariaDbRole.parse(false, "1", "0-1-10,\n5-1-3", "", false, "")
                .log()
                .reached();

        assertThat(written).isEqualTo(new Position(Map.of(0L, 10L, 5L, 3L)));
        assertThat(new Position(Map.of(0L, 99L, 5L, 2L)).covers(written)).isFalse();
        assertThat(new Position(Map.of(0L, 10L, 5L, 3L, 6L, 1L)).covers(written))
                .isTrue();
    }
}
