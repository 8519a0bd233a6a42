package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.sql.CatalogSource;
import dev.exclusivepool.internal.jdbc.sql.Definition;
import dev.exclusivepool.internal.jdbc.sql.TenantScheme;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The queries for PostgreSQL's {@link Definition}s. Any role may run them, and they lock none of its tables. */
final class PostgresCatalog {
    /** Any change of a row gives it a new xmin. Built-in objects have ids below 16384. */
    private static final String VERSION = """
            SELECT pg_catalog.count(*) || ' ' || pg_catalog.sum(v) FROM (
              SELECT pg_catalog.hashtext(relname || oid::text) FROM pg_catalog.pg_class
                WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'f', 'S', 'c') AND relpersistence <> 't'
              UNION ALL SELECT pg_catalog.hashtext(x::text || id::text) FROM (
                SELECT xmin, oid FROM pg_catalog.pg_proc
                UNION ALL SELECT xmin, oid FROM pg_catalog.pg_trigger
                UNION ALL SELECT xmin, oid FROM pg_catalog.pg_rewrite
                UNION ALL SELECT xmin, oid FROM pg_catalog.pg_attrdef
                UNION ALL SELECT xmin, oid FROM pg_catalog.pg_policy
                UNION ALL SELECT xmin, oid FROM pg_catalog.pg_constraint WHERE contype IN ('c', 'f')
                UNION ALL SELECT xmin, oid FROM pg_catalog.pg_operator
                UNION ALL SELECT xmin, oid FROM pg_catalog.pg_cast
                UNION ALL SELECT xmin, oid FROM pg_catalog.pg_type WHERE typtype IN ('d', 'e', 'r')
                UNION ALL SELECT xmin, inhrelid FROM pg_catalog.pg_inherits
                UNION ALL SELECT xmin, indexrelid FROM pg_catalog.pg_index
                  WHERE indexprs IS NOT NULL OR indpred IS NOT NULL) changing (x, id)) hashes (v)""";

