package dev.exclusivepool.boot.tenant;

/** Among the causes of a refused borrow when the tenant's migration has failed. */
public final class TenantUnavailableException extends IllegalStateException {
    private static final long serialVersionUID = 1;

    TenantUnavailableException(String tenant) {
        super("Tenant '" + tenant + "' is not served, because its migration failed. Mend what the log says, then"
                + " restart or call Tenants.create(name)");
    }
}
