package dev.exclusivepool.internal.node;

import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.node.Reading.Access;
import dev.exclusivepool.internal.node.Reading.Lineage;
import dev.exclusivepool.internal.node.Reading.Log;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** An engine, a clock and servers that say what the test has written down, all on the test's thread. */
final class FakeNodes implements NodeAccess {
    static final Duration MAX_LAG = Duration.ofSeconds(5);

    final Map<String, Reading> says = new HashMap<>();
    final Set<String> down = new HashSet<>();
    /** These answer only once they are taken out of the set. */
    final Set<String> silent = new HashSet<>();

    final Set<String> refusing = new HashSet<>();
    final List<String> asked = new ArrayList<>();
    /** Every node that ever had unpinned work. */
    final Set<String> everWritten = new HashSet<>();

    final RolePolicy policy;
    Duties duties = Duties.of(List.of());
    boolean awake = true;

    private record Job(long time, Runnable work) {}

    private record Stub(Reading reading) implements Session<Reading> {
        @Override
        public Reading lend() {
            return reading;
        }

        @Override
        public void check(Duration timeout) {}

        @Override
        public void close() {}
    }

    private final PriorityQueue<Job> jobs = new PriorityQueue<>(Comparator.comparingLong(Job::time));
    private final NodeLayout layout;
    private long now;

    private FakeNodes(NodeLayout layout, @Nullable Duration maxLag) {
        this.layout = layout;
        this.policy = new RolePolicy(session -> () -> ((Stub) session).reading, maxLag, Duration.ZERO, false);
    }

    static FakeNodes replicas(String... nodes) {
        return new FakeNodes(new NodeLayout(List.of(nodes[0]), List.of(), List.of(nodes)), MAX_LAG);
    }

    static FakeNodes sites(List<String> own, String... sites) {
        return new FakeNodes(new NodeLayout(own, List.of(sites), own), null);
    }

    static Reading primary(long timeline, long position) {
        return primary("7", timeline, position);
    }

    static Reading primary(String cluster, long timeline, long position) {
        return new Reading(
                Access.PRIMARY,
                new Lineage(cluster, timeline, "" + timeline, Set.of()),
                Log.at(Position.of(position)),
                "run");
    }

    static Reading standby(long timeline, long position) {
        return new Reading(
                Access.READ_ONLY,
                new Lineage("7", timeline, "" + timeline, Set.of("" + timeline)),
                Log.at(Position.of(position)),
                "run");
    }

    static Reading restarted(Reading reading) {
        return new Reading(reading.access(), reading.lineage(), reading.log(), reading.run() + " again");
    }

    static Reading with(Reading reading, Log log) {
        return new Reading(reading.access(), reading.lineage(), log, reading.run());
    }

    FakeNodes set(String node, Reading reading) {
        says.put(node, reading);
        return this;
    }

    static Session<?> session(Reading server) {
        return new Stub(server);
    }

    /** Whether a read under the weaker rule may run on a connection to the node, behind which is the given server. */
    boolean admits(String user, String node, Reading server) {
        return policy.admitsRead(Route.replica(), node, user, session(server));
    }

    FakeNodes start() {
        reconsider();
        policy.start(this);
        return pass(1);
    }

    FakeNodes stop(String node) {
        down.add(node);
        reconsider();
        return this;
    }

    /** The node is back, and the engine has found that out by a login. */
    FakeNodes logIn(String node, Reading reading) {
        says.put(node, reading);
        policy.loggedIn(node, reading, now());
        down.remove(node);
        reconsider();
        return this;
    }

    FakeNodes pass(long millis) {
        long end = now + Duration.ofMillis(millis).toNanos();
        while (!jobs.isEmpty() && jobs.peek().time <= end) {
            Job job = jobs.remove();
            now = Math.max(now, job.time);
            job.work.run();
        }
        now = end;
        return this;
    }

    @Override
    public <T> CompletableFuture<T> ask(String node, Question<T> question) {
        asked.add(node);
        CompletableFuture<T> answer = new CompletableFuture<>();
        at(now, () -> answer(node, question, answer));
        return answer;
    }

    private <T> void answer(String node, Question<T> question, CompletableFuture<T> answer) {
        try {
            if (!awake || down.contains(node) || refusing.contains(node)) {
                throw new IOException("no connection");
            }
            if (silent.contains(node)) {
                at(now + 1_000_000, () -> answer(node, question, answer));
            } else {
                answer.complete(question.ask(new Stub(says.get(node))));
            }
        } catch (Exception e) {
            answer.completeExceptionally(e);
        }
    }

    @Override
    public void reconsider() {
        duties = policy.decide(layout, down::contains);
        duties.unpinned().stream().filter(node -> !down.contains(node)).forEach(everWritten::add);
    }

    @Override
    public boolean isAwake() {
        return awake;
    }

    @Override
    public long now() {
        return ++now;
    }

    /** A future keeps what its callbacks throw to itself, so a fault in the policy shows as duties that do not change. */
    @Override
    public void at(long time, Runnable job) {
        jobs.add(new Job(time, job));
    }
}
