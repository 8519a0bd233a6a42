package dev.exclusivepool.boot.web;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** Warns of a cause's first refusal at once, and of those that follow in one line for each period. */
final class RefusalLog {
    private final Consumer<String> warnings;
    private final Executor afterAPeriod;

    /** The causes that were warned of less than a period ago. Guarded by this. */
    private final Map<String, Unreported> recent = new HashMap<>();

    RefusalLog(Consumer<String> warnings, Executor afterAPeriod) {
        this.warnings = warnings;
        this.afterAPeriod = afterAPeriod;
    }

    /** {@code cause} is one of a few fixed names. */
    void add(String cause, String details) {
        Unreported now;
        synchronized (this) {
            now = recent.compute(cause, (key, old) -> new Unreported(old == null ? 0 : old.count + 1, details));
        }
        if (now.count == 0) {
            warn(cause, "1 request", details);
        }
    }

    private void endPeriod(String cause) {
        Unreported last;
        synchronized (this) {
            last = recent.get(cause);
            recent.computeIfPresent(cause, (key, old) -> old.count == 0 ? null : new Unreported(0, ""));
        }
        if (last != null && last.count > 0) {
            warn(cause, last.count + " more request(s)", last.latest);
        }
    }

    private void warn(String cause, String count, String details) {
        afterAPeriod.execute(() -> endPeriod(cause));
        warnings.accept("Refused " + count + " for " + cause + ". The latest " + details);
    }

    private record Unreported(long count, String latest) {}
}
