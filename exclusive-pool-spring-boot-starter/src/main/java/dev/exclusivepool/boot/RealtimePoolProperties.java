package dev.exclusivepool.boot;

import static java.util.Objects.requireNonNullElse;

import dev.exclusivepool.Caps;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The limiter's settings.
 *
 * @param enabled Whether the caps apply. True once any cap is set. When false, connections are only counted.
 * @param maxPoolSizePerWorker Most open connections to one node, over all pools.
 * @param maxPoolSizePerUserPerWorker Most open connections of one user to one node.
 * @param nodes Nodes with a cap of their own. Each has a name and a max-pool-size.
 * @param users Users with a cap of their own, on each node. Each has a name and a max-pool-size.
 * @param shared Settings for sharing the caps between instances.
 */
@ConfigurationProperties(RealtimePoolProperties.PREFIX)
public record RealtimePoolProperties(
        @Nullable Boolean enabled,
        @Nullable Integer maxPoolSizePerWorker,
        @Nullable Integer maxPoolSizePerUserPerWorker,
        @DefaultValue List<OwnCap> nodes,
        @DefaultValue List<OwnCap> users,
        @DefaultValue Shared shared) {

    public static final String PREFIX = "realtime.pool";

    /**
     * The caps that these settings describe.
     *
     * @throws InvalidSettingException if one is out of range, incomplete or given twice
     */
    public Caps caps() {
        boolean anyCap = maxPoolSizePerWorker != null
                || maxPoolSizePerUserPerWorker != null
                || !nodes.isEmpty()
                || !users.isEmpty();
        Caps caps = Caps.of(
                        cap("max-pool-size-per-worker", requireNonNullElse(maxPoolSizePerWorker, Caps.DEFAULT_CAP)),
                        cap(
                                "max-pool-size-per-user-per-worker",
                                requireNonNullElse(maxPoolSizePerUserPerWorker, Caps.DEFAULT_CAP)))
                .withEnabled(requireNonNullElse(enabled, anyCap));
        return withOwnCaps(withOwnCaps(caps, "nodes", nodes, Caps::withNodeCap), "users", users, Caps::withUserCap);
    }

    private static Caps withOwnCaps(Caps initial, String list, List<OwnCap> entries, CapSetter setter) {
        Caps caps = initial;
        for (int i = 0; i < entries.size(); i++) {
            String entry = list + "[" + i + "]";
            String nameKey = PREFIX + "." + entry + ".name";
            String name = entries.get(i).name();
            Caps before = caps;
            if (!InvalidSettingException.naming(nameKey, () -> setter.with(before, name, null))
                    .equals(before)) {
                throw new InvalidSettingException(
                        nameKey + " gives '" + name + "' a second cap.", "Remove one of the two entries.");
            }
            caps = setter.with(
                    caps, name, cap(entry + ".max-pool-size", entries.get(i).maxPoolSize()));
        }
        return caps;
    }

    private static int cap(String key, @Nullable Integer cap) {
        if (cap == null || cap < 1) {
            throw new InvalidSettingException(
                    PREFIX + "." + key + " is " + (cap == null ? "missing" : cap) + ".",
                    "Set it to a number from 1 to 2147483647. To lift the caps, set " + PREFIX + ".enabled=false.");
        }
        return cap;
    }

    private interface CapSetter {
        Caps with(Caps caps, String name, @Nullable Integer cap);
    }

    /**
     * The cap of one node or one user.
     *
     * @param name The user, or the node as host:port. A host alone stands for each node on it.
     * @param maxPoolSize Most open connections, in place of the general cap.
     */
    public record OwnCap(
            @DefaultValue("") String name, @Nullable Integer maxPoolSize) {}

    /**
     * Settings for sharing the caps between instances.
     *
     * @param enabled Whether the caps bound all instances together, through Redis.
     * @param keyPrefix Start of the Redis keys. Instances with the same prefix share one budget.
     * @param lease How long an instance keeps its places after it was last heard from.
     */
    public record Shared(
            boolean enabled,
            @DefaultValue("exclusive-pool") String keyPrefix,
            @DefaultValue("15s") Duration lease) {}
}
