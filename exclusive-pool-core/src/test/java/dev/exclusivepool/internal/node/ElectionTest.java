package dev.exclusivepool.internal.node;

import static dev.exclusivepool.internal.node.FakeNodes.primary;
import static dev.exclusivepool.internal.node.FakeNodes.restarted;
import static dev.exclusivepool.internal.node.FakeNodes.standby;
import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.NodeStatus.Role;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Where writes go, given what the servers say. The parameter chooses replicas, or else a node with sites. */
class ElectionTest {
    private static FakeNodes cluster(boolean replicas) {
        FakeNodes nodes = replicas ? FakeNodes.replicas("a", "b", "c") : FakeNodes.sites(List.of("a"), "b", "c");
        return nodes.set("a", primary(1, 10)).set("b", standby(1, 10)).set("c", standby(1, 10));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void writesFollowAPromotionAndNeverReturnToTheFormerPrimary(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start();
        assertThat(nodes.duties.unpinned()).containsExactly("a");

        nodes.stop("a").pass(3000);
        assertThat(nodes.duties.unpinned()).isEmpty();
        assertThat(nodes.duties.whyNone())
                .isEqualTo("no node takes writes: a is down or drained, b is read-only, c is read-only");

        nodes.set("c", primary(2, 11)).pass(200);
        assertThat(nodes.duties.unpinned()).containsExactly("c");

        nodes.everWritten.clear();
        nodes.logIn("a", restarted(primary(1, 99))).pass(3000).stop("c").pass(3000);
        assertThat(nodes.everWritten).containsExactly("c");
        assertThat(nodes.duties.fenced()).containsExactly("a");
        assertThat(nodes.duties.whyNone()).contains("a is a former primary that c has succeeded");
        assertThat(nodes.policy.roleOf("a")).isEqualTo(Role.FORMER_PRIMARY);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPromotionUnseatsAPrimaryThatStillWorksOrIsSilent(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start();
        nodes.silent.add("a");

        nodes.set("b", primary(2, 11)).pass(1100);

        assertThat(nodes.duties.unpinned()).containsExactly("b");
        assertThat(nodes.duties.fenced()).containsExactly("a");
    }

    /** The promotion falls at every phase of the questions, and the other standby never answers. */
    @ParameterizedTest
    @CsvSource({"true,down", "true,silent", "true,running", "false,down", "false,silent", "false,running"})
    void writesReachThePromotedNodeWithinTwoSeconds(boolean replicas, String former) {
        for (int phase = 0; phase < 1200; phase += 50) {
            FakeNodes nodes = cluster(replicas).start().pass(5000 + phase);
            nodes.silent.add("b");
            if (former.equals("down")) {
                nodes.stop("a");
            } else if (former.equals("silent")) {
                nodes.silent.add("a");
            }

            nodes.set("c", primary(2, 11)).pass(2000);

            assertThat(nodes.duties.unpinned()).as("at phase %d", phase).containsExactly("c");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aLaterStartWaitsForTheSlowerSuccessor(boolean replicas) {
        FakeNodes nodes = cluster(replicas).set("c", primary(2, 5));
        nodes.silent.add("c");
        nodes.start().pass(2000).silent.clear();

        assertThat(nodes.pass(10).everWritten).containsExactly("c");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void butNotForEver(boolean replicas) {
        FakeNodes nodes = cluster(replicas);
        nodes.silent.add("c");

        assertThat(nodes.start().pass(3200).duties.unpinned()).containsExactly("a");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aStandbyOnALaterTimelineIsProofEnoughOfASuccessor(boolean replicas) {
        FakeNodes nodes = cluster(replicas).set("b", standby(2, 20)).stop("c").start();

        assertThat(nodes.pass(5000).everWritten).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPrimaryThatRestartedUnnoticedGetsNothingUntilTheOthersAreHeard(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start();

        nodes.set("b", primary(2, 11)).everWritten.clear();
        nodes.logIn("a", restarted(primary(1, 10))).pass(1);

        assertThat(nodes.everWritten).containsExactly("b");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void norDoesItAfterThePoolHasSlept(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start();
        nodes.awake = false;
        nodes.pass(200).asked.clear();
        nodes.set("b", primary(2, 11)).pass(60_000).everWritten.clear();
        assertThat(nodes.asked).isEmpty();

        nodes.awake = true;

        assertThat(nodes.pass(101).everWritten).containsExactly("b");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPrimaryThatComesBackWithoutASuccessorCarriesOn(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start().stop("a").pass(5000);

        nodes.logIn("a", restarted(primary(1, 12))).pass(1);

        assertThat(nodes.duties.unpinned()).containsExactly("a");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aFormerPrimaryCanRejoinAndBePromoted(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start().set("b", primary(2, 11)).pass(2000);

        nodes.set("a", restarted(standby(2, 11))).pass(2000);
        assertThat(nodes.duties.fenced()).isEmpty();
        assertThat(nodes.policy.roleOf("a")).isEqualTo(Role.STANDBY);

        nodes.stop("b").set("a", restarted(primary(3, 12))).pass(200);
        assertThat(nodes.duties.unpinned()).containsExactly("a");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPromotionByMistakeIsUndoneByMakingThatServerAStandbyAgain(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start().set("b", primary(2, 11)).pass(2000);

        nodes.set("b", restarted(standby(1, 10))).pass(2000);

        assertThat(nodes.duties.unpinned()).containsExactly("a");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aRefusedWriteStopsWorkOnlyUntilTheServerHasAnswered(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start();
        nodes.silent.add("b");

        nodes.policy.refusedWrite("a");
        assertThat(nodes.duties.unpinned()).isEmpty();
        assertThat(nodes.pass(1).duties.unpinned()).containsExactly("a");

        nodes.set("a", standby(1, 10)).policy.refusedWrite("a");
        assertThat(nodes.pass(1).duties.unpinned()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aQuestionThatFindsNoLoginTakesNobodysWorkAway(boolean replicas) {
        FakeNodes nodes = cluster(replicas).start();

        nodes.refusing.addAll(List.of("a", "b", "c"));

        assertThat(nodes.pass(5000).duties.unpinned()).containsExactly("a");
        assertThat(nodes.duties.reads()).isEmpty();
    }

    @Test
    void whereNobodyCanBeAskedWorkIsLeftToFindTheCause() {
        FakeNodes nodes = cluster(true).stop("a");
        nodes.refusing.addAll(List.of("b", "c"));

        assertThat(nodes.start().duties.unpinned()).containsExactly("a", "b", "c");
        assertThat(nodes.logIn("b", standby(1, 10)).duties.unpinned()).doesNotContain("b");
    }

    @Test
    void aWritableSiteThatReplicatesTakesOverOnlyFromANodeThatReplicatesToo() {
        Reading plain = Reading.plain(true);
        Reading replica = new Reading(Reading.Access.UNGUARDED_REPLICA, plain.lineage(), plain.log(), "");
        FakeNodes oneWay = FakeNodes.sites(List.of("a"), "b")
                .set("a", plain)
                .set("b", replica)
                .start();
        FakeNodes ring = FakeNodes.sites(List.of("a"), "b")
                .set("a", replica)
                .set("b", replica)
                .start();

        assertThat(oneWay.stop("a").pass(5000).duties.unpinned()).isEmpty();
        assertThat(ring.duties.unpinned()).containsExactly("a");
        assertThat(ring.stop("a").pass(5000).duties.unpinned()).containsExactly("b");
    }

    @Test
    void equalSitesAreTakenInOrderAndKept() {
        FakeNodes nodes = FakeNodes.sites(List.of("a"), "c", "b");
        List.of("a", "b", "c").forEach(node -> nodes.set(node, Reading.plain(true)));
        assertThat(nodes.start().duties.watched()).containsExactlyInAnyOrder("a", "b", "c");

        nodes.stop("a").pass(101).logIn("a", Reading.plain(true)).pass(5000);
        assertThat(nodes.duties.unpinned()).containsExactly("c");

        assertThat(nodes.stop("c").pass(101).duties.unpinned()).containsExactly("a");
    }

    @Test
    void aNodeThatRefusesTheFirstLoginDoesNotLoseItsWorkToASite() {
        FakeNodes nodes = FakeNodes.sites(List.of("a"), "b").set("b", Reading.plain(true));
        nodes.refusing.add("a");

        assertThat(nodes.start().pass(5000).everWritten).containsExactly("a");
    }

    @Test
    void balancedNodesThatWereClonedFromOneBackupAreNotRanked() {
        FakeNodes nodes = FakeNodes.sites(List.of("a", "b"), "s")
                .set("a", primary(1, 10))
                .set("b", primary(2, 10))
                .set("s", primary(3, 10));

        assertThat(nodes.start().duties.unpinned()).containsExactly("a", "b");
        assertThat(nodes.duties.fenced()).isEmpty();
    }

    @Test
    void aPromotedSiteTakesTheSeatOfTheShardThatItBelongsTo() {
        FakeNodes nodes = FakeNodes.sites(List.of("a", "b"), "s")
                .set("a", primary("1", 1, 10))
                .set("b", primary("2", 1, 10))
                .set("s", primary("2", 2, 10));

        assertThat(nodes.start().duties.unpinned()).containsExactly("a", "s");
        assertThat(nodes.duties.fenced()).containsExactly("b");
    }

    @Test
    void ofTwoPrimariesWithTheSameRightNeitherGetsWrites() {
        FakeNodes nodes = cluster(true).set("b", primary("8", 5, 10)).start();

        assertThat(nodes.everWritten).isEmpty();
        assertThat(nodes.duties.whyNone()).contains("a is writable but not known to be the primary");
    }

    @Test
    void anotherDatabaseNeverTakesOver() {
        FakeNodes nodes = cluster(true).start().set("b", primary("8", 5, 10));

        assertThat(nodes.stop("a").pass(5000).everWritten).containsExactly("a");
    }
}
