package dev.exclusivepool.internal.node;

import static dev.exclusivepool.PoolStatistics.ReadFallback.NO_STANDBY;
import static dev.exclusivepool.PoolStatistics.ReadFallback.OWN_WRITE;
import static dev.exclusivepool.internal.node.FakeNodes.primary;
import static dev.exclusivepool.internal.node.FakeNodes.restarted;
import static dev.exclusivepool.internal.node.FakeNodes.standby;
import static dev.exclusivepool.internal.node.FakeNodes.with;
import static dev.exclusivepool.internal.node.ReadTarget.ANY_STANDBY;
import static dev.exclusivepool.internal.node.ReadTarget.PRIMARY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.node.ReadIndex.Mark;
import dev.exclusivepool.internal.node.Reading.Log;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Where reads go, given the servers' positions. */
class ReadRoutingTest {
    private final FakeNodes nodes = cluster();
    private long end = 10;

    private static FakeNodes cluster() {
        return FakeNodes.replicas("b", "a", "c")
                .set("a", primary(1, 10))
                .set("b", standby(1, 10))
                .set("c", standby(1, 10))
                .start();
    }

    private void write(String user, String... clients) {
        nodes.set("a", primary(1, ++end));
        nodes.policy.wrote(user, List.of(clients));
    }

    private ReadTarget read(String user) {
        return nodes.policy.readTarget(Route.replica(), user);
    }

    private static Log log(long reached, long shipped, String fingerprint) {
        return new Log(Position.of(reached), Position.of(shipped), Duration.ofMillis(600), fingerprint, 0);
    }

    @Test
    void aWriterReadsOnlyWhereItsWriteHasBeenReplayedAndOthersReadAnywhere() {
        write("alice");
        assertThat(read("alice")).isEqualTo(PRIMARY);
        nodes.pass(1000);
        assertThat(read("alice")).isEqualTo(PRIMARY);
        assertThat(read("bob")).isEqualTo(ANY_STANDBY);

        nodes.set("c", standby(1, end)).pass(101);
        assertThat(read("alice")).isEqualTo(new ReadTarget(true, "c"));

        nodes.set("b", standby(1, end)).pass(201);
        assertThat(read("alice")).isEqualTo(ANY_STANDBY);
        assertThat(nodes.policy.remembered()).isZero();
        assertThat(nodes.policy.readFallbacks()).as("while no read has run").isEmpty();
    }

