package dev.exclusivepool.boot.lifecycle;

import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextRefreshedEvent;

/**
 * The time in which unrouted work may run as the default user, as Flyway and JPA need it to.
 *
 * <p>Web servers and message listeners take work before the context's refresh has ended. So the window closes for
 * other threads before the first lifecycle bean starts, and for the starting thread at the end of the refresh. It never
 * opens again, not even when a paused context resumes.
 */
public final class StartupWindow implements SmartLifecycle {
    private final ConfigurableApplicationContext context;
    private volatile boolean beansMade;
    private volatile @Nullable Thread startingThread;

    public StartupWindow(ConfigurableApplicationContext context) {
        this.context = context;
    }

    boolean isOpen() {
        return !beansMade || Thread.currentThread().equals(startingThread);
    }

    @Override
    public void start() {
        startingThread = Thread.currentThread();
        beansMade = true;
        // Added this late so that it follows the application's own listeners.
        context.addApplicationListener(new ApplicationListener<ContextRefreshedEvent>() {
            @Override
            public void onApplicationEvent(ContextRefreshedEvent event) {
                if (context.equals(event.getApplicationContext())) {
                    startingThread = null;
                }
            }

            @Override
            public boolean supportsAsyncExecution() {
                return false;
            }
        });
    }

    @Override
    public void stop() {}

    @Override
    public boolean isRunning() {
        return beansMade;
    }

    @Override
    public int getPhase() {
        return Integer.MIN_VALUE;
    }
}
