package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSnapshot.Holder;
import dev.exclusivepool.Session.HolderState;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What the nodes say of the locks that holders wait for. They are all asked at once, and only about slow holders. */
final class Blockers {
    private static final Duration SLOW = Duration.ofSeconds(1);
    private static final long PATIENCE_MILLIS = 2000;

    private final Map<String, CompletableFuture<Map<String, List<String>>>> answers = new HashMap<>();

    Blockers(ExclusivePool<?> pool, List<Holder> holders) {
        for (Holder holder : holders) {
            if (holder.state() == HolderState.RUNNING && holder.heldFor().compareTo(SLOW) >= 0) {
                answers.computeIfAbsent(
                        holder.node(), node -> pool.blockers(node).orTimeout(PATIENCE_MILLIS, MILLISECONDS));
            }
        }
    }

    @Nullable
    List<String> of(Holder holder) {
        Map<String, List<String>> answer = answerOf(holder.node());
        return answer == null || holder.serverSession() == null ? null : answer.get(holder.serverSession());
    }

    /** Whether the node was asked in vain. */
    boolean areUnknown(String node) {
        return answers.containsKey(node) && answerOf(node) == null;
    }

    private @Nullable Map<String, List<String>> answerOf(String node) {
        CompletableFuture<Map<String, List<String>>> answer = answers.get(node);
        return answer == null ? null : answer.exceptionally(failure -> null).join();
    }
}
