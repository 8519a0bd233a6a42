package dev.exclusivepool.internal.node;

import dev.exclusivepool.internal.node.Reading.Lineage;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Chooses the servers that get writes. There is one seat for each of the pool's own nodes, or one in all for a primary
 * with replicas. Whoever holds a seat keeps it for as long as it works and has no successor. An empty seat is filled
 * only when every node has answered or had its time, since the first to answer may be a former primary.
 */
final class Election {
    private static final List<String> ONLY_SEAT = List.of("");

    /** Whether all nodes are copies of one database, of which only one may be written to. */
    private final boolean oneCluster;

    private final Map<String, Peer> holders = new HashMap<>();

    Election(boolean oneCluster) {
        this.oneCluster = oneCluster;
    }

    /** Whether the node has a seat, or was the last to have it. */
    boolean isSeated(Peer peer) {
        return holders.containsValue(peer);
    }

    boolean hasSeated() {
        return !holders.isEmpty();
    }

    /**
     * The nodes that take writes now.
     *
     * @param own the nodes that have the first right to a seat each; for one cluster, none
     * @param spare those that may fill any seat, in order of preference
     * @param allHeard whether no more answers are worth waiting for
     */
    List<Peer> hold(List<Peer> own, List<Peer> spare, boolean allHeard) {
        List<Peer> all = Stream.concat(own.stream(), spare.stream()).toList();
        List<String> seats =
                oneCluster ? ONLY_SEAT : own.stream().map(peer -> peer.name).toList();
        holders.keySet().retainAll(seats);
        holders.values().retainAll(all);
        all.forEach(peer -> findSuccessor(peer, all, own));
        List<Peer> writers = new ArrayList<>();
        for (int i = 0; i < seats.size(); i++) {
            Peer holder = holders.get(seats.get(i));
            // Only the server can unseat a holder. If it cannot be asked for want of a login, the next login is asked.
            if (holder != null && mayWrite(holder) && (holder.current() != null || holder.isUnanswered())) {
                if (allHeard || !holder.interrupted) {
                    holder.interrupted = false;
                    writers.add(holder);
                }
            } else if (holder == null ? allHeard : holder.isFormer() || (allHeard && !mayWrite(holder))) {
                Peer next = choose(oneCluster ? null : own.get(i), holder, spare, own);
                if (next != null) {
                    holders.put(seats.get(i), next);
                    next.interrupted = false;
                    writers.add(next);
                    if (oneCluster && holder != null && !holder.isReplica()) {
                        holder.successor = next;
                    }
                }
            }
        }
        return writers;
    }

    private boolean mayWrite(Peer peer) {
        return !peer.out && peer.isWritable() && !peer.isFormer() && !(oneCluster && peer.isReplica());
    }

    private @Nullable Peer choose(@Nullable Peer owner, @Nullable Peer last, List<Peer> spare, List<Peer> own) {
        if (owner != null && !owner.out && owner.reading() == null && owner.isUnanswered()) {
            // A server that is full or refuses a login is not down.
            return null;
        }
        List<Peer> fit = Stream.concat(Stream.ofNullable(owner), spare.stream())
                .filter(peer -> !isSeated(peer) && peer.current() != null && mayWrite(peer))
                .filter(peer -> !oneCluster || last == null || isSameCluster(peer, last))
                .filter(peer -> !peer.isReplica() || peer.equals(owner) || (owner != null && isRing(owner, peer)))
                // A site is kept for the seat of the node that it succeeded.
                .filter(peer -> own.stream().noneMatch(node -> !node.equals(owner) && peer.equals(node.successor)))
                .sorted(Comparator.comparing((Peer peer) -> !peer.isPromoted()).thenComparing(Peer::isReplica))
                .toList();
        boolean tie = oneCluster
                && fit.size() > 1
                && fit.get(0).isPromoted() == fit.get(1).isPromoted();
        return fit.isEmpty() || tie ? null : fit.get(0);
    }

    /** Two writable servers that replicate each other. Any other replica's writes would never reach its primary. */
    private static boolean isRing(Peer node, Peer site) {
        return node.isWritable()
                && (node.isReplica()
                        || (node.lineage().timeline() == 0
                                && node.lineage()
                                        .sources()
                                        .contains(site.lineage().id())));
    }

    private void findSuccessor(Peer peer, List<Peer> all, List<Peer> own) {
        // Own nodes may be shards that were cloned from one backup, and then nothing tells whose successor a site is.
        long kin = own.stream()
                .filter(node -> node.equals(peer) || node.lineage().isKinOf(peer.lineage()))
                .count();
        if (kin > 1 || (peer.successor != null && peer.successor.isReplicaOf(peer))) {
            peer.successor = null;
        }
        if (kin <= 1 && peer.successor == null && !peer.isReplica()) {
            peer.successor = all.stream()
                    .filter(other -> succeeds(other, peer))
                    .max(Comparator.comparing(Peer::isPromoted).thenComparing(Peer::claim))
                    .orElse(null);
        }
    }

    private boolean succeeds(Peer later, Peer earlier) {
        Lineage ours = earlier.lineage();
        return ours.timeline() > 0
                && later.claim() > ours.timeline()
                && !later.equals(earlier)
                && !later.isReplicaOf(earlier)
                && (oneCluster ? isSameCluster(later, earlier) : later.lineage().isKinOf(ours));
    }

    private static boolean isSameCluster(Peer one, Peer other) {
        return one.lineage().cluster().equals(other.lineage().cluster());
    }
}
