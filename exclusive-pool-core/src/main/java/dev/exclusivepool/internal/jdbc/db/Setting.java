package dev.exclusivepool.internal.jdbc.db;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import org.jspecify.annotations.Nullable;

/** What a holder can change through JDBC's setters, in the order in which it is put back. */
public enum Setting {
    READ_ONLY,
    ISOLATION,
    CATALOG,
    SCHEMA,
    HOLDABILITY,
    TYPE_MAP,
    CLIENT_INFO,
    /** H2 keeps a statement's timeout in the session. */
    QUERY_TIMEOUT,
    NETWORK_TIMEOUT;

    @SuppressWarnings("EnumOrdinal")
    public final int bit = 1 << ordinal();

    @Nullable
    Object read(Connection connection) throws SQLException {
        return switch (this) {
            case READ_ONLY -> connection.isReadOnly();
            case ISOLATION -> connection.getTransactionIsolation();
            case CATALOG -> connection.getCatalog();
            case SCHEMA -> connection.getSchema();
            case HOLDABILITY -> connection.getHoldability();
            case TYPE_MAP -> new HashMap<>(Objects.requireNonNullElse(connection.getTypeMap(), Map.of()));
            case CLIENT_INFO ->
                Objects.requireNonNullElseGet(connection.getClientInfo(), Properties::new)
                        .clone();
            case QUERY_TIMEOUT -> {
                try (Statement statement = connection.createStatement()) {
                    yield statement.getQueryTimeout();
                }
            }
            case NETWORK_TIMEOUT -> connection.getNetworkTimeout();
        };
    }

    @SuppressWarnings("unchecked") // The value is one that read() gave.
    public void write(Connection connection, Object value) throws SQLException {
        switch (this) {
            case READ_ONLY -> connection.setReadOnly((Boolean) value);
            case ISOLATION -> connection.setTransactionIsolation((Integer) value);
            case CATALOG -> connection.setCatalog((String) value);
            case SCHEMA -> connection.setSchema((String) value);
            case HOLDABILITY -> connection.setHoldability((Integer) value);
            case TYPE_MAP -> connection.setTypeMap(new HashMap<>((Map<String, Class<?>>) value));
            case CLIENT_INFO -> connection.setClientInfo((Properties) ((Properties) value).clone());
            case QUERY_TIMEOUT -> {
                try (Statement statement = connection.createStatement()) {
                    statement.setQueryTimeout((Integer) value);
                }
            }
            case NETWORK_TIMEOUT -> connection.setNetworkTimeout(Runnable::run, (Integer) value);
        }
    }
}
