package dev.exclusivepool.internal.node;

import dev.exclusivepool.internal.node.Reading.Log;

/** How far one run of one standby has got in one history. What it tells any of its connections holds for all. */
final class Replay {
    final Object history;

    private final String run;

    /** Each answer stays true, so an older one that overwrites a newer only costs a question. */
    volatile Log log = Log.UNKNOWN;

    Replay(Object history, Reading first) {
        this.history = history;
        this.run = first.run();
    }

    /** Only a server that names its cluster also names its run exactly enough to tell it from another. */
    boolean isOf(Object history, Reading reading) {
        return this.history.equals(history)
                && run.equals(reading.run())
                && !reading.lineage().cluster().isEmpty();
    }
}
