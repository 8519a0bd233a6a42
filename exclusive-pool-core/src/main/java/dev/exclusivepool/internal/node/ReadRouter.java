package dev.exclusivepool.internal.node;

import static java.util.stream.Collectors.toMap;

import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.node.Checkpoints.Checkpoint;
import dev.exclusivepool.internal.node.ReadIndex.Mark;
import dev.exclusivepool.internal.node.Reading.Log;
import dev.exclusivepool.internal.node.Standbys.Member;
import dev.exclusivepool.internal.node.Standbys.Rotation;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Chooses the standbys that are likely to do for a read, which the {@link Read} then checks. For reading one's own writes
 * only a write's time is noted, and a standby has it once it has passed a checkpoint that was taken later. Any thread may
 * call, and none waits.
 */
final class ReadRouter {
    /** Stands for the client of a read that must see everyone's writes, and so need not mind its own. */
    static final String EVERYONE = UUID.randomUUID().toString();

    private final RecentWrites users = new RecentWrites();
    private final RecentWrites clients = new RecentWrites();
    private final Map<ReadFallback, LongAdder> fallbacks = new ConcurrentHashMap<>();
    /** For each standby, the last position that a read waited for in vain. */
    private final Map<String, Mark> missed = new ConcurrentHashMap<>();

    private final Map<String, Replay> replays = new ConcurrentHashMap<>();

    private final AtomicInteger turn = new AtomicInteger();
    private volatile Rotation rotation = Rotation.EMPTY;

    void wrote(String user, List<String> clientKeys, long now) {
        users.note(user, now);
        for (String key : clientKeys) {
            clients.note(key, now);
        }
    }

    void countUnseen(String user, List<String> clientKeys, int change) {
        users.countUnseen(user, change);
        clientKeys.forEach(key -> clients.countUnseen(key, change));
    }

    long lastWrite(Route route, String user) {
        String client = route.clientKey();
        return client == null ? users.lastOf(user) : clients.lastOf(client);
    }

    Rotation rotation() {
        return rotation;
    }

    ReadTarget target(Route route, String user) {
        if (EVERYONE.equals(route.clientKey())) {
            Rotation now = rotation;
            return oneOf(now.leaderless() ? Standbys.furthest(now.members()) : keepingUp(now.members()), now);
        }
        // In this order: a write that has been forgotten is one that the rotation read afterwards has everywhere.
        long written = lastWrite(route, user);
        Rotation now = rotation;
        if (!now.members().isEmpty() && has(now.everywhere(), written, route, now)) {
            return ReadTarget.ANY_STANDBY;
        }
        return inTurn(now.members().stream()
                .filter(member -> has(member.passed(), written, route, now))
                .toList());
    }

    /** If all are behind, each may have caught up since it was last asked. */
    private List<Member> keepingUp(List<Member> members) {
        List<Member> able = missed.isEmpty()
                ? members
                : members.stream()
                        .filter(member -> !isBehind(member.node(), member.replayed()))
                        .toList();
        return able.isEmpty() ? members : able;
    }

    private ReadTarget oneOf(List<Member> able, Rotation now) {
        return !able.isEmpty() && able.size() == now.members().size() ? ReadTarget.ANY_STANDBY : inTurn(able);
    }

    private ReadTarget inTurn(List<Member> able) {
        return able.isEmpty()
                ? ReadTarget.PRIMARY
                : new ReadTarget(
                        true,
                        able.get(Math.floorMod(turn.getAndIncrement(), able.size()))
                                .node());
    }

    /** A position past the reader's own writes and its bookmark. Null if no standby is known to have one. */
    @Nullable
    Mark neededBy(Route route, String user) {
        long written = lastWrite(route, user);
        Rotation now = rotation;
        return Stream.concat(Stream.of(now.everywhere()), now.members().stream().map(Member::passed))
                .filter(checkpoint -> has(checkpoint, written, route, now))
                .min(Comparator.comparingLong(Checkpoint::time))
                .map(checkpoint -> new Mark(now.history(), Log.at(checkpoint.position())))
                .orElse(null);
    }

    private static boolean has(Checkpoint checkpoint, long written, Route route, Rotation now) {
        String bookmark = route.bookmark();
        return checkpoint.time() > written
                && (bookmark == null || checkpoint.position().covers(Position.ofBookmark(bookmark, now.cluster())));
    }

    /** That of the server which gave this reading. A node's address may lead to several. */
    Replay replayOf(String node, Object history, Reading reading) {
        return replays.compute(
                node, (key, last) -> last != null && last.isOf(history, reading) ? last : new Replay(history, reading));
    }

    void missed(String node, Mark mark) {
        missed.put(node, mark);
    }

    /** Whether the standby still lacks what an earlier read waited for, so that it is not worth waiting for. */
    boolean isBehind(String node, Log replayed) {
        Mark mark = missed.get(node);
        if (mark != null && (replayed.covers(mark.log()) || !mark.history().equals(rotation.history()))) {
            missed.remove(node, mark);
            return false;
        }
        return mark != null;
    }

    /** A read has got a connection to the primary. */
    void fellBack(ReadFallback unlessNoStandby) {
        ReadFallback reason = rotation.members().isEmpty() ? ReadFallback.NO_STANDBY : unlessNoStandby;
        fallbacks.computeIfAbsent(reason, key -> new LongAdder()).increment();
    }

    /** To be called only once the engine has followed, or a standby that has left could still get a read. */
    void publish(Rotation next) {
        rotation = next;
    }

    /** Drops the writes that every standby has. */
    void tidy() {
        long safe = rotation.everywhere().time();
        users.forgetBefore(safe);
        clients.forgetBefore(safe);
        List<String> members = rotation.members().stream().map(Member::node).toList();
        missed.keySet().retainAll(members);
        replays.keySet().retainAll(members);
    }

    int remembered() {
        return users.size() + clients.size();
    }

    Map<ReadFallback, Long> fallbacks() {
        return fallbacks.entrySet().stream()
                .collect(toMap(Map.Entry::getKey, each -> each.getValue().sum()));
    }
}
