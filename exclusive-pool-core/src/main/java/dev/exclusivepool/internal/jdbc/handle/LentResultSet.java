package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Route;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;

/** Leads back to a guarded statement, also when the driver made that for metadata, an array or a cursor. */
final class LentResultSet extends ResultSetDelegate {
    private @Nullable Statement statement;

    LentResultSet(Loan loan, ResultSet results, @Nullable Statement statement) {
        super(loan, results);
        this.statement = statement;
    }

    @Override
    public @Nullable Statement getStatement() throws SQLException {
        enter();
        if (statement == null) {
            Statement drivers = driverResultSet.getStatement();
            statement = drivers == null ? null : loan.statement(drivers);
        }
        return statement;
    }

    @Override
    public void insertRow() throws SQLException {
        asTenant(super::insertRow);
    }

    @Override
    public void updateRow() throws SQLException {
        asTenant(super::updateRow);
    }

    @Override
    public void deleteRow() throws SQLException {
        asTenant(super::deleteRow);
    }

    @Override
    public void refreshRow() throws SQLException {
        asTenant(super::refreshRow);
    }

    private void asTenant(Route.Action<SQLException> driversSql) throws SQLException {
        try {
            loan.asTenant(() -> {
                driversSql.run();
                return true;
            });
        } finally {
            loan.mayHaveCommitted();
        }
    }

    @Override
    void closeInDriver() throws SQLException {
        driverResultSet.close();
    }

    @Override
    boolean isClosedInDriver() throws SQLException {
        return driverResultSet.isClosed();
    }
}
