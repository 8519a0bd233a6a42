package dev.exclusivepool.internal.node;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.internal.node.Checkpoints.Checkpoint;
import dev.exclusivepool.internal.node.Reading.Log;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Which standbys of one primary may serve reads, and up to what time each has every write.
 *
 * <p>A read chooses its standby once and may then wait, so what was said of a standby must stay true: one serves only
 * while it has passed the latest checkpoint that it, or all standbys together, were said to have passed.
 */
final class Standbys {
    /**
     * What reads may count on.
     *
     * @param history differs whenever positions start anew
     * @param primary null while the pool knows of none
     * @param leaderless whether all nodes have been heard, and none could be taking writes
     * @param everywhere passed by every member, and by any that joins later
     */
    record Rotation(
            Object history,
            String cluster,
            @Nullable String primary,
            boolean leaderless,
            List<Member> members,
            Checkpoint everywhere) {
        static final Rotation EMPTY = new Rotation("", "", null, false, List.of(), Checkpoint.NONE);
    }

    record Member(String node, Checkpoint passed, Log replayed) {}

    final Peer primary;

    /** A reading is old when several rounds of questions have not renewed it. */
    private static final long OLD = SECONDS.toNanos(1);

    private final long maxLag;
    private final Checkpoints checkpoints = new Checkpoints();
    private final Map<Peer, Follower> followers = new HashMap<>();
    private Reading source;
    private long sourceTime;
    private Checkpoint everywhere = Checkpoint.NONE;

    Standbys(Peer primary, Reading first, Duration maxLag) {
        this.primary = primary;
        this.maxLag = maxLag.toNanos();
        this.source = first;
        this.sourceTime = primary.readFrom();
        checkpoints.add(first.log(), sourceTime);
    }

    /** False after a promotion, or a crash that lost the end of the log: the checkpoints are then of another history. */
    boolean continuesWith(Peer peer, Reading reading) {
        return primary.equals(peer)
                && source.lineage().id().equals(reading.lineage().id())
                && source.run().equals(reading.run());
    }

    void advance(Reading reading) {
        if (primary.readFrom() > sourceTime) {
            source = reading;
            sourceTime = primary.readFrom();
            checkpoints.add(reading.log(), sourceTime);
        }
    }

    Rotation rotate(Collection<Peer> peers, boolean vacant, boolean leaderless, long now) {
        // What has not been heard of for a while may be any way behind, or ahead.
        long primarysAge = vacant ? 0 : now - sourceTime;
        List<Member> following = new ArrayList<>();
        followers.keySet().retainAll(peers);
        List<Member> members = new ArrayList<>();
        Checkpoint slowest = checkpoints.passedBy(source.log().reached());
        for (Peer peer : peers) {
            Reading reading = peer.current();
            Follower follower = followers.computeIfAbsent(peer, key -> new Follower());
            follower.lag = null;
            if (reading == null || !peer.isReplica() || !follower.follows(reading, peer.readUntil())) {
                continue;
            }
            Position replayed = reading.log().reached();
            // One that has not answered may have caught up, but cannot be counted on to.
            long lag = follower.lagAt(peer.asking ? now : peer.readFrom(), reading);
            long age = Math.max(primarysAge, now - peer.readFrom());
            lag = age > OLD ? Math.max(lag, age) : lag;
            following.add(new Member(peer.name, Checkpoint.NONE, reading.log()));
            follower.lag = Duration.ofNanos(lag);
            if (lag > maxLag) {
                continue;
            }
            Checkpoint passed = checkpoints.passedBy(replayed);
            // One that is about to join holds this back too, or it would chase a moving mark for ever.
            slowest = earlier(slowest, passed);
            if (passed.time() >= 0
                    && replayed.covers(everywhere.position())
                    && replayed.covers(follower.promised.position())) {
                follower.promised = later(later(follower.promised, passed), everywhere);
                members.add(new Member(peer.name, follower.promised, reading.log()));
            }
        }
        everywhere = later(everywhere, slowest);
        String cluster = source.lineage().cluster();
        return leaderless && members.isEmpty()
                ? new Rotation(this, cluster, null, true, furthest(following), Checkpoint.NONE)
                : new Rotation(
                        this, cluster, vacant ? null : primary.name, leaderless, List.copyOf(members), everywhere);
    }

    /** Those that no other is ahead of. */
    static List<Member> furthest(List<Member> members) {
        return members.stream()
                .filter(one -> members.stream()
                        .map(other -> other.replayed.reached())
                        .noneMatch(other -> other.covers(one.replayed.reached())
                                && !one.replayed.reached().covers(other)))
                .toList();
    }

    /** For any server that answers at the node's address. */
    boolean isFollowedBy(Peer peer, Reading reading) {
        Follower follower = followers.get(peer);
        return follower != null && follower.isKin(reading) && follower.isFed(reading);
    }

    @Nullable
    Duration lagOf(Peer peer) {
        Follower follower = followers.get(peer);
        return follower == null ? null : follower.lag;
    }

    /** A position past a write at the given time, and past any write that has been forgotten; null if none is known yet. */
    @Nullable
    Position positionAfter(long written) {
        Checkpoint checkpoint = written < everywhere.time() ? everywhere : checkpoints.after(written);
        return checkpoint == null ? null : checkpoint.position();
    }

    private static Checkpoint earlier(Checkpoint one, Checkpoint other) {
        return other.time() < one.time() ? other : one;
    }

    private static Checkpoint later(Checkpoint one, Checkpoint other) {
        return other.time() > one.time() ? other : one;
    }

    private final class Follower {
        Checkpoint promised = Checkpoint.NONE;

        @Nullable
        Duration lag;
        /** The standby's run in which it had the primary's fingerprint. A server changes sides only by a restart. */
        @Nullable
        String matchedIn;
        /** Its run in which it was ahead of the primary, and so had another history. */
        @Nullable
        String divergedIn;

        /** The latest time of the primary's at which it had no commit that the standby lacks. */
        long levelAt;

        /** An idle primary's log may end halfway through a record, which no standby can replay. That is not lag. */
        long lagAt(long time, Reading reading) {
            if (reading.log().covers(source.log())) {
                levelAt = sourceTime;
                return 0;
            }
            return Math.min(checkpoints.lagOf(reading.log().reached(), time), Math.max(0, time - levelAt));
        }

        boolean follows(Reading reading, long readUntil) {
            if (!isKin(reading)) {
                return false;
            }
            String fingerprint = reading.log().fingerprint();
            if (!fingerprint.isEmpty() && fingerprint.equals(source.log().fingerprint())) {
                matchedIn = reading.run();
            }
            // Only a server that names its cluster has all its standbys' positions in its own log.
            if (!source.lineage().cluster().isEmpty()
                    && sourceTime > readUntil
                    && !source.log().reached().covers(reading.log().reached())) {
                divergedIn = reading.run();
            }
            return isFed(reading);
        }

        boolean isKin(Reading reading) {
            return reading.lineage().cluster().equals(source.lineage().cluster())
                    && reading.lineage().timeline() <= source.lineage().timeline();
        }

        boolean isFed(Reading reading) {
            return !reading.run().equals(divergedIn)
                    && (reading.run().equals(matchedIn)
                            || reading.lineage()
                                    .sources()
                                    .contains(source.lineage().id()));
        }
    }
}
