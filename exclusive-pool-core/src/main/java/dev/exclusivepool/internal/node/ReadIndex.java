package dev.exclusivepool.internal.node;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.node.Reading.Log;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Gives readers a position that the primary gave after they came. One question is under way at a time, and all who come
 * meanwhile share the next, so the primary's load does not grow with theirs.
 */
final class ReadIndex {
    /** A place in one history of the primary's. */
    record Mark(Object history, Log log) {}

    /** Its answer is null if there is no primary, or that cannot be asked. */
    private final Supplier<CompletableFuture<@Nullable Mark>> question;

    @GuardedBy("this")
    private boolean asking;

    @GuardedBy("this")
    private @Nullable CompletableFuture<@Nullable Mark> next;

    @GuardedBy("this")
    private @Nullable Mark last;

    ReadIndex(Supplier<CompletableFuture<@Nullable Mark>> question) {
        this.question = question;
    }

    CompletableFuture<@Nullable Mark> next() {
        CompletableFuture<@Nullable Mark> answer;
        synchronized (this) {
            answer = next == null ? new CompletableFuture<>() : next;
            next = asking ? answer : null;
            if (asking) {
                return answer;
            }
            asking = true;
        }
        ask(answer);
        return answer;
    }

    private void ask(CompletableFuture<@Nullable Mark> answer) {
        // Composed, so that a question which throws is an answer too, and the next is still put.
        var unused = CompletableFuture.completedFuture(question)
                .thenCompose(Supplier::get)
                .whenComplete((mark, failure) -> answered(answer, mark));
    }

    private void answered(CompletableFuture<@Nullable Mark> answer, @Nullable Mark mark) {
        CompletableFuture<@Nullable Mark> following;
        Mark needed;
        synchronized (this) {
            // The log also grows by unfinished transactions, which no standby may get for a long time.
            needed = mark != null && last != null && hasSameCommits(mark, last) ? last : mark;
            last = needed;
            following = next;
            next = null;
            asking = following != null;
        }
        answer.complete(needed);
        if (following != null) {
            ask(following);
        }
    }

    private static boolean hasSameCommits(Mark one, Mark other) {
        String fingerprint = one.log.fingerprint();
        return one.history.equals(other.history)
                && !fingerprint.isEmpty()
                && fingerprint.equals(other.log.fingerprint());
    }
}
