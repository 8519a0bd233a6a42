package dev.exclusivepool.internal.jdbc;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.internal.engine.runtime.Secrets;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Refusals;
import dev.exclusivepool.internal.jdbc.net.WireSocket;
import dev.exclusivepool.internal.jdbc.session.SessionSetup;
import java.net.SocketTimeoutException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** A failed login, classified before the secrets are taken out, since that loses the types of the causes. */
final class LoginFailure extends SQLException implements Secrets.Scrubbed {
    private static final long serialVersionUID = 1;

    final Refusal refusal;

    private LoginFailure(String message, Exception cause, Refusal refusal, List<String> secrets) {
        super(
                Secrets.scrub(message, secrets),
                cause instanceof SQLException sql ? sql.getSQLState() : null,
                cause instanceof SQLException sql ? sql.getErrorCode() : 0,
                Secrets.scrub(cause, secrets));
        this.refusal = refusal;
    }

    /** Drivers word it as any other failure of the network. */
    private static boolean isTimeout(Throwable cause) {
        return cause instanceof SocketTimeoutException || cause instanceof WireSocket.Overdue;
    }

    static LoginFailure of(Exception cause, JdbcUrl url, Login login) {
        boolean badScript = cause instanceof SessionSetup.ScriptFailure script && !url.database.isFatal(script);
        Refusal refusal = badScript ? Refusal.REJECTED : url.database.refusalOf(cause);
        String message = cause instanceof SQLException ? String.valueOf(cause.getMessage()) : cause.toString();
        if (Refusals.causes(cause).stream().anyMatch(LoginFailure::isTimeout)) {
            message = "The login timed out, with a login-timeout of "
                    + login.timeout().toMillis() + " ms";
        }
        String shortage = refusal == Refusal.DOWN ? Refusals.localShortage(cause) : null;
        if (shortage != null) {
            refusal = Refusal.NO_RESOURCES;
            message = "This process cannot open a socket (" + shortage + "): raise its limit of file descriptors";
        }
        List<String> secrets = new ArrayList<>(url.secrets());
        secrets.add(login.credentials().password());
        String shown = String.join(
                " ",
                url.toString(),
                login.node(),
                login.user(),
                login.credentials().userId());
        return new LoginFailure(message, cause, refusal, Secrets.exceptPartsOf(shown, secrets));
    }
}
