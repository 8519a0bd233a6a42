package dev.exclusivepool.boot.tenant;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.exclusivepool.Caps;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.task.Commits;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The tenants of the default pool: lists them, runs work for each, and takes on new ones. */
public final class Tenants {
    private static final Logger log = LoggerFactory.getLogger(Tenants.class);
    private static final int MOST_THREADS = 32;

    /** Migration tools and scripts put a schema's name into their SQL, not always with its quotes escaped. */
    private static final Pattern SAFE_NAME = Pattern.compile("[\\p{L}\\p{M}\\p{N}_.@-]+");

    final ExclusiveDataSource dataSource;

    private final Supplier<@Nullable UserDirectory> directory;
    private final @Nullable TenantSchemas schemas;
    private final @Nullable Job migration;
    private final TenantGate gate;
    private volatile boolean migrated;

    /** Work for one tenant, which runs under that tenant's route. */
    @FunctionalInterface
    public interface Job {
        void run(String name) throws Exception;
    }

    Tenants(
            ExclusiveDataSource dataSource,
            Supplier<@Nullable UserDirectory> directory,
            @Nullable TenantSchemas schemas,
            @Nullable Job migration,
            TenantGate gate) {
        this.dataSource = dataSource;
        this.directory = directory;
        this.schemas = schemas;
        this.migration = migration;
        this.gate = gate;
    }

    /**
     * The entries of {@code users}, with those of {@link UserDirectory#names()} or else the schemas that match, sorted.
     *
     * @throws IllegalStateException if nothing lists the tenants
     */
    public List<String> names() {
        Set<String> names =
                new TreeSet<>(dataSource.pool().settings().users().listed().keySet());
        UserDirectory users = directory.get();
        boolean decides = users != null && !(users instanceof CredentialsProvider);
        Collection<String> listed = users == null
                ? null
                : asPlainLogin(() -> Optional.ofNullable(users.names())).orElse(null);
        if (listed != null) {
            listed.forEach(name -> names.add(name.strip()));
        } else if (schemas != null) {
            asPlainLogin(schemas::tenants).stream()
                    .filter(name -> !decides || profile(name) != null)
                    .forEach(names::add);
        } else if (decides || names.isEmpty()) {
            throw new IllegalStateException("Nothing lists the tenants. Implement names() in a UserDirectory bean"
                    + (decides ? "" : ", or list them in exclusive.pool.users"));
        }
        return List.copyOf(names);
    }

    /**
     * Runs the job for every tenant, several at once and outside the caller's transaction, and waits for all.
     *
     * @throws TenantsException at the end, if it failed for any
     */
    public void forEach(Job job) {
        migrateAtStart();
        NavigableMap<String, Throwable> failures = run(names(), threads(), job);
        failures.forEach((name, failure) -> log.warn("A job failed for tenant '{}': {}", name, failure.toString()));
        if (!failures.isEmpty()) {
            throw new TenantsException("The job", failures);
        }
    }

    /**
     * Creates the tenant's schema or database unless it exists, and migrates it. A directory need not list the tenant yet.
     * After a failed migration, success puts the tenant back in service on this instance.
     *
     * @throws IllegalArgumentException if the name cannot be that of a tenant's schema
     * @throws TenantsException if the server or the migration fails
     */
    public void create(String name) {
        String tenant = requireNonNull(Route.user(name).userName());
        // The gate lets in a tenant whom the directory does not know, and the pool must forget that.
        boolean unlisted = !(dataSource.pool().settings().users().directory() instanceof CredentialsProvider)
                && profile(tenant) == null;
        NavigableMap<String, Throwable> failures = run(List.of(tenant), 1, it -> {
            createSchema(it);
            try {
                if (migration != null) {
                    gate.migrate(it, migration);
                }
            } catch (Throwable failure) {
                // A tenant that is merely busy must not be put out of service by a repeated call.
                if (!gotNoConnection(failure)) {
                    gate.keepOut(it);
                }
                throw failure;
            }
        });
        if (unlisted) {
            dataSource.pool().evict(tenant);
        }
        if (failures.get(tenant) instanceof IllegalArgumentException badName) {
            throw badName;
        }
        if (!failures.isEmpty()) {
            throw new TenantsException("Creation", failures);
        }
    }

    /** What lets one tenant reach another's rows now, each with what mends it. Empty if the schema is sound. */
    public List<String> checkIsolation() {
        try {
            return dataSource.checkIsolation();
        } catch (SQLException failure) {
            throw new IllegalStateException("The isolation check could not be made", failure);
        }
    }

    /** The tenants that are not served, because their migration failed. */
    public Set<String> unavailable() {
        return gate.failed();
    }

