package dev.exclusivepool.internal.jdbc.db;

import java.sql.SQLInvalidAuthorizationSpecException;
import org.jspecify.annotations.Nullable;

/** A name is no tenant's: it is reserved, or its role or schema is missing or closed to the login. */
public final class TenantRefusedException extends SQLInvalidAuthorizationSpecException {
    private static final long serialVersionUID = 1;

    TenantRefusedException(String message, String state, int code, @Nullable Throwable cause) {
        super(message, state, code, cause);
    }
}
