package dev.exclusivepool.internal.jdbc.handle;

import java.io.InputStream;
import java.io.Reader;
import java.lang.reflect.Proxy;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.NClob;
import java.sql.Ref;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLXML;
import java.sql.Struct;
import java.util.Date;
import java.util.Set;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * Hands a driver's values to the holder, and back. HikariCP leaves them all as they are, so applications cast them and
 * read them after the return. Here a value that cannot reach the connection is left as it is. Any other gets a guard,
 * which has as many of the driver's types as it can.
 */
final class Values {
    /** These hold all their data, and send nothing. By exact class, since a subclass may be a locator. */
    private static final Set<String> SELF_CONTAINED = Set.of(
            "java.io.ByteArrayInputStream",
            "java.io.ByteArrayOutputStream",
            "java.io.CharArrayReader",
            "java.io.StringReader",
            "java.io.StringWriter");

    private Values() {}

    static <T> @Nullable T guard(Loan loan, @Nullable T value, BiFunction<Loan, T, T> guard) {
        if (value == null
                || SELF_CONTAINED.contains(value.getClass().getName())
                || loan.session
                        .dialect
                        .database
                        .selfContained()
                        .contains(value.getClass().getName())) {
            return value;
        }
        // An array is read at once, and a result's columns are seldom asked for after their statement.
        loan.lentValues |= !(value instanceof Array || value instanceof ResultSetMetaData);
        return guard.apply(loan, value);
    }

    /** Guards a value of the JDBC interface {@code type}, and keeps casts to the driver's types working. */
    static <T> @Nullable T lend(Loan loan, @Nullable T value, Class<T> type, BiFunction<Loan, T, T> guard) {
        return value != null
                        && loan.session.selfContainedOnceFetched.contains(
                                value.getClass().getName())
                ? value
                : lendCreated(loan, value, type, guard);
    }

    /** Likewise for a value that the holder had the connection create, and may yet write. */
    static <T> @Nullable T lendCreated(Loan loan, @Nullable T value, Class<T> type, BiFunction<Loan, T, T> guard) {
        T guarded = guard(loan, value, guard);
        return guarded instanceof Guarded own ? type.cast(DriverTypes.addTo(own, type)) : guarded;
    }

    /** Asking for a class of the driver's is a way to unwrap. */
    @SuppressWarnings("ReferenceEquality")
    static <T> @Nullable T lend(Loan loan, @Nullable T value, Class<T> type) throws SQLException {
        if (value instanceof Blob blob && type == Blob.class) {
            // It may be a Clob too.
            return type.cast(lend(loan, blob, Blob.class, LentBlob::new));
        }
        Object guarded = lend(loan, value);
        if (guarded == value) {
            return value;
        }
        if (type.isInstance(guarded)) {
            return type.cast(guarded);
        }
        loan.beforeUnwrap();
        return value;
    }

    static @Nullable Object lend(Loan loan, @Nullable Object value) {
        // Testing for a class is much cheaper than testing for an interface, and these are most values.
        return value == null || value instanceof String || value instanceof Number || value instanceof Date
                ? value
                : lendRare(loan, value);
    }

    private static @Nullable Object lendRare(Loan loan, Object value) {
        if (value instanceof InputStream stream) {
            return guard(loan, stream, LentInputStream::new);
        } else if (value instanceof Reader reader) {
            return guard(loan, reader, LentReader::new);
        } else if (value instanceof Object[] elements) {
            return map(elements, element -> lend(loan, element));
        } else if (value.getClass().getClassLoader() == null) {
            return value;
        } else if (value instanceof ResultSet results) {
            return DriverTypes.addTo(loan.resources.track(new LentResultSet(loan, results, null)), ResultSet.class);
        } else if (value instanceof Array array) {
            return lend(loan, array, Array.class, LentArray::new);
        } else if (value instanceof NClob clob) {
            return lend(loan, clob, NClob.class, LentNClob::new);
        } else if (value instanceof Clob clob) {
            return lend(loan, clob, Clob.class, LentClob::new);
        } else if (value instanceof Blob blob) {
            return lend(loan, blob, Blob.class, LentBlob::new);
        } else if (value instanceof SQLXML xml) {
            return lend(loan, xml, SQLXML.class, LentSQLXML::new);
        } else if (value instanceof Struct struct) {
            return lend(loan, struct, Struct.class, LentStruct::new);
        }
        return value instanceof Ref ref ? lend(loan, ref, Ref.class, LentRef::new) : value;
    }

    /** What to pass to the driver, which may insist on its own classes. */
    static @Nullable Object bare(@Nullable Object value) {
        Object own = value instanceof Proxy ? DriverTypes.guardOf(value) : value;
        // A value from an ended loan stays guarded, so the driver reads what was kept of it, or fails.
        if (own instanceof Guarded guarded && !guarded.loan.hasEnded()) {
            return guarded.driverObject;
        }
        return value instanceof Object[] elements ? map(elements, Values::bare) : value;
    }

    /** Copies the array only if an element changes. */
    @SuppressWarnings("ReferenceEquality")
    private static Object[] map(Object[] elements, Mapping mapping) {
        Object[] mapped = elements;
        for (int i = 0; i < elements.length; i++) {
            Object element = mapping.apply(elements[i]);
            if (element != elements[i] && elements.getClass().getComponentType().isInstance(element)) {
                mapped = mapped == elements ? elements.clone() : mapped;
                mapped[i] = element;
            }
        }
        return mapped;
    }

    private interface Mapping {
        @Nullable
        Object apply(@Nullable Object element);
    }
}
