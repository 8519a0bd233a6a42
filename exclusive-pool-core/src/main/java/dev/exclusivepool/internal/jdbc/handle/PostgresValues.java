package dev.exclusivepool.internal.jdbc.handle;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.postgresql.jdbc.PgArray;
import org.postgresql.jdbc.PgResultSetMetaData;

/** Guards in the classes of pgjdbc that applications cast to. It is loaded only for a value of that driver. */
final class PostgresValues {
    private PostgresValues() {}

    static @Nullable Object inClassOfDriver(Guarded guard) throws SQLException {
        if (guard instanceof LentArray array && guard.driverObject instanceof PgArray drivers) {
            return new GuardedArray(array, drivers);
        }
        return guard instanceof LentResultSetMetaData lent && guard.driverObject instanceof PgResultSetMetaData drivers
                ? new GuardedMetaData(lent, drivers)
                : null;
    }

    /** The driver binds it by its type's name and its bytes or text, so it serves any later loan too. */
    private static final class GuardedArray extends ForwardingPgArray {
        private final LentArray guard;
        private final PgArray drivers;

        GuardedArray(LentArray guard, PgArray drivers) throws SQLException {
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
        private final Guarded guard;
        private final PgResultSetMetaData drivers;

        GuardedMetaData(LentResultSetMetaData guard, PgResultSetMetaData drivers) {
            super(guard);
            this.guard = guard;
            this.drivers = drivers;
        }

        @Override
        public String getBaseColumnName(int column) throws SQLException {
            return guard.loan.asTenant(() -> drivers.getBaseColumnName(column));
        }

        @Override
        public String getBaseTableName(int column) throws SQLException {
            return guard.loan.asTenant(() -> drivers.getBaseTableName(column));
        }

        @Override
        public String getBaseSchemaName(int column) throws SQLException {
            return guard.loan.asTenant(() -> drivers.getBaseSchemaName(column));
        }

        @Override
        public int getFormat(int column) throws SQLException {
            return drivers.getFormat(column);
        }
    }
}
