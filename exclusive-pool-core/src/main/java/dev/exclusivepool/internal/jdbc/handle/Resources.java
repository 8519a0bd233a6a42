package dev.exclusivepool.internal.jdbc.handle;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** The statements and result sets that a loan has open. */
final class Resources {
    private static final int SWEEP_AFTER = 32;

    private @Nullable Resource newest;
    private int untilSweep = SWEEP_AFTER;

    /** Links only ever point to older resources, so not even a holder who races with itself can make a cycle. */
    <R extends Resource> R track(R resource) {
        resource.older = newest;
        newest = resource;
        if (--untilSweep < 0) {
            sweep(resource);
        }
        return resource;
    }

    /** Resources mostly close newest first. The others are dropped by the next sweep. */
    private void forgetClosed() {
        Resource resource = newest;
        while (resource != null && resource.closed) {
            resource = resource.older;
            untilSweep++;
        }
        newest = resource;
    }

    private void sweep(Resource first) {
        int open = 0;
        Resource kept = first;
        for (Resource resource = first.older; resource != null; resource = resource.older) {
            if (resource.isOpen()) {
                kept.older = resource;
                kept = resource;
                open++;
            }
        }
        kept.older = null;
        untilSweep = SWEEP_AFTER + open;
    }

    boolean areOpen() {
        forgetClosed();
        return newest != null;
    }

    void closeAll() throws SQLException {
        for (Resource resource = newest; resource != null; resource = resource.older) {
            if (!resource.closed) {
                resource.closeInDriver();
            }
        }
        newest = null;
    }
}
