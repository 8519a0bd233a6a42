package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;

/**
 * Shows who holds each pool's connections, and takes an operator's changes. They all come to one path, so that a
 * security rule for that path covers them.
 */
@Endpoint(id = ExclusivePoolEndpoint.ID, defaultAccess = Access.READ_ONLY)
class ExclusivePoolEndpoint {
    static final String ID = "exclusivepool";
    private static final String CHANGES = "the sizes (minimum, maximum, idleTimeout), evict, endHolder, drainNode,"
            + " resumeNode, addNode or removeNode";

    private final PoolDirectory directory;
    private final AddableNodes addable;

    ExclusivePoolEndpoint(PoolDirectory directory, AddableNodes addable) {
        this.addable = addable;
        this.directory = directory;
    }

    @ReadOperation
    Report read(@Nullable String pool, @Nullable String node, @Nullable String user, @Nullable String blockers) {
        boolean askServers = Objects.requireNonNullElse(Fields.flag("blockers", blockers), true);
        return report(namedOrAll(pool), new Narrowing(user, node), askServers);
    }

    @WriteOperation
    Report change(
            @Nullable String pool,
            @Nullable String minimum,
            @Nullable String maximum,
            @Nullable String idleTimeout,
            @Nullable String evict,
            @Nullable String endHolder,
            @Nullable String drainNode,
            @Nullable String resumeNode,
            @Nullable String addNode,
            @Nullable String removeNode) {
        boolean resize = minimum != null || maximum != null || idleTimeout != null;
        long changes = (resize ? 1 : 0)
                + Stream.of(evict, endHolder, drainNode, resumeNode, addNode, removeNode)
                        .filter(Objects::nonNull)
                        .count();
        if (changes != 1) {
            throw new IllegalArgumentException(
                    (changes == 0 ? "Nothing to change" : "One change at a time") + ": give " + CHANGES);
        }
        // A user who is put out, or a server under maintenance, concerns every pool.
        boolean everyPool = evict != null || drainNode != null || resumeNode != null;
        Map<String, ExclusivePool<?>> pools = everyPool ? namedOrAll(pool) : namedOrDefault(pool);
        if (evict != null) {
            String user = Objects.requireNonNull(new Narrowing(evict, null).user());
            pools.values().forEach(each -> each.evict(user));
        } else if (drainNode != null) {
            drain(pools, drainNode, true);
        } else if (resumeNode != null) {
            drain(pools, resumeNode, false);
        } else {
            ExclusivePool<?> chosen = pools.values().iterator().next();
            if (endHolder != null) {
                end(chosen, endHolder);
            } else if (addNode != null) {
                addable.check(addNode, chosen);
                chosen.addNode(addNode);
            } else if (removeNode != null) {
                chosen.removeNode(removeNode);
            } else {
                chosen.resize(
                        Fields.size("minimum", minimum),
                        Fields.size("maximum", maximum),
                        Fields.duration("idleTimeout", idleTimeout));
            }
        }
        return report(pools, Narrowing.NONE, false);
    }

    private static void end(ExclusivePool<?> pool, String id) {
        if (!pool.endHolder(Objects.requireNonNull(Fields.id("endHolder", id)))) {
            throw new IllegalArgumentException("Pool '" + pool.name() + "' has no holder " + Fields.quoted(id)
                    + ": the connection may have been returned already");
        }
    }

    private static void drain(Map<String, ExclusivePool<?>> pools, String node, boolean drained) {
        Narrowing wanted = new Narrowing(null, node);
        List<String> known = pools.values().stream()
                .flatMap(pool -> pool.nodes().keySet().stream())
                .distinct()
                .toList();
        if (known.stream().noneMatch(wanted::hasNode)) {
            throw new IllegalArgumentException(Fields.unknown("node", node, known));
        }
        for (ExclusivePool<?> pool : pools.values()) {
            pool.nodes().keySet().stream().filter(wanted::hasNode).forEach(each -> pool.drainNode(each, drained));
        }
    }

    private Map<String, ExclusivePool<?>> namedOrAll(@Nullable String name) {
        Map<String, ExclusivePool<?>> pools = directory.livePools();
        return name == null ? pools : Map.of(name.strip(), Fields.oneOf("pool", name, pools));
    }

    private Map<String, ExclusivePool<?>> namedOrDefault(@Nullable String name) {
        Map<String, ExclusivePool<?>> pools = namedOrAll(name);
        return pools.size() == 1 ? pools : namedOrAll(directory.defaultName());
    }

    private Report report(Map<String, ExclusivePool<?>> pools, Narrowing narrowing, boolean askServers) {
        Map<String, PoolReport> reports = new LinkedHashMap<>();
        pools.forEach(
                (name, pool) -> reports.put(name, PoolReport.of(pool, directory.pins(pool), narrowing, askServers)));
        return new Report(reports);
    }

    /** The marker keeps the application's own JSON settings from renaming the fields. */
    record Report(Map<String, PoolReport> pools) implements OperationResponseBody {}
}
