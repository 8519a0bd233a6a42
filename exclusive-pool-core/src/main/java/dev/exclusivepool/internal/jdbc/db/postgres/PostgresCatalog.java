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
    /** The same for the same expression of a table in every schema, where only the ids differ. */
    static final String POLICY_KEY =
            "'p' || pg_catalog.md5(relname || polname || pg_catalog.regexp_replace(nodes, '[0-9]{5,}', '', 'g'))";

    /** Any change of a row gives it a new xmin. Built-in objects have ids below 16384. */
    static final String VERSION = """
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
     * into SQL would lock their tables. A setting's name stands there as the bytes of a constant. A rule's OLD and NEW
     * are cut out, since they are only the rows that the statement has reached by itself.
     *
     * <p>Besides the graph's own letters, {@code p} is a policy's expression, {@code c} a column with what a policy compares
     * it to, and {@code y} a type with its operators, casts and checks, which run only where a value of it appears.
     * A routine that may do more to a table than insert given values uses {@code q}.
     */
    private static final String DEFINITIONS = """
            WITH policy AS (
              SELECT use || relname AS owner, polrelid, nodes, {policy key} AS key
              FROM pg_catalog.pg_policy JOIN pg_catalog.pg_class c ON c.oid = polrelid,
                LATERAL (VALUES ('r', polqual::text), ('w', polwithcheck::text)) parts (use, nodes) WHERE nodes IS NOT NULL
            ), tree (owner, writes, nodes) AS (
              SELECT CASE WHEN relkind = 'm' THEN 'm' WHEN ev_type = '1' THEN 'r' ELSE 'w' END || relname,
                  'w' || relname, CASE ev_type WHEN '1' THEN ev_action::text ELSE pg_catalog.regexp_replace(ev_action::text,
                    '(:aliasname (old|new) :colnames [(][^{}]*[}] :rtekind 0|RTEPERMISSIONINFO) :relid [0-9]+', '', 'g')
                  END || ev_qual::text
                FROM pg_catalog.pg_rewrite JOIN pg_catalog.pg_class c ON c.oid = ev_class
                WHERE c.oid >= 16384
              UNION ALL SELECT key, NULL, nodes FROM policy
              UNION ALL SELECT 'c' || attname, NULL, comparison FROM policy,
                pg_catalog.regexp_split_to_table(pg_catalog.split_part(nodes, ':rtable (', 1),
                  '[{](OPEXPR|SCALARARRAYOPEXPR|DISTINCTEXPR|NULLTEST|BOOLEXPR|BOOLEANTEST) ') comparison,
                pg_catalog.pg_attribute
                WHERE attrelid = polrelid AND attnum = substring(comparison FROM ':varattno ([0-9]+)')::int
                  AND attname NOT IN ('id', 'name') AND atttypid <> 16 AND (attname ~* 'tenant' OR NOT EXISTS (
                    SELECT FROM pg_catalog.pg_index
                    WHERE indrelid = polrelid AND indisunique AND indnatts = 1 AND indkey[0] = attnum))
              UNION ALL SELECT use || relname, NULL, nodes FROM (
                SELECT 'w', adrelid, adbin::text FROM pg_catalog.pg_attrdef
                UNION ALL SELECT 'w', conrelid, conbin::text FROM pg_catalog.pg_constraint WHERE conbin IS NOT NULL
                UNION ALL SELECT 'w', tgrelid, tgqual::text FROM pg_catalog.pg_trigger WHERE tgqual IS NOT NULL
                UNION ALL SELECT 'w', indrelid, pg_catalog.concat(indexprs::text, indpred::text) FROM pg_catalog.pg_index
                  WHERE indexprs IS NOT NULL OR indpred IS NOT NULL) parts (use, id, nodes)
                JOIN pg_catalog.pg_class c ON c.oid = id
              UNION ALL SELECT 'y' || typname, NULL, conbin::text
                FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_type t ON t.oid = contypid WHERE contypid >= 16384
              UNION ALL SELECT 'w', NULL, typdefaultbin::text FROM pg_catalog.pg_type WHERE typdefaultbin IS NOT NULL
              UNION ALL SELECT 'f' || proname, 'f' || proname, pg_catalog.concat(proargdefaults::text, %1$s::text)
                FROM pg_catalog.pg_proc WHERE oid >= 16384 AND (proargdefaults IS NOT NULL OR %1$s IS NOT NULL)
            ), used (owner, writes, field, id) AS (
              SELECT DISTINCT owner, writes, m[1], m[2]::oid FROM tree,
                pg_catalog.regexp_matches(nodes,
                  ':(funcid|aggfnoid|winfnoid|relid|resultRelation|consttype|resulttype) ([1-9][0-9]*)', 'g') m
            ), called (owner, id) AS (
              SELECT owner, id FROM used WHERE field IN ('funcid', 'aggfnoid', 'winfnoid')
              UNION ALL SELECT 'w' || relname, tgfoid
                FROM pg_catalog.pg_trigger JOIN pg_catalog.pg_class c ON c.oid = tgrelid WHERE tgfoid >= 16384
              UNION ALL SELECT COALESCE('y' || typname, 'r'), code FROM (
                SELECT CASE WHEN oprleft >= 16384 THEN oprleft ELSE oprright END, oprcode::oid
                  FROM pg_catalog.pg_operator WHERE oid >= 16384
                UNION ALL SELECT CASE WHEN castsource >= 16384 THEN castsource ELSE casttarget END, castfunc
                  FROM pg_catalog.pg_cast WHERE oid >= 16384) implicit (id, code)
                LEFT JOIN pg_catalog.pg_type t ON t.oid = id AND id >= 16384
              UNION ALL SELECT 'f' || proname, pg_catalog.unnest(ARRAY[aggtransfn, aggfinalfn, aggcombinefn,
                  aggmtransfn, aggminvtransfn, aggmfinalfn]::oid[])
                FROM pg_catalog.pg_aggregate JOIN pg_catalog.pg_proc p ON p.oid = aggfnoid WHERE p.oid >= 16384
            ), typed (owner, id) AS (
              SELECT use || relname, atttypid FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid,
                (VALUES ('r'), ('y')) uses (use) WHERE atttypid >= 16384 AND relkind NOT IN ('i', 'I')
              UNION ALL SELECT 'f' || proname, pg_catalog.unnest(COALESCE(proallargtypes, proargtypes::oid[]) || prorettype)
                FROM pg_catalog.pg_proc WHERE oid >= 16384
              UNION ALL SELECT 'y' || typname, typbasetype FROM pg_catalog.pg_type WHERE typbasetype >= 16384
              UNION ALL SELECT 'r' || typname, oid FROM pg_catalog.pg_type
                WHERE oid >= 16384 AND typcategory <> 'A' AND (typrelid = 0 OR 'y' || typname IN (SELECT owner FROM called))
              UNION ALL SELECT owner, id FROM used WHERE field IN ('consttype', 'resulttype')
            ), follows (first, next) AS (
              SELECT inhparent, inhrelid FROM pg_catalog.pg_inherits
              UNION SELECT confrelid, conrelid FROM pg_catalog.pg_constraint
                WHERE confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')
            )
            SELECT 'f' || proname, CASE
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
                ELSE 'doubt' END, pg_catalog.replace(prosrc, ' ' || nspname || '.', ' own.')
              FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = prolang
                JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace WHERE p.oid >= 16384
            UNION ALL SELECT 'f' || proname, 'uses', 'q' FROM pg_catalog.pg_proc WHERE oid >= 16384
              AND (prosrc !~* 'insert' OR prosrc ~* $r$\\m(from|update|merge|table|execute)\\M$r$)
            UNION ALL SELECT 'f' || proname, 'constant', NULL FROM pg_catalog.pg_proc WHERE oid >= 16384 AND provolatile = 'i'
            UNION ALL SELECT key, 'varies', NULL FROM pg_catalog.unnest(ARRAY['fcurrent_setting', 'fcurrent_user',
              'fpg_has_role', 'fcurrent_schema', 'fcurrent_schemas', 'rcurrent_user', 'rcurrent_role', 'ruser',
              'rcurrent_schema']) key
            UNION ALL SELECT owner, 'uses', key FROM policy
            UNION ALL SELECT owner, 'uses', CASE WHEN m[1] = '14' THEN 'rcurrent_schema' ELSE 'rcurrent_user' END
              FROM tree, pg_catalog.regexp_matches(nodes, 'SQLVALUEFUNCTION :op (9|10|11|14) ', 'g') m
            UNION ALL SELECT owner, 'uses', pg_catalog.concat('s', (SELECT pg_catalog.string_agg(pg_catalog.chr(b::int), '')
                FROM pg_catalog.unnest(pg_catalog.string_to_array(pg_catalog.rtrim(m[1]), ' ')) b))
              FROM tree, pg_catalog.regexp_matches(nodes,
                ':funcid (?:2077|3294) [^{]*(?:[{]CONST [^[{}]*[[] (?:-?[0-9]+ ){4}([0-9 ]*)])?', 'g') m
            UNION ALL SELECT owner, 'uses', 'y' || COALESCE(element.typname, t.typname)
              FROM typed JOIN pg_catalog.pg_type t ON t.oid = id LEFT JOIN pg_catalog.pg_type element ON element.oid = t.typelem
              WHERE id >= 16384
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
            UNION ALL SELECT 't' || a.relname, 'uses', 't' || b.relname FROM pg_catalog.pg_constraint
              JOIN pg_catalog.pg_class a ON a.oid = confrelid JOIN pg_catalog.pg_class b ON b.oid = conrelid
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
        return BINDING.formatted(
                path.stream().map(entry -> "(" + literal(entry) + ")").collect(Collectors.joining(", ")));
    }

    /** This form means the same whatever standard_conforming_strings is. */
    static String literal(String text) {
        return "E'" + text.replace("\\", "\\134").replace("'", "\\047") + "'";
    }

    static @Nullable CatalogSource forTenants(
            Connection connection, int majorVersion, @Nullable String binding, TenantScheme scheme)
            throws SQLException {
        return PostgresIsolation.of(connection, scheme, settings(majorVersion), definitions(majorVersion, binding));
    }

    static Definition.Queries queries(int majorVersion, @Nullable String binding) {
        String settings = settings(majorVersion);
        return new Definition.Queries(settings + VERSION, settings + definitions(majorVersion, binding));
    }

    /**
     * Compiling these queries would take longer than running them, and a user's timeout is not meant for them. The
     * settings end with the transaction that the server puts around statements which arrive together.
     */
    private static String settings(int majorVersion) {
        return "DO $$ BEGIN SET LOCAL statement_timeout = '60s'; " + (majorVersion >= 11 ? "SET LOCAL jit = off; " : "")
                + "END $$; ";
    }

    /** Schemas that are alike give each row once. */
    private static String definitions(int majorVersion, @Nullable String binding) {
        return "SELECT DISTINCT * FROM ("
                + DEFINITIONS
                        .formatted(majorVersion >= 14 ? "prosqlbody" : "NULL")
                        .replace("{policy key}", POLICY_KEY)
                + (binding == null ? "" : " UNION ALL (" + binding + ")")
                + ") definitions (key, kind, text)";
    }
}
