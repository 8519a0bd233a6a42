package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.db.PrivateFields;
import java.lang.reflect.Field;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.CachedQuery;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.QueryExecutorBase;
import org.postgresql.core.v3.QueryExecutorImpl;
import org.postgresql.util.LruCache;
import org.slf4j.LoggerFactory;

/**
 * Makes pgjdbc prepare its statements anew, as it does by itself when it sees a SET of the search path. It has no method
 * for that, and a command would tell it only after the statement that travels with the command.
 */
final class StatementEpoch {
    private static final @Nullable Field EPOCH = PrivateFields.find(QueryExecutorImpl.class, "deallocateEpoch");
    private static final @Nullable Field CACHE = PrivateFields.find(QueryExecutorBase.class, "statementCache");
    private static final @Nullable Field ENTRIES = PrivateFields.find(LruCache.class, "cache");

    static {
        if (EPOCH == null || CACHE == null || ENTRIES == null) {
            LoggerFactory.getLogger(StatementEpoch.class)
                    .warn(
                            "This version of pgjdbc hides its prepared statements. A schema's switch may take a round trip"
                                    + " of its own, and a statement that has long lain unused may fail once");
        }
    }

    private StatementEpoch() {}

    /** The epoch has 16 bits, so a statement that has lain unused for a whole round would pass for a current one. */
    static void closeStatements(QueryExecutor executor) {
        Object cache = CACHE == null ? null : PrivateFields.read(CACHE, executor);
        if (cache != null && ENTRIES != null && PrivateFields.read(ENTRIES, cache) instanceof Map<?, ?> entries) {
            entries.values().forEach(cached -> ((CachedQuery) cached).query.close());
        }
    }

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
