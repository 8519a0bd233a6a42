package dev.exclusivepool.internal.jdbc.handle;

import java.sql.SQLException;
import java.sql.Struct;
import org.jspecify.annotations.Nullable;

/** A structured value that stays readable after its loan, as a {@link LentArray} does. */
final class LentStruct extends StructDelegate {
    private @Nullable String typeName;
    private Object @Nullable [] attributes;

    LentStruct(Loan loan, Struct struct) {
        super(loan, struct);
        try {
            typeName = struct.getSQLTypeName();
            attributes = (Object[]) Values.lend(loan, struct.getAttributes());
        } catch (SQLException e) {
            loan.failed(e);
        } catch (RuntimeException e) {
            // The holder meets the same failure if it asks.
        }
    }

    @Override
    public String getSQLTypeName() throws SQLException {
        return typeName != null ? typeName : super.getSQLTypeName();
    }

    @Override
    public Object[] getAttributes() throws SQLException {
        return attributes != null ? attributes.clone() : super.getAttributes();
    }
}
