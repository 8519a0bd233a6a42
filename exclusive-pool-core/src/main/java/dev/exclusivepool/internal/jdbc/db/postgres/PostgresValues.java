package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.db.Database;
import java.sql.Array;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.postgresql.jdbc.PgArray;
import org.postgresql.jdbc.PgResultSetMetaData;

/** Guards in the classes of pgjdbc that applications cast to. It is loaded only for a value of that driver. */
final class PostgresValues {
    private PostgresValues() {}

    static @Nullable Object inClassOfDriver(Object guard, Object drivers, Database.AsTenant asTenant)
            throws SQLException {
        if (guard instanceof Array lent && drivers instanceof PgArray own) {
            return new GuardedArray(lent, own);
        }
        return guard instanceof ResultSetMetaData lent && drivers instanceof PgResultSetMetaData own
                ? new GuardedMetaData(lent, own, asTenant)
                : null;
    }

    /** The driver binds it by its type's name and its bytes or text, so it serves any later loan too. */
    private static final class GuardedArray extends ForwardingPgArray {
        private final Array guard;
        private final PgArray drivers;

        GuardedArray(Array guard, PgArray drivers) throws SQLException {
            super(guard);
            this.guard = guard;
            this.drivers = drivers;
            if (drivers.isBinary() && guard.getBaseType() == Types.OTHER) {
                // The driver may have to ask the server for this type's delimiter. It then keeps the text.
                String ignored = drivers.toString();
            }
        }

        @Override
        public @Nullable Object getArrayImpl(long index, int count, @Nullable Map<String, Class<?>> map)
                throws SQLException {
            return index == 1 && count == 0 ? guard.getArray(map) : guard.getArray(index, count, map);
        }

        @Override
        public ResultSet getResultSetImpl(long index, int count, @Nullable Map<String, Class<?>> map)
                throws SQLException {
            return index == 1 && count == 0 ? guard.getResultSet(map) : guard.getResultSet(index, count, map);
        }

        @Override
        public boolean isBinary() {
            return drivers.isBinary();
        }

        @Override
        public byte @Nullable [] toBytes() {
            return drivers.toBytes();
        }

        @Override
        public String toString() {
            return drivers.toString();
        }
    }

    private static final class GuardedMetaData extends ForwardingPgMetaData {
        private final Database.AsTenant asTenant;
        private final PgResultSetMetaData drivers;

        GuardedMetaData(ResultSetMetaData guard, PgResultSetMetaData drivers, Database.AsTenant asTenant) {
            super(guard);
            this.asTenant = asTenant;
            this.drivers = drivers;
        }

        @Override
        public String getBaseColumnName(int column) throws SQLException {
            return asTenant.ask(() -> drivers.getBaseColumnName(column));
        }

        @Override
        public String getBaseTableName(int column) throws SQLException {
            return asTenant.ask(() -> drivers.getBaseTableName(column));
        }

        @Override
        public String getBaseSchemaName(int column) throws SQLException {
            return asTenant.ask(() -> drivers.getBaseSchemaName(column));
        }

        @Override
        public int getFormat(int column) throws SQLException {
            return drivers.getFormat(column);
        }
    }
}
