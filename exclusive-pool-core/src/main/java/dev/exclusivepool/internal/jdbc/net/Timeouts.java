package dev.exclusivepool.internal.jdbc.net;

import java.time.Duration;

/** Durations in the units that drivers take, rounded up, since zero would mean no limit. */
public final class Timeouts {
    public static final Duration CANCEL = Duration.ofSeconds(2);

    private Timeouts() {}

    public static int millis(Duration duration) {
        return (int) Math.min(Integer.MAX_VALUE, duration.plusNanos(999_999).toMillis());
    }

    public static int seconds(Duration duration) {
        return (int) ((millis(duration) + 999L) / 1000);
    }

    /** Drivers turn it back into milliseconds in an int. */
    public static String secondsText(Duration duration) {
        return Integer.toString(Math.min(Integer.MAX_VALUE / 1000, seconds(duration)));
    }
}
