package dev.exclusivepool.cluster;

import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.Connection;
import java.util.concurrent.ExecutionException;

/** The ways into a pool, which must all behave alike on a cluster. */
enum Way {
    TASK,
    DATA_SOURCE;

    <T> T run(ExclusiveDataSource source, Route route, Task<Connection, T> work) throws Exception {
        if (this == DATA_SOURCE) {
            try (Connection connection = route.call(source::getConnection)) {
                return work.run(connection);
            }
        }
        try {
            return source.pool().submit(route, work).get();
        } catch (ExecutionException e) {
            throw e.getCause() instanceof Exception cause ? cause : e;
        }
    }
}
