package dev.exclusivepool.internal.engine.match;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

/** Who goes next, as plain functions of counts, weights and times. */
public final class Fairness {
    /** How long a login keeps a place that others, who have none, are waiting for. */
    public static final long TURN = MILLISECONDS.toNanos(250);

    private static final double LONGEST_TURNS = 8;
    /** How many rounds of service a queue can be owed. */
    private static final double MOST_OWED = 8;

    private Fairness() {}

    /** A position in a line: the lowest goes first. No two have the same ticket. */
    record Rank(double share, double round, long ticket) implements Comparable<Rank> {
        @Override
        public int compareTo(Rank other) {
            int order = Double.compare(share, other.share);
            order = order != 0 ? order : Double.compare(round, other.round);
            return order != 0 ? order : Long.compare(ticket, other.ticket);
        }

        boolean isAheadOf(Rank other) {
            return compareTo(other) < 0;
        }
    }

    /** The connections that someone holds, and their weight. */
    public record Stake(int holds, int weight) {}

    /** For a new place: whoever holds least for their weight, and then whoever has waited longest. */
    static Rank forPlace(Stake stake, long ticket) {
        return new Rank((double) stake.holds / stake.weight, 0, ticket);
    }

    /**
     * For a connection of a shared login. Whole multiples of the weight come first. The connections that are left over go
     * round by {@link #nextRound}, which makes the weights exact over time however few connections there are.
     */
    static Rank forHandOver(Stake stake, double round, long ticket) {
        int wholeShares = stake.holds / stake.weight;
        return new Rank(wholeShares, round, ticket);
    }

    /**
     * The round in which a queue is due again: one of weight 3 is due three times in each.
     *
     * @param own the round in which it was last served
     * @param latest the latest in which any queue of its group was
     */
    static double nextRound(double own, double latest, int weight) {
        return Math.max(own, latest - MOST_OWED) + 1.0 / weight;
    }

    /**
     * The time from which a free connection's place may pass to another login. That costs a login, so it happens at once
     * only to even out a real difference, and otherwise in turns.
     *
     * @param owner includes the place in question
     * @param ownedSince when the connection became usable
     * @param loginTime what the owner would pay to get a connection again
     */
    public static long movesAt(Stake owner, Stake claimant, long ownedSince, long idleSince, long loginTime) {
        if ((owner.holds - 1L) * claimant.weight >= (claimant.holds + 1L) * owner.weight) {
            return 0;
        }
        if (claimant.holds > 0) {
            return idleSince + TURN;
        }
        double turns = Math.min(LONGEST_TURNS, Math.max(1, (double) owner.weight / claimant.weight));
        return Math.min(ownedSince + (long) (turns * TURN), idleSince + loginTime);
    }
}