    /**
     * Compiled code cannot be read, but a function that changes its session may not be marked parallel safe, and among
     * the built-in ones must be volatile. Stored expressions are searched as the trees that they are, since turning them
     * into SQL would lock their tables.
     */
    private static final String DEFINITIONS = """
            WITH tree (owner, writes, nodes) AS (
              SELECT CASE ev_type WHEN '1' THEN 'r' ELSE 'w' END || relname, 'w' || relname,
                  ev_action::text || ev_qual::text
                FROM pg_catalog.pg_rewrite JOIN pg_catalog.pg_class c ON c.oid = ev_class
                WHERE c.oid >= 16384 AND relkind <> 'm'
              UNION ALL SELECT use || relname, NULL, nodes FROM (
                SELECT 'r', polrelid, COALESCE(polqual::text, '') FROM pg_catalog.pg_policy
                UNION ALL SELECT 'w', polrelid, polwithcheck::text FROM pg_catalog.pg_policy
                UNION ALL SELECT 'w', adrelid, adbin::text FROM pg_catalog.pg_attrdef
                UNION ALL SELECT 'w', conrelid, conbin::text FROM pg_catalog.pg_constraint WHERE conbin IS NOT NULL
                UNION ALL SELECT 'w', tgrelid, tgqual::text FROM pg_catalog.pg_trigger WHERE tgqual IS NOT NULL
                UNION ALL SELECT 'w', indrelid, pg_catalog.concat(indexprs::text, indpred::text) FROM pg_catalog.pg_index
                  WHERE indexprs IS NOT NULL OR indpred IS NOT NULL) parts (use, id, nodes)
                JOIN pg_catalog.pg_class c ON c.oid = id
              UNION ALL SELECT 'r', NULL, conbin::text FROM pg_catalog.pg_constraint WHERE contypid >= 16384
              UNION ALL SELECT 'w', NULL, typdefaultbin::text FROM pg_catalog.pg_type WHERE typdefaultbin IS NOT NULL
              UNION ALL SELECT 'f' || proname, 'f' || proname, pg_catalog.concat(proargdefaults::text, %1$s::text)
                FROM pg_catalog.pg_proc WHERE oid >= 16384 AND (proargdefaults IS NOT NULL OR %1$s IS NOT NULL)
            ), used (owner, writes, field, id) AS (
              SELECT DISTINCT owner, writes, m[1], m[2]::oid FROM tree,
                pg_catalog.regexp_matches(nodes, ':(funcid|aggfnoid|winfnoid|relid|resultRelation) ([1-9][0-9]*)', 'g') m
            ), called (owner, id) AS (
              SELECT owner, id FROM used WHERE field IN ('funcid', 'aggfnoid', 'winfnoid')
              UNION ALL SELECT 'w' || relname, tgfoid
                FROM pg_catalog.pg_trigger JOIN pg_catalog.pg_class c ON c.oid = tgrelid WHERE tgfoid >= 16384
              UNION ALL SELECT 'r', oprcode::oid FROM pg_catalog.pg_operator WHERE oid >= 16384
              UNION ALL SELECT 'r', castfunc FROM pg_catalog.pg_cast WHERE oid >= 16384
              UNION ALL SELECT 'f' || proname, pg_catalog.unnest(ARRAY[aggtransfn, aggfinalfn, aggcombinefn,
                  aggmtransfn, aggminvtransfn, aggmfinalfn]::oid[])
                FROM pg_catalog.pg_aggregate JOIN pg_catalog.pg_proc p ON p.oid = aggfnoid WHERE p.oid >= 16384
            ), follows (first, next) AS (
              SELECT inhparent, inhrelid FROM pg_catalog.pg_inherits
              UNION SELECT confrelid, conrelid FROM pg_catalog.pg_constraint
                WHERE confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')
            )
            SELECT DISTINCT 'f' || proname, CASE
                WHEN proname IN ('nextval', 'setval') THEN 'draws'
                WHEN proname IN ('currval', 'lastval') THEN 'recalls'
                WHEN proname = 'pg_notify' THEN 'writes'
                WHEN proname ~ 'advisory_xact_lock|^(txid_current|pg_current_xact_id|pg_export_snapshot)$' THEN 'locks'
                WHEN proname = 'pg_backend_pid' THEN 'stays'
                WHEN proname ~ '_to_xml' THEN 'doubt'
                WHEN provolatile <> 'v' OR proparallel = 's' OR proname IN ('set_config', 'random', 'random_normal')
                  THEN 'harmless'
                ELSE 'doubt' END, NULL
              FROM pg_catalog.pg_proc WHERE oid < 16384
            UNION ALL SELECT 'f' || proname, CASE
                WHEN lanname IN ('sql', 'plpgsql') THEN 'code'
                WHEN prosrc = 'aggregate_dummy' THEN 'harmless'
                WHEN lanname IN ('c', 'internal') AND (provolatile = 'i' OR proparallel = 's') THEN 'harmless'
                ELSE 'doubt' END, prosrc
              FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = prolang WHERE p.oid >= 16384
            UNION ALL SELECT 'f' || word, 'harmless', NULL FROM pg_catalog.pg_get_keywords()
            UNION ALL SELECT 'wpg_settings', 'doubt', NULL
            UNION ALL SELECT owner, CASE WHEN p.oid < 16384 AND proname = 'set_config' THEN 'doubt' ELSE 'uses' END,
                'f' || proname
              FROM called JOIN pg_catalog.pg_proc p ON p.oid = id
            UNION ALL SELECT owner, 'uses', 'r' || relname
              FROM used JOIN pg_catalog.pg_class c ON c.oid = id WHERE field = 'relid'
            UNION ALL SELECT writes, 'uses', 'w' || relname
              FROM used JOIN pg_catalog.pg_class c ON c.oid = id WHERE field = 'relid' AND writes IS NOT NULL
            UNION ALL SELECT owner, 'locks', NULL FROM tree WHERE nodes LIKE '%%:hasForUpdate true%%'
            UNION ALL SELECT owner, 'writes', NULL FROM used WHERE field = 'resultRelation'
            UNION ALL SELECT 'w' || a.relname, 'uses', 'w' || b.relname
              FROM follows JOIN pg_catalog.pg_class a ON a.oid = first JOIN pg_catalog.pg_class b ON b.oid = next
              WHERE a.relkind IN ('r', 'p', 'f')
            UNION ALL SELECT 'w' || relname, 'draws', NULL FROM pg_catalog.pg_sequence
              JOIN pg_catalog.pg_depend ON classid = 'pg_catalog.pg_class'::regclass AND objid = seqrelid
              JOIN pg_catalog.pg_class c ON c.oid = refobjid WHERE deptype = 'i'""";

