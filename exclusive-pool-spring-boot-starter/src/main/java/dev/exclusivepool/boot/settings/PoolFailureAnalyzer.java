package dev.exclusivepool.boot.settings;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.boot.InvalidSettingException;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.diagnostics.FailureAnalysis;
import org.springframework.boot.diagnostics.FailureAnalyzer;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;

/** Explains a failed start. It goes before Boot's analyzers, which print a refused value even if it is a password. */
@Order(Ordered.HIGHEST_PRECEDENCE)
public final class PoolFailureAnalyzer implements FailureAnalyzer {
    @Override
    public @Nullable FailureAnalysis analyze(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof InvalidSettingException invalid) {
                return new FailureAnalysis(invalid.problem, invalid.fix, invalid);
            }
            if (cause instanceof PoolException pool && pool.reason() == PoolException.Reason.START_FAILED) {
                return new FailureAnalysis(
                        pool.getMessage(),
                        "Check that the database is up and has room. Then check exclusive.pool.url (or host-name and"
                                + " port), user-id and password, which default to spring.datasource.url, username and"
                                + " password.",
                        pool);
            }
        }
        return null;
    }
}
