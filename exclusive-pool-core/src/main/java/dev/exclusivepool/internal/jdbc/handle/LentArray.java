package dev.exclusivepool.internal.jdbc.handle;

import java.lang.reflect.Array;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.util.Map;
import javax.sql.rowset.CachedRowSet;
import javax.sql.rowset.RowSetMetaDataImpl;
import javax.sql.rowset.RowSetProvider;
import org.jspecify.annotations.Nullable;

/**
 * An array that stays readable after its loan, without the driver. Its elements are read when it is handed out: nearly
 * every holder asks for them anyway, and keeping a list of arrays to read at the return would hold on to all the rows
 * of a result that is being streamed.
 */
final class LentArray extends ArrayDelegate {
    private int baseType;
    // Null if the driver could not tell, or the holder has freed the array. The driver then answers for itself.
    private @Nullable String baseTypeName;
    private @Nullable Object elements;

    LentArray(Loan loan, java.sql.Array array) {
        super(loan, array);
        try {
            baseType = array.getBaseType();
            baseTypeName = array.getBaseTypeName();
            elements = Values.lend(loan, array.getArray());
        } catch (SQLException e) {
            loan.failed(e);
        } catch (RuntimeException e) {
            // The holder may want no more than its text.
        }
    }

    @Override
    public int getBaseType() throws SQLException {
        return baseTypeName != null ? baseType : super.getBaseType();
    }

    @Override
    public String getBaseTypeName() throws SQLException {
        return baseTypeName != null ? baseTypeName : super.getBaseTypeName();
    }

    @Override
    public Object getArray() throws SQLException {
        return elements != null ? slice(elements, 1, Integer.MAX_VALUE) : super.getArray();
    }

    @Override
    public Object getArray(@Nullable Map<String, Class<?>> map) throws SQLException {
        return isKeptOnly(map) ? getArray() : super.getArray(map);
    }

    @Override
    public Object getArray(long index, int count) throws SQLException {
        return elements != null && loan.hasEnded() ? slice(elements, index, count) : super.getArray(index, count);
    }

    @Override
    public Object getArray(long index, int count, @Nullable Map<String, Class<?>> map) throws SQLException {
        return isKeptOnly(map) ? getArray(index, count) : super.getArray(index, count, map);
    }

    @Override
    public ResultSet getResultSet() throws SQLException {
        return isKeptOnly(null) ? rows(1, Integer.MAX_VALUE) : super.getResultSet();
    }

    @Override
    public ResultSet getResultSet(@Nullable Map<String, Class<?>> map) throws SQLException {
        return isKeptOnly(map) ? getResultSet() : super.getResultSet(map);
    }

    @Override
    public ResultSet getResultSet(long index, int count) throws SQLException {
        return isKeptOnly(null) ? rows(index, count) : super.getResultSet(index, count);
    }

    @Override
    public ResultSet getResultSet(long index, int count, @Nullable Map<String, Class<?>> map) throws SQLException {
        return isKeptOnly(map) ? rows(index, count) : super.getResultSet(index, count, map);
    }

    @Override
    public void free() throws SQLException {
        baseTypeName = null;
        elements = null;
        super.free();
    }

    /** Only the driver can apply a type map. */
    private boolean isKeptOnly(@Nullable Map<String, Class<?>> map) {
        return elements != null && loan.hasEnded() && (map == null || map.isEmpty());
    }

    private static Object slice(Object all, long index, int count) throws SQLException {
        int length = Array.getLength(all);
        if (index < 1 || index > length + 1L || count < 0) {
            throw new SQLException("An array of " + length + " has no " + count + " elements from " + index, "2202E");
        }
        int taken = (int) Math.min(count, length - index + 1);
        Object part = Array.newInstance(all.getClass().getComponentType(), taken);
        System.arraycopy(all, (int) index - 1, part, 0, taken);
        return part;
    }

    private ResultSet rows(long index, int count) throws SQLException {
        Object part = getArray(index, count);
        if (part.getClass().getComponentType().isArray()) {
            // Only the driver knows the text of such an element.
            throw new SQLException(
                    "An array of arrays or of bytes has no result set once its connection has gone back to the pool. Use getArray()",
                    "08003");
        }
        RowSetMetaDataImpl columns = new RowSetMetaDataImpl();
        columns.setColumnCount(2);
        columns.setColumnName(1, "INDEX");
        columns.setColumnType(1, Types.INTEGER);
        columns.setColumnName(2, "VALUE");
        columns.setColumnType(2, baseType);
        columns.setNullable(2, RowSetMetaDataImpl.columnNullable);
        CachedRowSet rows = RowSetProvider.newFactory().createCachedRowSet();
        rows.setMetaData(columns);
        for (int i = 0; i < Array.getLength(part); i++) {
            // A new row goes after the current one.
            rows.last();
            rows.moveToInsertRow();
            rows.updateObject(1, (int) index + i);
            rows.updateObject(2, Array.get(part, i));
            rows.insertRow();
            rows.moveToCurrentRow();
        }
        rows.beforeFirst();
        return rows;
    }
}
