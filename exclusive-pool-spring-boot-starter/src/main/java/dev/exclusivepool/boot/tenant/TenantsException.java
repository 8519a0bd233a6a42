package dev.exclusivepool.boot.tenant;

import static java.util.stream.Collectors.joining;

import java.util.Collections;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** Work failed for some tenants, and ran for all the others. Its cause is the first tenant's failure. */
public final class TenantsException extends RuntimeException {
    private static final long serialVersionUID = 1;
    private static final int MOST_NAMED = 20;

    private final TreeMap<String, Throwable> failures;

    TenantsException(String work, NavigableMap<String, Throwable> failures) {
        super(
                work + " failed for " + failures.size() + (failures.size() == 1 ? " tenant: " : " tenants: ")
                        + failures.keySet().stream().limit(MOST_NAMED).collect(joining("', '", "'", "'"))
                        + (failures.size() > MOST_NAMED ? " and more" : ""),
                failures.firstEntry().getValue());
        this.failures = new TreeMap<>(failures);
    }

    /** What was thrown, by tenant. */
    public Map<String, Throwable> failures() {
        return Collections.unmodifiableMap(failures);
    }
}
