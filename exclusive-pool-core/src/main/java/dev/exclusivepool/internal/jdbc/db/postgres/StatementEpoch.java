package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.db.PrivateFields;
import java.lang.reflect.Field;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.v3.QueryExecutorImpl;

/**
 * Makes pgjdbc prepare its statements anew, as it does by itself when it sees a SET of the search path. It has no method
 * for that, and a command would tell it only after the statement that travels with the command.
 */
final class StatementEpoch {
    private static final @Nullable Field EPOCH = PrivateFields.find(QueryExecutorImpl.class, "deallocateEpoch");

    private StatementEpoch() {}

    /** False if this version of the driver does not allow it. */
    static boolean advance(QueryExecutor executor) {
        try {
            if (EPOCH != null) {
                EPOCH.setShort(executor, (short) (EPOCH.getShort(executor) + 1));
            }
            return EPOCH != null;
        } catch (IllegalAccessException | IllegalArgumentException anotherVersion) {
            return false;
        }
    }
}
