package example.shop;

import dev.exclusivepool.boot.tenant.Tenants;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

@Component
class Jobs {
    private final Tenants tenants;
    private final JdbcClient jdbc;

    Jobs(Tenants tenants, JdbcClient jdbc) {
        this.tenants = tenants;
        this.jdbc = jdbc;
    }

    /** Its own book-keeping names no user, as that of a library such as ShedLock does. */
    @Scheduled(fixedDelay = 1000)
    void tally() {
        tenants.forEach(
                name -> jdbc.sql("insert into tally (made_for, labels) values (?, array(select label from basket))")
                        .param(name)
                        .update());
        jdbc.sql("update common.job set runs = runs + 1 where name = 'tally'").update();
    }
}
