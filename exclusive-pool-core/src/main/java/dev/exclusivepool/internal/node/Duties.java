package dev.exclusivepool.internal.node;

import java.util.List;
import java.util.Set;

/**
 * Which nodes do what, until the {@link NodePolicy} decides again. Waiting work follows each change.
 *
 * @param unpinned where work without a node runs; while this is empty, such work waits
 * @param reads where work that asks for a replica runs; while this is empty, it runs on {@code unpinned}
 * @param fenced nodes that get no work, pinned or not; connections in use there are closed under their holders
 * @param watched nodes that the policy keeps asking, where the pool therefore keeps a connection for that alone
 * @param whyNone while {@code unpinned} is empty, the reason, as a clause for an error
 */
public record Duties(
        List<String> unpinned, List<String> reads, Set<String> fenced, Set<String> watched, String whyNone) {
    public static Duties of(List<String> unpinned) {
        return new Duties(unpinned, List.of(), Set.of(), Set.of(), "every node is drained");
    }
}
