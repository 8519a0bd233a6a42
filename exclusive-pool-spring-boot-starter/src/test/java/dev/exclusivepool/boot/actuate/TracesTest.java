package dev.exclusivepool.boot.actuate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import brave.Tracing;
import brave.handler.MutableSpan;
import brave.handler.SpanHandler;
import brave.propagation.TraceContext;
import dev.exclusivepool.Task;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.tracing.Tracer;
import io.micrometer.tracing.brave.bridge.BraveCurrentTraceContext;
import io.micrometer.tracing.brave.bridge.BraveTracer;
import io.micrometer.tracing.handler.DefaultTracingObservationHandler;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

class TracesTest {
    private final List<MutableSpan> spans = new CopyOnWriteArrayList<>();

    @AutoClose
    private final Tracing brave = Tracing.newBuilder()
            .addSpanHandler(new SpanHandler() {
                @Override
                public boolean end(TraceContext context, MutableSpan span, Cause cause) {
                    return spans.add(span);
                }
            })
            .build();

    @Test
    void aWaitIsASpanOfItsRequestAndAHolderShowsItsTrace() {
        Tracer tracer = new BraveTracer(brave.tracer(), new BraveCurrentTraceContext(brave.currentTraceContext()));
        ObservationRegistry observations = ObservationRegistry.create();
        Semaphore waitsBegun = new Semaphore(0);
        observations.observationConfig().observationHandler(new DefaultTracingObservationHandler(tracer) {
            @Override
            public void onStart(Observation.Context observed) {
                super.onStart(observed);
                waitsBegun.release("exclusive.pool.acquire".equals(observed.getName()) ? 1 : 0);
            }
        });
        ExclusiveDataSource source = ExclusiveDataSource.builder("jdbc:h2:mem:" + UUID.randomUUID())
                .build(StubPools.settings("default")
                        .maximumPoolSize(1)
                        .defaultUser("app", "secret")
                        .connectionTimeout(Duration.ofMillis(500))
                        .build());
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(ExclusivePoolMetricsAutoConfiguration.class))
                .withBean(Tracer.class, () -> tracer)
                .withBean(ObservationRegistry.class, () -> observations)
                .withBean(ExclusiveDataSource.class, () -> source)
                .run(context -> {
                    Observation holder = Observation.start("holder", observations);
                    CompletableFuture<Boolean> held = new CompletableFuture<>();
                    CompletableFuture<Boolean> released = new CompletableFuture<>();
                    CompletableFuture<Boolean> task =
                            execute(source, holder, c -> held.complete(true) && released.join());
                    try (AutoCloseable ignored = () -> released.complete(true)) {
                        CompletableFuture.anyOf(held, task).join();
                        holder.stop();
                        assertThat(PoolReport.of(source.pool(), Map.of(), Narrowing.NONE, false)
                                        .holders()
                                        .get(0)
                                        .traceId())
                                .isEqualTo(named("holder").traceId());
                        spans.clear();

                        assertThatThrownBy(() -> Sql.hold(source)).isInstanceOf(SQLException.class);
                        assertThat(spans).as("outside a request").isEmpty();

                        assertThatThrownBy(() -> Observation.createNotStarted("request", observations)
                                        .observeChecked(() -> Sql.hold(source)))
                                .isInstanceOf(SQLException.class);
                        await().until(() -> spans.size() == 2);
                        MutableSpan wait = named("wait for connection");
                        assertThat(wait.parentId()).isEqualTo(named("request").id());
                        assertThat(Map.copyOf(wait.tags()))
                                .isEqualTo(Map.of("pool", "default", "user", "app", "outcome", "connection_timeout"));

                        spans.clear();

                        // The span lasts as long as the wait. This one is timed from when the span is known to have
                        // begun.
                        waitsBegun.drainPermits();
                        CompletableFuture<Boolean> next =
                                execute(source, Observation.start("next", observations), c -> true);
                        waitsBegun.acquire();
                        Thread.sleep(400);
                        released.complete(true);
                        next.join();
                        await().until(() -> spans.size() == 1);
                        MutableSpan served = named("wait for connection");
                        assertThat(served.tags()).containsEntry("outcome", "served");
                        assertThat(served.finishTimestamp() - served.startTimestamp())
                                .isGreaterThanOrEqualTo(400_000);
                    }
                });
    }

    /** On a thread of its own. A task's wait for its connection is not bound by the short connection timeout. */
    private static CompletableFuture<Boolean> execute(
            ExclusiveDataSource source, Observation request, Task<Connection, Boolean> task) {
        return CompletableFuture.supplyAsync(
                () -> request.scoped(() -> source.pool().execute(task)), work -> new Thread(work).start());
    }

    private MutableSpan named(String name) {
        return spans.stream()
                .filter(span -> span.name().equals(name))
                .findFirst()
                .orElseThrow();
    }
}
