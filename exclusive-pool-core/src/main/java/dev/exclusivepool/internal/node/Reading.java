package dev.exclusivepool.internal.node;

import java.time.Duration;
import java.util.Set;

/**
 * What a server said about itself at one moment.
 *
 * @param run differs after each restart
 */
public record Reading(Access access, Lineage lineage, Log log, String run) {
    /** For a server that says only whether it takes writes. */
    public static Reading plain(boolean writable) {
        return new Reading(writable ? Access.PRIMARY : Access.READ_ONLY, Lineage.UNKNOWN, Log.UNKNOWN, "");
    }

    public enum Access {
        READ_ONLY,
        /** It would take writes, but is applying another server's. */
        UNGUARDED_REPLICA,
        /** It takes writes and has had none of its own: either just promoted, or an unguarded replica that was stopped. */
        DETACHED,
        PRIMARY
    }

    /**
     * Where a server's data came from.
     *
     * @param cluster the same for all copies of one database, or empty if the server has no such name
     * @param timeline higher after each promotion, or 0 if the server makes no claim
     * @param id what its standbys name among their sources while it is the primary
     * @param sources the primaries whose changes it is known to have replayed last
     */
    public record Lineage(String cluster, long timeline, String id, Set<String> sources) {
        static final Lineage UNKNOWN = new Lineage("", 0, "", Set.of());

        boolean isKinOf(Lineage other) {
            return cluster.isEmpty()
                    ? sources.contains(other.id) || other.sources.contains(id)
                    : cluster.equals(other.cluster);
        }
    }

    /**
     * How far a server has got.
     *
     * @param reached on a primary, past every commit so far; on a standby, what it has replayed
     * @param shipped on a primary, what its standbys can get now
     * @param shippingDelay how long after a commit {@code shipped} is past it at the latest
     * @param fingerprint equal in two answers only if both have the same commits; may be empty
     * @param finished a transaction number: on a primary, above all that have ended; on a standby, all below it have
     *     ended. 0 if the server has no such number
     */
    public record Log(Position reached, Position shipped, Duration shippingDelay, String fingerprint, long finished) {
        static final Log UNKNOWN = at(Position.START);

        public static Log at(Position position) {
            return new Log(position, position, Duration.ZERO, "", 0);
        }

        /** Whether this standby has every commit that the primary had. Either sign is enough. */
        boolean covers(Log primary) {
            return reached.covers(primary.reached) || (primary.finished > 0 && finished >= primary.finished);
        }
    }
}
