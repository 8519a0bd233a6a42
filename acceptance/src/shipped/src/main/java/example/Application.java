package example;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.Route;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.Id;
import java.sql.Connection;
import javax.sql.DataSource;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Works once on each of its two pools, prints what it saw, and ends. */
@SpringBootApplication
public class Application {
    public static void main(String[] args) {
        try (var context = SpringApplication.run(Application.class, args)) {
            Work work = context.getBean(Work.class);
            System.out.println(
                    "= " + context.getBean(DataSource.class).getClass().getSimpleName() + ", "
                            + Route.user("alice").call(work::write) + ", "
                            + Route.user("bob").call(work::report));
        }
    }

    @Entity(name = "Visit")
    public static class Visit {
        @Id
        long id = System.nanoTime();
    }

    @Service
    public static class Work {
        private final EntityManager entities;
        private final ExclusivePool<Connection> reports;
        private final JdbcClient jdbc;

        Work(
                EntityManager entities,
                @Qualifier("reports") ExclusivePool<Connection> reports,
                @Qualifier("reports") DataSource source) {
            this.entities = entities;
            this.reports = reports;
            this.jdbc = JdbcClient.create(source);
        }

        @Transactional
        public String write() {
            entities.persist(new Visit());
            return "written as "
                    + entities.createNativeQuery("select current_setting('app.tenant')")
                            .getSingleResult();
        }

        @Transactional("reports")
        public String report() {
            jdbc.sql("select count(*) from visit").query().singleValue();
            return reports.name() + " holds " + reports.counts().active() + " of "
                    + reports.snapshot().maximum() + " under a cap of "
                    + reports.limiter().caps().perNode();
        }
    }
}
