package dev.exclusivepool.internal.jdbc.db.mysql;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The rights to rows that a session has, by its login and its active role. */
record Grants(List<Grant> all) {
    private static final String NAME = "(\\*|`(?:[^`]|``)*`|\"(?:[^\"]|\"\")*\"|\\w+)";
    private static final Pattern LINE = Pattern.compile(
            "GRANT .*?\\b(?:ALL|SELECT|INSERT|UPDATE|DELETE)\\b.*? ON " + NAME + "\\." + NAME + " TO .*");
    private static final Pattern WILDCARD = Pattern.compile("\\\\?.");

    /** In a grant on a whole database, the table is * and the database is a pattern as for LIKE. */
    record Grant(String database, String table) {
        boolean covers(String otherDatabase, String otherTable) {
            if (!table.equals("*")) {
                return database.equals(otherDatabase) && table.equals(otherTable);
            }
            String regex = WILDCARD.matcher(database).replaceAll(found -> switch (found.group()) {
                case "%", "*" -> ".*";
                case "_" -> ".";
                default -> Matcher.quoteReplacement(Pattern.quote(found.group().replaceFirst("^\\\\", "")));
            });
            return otherDatabase.replace("\\", "").matches(regex);
        }
    }

    static Grants of(Connection connection) throws SQLException {
        List<Grant> grants = new ArrayList<>();
        try (Statement statement = connection.createStatement();
                ResultSet lines = statement.executeQuery("SHOW GRANTS")) {
            while (lines.next()) {
                Matcher line = LINE.matcher(lines.getString(1));
                if (line.matches()) {
                    grants.add(new Grant(unquoted(line.group(1)), unquoted(line.group(2))));
                }
            }
        }
        return new Grants(grants);
    }

    private static String unquoted(String name) {
        return name.replaceAll("^[`\"]|[`\"]$", "").replace("``", "`");
    }

    boolean cover(String database, String table) {
        return all.stream().anyMatch(grant -> grant.covers(database, table));
    }

    boolean cover(Grants other) {
        return other.all.stream().allMatch(grant -> all.contains(grant) || cover(grant.database, grant.table));
    }
}
