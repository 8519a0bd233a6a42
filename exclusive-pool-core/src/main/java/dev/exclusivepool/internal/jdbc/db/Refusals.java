package dev.exclusivepool.internal.jdbc.db;

import dev.exclusivepool.Connector.Refusal;
import java.io.IOException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.security.cert.CertificateException;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a failed login means. A server that answered is not down, unless its answer is that it is starting or stopping.
 * So only those answers and the ones that mean "full" are listed, and any other concerns the one user.
 */
public final class Refusals {
    private static final int MAX_CAUSES = 8;

    private Refusals() {}

    static Refusal meaning(Database database, Exception failure) {
        List<Throwable> causes = causes(failure);
        if (causes.stream().anyMatch(CertificateException.class::isInstance)) {
            return Refusal.REJECTED;
        }
        boolean unheard = causes.stream().anyMatch(IOException.class::isInstance);
        for (Throwable cause : causes) {
            if (cause instanceof SQLException sql) {
                Refusal answer = state(sql).startsWith("28") ? Refusal.REJECTED : database.answerOf(sql, unheard);
                if (answer != null) {
                    return answer;
                }
            }
        }
        boolean mayPass = failure instanceof SQLException sql && (!database.knowsAllUrls() || database.isFatal(sql));
        return unheard || mayPass ? Refusal.DOWN : Refusal.REJECTED;
    }

    public static String state(SQLException failure) {
        return Objects.requireNonNullElse(failure.getSQLState(), "");
    }

    public static List<Throwable> causes(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(MAX_CAUSES)
                .toList();
    }

    /**
     * Why this process cannot open a connection to any server, or null if it can. Drivers report that as they do a
     * server that is down, and a failed look-up of the host hides the cause altogether, so this also tries.
     */
    public static @Nullable String localShortage(Exception failure) {
        for (Throwable cause : causes(failure)) {
            if (cause instanceof IOException
                    && String.valueOf(cause.getMessage()).contains("Too many open files")) {
                return "Too many open files";
            }
        }
        // As many descriptors as a login takes.
        try (SocketChannel ignored = SocketChannel.open();
                Selector ignoredForReading = Selector.open();
                Selector ignoredForConnecting = Selector.open()) {
            return null;
        } catch (IOException e) {
            return String.valueOf(e.getMessage());
        }
    }
}
