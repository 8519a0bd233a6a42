package dev.exclusivepool.boot.redis;

import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.SmartLifecycle;

/**
 * Gives up the store's places and connections while the application is stopped, paused or at a checkpoint. Spring stops a context that
 * is closing too, but its pools need their places until they have closed.
 */
final class StoreLifecycle implements SmartLifecycle {
    private final RedisBudgetStore store;
    private final ConfigurableApplicationContext context;
    private volatile boolean running;

    StoreLifecycle(RedisBudgetStore store, ConfigurableApplicationContext context) {
        this.store = store;
        this.context = context;
    }

    @Override
    public void start() {
        running = true;
        store.resume();
    }

    @Override
    public void stop() {
        running = false;
        if (!context.isClosed()) {
            store.stop();
        }
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    /** It starts before the pools, and stops after them. */
    @Override
    public int getPhase() {
        return Integer.MIN_VALUE;
    }
}