    /** Migrates every tenant, once. It throws only if none is left to serve, which a wrong script would bring about. */
    synchronized void migrateAtStart() {
        if (migration == null || migrated) {
            return;
        }
        List<String> names = new ArrayList<>(names());
        // Instances that start together then share the work, where they would wait for each other at every tenant.
        Collections.shuffle(names);
        Set<String> existing = schemas == null ? Set.of() : asPlainLogin(schemas::tenants);
        AtomicInteger done = new AtomicInteger();
        Job job = name -> gate.migrate(name, it -> {
            requireSafe(it);
            if (!existing.contains(it)) {
                createSchema(it);
            }
            requireNonNull(migration).run(it);
            int count = done.incrementAndGet();
            if (count * 10L / names.size() > (count - 1) * 10L / names.size()) {
                log.info("{} of {} tenants are migrated", count, names.size());
            }
        });
        NavigableMap<String, Throwable> failures = run(names, threads(), job);
        // Under caps that are shared, other instances' migrations may have held the connections that these needed.
        List<String> starved = failures.keySet().stream()
                .filter(name -> gotNoConnection(failures.get(name)))
                .toList();
        for (String name : starved) {
            if (!run(List.of(name), 1, job).isEmpty()) {
                break;
            }
            failures.remove(name);
        }
        failures.forEach((name, failure) -> {
            gate.keepOut(name);
            log.error("Tenant '{}' is not served, because its migration failed", name, failure);
        });
        if (!names.isEmpty() && failures.size() == names.size()) {
            throw new TenantsException("The migration", failures);
        }
        migrated = true;
    }

    private static boolean gotNoConnection(@Nullable Throwable failure) {
        return failure != null
                && (failure instanceof SQLTransientConnectionException || gotNoConnection(failure.getCause()));
    }

    /** A tenant with a login or URL of its own lives where the plain login has no say. */
    private void createSchema(String name) throws SQLException {
        if (schemas != null || migration != null) {
            requireSafe(name);
        }
        UserProfile profile = requireNonNullElse(profile(name), UserProfile.DEFAULTS);
        if (schemas != null && profile.credentials() == null && profile.url() == null) {
            schemas.create(name, profile.node());
        }
    }

    private static void requireSafe(String name) {
        if (!SAFE_NAME.matcher(name).matches()) {
            throw new IllegalArgumentException(
                    "A tenant with a schema needs a name of letters, digits and _ . @ -, but it is '" + name + "'");
        }
    }

    private @Nullable UserProfile profile(String name) {
        UserDirectory users = directory.get();
        UserProfile found = users == null
                ? null
                : asPlainLogin(() -> Optional.ofNullable(users.find(name))).orElse(null);
        return found != null
                ? found
                : dataSource.pool().settings().users().listed().get(name);
    }

    private static <T> T asPlainLogin(Route.Call<T, Exception> question) {
        try (Route.Binding ignored = Route.defaultUser().onPrimary().bind()) {
            return question.call();
        } catch (Exception failure) {
            throw new IllegalStateException("Could not find out which tenants there are", failure);
        }
    }

    /** So few that each can hold two connections and one a third, as Flyway may. The rest are left to requests. */
    private int threads() {
        ExclusivePool<?> pool = dataSource.pool();
        Caps caps = pool.limiter().caps();
        int connections = pool.snapshot().maximum();
        for (String node : pool.nodes().keySet()) {
            connections = caps.enabled() ? Math.min(connections, caps.forNode(node)) : connections;
        }
        return Math.max(1, Math.min((connections - 2) / 2, MOST_THREADS));
    }

    private static NavigableMap<String, Throwable> run(List<String> names, int threads, Job job) {
        // The jobs may commit, so the caller's request is no longer safe to repeat.
        Commits.note();
        // Threads that inherit nothing: not the caller's security context, nor a Liquibase scope, which is not
        // thread-safe.
        ExecutorService workers = Executors.newFixedThreadPool(
                threads, work -> new Thread(null, work, "exclusive-pool-tenants", 0, false));
        Map<String, Future<?>> running = new LinkedHashMap<>();
        NavigableMap<String, Throwable> failures = new TreeMap<>();
        try {
            for (String name : names) {
                running.put(name, workers.submit(() -> {
                    Route.user(name).run(() -> job.run(name));
                    return name;
                }));
            }
            for (Map.Entry<String, Future<?>> each : running.entrySet()) {
                try {
                    each.getValue().get();
                } catch (ExecutionException failure) {
                    failures.put(each.getKey(), requireNonNull(failure.getCause()));
                }
            }
            return failures;
        } catch (InterruptedException interrupt) {
            Thread.currentThread().interrupt();
            throw new PoolException(
                    PoolException.Reason.INTERRUPTED, "Interrupted before every tenant was done", interrupt);
        } finally {
            workers.shutdownNow();
        }
    }
}
