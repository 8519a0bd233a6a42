package dev.exclusivepool.internal.node;

import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toUnmodifiableSet;

import dev.exclusivepool.NodeStatus.Role;
import dev.exclusivepool.internal.node.Checkpoints.Checkpoint;
import dev.exclusivepool.internal.node.Standbys.Member;
import dev.exclusivepool.internal.node.Standbys.Rotation;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns what the nodes have said into their duties. It has no thread and no clock; the caller serializes access. */
final class Roster {
    /** How long after the first answer an election waits for the others. */
    static final long PATIENCE = SECONDS.toNanos(1);
    /** Longer, because it includes the first logins, and nothing is known against a former primary yet. */
    static final long FIRST_PATIENCE = SECONDS.toNanos(3);

    private static final long NOT_YET = Long.MAX_VALUE;

    /** Null for a node and its sites, which serve no reads. */
    private final @Nullable Duration maxLag;

    private final Election election;
    private final Map<String, Peer> peers = new LinkedHashMap<>();
    private List<Peer> own = List.of();
    private List<Peer> spare = List.of();
    private List<Peer> writers = List.of();
    private @Nullable Standbys standbys;
    private Rotation rotation = Rotation.EMPTY;

    private long electionOpened;
    private long electionCloses = NOT_YET;
    private boolean allHeard;

    Roster(@Nullable Duration maxLag) {
        this.maxLag = maxLag;
        this.election = new Election(maxLag != null);
    }

    void arrange(NodeLayout layout, Predicate<String> isOut, long now) {
        List<String> first = maxLag == null ? layout.own() : List.of();
        List<String> rest = Stream.concat(
                        maxLag == null ? Stream.of() : layout.listed().stream(), layout.sites().stream())
                .filter(name -> !first.contains(name))
                .distinct()
                .toList();
        peers.keySet().removeIf(name -> !first.contains(name) && !rest.contains(name));
        own = first.stream().map(name -> peers.computeIfAbsent(name, Peer::new)).toList();
        spare = rest.stream()
                .map(name -> peers.computeIfAbsent(name, Peer::new))
                .toList();
        for (Peer peer : peers.values()) {
            boolean out = isOut.test(peer.name);
            if (out && !peer.out) {
                peer.doubt(now);
            }
            peer.out = out;
        }
    }

    List<Peer> writers() {
        return writers;
    }

    @Nullable
    Peer peer(String node) {
        return peers.get(node);
    }

    void heard(Peer peer, Reading reading, long from, long until) {
        Reading last = peer.reading();
        if (last != null && !last.run().equals(reading.run()) && election.isSeated(peer)) {
            // It was away, however briefly, and another may have been promoted meanwhile.
            interrupt(peer, from);
        }
        peer.take(reading, from, until);
        if (electionCloses == NOT_YET && from >= electionOpened) {
            electionCloses = until + (election.hasSeated() ? PATIENCE : FIRST_PATIENCE);
        }
    }

    /** Nothing that is known can be trusted after a time in which nobody was asked. */
    void forgetTheState(long now) {
        for (Peer peer : peers.values()) {
            peer.doubt(now);
            interrupt(peer, now);
        }
    }

    private void interrupt(Peer holder, long now) {
        holder.interrupted = true;
        electionOpened = now;
        electionCloses = NOT_YET;
        allHeard = false;
    }

    Duties decide(long now) {
        for (Peer peer : peers.values()) {
            if (election.isSeated(peer) && !peer.interrupted && (peer.out || !peer.isWritable())) {
                interrupt(peer, now);
            }
        }
        allHeard |= now >= electionCloses || peers.values().stream().allMatch(p -> p.isHeardSince(electionOpened));
        writers = election.hold(own, spare, allHeard);
        rotation = rotate(now);
        return new Duties(
                (writers.isEmpty() ? untried() : writers)
                        .stream().map(peer -> peer.name).toList(),
                rotation.members().stream().map(Member::node).toList(),
                names(Peer::isFormer),
                Set.copyOf(peers.keySet()),
                writers.isEmpty() ? whyNone() : "every node that takes writes is drained");
    }

    /**
     * Nodes that could never be asked, so that waiting work learns the cause from a login of its own. That is safe: the
     * pool has no connection there, and a new one says what its server is before it is lent.
     */
    private List<Peer> untried() {
        boolean noneRead = !isAnyRead();
        return peers.values().stream()
                .filter(peer -> allHeard && peer.reading() == null && (peer.out ? noneRead : peer.isUnanswered()))
                .toList();
    }

