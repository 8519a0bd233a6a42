package dev.exclusivepool.boot.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.BudgetStore;
import java.util.Arrays;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.SmartLifecycle;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.listener.ChannelTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;

/**
 * Hears when the script has news for this instance. That only saves time, since the next heartbeat brings the same news.
 * As a lifecycle bean it stops before the connection factory does.
 */
final class NewsListener implements SmartLifecycle {
    private static final Logger LOG = LoggerFactory.getLogger(NewsListener.class);

    private final RedisMessageListenerContainer container = new RedisMessageListenerContainer();
    private final String channels;
    private final String instance;

    NewsListener(RedisConnectionFactory connections, String channels, String instance) {
        this.channels = channels;
        this.instance = instance;
        SimpleAsyncTaskExecutor threads = new SimpleAsyncTaskExecutor("exclusive-pool-news-");
        threads.setDaemon(true);
        container.setConnectionFactory(connections);
        container.setTaskExecutor(Runnable::run);
        container.setSubscriptionExecutor(threads);
        container.setRecoveryInterval(BudgetStore.HEARTBEAT.toMillis());
        container.afterPropertiesSet();
    }

    void listen(Runnable news) {
        byte[] self = instance.getBytes(UTF_8);
        container.addMessageListener(
                (message, pattern) -> {
                    if (!Arrays.equals(message.getBody(), self)) {
                        news.run();
                    }
                },
                List.of(ChannelTopic.of(channels + instance), ChannelTopic.of(channels + "all")));
        start();
    }

    @Override
    public void start() {
        try {
            container.start();
        } catch (RuntimeException e) {
            LOG.warn(
                    "Could not subscribe to the Redis channels {}*, so places move between instances more slowly: {}",
                    channels,
                    NestedExceptionUtils.getMostSpecificCause(e).getMessage());
        }
    }

    @Override
    public void stop() {
        container.stop();
    }

    @Override
    public boolean isRunning() {
        return container.isRunning();
    }
}
