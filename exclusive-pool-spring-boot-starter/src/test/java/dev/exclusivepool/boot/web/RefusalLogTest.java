package dev.exclusivepool.boot.web;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import org.junit.jupiter.api.Test;

class RefusalLogTest {
    private final List<String> lines = new ArrayList<>();
    private final Queue<Runnable> periods = new ArrayDeque<>();
    private final RefusalLog log = new RefusalLog(lines::add, periods::add);

    @Test
    void eachCauseGetsOneLineAPeriodAndNoRefusalGoesUncounted() {
        for (int i = 1; i <= 1000; i++) {
            log.add("OVERLOADED", "was " + i);
        }
        log.add("UNROUTED", "was alone");
        periods.remove().run();
        log.add("OVERLOADED", "was late");
        while (!periods.isEmpty()) {
            periods.remove().run();
        }
        log.add("OVERLOADED", "was after a quiet period");

        assertThat(lines)
                .containsExactly(
                        "Refused 1 request for OVERLOADED. The latest was 1",
                        "Refused 1 request for UNROUTED. The latest was alone",
                        "Refused 999 more request(s) for OVERLOADED. The latest was 1000",
                        "Refused 1 more request(s) for OVERLOADED. The latest was late",
                        "Refused 1 request for OVERLOADED. The latest was after a quiet period");
    }
}