    private Rotation rotate(long now) {
        if (maxLag == null) {
            return Rotation.EMPTY;
        }
        Peer primary = writers.isEmpty() ? null : writers.get(0);
        Reading reading = primary == null ? null : primary.reading();
        if (primary != null && reading != null) {
            if (standbys != null && standbys.continuesWith(primary, reading)) {
                standbys.advance(reading);
            } else {
                standbys = new Standbys(primary, reading, maxLag);
            }
        } else if (standbys != null && standbys.primary.isFormer()) {
            standbys = null;
        }
        boolean leaderless = primary == null
                && allHeard
                && peers.values().stream().allMatch(peer -> peer.out || peer.isFormer() || peer.isReplica());
        if (standbys != null) {
            return standbys.rotate(peers.values(), primary == null, leaderless, now);
        }
        return leaderless && !election.hasSeated() ? withoutHistory() : Rotation.EMPTY;
    }

    /** For a pool that has never seen a primary. Positions can be compared only among the standbys of one. */
    private Rotation withoutHistory() {
        List<Member> members = new ArrayList<>();
        Set<Object> histories = new HashSet<>();
        for (Peer peer : peers.values()) {
            Reading reading = peer.current();
            if (reading != null) {
                members.add(new Member(peer.name, Checkpoint.NONE, reading.log()));
                histories.add(historyOf(reading));
            }
        }
        return histories.size() == 1
                ? new Rotation(histories.iterator().next(), "", null, true, Standbys.furthest(members), Checkpoint.NONE)
                : Rotation.EMPTY;
    }

    private static Object historyOf(Reading standby) {
        return List.of(standby.lineage().cluster(), standby.lineage().sources());
    }

    /** Whether the positions of a server that answers at the node's address belong to the history. */
    boolean follows(String node, Reading reading, Object history) {
        Peer peer = peers.get(node);
        return standbys == null
                ? history.equals(historyOf(reading))
                : history.equals(standbys) && peer != null && standbys.isFollowedBy(peer, reading);
    }

    /** Former primaries that would still acknowledge a write, which the cluster would never see. */
    Set<String> strays() {
        return names(peer -> peer.isFormer() && peer.current() != null && !peer.isReplica());
    }

    /** The nodes that can be asked. */
    List<Peer> reachable() {
        return peers.values().stream().filter(peer -> !peer.out).toList();
    }

    /** Whether an election waits for the node's answer. */
    boolean isOverdue(Peer peer) {
        return !peer.isHeardSince(electionOpened);
    }

    boolean isWriter(Peer peer) {
        return writers.contains(peer);
    }

    boolean hasVacancy() {
        return writers.size() < Math.max(1, own.size());
    }

    boolean isAnyRead() {
        return peers.values().stream().anyMatch(peer -> peer.reading() != null);
    }

    boolean isAnyAsked() {
        return peers.values().stream().anyMatch(peer -> peer.asking);
    }

    boolean isAllHeard() {
        return allHeard;
    }

    Rotation rotation() {
        return rotation;
    }

    @Nullable
    Position positionAfter(long written) {
        return standbys == null ? null : standbys.positionAfter(written);
    }

    @Nullable
    Duration lagOf(Peer peer) {
        return standbys == null ? null : standbys.lagOf(peer);
    }

    Role roleOf(Peer peer) {
        if (peer.isFormer()) {
            return Role.FORMER_PRIMARY;
        }
        if (peer.isReplica() && !isWriter(peer)) {
            return Role.STANDBY;
        }
        if (election.isSeated(peer)) {
            return Role.PRIMARY;
        }
        return maxLag != null && allHeard && peer.isWritable() ? Role.FORMER_PRIMARY : Role.UNKNOWN;
    }

    Set<String> standbyNames() {
        return names(peer -> roleOf(peer) == Role.STANDBY);
    }

    private Set<String> names(Predicate<Peer> which) {
        return peers.values().stream().filter(which).map(peer -> peer.name).collect(toUnmodifiableSet());
    }

    private String whyNone() {
        return peers.values().stream()
                .map(peer -> peer.name + " " + describe(peer))
                .collect(joining(", ", "no node takes writes: ", ""));
    }

    private String describe(Peer peer) {
        if (peer.successor != null) {
            return "is a former primary that " + peer.successor.name + " has succeeded";
        }
        if (peer.out) {
            return "is down or drained";
        }
        if (peer.current() == null) {
            return "has not said what it is";
        }
        if (peer.isReplica()) {
            return peer.isWritable() ? "is a replica" : "is read-only";
        }
        return allHeard ? "is writable but not known to be the primary" : "waits for the others to answer";
    }
}
