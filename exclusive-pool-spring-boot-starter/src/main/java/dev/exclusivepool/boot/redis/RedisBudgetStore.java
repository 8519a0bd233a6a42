package dev.exclusivepool.boot.redis;

import dev.exclusivepool.BudgetStore;
import dev.exclusivepool.Caps;
import dev.exclusivepool.SharedLimiter;
import dev.exclusivepool.task.Pools;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.UUID;
import java.util.regex.Pattern;
import org.springframework.context.Lifecycle;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;

/** Carries an instance's reports to {@code exchange.lua}, which decides who gets what, and its answers back. */
public final class RedisBudgetStore implements BudgetStore {
    private static final String FORMAT = "v1";
    private static final Pattern PREFIX = Pattern.compile("[^{}\\p{Cntrl}]{1,200}");
    private static final Duration SHORTEST_LEASE = HEARTBEAT.multipliedBy(4);
    private static final Duration LONGEST_LEASE = Duration.ofHours(1);
    private static final RedisScript<String> SCRIPT =
            RedisScript.of(new ClassPathResource("exchange.lua", RedisBudgetStore.class), String.class);

    private final RedisConnectionFactory connections;
    private final StringRedisTemplate redis;
    private final NewsListener listener;
    private final String instance = UUID.randomUUID().toString();
    private final List<String> keys;
    private final String channels;
    private final long leaseMillis;
    private final String configured;

    // What Redis last said. Each report repeats it, so that Redis can tell what it has lost, and get it back.
    private long sequence;
    private long answered;
    private String era = "";
    private int instances;
    private String capsSeen = "";
    private String changedTo = "";
    private long changedAt;

    RedisBudgetStore(RedisConnectionFactory connections, String keyPrefix, Duration lease, Caps caps) {
        // The braces put both keys into one slot of a cluster.
        String base = checkedPrefix(keyPrefix) + ":" + FORMAT + ":{budget}:";
        this.connections = connections;
        this.redis = new StringRedisTemplate(connections);
        this.keys = List.of(base + "state", base + "ranks");
        this.channels = base + "wake:";
        this.listener = new NewsListener(connections, channels, instance);
        this.leaseMillis = checkedLease(lease).toMillis();
        this.configured = Words.of(caps);
    }

    /**
     * A limiter that shares its caps with all others of the same key prefix. Close it after its pools and before the
     * connection factory is destroyed.
     *
     * @param lease how long this instance's places outlive its last report, from 2 seconds to 1 hour
     */
    public static SharedLimiter join(RedisConnectionFactory connections, String keyPrefix, Duration lease, Caps caps) {
        return Pools.sharedLimiter(caps, new RedisBudgetStore(connections, keyPrefix, lease, caps));
    }

    static String checkedPrefix(String keyPrefix) {
        if (!PREFIX.matcher(keyPrefix.strip()).matches()) {
            throw new IllegalArgumentException(
                    "The key prefix needs 1 to 200 characters, and no braces or control characters");
        }
        return keyPrefix.strip();
    }

    static Duration checkedLease(Duration lease) {
        if (lease.compareTo(SHORTEST_LEASE) < 0 || lease.compareTo(LONGEST_LEASE) > 0) {
            throw new IllegalArgumentException("The lease must be from 2 seconds to 1 hour, but is " + lease);
        }
        return lease;
    }

    @Override
    public void listen(Runnable news) {
        // Fails with the real cause if Redis is not there, where the listener would time out.
        redis.execute(RedisScript.of("return 1", Long.class), keys);
        listener.listen(news);
    }

    NewsListener listener() {
        return listener;
    }

    @Override
    public Answer exchange(Report report) {
        boolean upToDate = !capsSeen.isEmpty() && Words.lowest(capsSeen).equals(report.caps());
        String seen = upToDate ? capsSeen : "";
        Answer answer = send(report.claims(), report.changed() ? Words.of(report.caps()) : "", seen);
        // Redis grants only to an instance that knows everyone's caps. If they come to the same, the claims stand.
        return !seen.equals(capsSeen) && answer.caps().equals(report.caps())
                ? send(report.claims(), "", capsSeen)
                : answer;
    }

    private Answer send(List<Claim> claims, String change, String seen) {
        List<String> lines = Words.split(call(claims, change, seen, false), "\n");
        answered = sequence;
        era = lines.get(0);
        instances = Integer.parseInt(lines.get(2));
        capsSeen = lines.get(5);
        changedTo = lines.get(6);
        changedAt = Long.parseLong(lines.get(7));
        return new Answer(
                Words.lowest(capsSeen),
                Integer.parseInt(lines.get(1)),
                lines.get(3).equals("1"),
                lines.get(4).equals("1"),
                Words.split(lines.get(8), " ").stream()
                        .map(RedisBudgetStore::grant)
                        .toList());
    }

    private static Grant grant(String word) {
        List<Integer> numbers =
                Words.split(word, ",").stream().map(Integer::valueOf).toList();
        return new Grant(numbers.get(0), numbers.get(1), numbers.get(2) == 1, numbers.get(3) == 1);
    }

    @Override
    public void leave(boolean freePlaces) {
        try {
            if (freePlaces) {
                call(List.of(), "", "", true);
            }
        } finally {
            listener.stop();
        }
    }

    private String call(List<Claim> claims, String change, String seen, boolean leaving) {
        // Spring stops the factory before it closes the pools, which need their places until then.
        if (connections instanceof Lifecycle factory && !factory.isRunning()) {
            factory.start();
        }
        String report = "{\"instance\":\"" + instance + "\",\"sequence\":" + ++sequence + ",\"answered\":" + answered
                + ",\"lease\":" + leaseMillis + ",\"era\":\"" + era + "\",\"instances\":" + instances
                + ",\"config\":\"" + configured + "\",\"capsSeen\":\"" + seen + "\",\"change\":\"" + change
                + "\",\"changedTo\":\"" + changedTo + "\",\"changedAt\":" + changedAt + ",\"leaving\":" + leaving
                + ",\"claims\":" + json(claims) + "}";
        return Objects.requireNonNull(redis.execute(SCRIPT, keys, channels, report));
    }

    private static String json(List<Claim> claims) {
        StringJoiner json = new StringJoiner(",", "[", "]");
        long usersWant = 0;
        for (Claim claim : claims) {
            boolean isNode = claim.user() == null;
            json.add("{\"budget\":\"" + Words.budget(claim.node(), claim.user()) + "\",\"cap\":" + claim.cap()
                    + ",\"open\":" + claim.open() + ",\"held\":" + claim.held() + ",\"wanted\":" + claim.wanted()
                    + ",\"welcome\":" + claim.welcome() + ",\"tried\":" + claim.tried()
                    + (isNode ? ",\"isNode\":true,\"usersWant\":" + usersWant : "") + "}");
            usersWant = isNode ? 0 : usersWant + claim.wanted();
        }
        return json.toString();
    }

    @Override
    public String toString() {
        return "Redis";
    }
}
