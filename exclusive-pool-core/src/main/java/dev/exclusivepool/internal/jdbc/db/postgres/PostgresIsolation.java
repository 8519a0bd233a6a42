package dev.exclusivepool.internal.jdbc.db.postgres;

import static dev.exclusivepool.internal.jdbc.db.postgres.PostgresCatalog.literal;
import static java.util.stream.Collectors.joining;

import dev.exclusivepool.internal.jdbc.sql.CatalogSource;
import dev.exclusivepool.internal.jdbc.sql.Definition;
import dev.exclusivepool.internal.jdbc.sql.Exposures;
import dev.exclusivepool.internal.jdbc.sql.Graph;
import dev.exclusivepool.internal.jdbc.sql.Mentions;
import dev.exclusivepool.internal.jdbc.sql.TenantScheme;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.BaseStatement;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.TransactionState;

/**
 * Asks PostgreSQL what its row security, grants and search path leave open to tenants. The queries name the tenants'
 * roles and leave a transaction as they found it, so any connection can run them at any time.
 *
 * @param login the role that tenants work as, or switch from
 */
record PostgresIsolation(TenantScheme scheme, String login, String settings, String definitions)
        implements CatalogSource {
    private static final String USER = "{user}";
    private static final Pattern PARAMETER = Pattern.compile("\\$\\{([a-z ]+)}");
    private static final List<String> ROLE_KEYS =
            List.of("rcurrent_user", "rcurrent_role", "ruser", "fcurrent_user", "fpg_has_role");

    /** Rights and guards, which the definitions do not depend on. */
    private static final String VERSION = """
            SELECT pg_catalog.count(*) || ' ' || pg_catalog.sum(pg_catalog.hashtext(v)) FROM (
              SELECT xmin::text || oid FROM pg_catalog.pg_class WHERE oid >= 16384 AND relpersistence <> 't'
              UNION ALL SELECT a.xmin::text || attrelid FROM pg_catalog.pg_attribute a
                JOIN pg_catalog.pg_class c ON c.oid = attrelid WHERE attrelid >= 16384 AND attnum > 0
                AND relkind IN ('r', 'p', 'f') AND relpersistence <> 't' AND EXISTS (SELECT FROM pg_catalog.pg_policy)
              UNION ALL SELECT xmin::text || oid FROM pg_catalog.pg_namespace WHERE nspname !~ '^pg_'
              UNION ALL SELECT xmin::text || member FROM pg_catalog.pg_auth_members
              UNION ALL SELECT (rolname, rolsuper, rolbypassrls, rolinherit)::text FROM pg_catalog.pg_roles) rights (v)""";

    /**
     * An actor is a role that tenants work as, and a home is a tenant's own schema. Actors in the same groups are alike,
     * so one of each stands for the rest. A table is held in common if a policy on it reads the tenant, if it has a
     * column that such a policy compares with the tenant, or if it is a partition of such a table. So is one whose
     * column is named like the tenant's and filled by current_setting, which has the ids 2077 and 3294. A policy that
     * reads no row, and compares only by IS NOT NULL or by text's inequality (531), lets any tenant through,
     * so it says nothing of whose the rows are.
     *
     * <p>A view's INSTEAD OF triggers (64) are trusted with new rows if they take both inserts and updates (4 + 16), or if
     * the server cannot write through the view itself. Asking pg_relation_is_updatable would wait for a migration's locks.
     * Subqueries in the view's columns and conditions do not stop the server, so they are cut out of its tree.
     */
    private static final String FACTS = """
            WITH RECURSIVE actor AS (
              SELECT oid, CASE WHEN ${own roles} THEN substring(rolname FROM ${role}) END AS tenant
              FROM pg_roles WHERE rolname ~ ${role} AND (NOT ${own roles}
                OR rolname <> ${login} AND rolname !~ '^pg_' AND pg_has_role(${login}, oid, 'MEMBER'))
            ), leaf AS (
              SELECT * FROM actor WHERE tenant IS NOT NULL
                AND oid NOT IN (SELECT roleid FROM pg_auth_members JOIN actor a ON a.oid = member)
            ), path (entry, own, place) AS (VALUES ${path}), home AS (
              SELECT n.oid, substring(nspname FROM entry) AS tenant, place FROM pg_namespace n JOIN path ON own AND nspname ~ entry
              WHERE nspname !~ '^(public$|information_schema$|pg_)' AND NOT EXISTS (SELECT FROM path WHERE NOT own AND nspname ~ entry)
                AND (NOT ${own roles} OR substring(nspname FROM entry) IN (SELECT tenant FROM actor))
            ), common AS (
              SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(information_schema$|pg_)' AND oid NOT IN (SELECT oid FROM home)
            ), policy AS (
              SELECT *, key = ANY (${tenant keys}) OR polroles && ARRAY(SELECT oid FROM leaf) AS keyed,
                key = ANY (${tenant keys}) AND nodes !~ '[{](VAR|SUBLINK|SCALARARRAYOPEXPR) |(OP|DISTINCT)EXPR :opno (?!531 )'
                  AND nodes ~ ':nulltesttype 1 |:opno 531 ' AS any_tenant FROM (
                SELECT polrelid, polname, polpermissive, polroles, part, nodes, ${policy key} AS key
                FROM pg_policy JOIN pg_class c ON c.oid = polrelid, LATERAL (VALUES ('r', 'r', polqual::text),
                  ('w', 'w', polqual::text), ('d', 'd', polqual::text), ('a', 'a', COALESCE(polwithcheck, polqual)::text),
                  ('w', 'u', COALESCE(polwithcheck, polqual)::text)) parts (command, part, nodes)
                WHERE ${by rows} AND polcmd::text IN ('*', command) AND nodes IS NOT NULL) parts
            ), held (oid) AS (
              SELECT polrelid FROM policy WHERE keyed AND NOT any_tenant
              UNION SELECT attrelid FROM pg_attribute WHERE EXISTS (SELECT FROM policy) AND attrelid >= 16384 AND attnum > 0
                AND ('c' || lower(attname) = ANY (${tenant keys})
                  OR lower(attname) = ANY (${likely columns}) AND (attrelid IN (SELECT polrelid FROM policy)
                      OR EXISTS (SELECT FROM policy, pg_attrdef WHERE keyed AND adrelid = attrelid AND adnum = attnum
                          AND adbin::text ~ ':funcid (2077|3294) ')
                      OR attname IN (
                    SELECT attname FROM policy JOIN pg_attribute ON attrelid = polrelid
                    WHERE keyed AND attname ~* 'tenant|_id$')))
              UNION SELECT inhrelid FROM pg_inherits JOIN held ON held.oid = inhparent
            ), tables AS (
              SELECT c.oid, relname, nspname, relnamespace, format('%I.%I', nspname, relname) AS name, relowner,
                relrowsecurity AS enabled, relforcerowsecurity AS forced
              FROM held JOIN pg_class c USING (oid) JOIN common n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'f')
            ), child (oid, name) AS (
              SELECT oid, name FROM tables WHERE enabled
              UNION SELECT c.oid, name FROM child JOIN pg_constraint ON confrelid = child.oid
                JOIN pg_class c ON c.oid = conrelid WHERE NOT c.relrowsecurity
            ), sample AS (
              SELECT DISTINCT ON (groups) oid FROM actor JOIN pg_roles USING (oid) LEFT JOIN (
                SELECT member AS oid, array_agg(roleid ORDER BY roleid) AS groups FROM pg_auth_members GROUP BY 1) g USING (oid)
              WHERE tenant IS NULL OR NOT (rolsuper OR rolbypassrls OR oid IN (SELECT relowner FROM tables))
            ), usable AS (
              SELECT s.oid AS viewer, c.oid FROM sample s, pg_class c JOIN common n ON n.oid = relnamespace
              WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND has_schema_privilege(s.oid, n.oid, 'USAGE') AND (
                has_any_column_privilege(s.oid, c.oid, 'SELECT, INSERT, UPDATE') OR has_table_privilege(s.oid, c.oid, 'DELETE'))
            ), lender (key, nspname, viewer, usable, problem) AS (
              SELECT 'r' || relname, nspname, CASE relkind WHEN 'm' THEN 0 ELSE relowner END, c.oid IN (SELECT oid FROM usable),
                format(CASE relkind WHEN 'm' THEN 'Materialized view %1$I.%2$I stores the rows of {table}, where no policy'
                    ' guards them. Revoke the tenants'' rights on it'
                  ELSE 'View %1$I.%2$I reads {table} with its owner''s rights, and so shows every tenant''s rows. Run: ALTER'
                    ' VIEW %1$I.%2$I SET (security_invoker = true)' END, nspname, relname)
              FROM pg_class c JOIN common n ON n.oid = relnamespace WHERE EXISTS (SELECT FROM tables) AND relkind IN ('v', 'm')
                AND COALESCE(reloptions::text, '') !~* 'security_invoker=(t|y|on|1)'
              UNION ALL SELECT 'w' || relname, nspname, relowner, true,
                format('A rule on %I.%I runs with its owner''s rights, and reaches every tenant''s rows of {table}. Replace it'
                  ' with a trigger', nspname, relname)
              FROM pg_rewrite JOIN pg_class c ON c.oid = ev_class JOIN common n ON n.oid = relnamespace
              WHERE EXISTS (SELECT FROM tables) AND ev_type <> '1' AND ev_enabled <> 'D'
              UNION ALL SELECT 'f' || proname, nspname, proowner, EXISTS (SELECT FROM sample s
                  WHERE has_function_privilege(s.oid, p.oid, 'EXECUTE') AND has_schema_privilege(s.oid, n.oid, 'USAGE')),
                format('Routine %1$I.%2$I is SECURITY DEFINER, and reaches every tenant''s rows of {table}. Run: ALTER ROUTINE'
                  ' %1$I.%2$I(%3$s) SECURITY INVOKER', nspname, proname, oidvectortypes(proargtypes))
              FROM pg_proc p JOIN common n ON n.oid = pronamespace WHERE EXISTS (SELECT FROM tables) AND prosecdef
                AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
            ), viewer AS (
              SELECT oid FROM sample UNION SELECT viewer FROM lender WHERE viewer <> 0
            ), applied AS (
              SELECT v.oid AS viewer, policy.*, any_tenant OR NOT keyed AND key <> ALL (${setting keys})
                AND nodes !~ '^[{]CONST [^[]*[[] (0 )+]' AND (key <> ALL (${role keys})
                  OR polrelid NOT IN (SELECT polrelid FROM policy WHERE keyed))
                AND NOT (part = 'r' AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = polrelid AND attnum::text =
                    substring(nodes FROM '^[{]NULLTEST :arg [{]VAR [^{}]*:varattno ([0-9]+) [^{}]*[}] :nulltesttype 0')
                  AND 'c' || lower(attname) = ANY (${tenant keys}))) AS blind
              FROM viewer v JOIN policy ON EXISTS (
                SELECT FROM unnest(polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(v.oid, r, 'USAGE') END)
            ), unguarded (viewer, oid, use, problem) AS (
              SELECT v.oid, t.oid, 'r', format(CASE
                  WHEN t.oid IN (SELECT polrelid FROM policy) THEN 'Table %1$s has a policy that is not enabled. Run:'
                  WHEN t.oid IN (SELECT inhrelid FROM pg_inherits)
                    THEN 'Partition %1$s can be used directly, where no policy guards it. Run:'
                  ELSE 'Table %1$s has the tenant''s column, but no policy. Create one, and run:' END
                || ' ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name)
              FROM viewer v, tables t WHERE NOT enabled
              UNION ALL SELECT viewer, oid, CASE part WHEN 'r' THEN 'r' ELSE 'w' END,
                format('Policy %I on %s does not depend on the tenant. Change or drop it',
                  min(polname::text) FILTER (WHERE polpermissive AND blind), name)
              FROM applied JOIN tables ON oid = polrelid WHERE enabled GROUP BY viewer, oid, name, part
              HAVING bool_or(polpermissive AND blind) AND NOT bool_or(NOT polpermissive AND keyed AND NOT blind)
            ), exempt (viewer, oid, problem) AS (
              SELECT r.oid, t.oid, CASE WHEN rolsuper OR rolbypassrls
                THEN format('Role %1$I %2$s, so no policy applies to it. Use another, or run: ALTER ROLE %1$I NOSUPERUSER'
                  ' NOBYPASSRLS', rolname, CASE WHEN rolsuper THEN 'is a superuser' ELSE 'has BYPASSRLS' END)
                ELSE format('Role %1$I owns %2$s, so no policy applies to it. Run: ALTER TABLE %2$s FORCE ROW LEVEL SECURITY',
                  rolname, name) END
              FROM pg_roles r JOIN tables t ON enabled
                AND (rolsuper OR rolbypassrls OR NOT forced AND pg_has_role(r.oid, relowner, 'USAGE'))
              WHERE r.oid IN (SELECT oid FROM actor UNION SELECT oid FROM viewer)
            ), fallback AS (
              SELECT relname, nspname, place FROM pg_class c JOIN common n ON n.oid = relnamespace
                JOIN path ON NOT own AND nspname ~ entry WHERE NOT relrowsecurity AND c.oid IN (SELECT oid FROM usable)
            ), owned AS (
              SELECT relname, tenant, place FROM pg_class JOIN home ON home.oid = relnamespace
              WHERE relname IN (SELECT relname FROM fallback) AND relkind IN ('r', 'p', 'f', 'v', 'm')
            )
            SELECT 'EXPOSED', use || relname, nspname, 0::oid, NULL::text[], problem
              FROM unguarded JOIN usable USING (viewer, oid) JOIN tables USING (oid)
            UNION SELECT CASE WHEN tenant IS NULL THEN 'FATAL' ELSE 'EXPOSED' END, 'r' || relname, nspname, 0,
                array_remove(ARRAY[tenant::text], NULL), problem
              FROM exempt JOIN tables USING (oid) JOIN actor a ON a.oid = viewer
            UNION SELECT 'FORBIDDEN', 't' || relname, nspname, 0, NULL,
                format('TRUNCATE ignores policies, and would empty %I for all tenants. Use DELETE', relname) FROM tables
            UNION SELECT 'OPEN', 'r' || relname, nspname, viewer, NULL, '' FROM tables JOIN (
                SELECT viewer, oid FROM unguarded WHERE use = 'r' UNION SELECT viewer, oid FROM exempt
                UNION SELECT 0, oid FROM tables) opened USING (oid) WHERE viewer IN (SELECT viewer FROM lender)
                AND CASE viewer WHEN 0 THEN true ELSE has_any_column_privilege(viewer, oid, 'SELECT, INSERT, UPDATE')
                  OR has_table_privilege(viewer, oid, 'DELETE') END
            UNION SELECT CASE WHEN usable THEN 'RUNS_AS' ELSE 'HIDDEN_RUNS_AS' END, key, nspname, viewer, NULL, problem FROM lender
            UNION SELECT CASE WHEN reloptions::text ~* 'check_option' THEN 'CHECKED_LOCALLY' ELSE 'UNCHECKED' END,
                'r' || relname, nspname, relowner, NULL,
                format('View %1$I.%2$I writes to {table} with its owner''s rights, and takes rows for any tenant. Run: ALTER VIEW'
                  ' %1$I.%2$I SET (check_option = cascaded)', nspname, relname)
              FROM pg_class c JOIN common n ON n.oid = relnamespace WHERE relkind = 'v'
                AND EXISTS (SELECT FROM tables) AND COALESCE(reloptions::text, '') !~* 'check_option=cascaded'
                AND NOT (relhastriggers AND EXISTS (
                  SELECT FROM pg_trigger JOIN pg_rewrite ON ev_class = tgrelid AND ev_type = '1'
                  WHERE tgrelid = c.oid AND tgtype & 64 > 0 HAVING bit_or(tgtype) & 20 = 20 OR bool_or(
                    regexp_replace(ev_action::text, '[{]SUBLINK .*:groupClause', ':groupClause') ~ ('[{]JOINEXPR |[}] [{]RANGETBLREF '
                      || '|:has(Aggs|WindowFuncs|TargetSRFs) true|:(groupClause|distinctClause|cteList|subquery|limit[A-Z][a-z]+) [({]'))))
            UNION SELECT CASE WHEN polrelid IN (SELECT polrelid FROM policy WHERE keyed) THEN 'REMARK' ELSE 'SUSPECT' END,
                'r' || relname, nspname, 0, NULL,
                format('Policy %I on %I.%I reads the setting %s, which the pool does not set', polname, nspname, relname, setting)
              FROM applied JOIN unnest(${foreign keys}, ${foreign settings}) other (key, setting) USING (key)
                JOIN pg_class c ON c.oid = polrelid JOIN common n ON n.oid = relnamespace WHERE viewer IN (SELECT oid FROM sample)
            UNION SELECT 'EXPOSED', 'r' || c.relname, n.nspname, 0, NULL,
                format('Table %I.%I refers to rows of %s, but has no policy, so all tenants see its rows. Give it one, or list'
                  ' it in shared-objects', n.nspname, c.relname, name)
              FROM child JOIN pg_class c USING (oid) JOIN common n ON n.oid = c.relnamespace WHERE NOT c.relispartition
                AND c.oid IN (SELECT oid FROM usable EXCEPT SELECT oid FROM tables)
            UNION SELECT 'FALLS_THROUGH', 'r' || relname, nspname, 0, array_agg(tenant::text),
                format('Other tenants have a table %2$I of their own, but for %3$s (first: %4$L) the name leads to %1$I.%2$I,'
                  ' which they would share. Give them the table, or take %1$I out of shared-login.schema',
                  nspname, relname, count(*), min(tenant::text))
              FROM fallback f, (SELECT tenant FROM home UNION SELECT tenant FROM leaf WHERE ${default path}) everyone
              WHERE relname IN (SELECT relname FROM owned) AND NOT EXISTS (
                SELECT FROM owned o WHERE o.relname = f.relname AND o.tenant = everyone.tenant AND o.place < f.place)
              GROUP BY relname, nspname""";

    /** Whether there are policies, or a name may be a user's routine, or a table that the path lists for all tenants. */
    private static final String ANY_COMMON = """
            SELECT ${by rows} AND EXISTS (SELECT FROM pg_policy)
              OR EXISTS (SELECT FROM pg_proc WHERE proname = ANY (${routines}::name[]) AND oid >= 16384)
              OR EXISTS (SELECT FROM pg_namespace n JOIN pg_depend ON refobjid = n.oid
                WHERE nspname = ANY (${schemas}::name[]) AND refclassid = 'pg_namespace'::regclass
                  AND (SELECT lower(relname) FROM pg_class WHERE oid = objid) = ANY (${tables}))""";

    private interface Row<T> {
        T read(ResultSet row) throws SQLException;
    }

    /** Null if each tenant's path holds nothing but its own schemas, and nothing else tells tenants apart. */
    static @Nullable PostgresIsolation of(
            Connection connection, TenantScheme scheme, String settings, String definitions) throws SQLException {
        if (!byRows(scheme) && commonSchemas(scheme).findAny().isEmpty()) {
            return null;
        }
        String sql = scheme.role() == null ? "SELECT current_user" : "SELECT session_user";
        String login = query(connection, sql, row -> row.getString(1)).get(0);
        return new PostgresIsolation(scheme, login, settings, definitions);
    }

    private static boolean byRows(TenantScheme scheme) {
        return scheme.setting() != null || scheme.role() != null;
    }

    private static Stream<String> commonSchemas(TenantScheme scheme) {
        return scheme.schemas().stream().filter(schema -> !schema.contains(USER));
    }

    private boolean hasOwnRoles() {
        return scheme.role() != null && scheme.role().contains(USER);
    }

    @Override
    public String readVersion(Connection connection) throws SQLException {
        String sql = "SELECT (" + PostgresCatalog.VERSION + "), (" + VERSION + ")";
        return ask(connection, sql, row -> row.getString(1) + " " + row.getString(2))
                .get(0);
    }

    @Override
    public List<Definition> read(Connection connection) throws SQLException {
        return ask(connection, definitions, Definition::of);
    }

    @Override
    public boolean seesCommitted(Connection connection) throws SQLException {
        String sql =
                "SELECT txid_current_if_assigned() IS NULL AND current_setting('transaction_isolation') ~ 'committed'";
        return isIdle(connection)
                || ask(connection, sql, row -> row.getBoolean(1)).get(0);
    }

    /** Migrating thousands of schemas would otherwise read the whole catalog again after each of their tables. */
    @Override
    public boolean mayExpose(Connection connection, List<Mentions.Name> names) throws SQLException {
        Map<String, String> values = Map.of(
                "by rows",
                String.valueOf(byRows(scheme)),
                "routines",
                array(names.stream()
                        .filter(name -> name.key().startsWith(Graph.CALL))
                        .map(Mentions.Name::name)),
                "tables",
                array(names.stream().filter(Mentions.Name::searched).map(Mentions.Name::name)),
                "schemas",
                array(scheme.schemas().isEmpty() ? Stream.of("public") : commonSchemas(scheme)));
        return ask(connection, fill(ANY_COMMON, values), row -> row.getBoolean(1))
                .get(0);
    }

    @Override
    public Exposures inspect(Connection connection, Graph graph) throws SQLException {
        String setting = Objects.requireNonNullElse(scheme.setting(), "").toLowerCase(Locale.ROOT);
        List<String> tenant = new ArrayList<>(List.of(Graph.SETTING, Graph.SETTING + setting));
        if (!scheme.schemas().isEmpty()) {
            tenant.addAll(List.of("ssearch_path", "rcurrent_schema", "fcurrent_schema", "fcurrent_schemas"));
        }
        if (hasOwnRoles()) {
            tenant.add("srole");
        }
        Set<String> filtering = askingFor(graph, tenant);
        // A column's default or a trigger that reads the tenant filters nothing, but is all that an insert needs.
        graph.leadingTo(tenant, Graph::passesRows).stream()
                .filter(key -> key.startsWith(Graph.CALL) && !graph.usedBy(key).contains("q"))
                .forEach(filtering::add);
        if (hasOwnRoles()) {
            tenant.addAll(ROLE_KEYS);
            // In a routine that runs as its owner, the current user is not the tenant.
            askingFor(graph, ROLE_KEYS).stream()
                    .filter(key -> key.startsWith(Graph.READ))
                    .forEach(filtering::add);
        }
        List<String> foreign = graph.keys().stream()
                .filter(key -> key.startsWith(Graph.SETTING) && key.contains(".") && !tenant.contains(key))
                .toList();
        List<Map.Entry<String, String>> foreignReads = foreign.stream()
                .flatMap(key ->
                        graph.leadingTo(List.of(key), by -> by.startsWith(Graph.CALL) || by.startsWith("p")).stream()
                                .map(reader -> Map.entry(reader, key.substring(1))))
                .toList();
        String word = setting.replaceFirst(".*\\.(current_)?", "").replaceFirst("_id$", "");
        String role = Objects.requireNonNullElse(scheme.role(), login);
        boolean defaultPath = scheme.schemas().isEmpty();
        List<String> path =
                !defaultPath ? scheme.schemas() : hasOwnRoles() ? List.of(role, "public") : List.of("public");

        Map<String, String> values = new HashMap<>();
        values.put("login", literal(login));
        values.put("role", literal(pattern(role)));
        values.put("own roles", String.valueOf(hasOwnRoles()));
        values.put("by rows", String.valueOf(byRows(scheme)));
        values.put("default path", String.valueOf(defaultPath));
        values.put(
                "path",
                IntStream.range(0, path.size())
                        .mapToObj(i -> "(" + literal(pattern(path.get(i))) + ", "
                                + path.get(i).contains(USER) + ", " + i + ")")
                        .collect(joining(", ")));
        values.put("policy key", PostgresCatalog.POLICY_KEY);
        values.put("tenant keys", policiesReading(graph, tenant));
        values.put("setting keys", policiesReading(graph, foreign));
        values.put("role keys", policiesReading(graph, ROLE_KEYS));
        values.put("foreign keys", array(foreignReads.stream().map(Map.Entry::getKey)));
        values.put("foreign settings", array(foreignReads.stream().map(Map.Entry::getValue)));
        values.put("likely columns", array(Stream.of("tenant", "tenant_id", word, word + "_id")));
        List<Exposures.Fact> facts = ask(
                connection,
                fill(FACTS, values),
                row -> new Exposures.Fact(
                        Exposures.Kind.valueOf(row.getString(1)),
                        row.getString(2),
                        row.getString(3),
                        row.getString(4),
                        row.getArray(5) == null
                                ? Set.of()
                                : new HashSet<>(
                                        List.of((String[]) row.getArray(5).getArray())),
                        row.getString(6)));
        return new Exposures(facts, graph, filtering, scheme.shared());
    }

    /** Themselves or through routines. To use a view that does is not enough: a join or UNION may add other rows. */
    private static Set<String> askingFor(Graph graph, List<String> keys) {
        Set<String> routines = graph.leadingTo(keys, key -> Graph.passesRows(key) && key.startsWith(Graph.CALL));
        return graph.leadingTo(
                routines,
                key -> key.startsWith(Graph.READ) && graph.usedBy(key).stream().anyMatch(routines::contains));
    }

    /** With the columns that they compare to it. */
    private static String policiesReading(Graph graph, List<String> keys) {
        return array(graph.leadingTo(keys, key -> key.length() > 1 && !key.startsWith("y")).stream()
                .filter(key -> key.startsWith("p") || key.startsWith("c")));
    }

    /** Matches what a template gives, with the tenant's name as its group. */
    private static String pattern(String template) {
        String quoted = template.replaceAll("[\\p{Punct}&&[^_]]", "\\\\$0");
        return "^" + quoted.replaceFirst("\\\\\\{user\\\\}", "(.+)").replace("\\{user\\}", "\\1") + "$";
    }

    private static String fill(String sql, Map<String, String> values) {
        return PARAMETER.matcher(sql).replaceAll(name -> Matcher.quoteReplacement(values.get(name.group(1))));
    }

    private static String array(Stream<String> texts) {
        return texts.map(PostgresCatalog::literal).collect(joining(", ", "ARRAY[", "]::text[]"));
    }

    private static boolean isIdle(Connection connection) throws SQLException {
        return connection.unwrap(BaseConnection.class).getTransactionState() == TransactionState.IDLE;
    }

    /** The path keeps a tenant's own functions and tables from standing in for the server's. */
    private <T> List<T> ask(Connection connection, String sql, Row<T> row) throws SQLException {
        String alone = settings + "DO $$ BEGIN SET LOCAL search_path = pg_catalog, pg_temp; END $$; " + sql;
        String nested = "SAVEPOINT pool_catalog; " + alone + "; ROLLBACK TO pool_catalog; RELEASE pool_catalog";
        return query(connection, isIdle(connection) ? alone : nested, row);
    }

    private static <T> List<T> query(Connection connection, String sql, Row<T> row) throws SQLException {
        List<T> found = new ArrayList<>();
        try (BaseStatement statement =
                (BaseStatement) connection.unwrap(BaseConnection.class).createStatement()) {
            statement.setEscapeProcessing(false);
            statement.setFetchSize(0);
            boolean rows =
                    statement.executeWithFlags(sql, QueryExecutor.QUERY_SUPPRESS_BEGIN | QueryExecutor.QUERY_ONESHOT);
            while (!rows && statement.getUpdateCount() != -1) {
                rows = statement.getMoreResults();
            }
            for (ResultSet results = statement.getResultSet(); results.next(); ) {
                found.add(row.read(results));
            }
        }
        return found;
    }
}