    @Test
    void aReadIsJudgedWhenItHasItsConnectionByTheServerBehindThat() {
        assertThat(read("alice")).isEqualTo(ANY_STANDBY);
        write("alice");
        assertThat(nodes.admits("alice", "b", standby(1, 10))).isFalse();
        assertThat(nodes.admits("alice", "a", primary(1, 11))).isTrue();
        assertThat(nodes.policy.readFallbacks()).isEqualTo(Map.of(OWN_WRITE, 1L));

        nodes.set("b", standby(1, 11)).set("c", standby(1, 11)).pass(1000);
        assertThat(nodes.admits("alice", "b", standby(1, 11))).isTrue();
        assertThat(nodes.admits("alice", "b", standby(1, 10)))
                .as("a slower one at the same address")
                .isFalse();
        assertThat(nodes.admits("alice", "b", standby(2, 99)))
                .as("one of another history")
                .isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"a", "b"})
    void anOldReadingCountsAsLag(String silent) {
        nodes.silent.add(silent);

        assertThat(nodes.pass(3000).policy.lagOf("b")).isBetween(Duration.ofMillis(2900), Duration.ofMillis(3100));
        assertThat(nodes.pass(2200).duties.reads()).doesNotContain("b");

        nodes.silent.clear();
        assertThat(nodes.pass(1000).policy.lagOf("b")).isZero();
        assertThat(nodes.duties.reads()).containsExactly("b", "c");
    }

    @Test
    void withNoPrimaryTheMostAdvancedStandbyServesReadsHoweverFarBehind() {
        nodes.set("a", primary(1, 20)).set("c", standby(1, 15)).pass(1000).stop("a");

        for (long millis : List.of(200L, 60_000L)) {
            Read read = nodes.pass(millis).policy.readAllWrites(Route.replica(), Duration.ofSeconds(10));
            ReadTarget target = nodes.policy.readTarget(read.route(), "alice");
            assertThat(target.node() == null ? nodes.duties.reads() : List.of(target.node()))
                    .containsExactly("c");
            assertThat(read.mayRunOn("c", "alice", () -> standby(1, 15))).isTrue();
            assertThat(read.mayRunOn("b", "alice", () -> standby(1, 10))).isFalse();
        }
    }

    @Test
    void soItDoesInAPoolThatStartsWithoutAPrimary() {
        FakeNodes late =
                FakeNodes.replicas("a", "b", "c").set("b", standby(1, 12)).set("c", standby(1, 10));
        Read read = late.stop("a").start().policy.readAllWrites(Route.replica(), Duration.ofSeconds(10));

        assertThat(late.duties.reads()).containsExactly("b");
        assertThat(read.mayRunOn("b", "alice", () -> standby(1, 12))).isTrue();
    }

    @Test
    void readersShareAQuestionButNeverOneThatWasPutBeforeTheyCame() {
        List<CompletableFuture<Mark>> questions = new ArrayList<>();
        ReadIndex index = new ReadIndex(() -> {
            questions.add(new CompletableFuture<>());
            return questions.get(questions.size() - 1);
        });
        var first = index.next();
        var others = Stream.generate(index::next).limit(100).toList();

        questions.get(0).complete(new Mark("", log(1, 1, "one commit")));
        assertThat(first.join().log().reached()).isEqualTo(Position.of(1));
        assertThat(others).noneMatch(CompletableFuture::isDone);

        questions.get(1).complete(new Mark("", log(2, 2, "two commits")));
        assertThat(others).allMatch(answer -> answer.join().log().reached().equals(Position.of(2)));
        assertThat(questions).hasSize(2);

        var last = index.next();
        questions.get(2).complete(new Mark("", log(3, 2, "two commits")));
        assertThat(last.join().log().reached()).as("with no commit since").isEqualTo(Position.of(2));
    }

    /** The write falls at every phase of the questions, and the standbys take a while to replay it. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aWriterIsBackOnTheStandbysWithinASecond(boolean unfinishedTransactionFollows) {
        for (int phase = 0; phase < 600; phase += 25) {
            FakeNodes fresh = cluster().pass(3000 + phase);
            fresh.set("a", with(primary(1, 0), log(unfinishedTransactionFollows ? 15 : 11, 11, "")));
            fresh.policy.wrote("alice", List.of());
            assertThat(fresh.pass(200).policy.readTarget(Route.replica(), "alice"))
                    .isEqualTo(PRIMARY);

            fresh.set("b", standby(1, 11)).set("c", standby(1, 11)).pass(800);

            assertThat(fresh.policy.readTarget(Route.replica(), "alice"))
                    .as("at phase %d", phase)
                    .isEqualTo(ANY_STANDBY);
        }
    }

    @Test
    void aClientWaitsForItsOwnWritesOnlyAndItsUserForAll() {
        write("app", "ann");

        assertThat(nodes.policy.readTarget(Route.client("ann"), "app")).isEqualTo(PRIMARY);
        assertThat(nodes.policy.readTarget(Route.client("ben"), "app")).isEqualTo(ANY_STANDBY);
        assertThat(read("app")).isEqualTo(PRIMARY);
    }

    @Test
    void aStandbyThatLagsLeavesAndReturnsWhenItHasCaughtUp() {
        write("alice");
        nodes.set("b", standby(1, end)).pass(4900);
        assertThat(nodes.duties.reads()).containsExactly("b", "c");

        nodes.pass(400);
        assertThat(nodes.duties.reads()).containsExactly("b");
        assertThat(nodes.policy.lagOf("c")).isBetween(Duration.ofSeconds(5), Duration.ofMillis(5300));
        assertThat(nodes.policy.lagOf("b")).isZero();
        assertThat(nodes.policy.lagOf("a")).isNull();

        assertThat(nodes.set("c", standby(1, end)).pass(400).duties.reads()).containsExactly("b", "c");
    }

    @Test
    void aPrimaryWithoutWritesIsNotLagEvenWithAnUnfinishedTransactionAtTheEndOfItsLog() {
        nodes.set("a", with(primary(1, 0), log(15, 10, ""))).policy.wrote("alice", List.of());
        nodes.pass(500);
        // A commit that does not wait for the disk could still be in there.
        assertThat(read("alice")).isEqualTo(PRIMARY);
        nodes.pass(400);
        assertThat(read("alice")).isEqualTo(ANY_STANDBY);

        assertThat(nodes.pass(60_000).duties.reads()).containsExactly("b", "c");
        assertThat(nodes.policy.lagOf("b")).isZero();
    }

    @Test
    void aRecordThatIsOnlyHalfShippedIsNotLagButTheNextCommitIs() {
        nodes.set("a", with(primary(1, 0), new Log(Position.of(15), Position.of(12), Duration.ZERO, "", 5)));
        nodes.set("b", with(standby(1, 0), new Log(Position.of(10), Position.of(10), Duration.ZERO, "", 5)));
        assertThat(nodes.pass(60_000).duties.reads()).containsExactly("b");
        assertThat(nodes.policy.lagOf("b")).isZero();

        nodes.set("a", with(primary(1, 0), new Log(Position.of(16), Position.of(16), Duration.ZERO, "", 6)));
        assertThat(nodes.pass(4000).duties.reads()).containsExactly("b");
        assertThat(nodes.pass(1500).duties.reads()).isEmpty();
    }

    @Test
    void aStandbyThatStaysASecondBehindCanJoin() {
        nodes.stop("c");
        for (int round = 0; round < 60; round++) {
            write("alice");
            nodes.set("b", standby(1, end)).set("c", standby(1, end - 10)).pass(100);
            if (round == 30) {
                nodes.logIn("c", standby(1, end - 10));
                assertThat(nodes.duties.reads()).containsExactly("b");
            }
        }
        assertThat(nodes.duties.reads()).containsExactly("b", "c");
    }

    @Test
    void standbysServeReadsWhileThePrimaryIsDownButNotOnceItHasASuccessorThatTheyDoNotFollow() {
        assertThat(nodes.stop("a").pass(10_000).duties.reads()).containsExactly("b", "c");

        nodes.set("b", primary(2, 11)).set("c", standby(1, 500)).pass(1000);
        assertThat(nodes.duties.reads()).isEmpty();
        assertThat(read("bob")).isEqualTo(PRIMARY);
        assertThat(nodes.admits("bob", "b", primary(2, 11))).isTrue();
        assertThat(nodes.policy.readFallbacks()).isEqualTo(Map.of(NO_STANDBY, 1L));

        assertThat(nodes.set("c", restarted(standby(2, 11))).pass(1000).duties.reads())
                .containsExactly("c");
    }

    @Test
    void aStandbyWhoseTimelineIsHiddenProvesWhomItFollowsByAFingerprint() {
        nodes.stop("a").set("b", with(primary(2, 0), log(20, 20, "20/5")));
        nodes.set("c", with(standby(1, 0), log(20, 20, "20/4"))).pass(1000);
        assertThat(nodes.duties.reads()).isEmpty();

        nodes.set("c", with(standby(1, 0), log(20, 20, "20/5"))).pass(1000);
        nodes.set("b", with(primary(2, 0), log(30, 30, "30/6"))).pass(1000);
        assertThat(nodes.duties.reads()).containsExactly("c");

        nodes.set("c", with(standby(1, 0), log(40, 40, "40/9"))).pass(1000);
        nodes.set("b", with(primary(2, 0), log(45, 45, "45/7"))).pass(1000);
        assertThat(nodes.duties.reads()).as("after it was ahead of the primary").isEmpty();
    }

    @Test
    void aBookmarkCarriesAWriteToAnotherInstance() {
        FakeNodes other = cluster();
        write("alice");
        long written = nodes.policy.lastWrite(Route.open(), "alice");
        assertThat(nodes.policy.bookmark(written, null, Duration.ZERO)).isNull();
        Route after = Route.replica().after(nodes.pass(1).policy.bookmark(written, null, Duration.ZERO));
        assertThat(after.bookmark()).isEqualTo("b7_0-11");

        assertThat(other.policy.readTarget(after, "alice")).isEqualTo(PRIMARY);
        assertThat(other.policy.bookmark(-1, after.bookmark(), Duration.ZERO)).isEqualTo("b7_0-11");
        other.set("a", primary(1, 11)).set("b", standby(1, 11)).pass(400);
        assertThat(other.policy.readTarget(after, "alice")).isEqualTo(new ReadTarget(true, "b"));
        assertThat(other.policy.readTarget(Route.replica().after("b8_0-99"), "alice"))
                .as("with another cluster's bookmark")
                .isEqualTo(ANY_STANDBY);
    }

    @ParameterizedTest
    @ValueSource(strings = {"7_0-1", "b7_0", "b7_0-1;x", "b7_0-99999999999999999999", "b7_0--1"})
    void otherTextIsNoBookmark(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Route.open().after(text))
                .withMessageContaining("not a bookmark");
    }

    @Test
    void whatIsRememberedIsBoundedAndNoWriteIsMissedForThat() {
        nodes.silent.add("a");
        int writers = 3 * RecentWrites.MOST_WRITERS;
        for (int i = 0; i < writers; i++) {
            write("user" + i);
        }
        assertThat(nodes.policy.remembered()).isEqualTo(RecentWrites.MOST_WRITERS);
        assertThat(read("user" + (writers - 1))).isEqualTo(PRIMARY);

        nodes.silent.clear();
        nodes.set("b", standby(1, end)).set("c", standby(1, end)).pass(500);
        assertThat(nodes.policy.remembered()).isZero();
        assertThat(read("user" + (writers - 1))).isEqualTo(ANY_STANDBY);
    }

    @Test
    void aLagOfHoursIsStillMeasuredWithFewCheckpoints() {
        Checkpoints checkpoints = new Checkpoints();
        for (int second = 0; second <= 10_000; second++) {
            checkpoints.add(Log.at(Position.of(second + 1)), second);
        }
        assertThat(checkpoints.size()).isLessThanOrEqualTo(Checkpoints.MOST);
        assertThat(checkpoints.lagOf(Position.of(0), 10_000)).isEqualTo(10_000);
        assertThat(checkpoints.lagOf(Position.of(1), 10_000)).isGreaterThan(9000);
        assertThat(checkpoints.lagOf(Position.of(9990), 10_000)).isEqualTo(10);
    }

    static LongStream seeds() {
        return LongStream.range(0, 10);
    }

    /** A read may wait for any length of time after its target was chosen, so every choice is checked again and again. */
    @ParameterizedTest
    @MethodSource("seeds")
    void noStandbyThatCouldServeAReadEverLacksItsWrite(long seed) {
        Random random = new Random(seed);
        Map<String, Long> replayed = new HashMap<>(Map.of("b", end, "c", end));
        Map<String, Long> lastWrite = new HashMap<>();
        Map<ReadTarget, Long> needed = new HashMap<>();
        List<ReadTarget> chosen = new ArrayList<>();
        for (int step = 0; step < 2000; step++) {
            String user = "user" + random.nextInt(6);
            String standby = random.nextBoolean() ? "b" : "c";
            switch (random.nextInt(20)) {
                case 0, 1, 2 -> {
                    write(user);
                    lastWrite.put(user, end);
                }
                case 3, 4 -> replayed.merge(standby, (long) random.nextInt(8), (at, more) -> Math.min(end, at + more));
                case 5 -> {
                    // A standby that restarts replays from an earlier point.
                    replayed.merge(standby, (long) random.nextInt(3), (at, less) -> at - less);
                    nodes.logIn(standby, standby(1, replayed.get(standby)));
                }
                case 6 -> nodes.pass(random.nextInt(8) == 0 ? 6000 : 0);
                case 7 -> nodes.stop(standby);
                case 8 -> nodes.logIn(standby, standby(1, replayed.get(standby)));
                case 9, 10, 11, 12 -> nodes.pass(random.nextInt(200));
                default -> {
                    ReadTarget target = read(user);
                    chosen.add(target);
                    needed.merge(target, lastWrite.getOrDefault(user, 0L), Math::max);
                }
            }
            nodes.set(standby, standby(1, replayed.get(standby)));
            for (String member : nodes.duties.reads()) {
                assertThat(replayed.get(member))
                        .isGreaterThanOrEqualTo(needed.getOrDefault(ANY_STANDBY, 0L))
                        .isGreaterThanOrEqualTo(needed.getOrDefault(new ReadTarget(true, member), 0L));
            }
        }
        assertThat(chosen).contains(PRIMARY, ANY_STANDBY);
    }
}