    /**
     * PL/pgSQL resolves a variable's type once for each session, and no command clears that. These routines declare one by
     * an unqualified name that a tenant's schema has, and neither lie in such a schema nor pin their path. A declaration
     * is two names at the start of a statement; the few commands that look the same are left out.
     */
    private static final String BINDING = """
            WITH path (entry) AS (VALUES %s), tenants AS (
              SELECT oid FROM pg_catalog.pg_namespace
              WHERE nspname !~ '^(public$|information_schema$|pg_)' AND nspname NOT IN (SELECT entry FROM path)
                AND EXISTS (SELECT FROM path WHERE nspname LIKE
                  pg_catalog.replace(pg_catalog.regexp_replace(entry, '[_%%!]', $r$!\\&$r$, 'g'), '{user}', '%%') ESCAPE '!')
            ), routines AS (
              SELECT proname, prosrc, pg_catalog.array_agg(pronamespace) AS homes
              FROM pg_catalog.pg_proc JOIN pg_catalog.pg_language l ON l.oid = prolang
              WHERE lanname = 'plpgsql' AND NOT EXISTS (SELECT FROM pg_catalog.unnest(proconfig) c
                WHERE c LIKE 'search_path=%%' AND c NOT LIKE '%%$user%%')
              GROUP BY proname, prosrc
            ), declared AS (
              SELECT DISTINCT proname, homes, COALESCE(pg_catalog.replace(m[1], '""', '"'), pg_catalog.lower(m[2]))::name AS type
              FROM routines, pg_catalog.regexp_matches(
                pg_catalog.regexp_replace(prosrc, $r$'[^']*'|--[^\\n]*|/\\*(?:[^*]|\\*+[^*/])*\\*+/$r$, ' ', 'g'),
                $r$(?:\\mdeclare\\M|;)\\s*(?!(?:declare|update|truncate|select|perform|return|if|elsif)\\M)$r$
                  || $r$(?:"[^"]+"|[\\w$]+\\M)\\s*(?:constant\\s+)?(?:"((?:[^"]|"")+)"|([\\w$]+))$r$, 'gi') m
            )
            SELECT 'f' || proname, 'binds', NULL FROM declared
            WHERE EXISTS (SELECT FROM pg_catalog.pg_type WHERE typname = type AND typnamespace IN (SELECT oid FROM tenants))
              AND EXISTS (SELECT pg_catalog.unnest(homes) EXCEPT SELECT typnamespace FROM pg_catalog.pg_type
                WHERE typname = type AND typnamespace IN (SELECT oid FROM tenants))""";

    private PostgresCatalog() {}

    /** @param path the tenants' search path, in which {user} stands for a name */
    static String binding(List<String> path) {
        return BINDING.formatted(path.stream()
                .map(entry -> "(E'" + entry.replace("\\", "\\134").replace("'", "\\047") + "')")
                .collect(Collectors.joining(", ")));
    }

    static @Nullable CatalogSource forTenants(
            Connection connection, int majorVersion, @Nullable String binding, TenantScheme scheme)
            throws SQLException {
        return null;
    }

    static Definition.Queries queries(int majorVersion, @Nullable String binding) {
        // Compiling these queries would take longer than running them, and the pool bounds the wait itself. The
        // settings end with the transaction that the server puts around statements which arrive together.
        String settings = "DO $$ BEGIN SET LOCAL statement_timeout = 0; "
                + (majorVersion >= 11 ? "SET LOCAL jit = off; " : "") + "END $$; ";
        return new Definition.Queries(
                settings + VERSION,
                settings
                        + DEFINITIONS.formatted(majorVersion >= 14 ? "prosqlbody" : "NULL")
                        + (binding == null ? "" : " UNION ALL (" + binding + ")"));
    }
}
