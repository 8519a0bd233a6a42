package example.shop;

import java.util.List;
import java.util.Map;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.event.EventListener;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.event.TransactionalEventListener;

@Service
class BasketService {
    record Opened(String label) {}

    private final Baskets baskets;
    private final JdbcClient jdbc;
    private final ApplicationEventPublisher events;

    BasketService(Baskets baskets, JdbcClient jdbc, ApplicationEventPublisher events) {
        this.baskets = baskets;
        this.jdbc = jdbc;
        this.events = events;
    }

    @Transactional
    @CacheEvict(cacheNames = "labels", key = "'all'")
    public long open(String label) {
        Basket basket = new Basket();
        basket.label = label;
        baskets.save(basket);
        events.publishEvent(new Opened(label));
        return basket.id;
    }

    /** Recorded even if the basket is rolled back, and so on a second connection. */
    @EventListener
    @Transactional(propagation = Propagation.REQUIRES_NEW)
    public void auditAttempt(Opened event) {
        audit(new Opened(event.label() + "-tried"));
    }

    @TransactionalEventListener
    @Transactional(propagation = Propagation.REQUIRES_NEW)
    public void audit(Opened event) {
        jdbc.sql("insert into audit (label) values (?)").param(event.label()).update();
    }

    @Cacheable(cacheNames = "labels", key = "'all'")
    public List<String> labels() {
        return baskets.findAll().stream().map(basket -> basket.label).toList();
    }

    @Cacheable("plans")
    public List<String> plans() {
        return jdbc.sql("select name from common.plan").query(String.class).list();
    }

    /** A slow query, which says where it ran, and from when to when in microseconds of that server's clock. */
    @Transactional(readOnly = true)
    public Map<String, Object> report() {
        return jdbc.sql("""
                        select inet_server_port() as port, pg_is_in_recovery() as standby,
                            (extract(epoch from statement_timestamp()) * 1e6)::bigint as began,
                            (extract(epoch from clock_timestamp()) * 1e6)::bigint as ended
                        from pg_sleep(0.05)""").query().singleRow();
    }
}
