package dev.exclusivepool.internal.jdbc.db.sqlserver;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TEMPORARY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNDOABLE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.internal.jdbc.sql.SqlLexer;
import dev.exclusivepool.internal.jdbc.sql.Tokens;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** SQL Server. Its statements need no semicolon between them, so they are found by their reserved words. */
public final class SqlServerDialect extends Dialect {
    /** The switches that {@code @@OPTIONS} shows, by their bits there. */
    private static final Map<String, Integer> OPTIONS = Map.of(
            "ansi_warnings", 8,
            "ansi_padding", 16,
            "ansi_nulls", 32,
            "arithabort", 64,
            "quoted_identifier", 256,
            "nocount", 512,
            "concat_null_yields_null", 4096,
            "numeric_roundabort", 8192,
            "xact_abort", 16384);

    /** The ANSI switches on and the others off, for a server that speaks the protocol and cannot tell. */
    private static final int USUAL_OPTIONS = 8 | 16 | 32 | 256 | 4096;

    private String setOptions = "";

    SqlServerDialect(Connection connection, Database database) {
        super(connection, database);
    }

    @Override
    public void ready(boolean configured, boolean scripted) throws SQLException {
        int fresh = options();
        setOptions = OPTIONS.entrySet().stream()
                .map(option -> "SET " + option.getKey().toUpperCase(Locale.ROOT)
                        + ((fresh & option.getValue()) == 0 ? " OFF" : " ON"))
                .sorted()
                .collect(Collectors.joining("; "));
    }

    private int options() throws SQLException {
        try {
            return Integer.parseInt(String.valueOf(ask("SELECT @@OPTIONS")));
        } catch (SQLException | NumberFormatException e) {
            if (connection.isClosed()) {
                throw e;
            }
            return USUAL_OPTIONS;
        }
    }

    @Override
    public boolean undo() throws SQLException {
        return attempt(setOptions);
    }

    public static int classify(String sql) {
        SqlLexer lexer = new SqlLexer(sql, SqlServerSyntax.INSTANCE);
        Tokens tokens = new Tokens(lexer, SqlServerSyntax.INSTANCE);
        // A batch may start with a procedure's bare name.
        int effects = isOneOf(
                        tokens.advance(),
                        "select",
                        "with",
                        "(",
                        "declare",
                        "set",
                        ";",
                        "begin",
                        "if",
                        "commit",
                        "rollback",
                        "save",
                        "insert",
                        "update",
                        "delete",
                        "merge",
                        "create",
                        "alter",
                        "drop",
                        SqlLexer.END)
                ? 0
                : TRANSACTION_SQL | WRITES;
        for (; !tokens.atEndOfText(); tokens.advance()) {
            if (isOneOf(tokens.current(), "proc", "procedure", "function", "trigger")
                    && isOneOf(tokens.previous(), "create", "alter")) {
                // The rest of the batch is its body.
                return effects | WRITES;
            }
            effects = Effects.then(effects, effectsAt(tokens));
        }
        return effects;
    }

    private static int effectsAt(Tokens tokens) {
        String token = tokens.current();
        String previous = tokens.previous();
        if (tokens.beforePrevious().equals("set")
                && SqlLexer.isName(previous)
                && !isOneOf(previous, "null", "default")) {
            // After the SET of an UPDATE comes a column, and then an assignment or a dot.
            if (!isOneOf(token, "=", ".")) {
                return OPTIONS.containsKey(previous) && isOneOf(token, "on", "off") ? UNDOABLE : CHANGES;
            }
        }
        if (token.equals("#") || token.startsWith("\"#")) {
            return CHANGES | TEMPORARY;
        }
        return switch (SqlLexer.nameOf(token)) {
            case "sp_set_session_context", "sp_getapplock", "sp_setapprole" -> CHANGES;
            default -> ofReservedWord(token, previous, tokens.beforePrevious());
        };
    }

    private static int ofReservedWord(String token, String previous, String beforePrevious) {
        return switch (token) {
            case "insert", "update", "delete", "merge", "truncate", "create", "alter", "drop", "into" -> WRITES;
            case "exec", "execute", "call" -> TRANSACTION_SQL | WRITES;
            case "as" -> isOneOf(previous, "exec", "execute") ? CHANGES : 0;
            case "setuser", "revert" -> CHANGES;
            // OPTION (USE HINT ...) is a part of a query.
            case "use" -> isOneOf(previous, "(", ",") ? 0 : CHANGES;
            case "key" -> beforePrevious.equals("open") ? CHANGES : 0;
            case "tran", "transaction" ->
                isOneOf(previous, "begin", "distributed") ? TRANSACTION_SQL | BEGINS : TRANSACTION_SQL;
            case "commit", "rollback" -> TRANSACTION_SQL | ENDS;
            // A named cursor lasts as long as the session unless it is declared LOCAL.
            default ->
                previous.equals("cursor") && SqlLexer.isName(beforePrevious) && !token.equals("local") ? CHANGES : 0;
        };
    }
}
