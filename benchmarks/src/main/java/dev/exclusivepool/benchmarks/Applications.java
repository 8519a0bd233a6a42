package dev.exclusivepool.benchmarks;

import java.util.logging.Level;
import java.util.logging.Logger;
import org.springframework.boot.Banner;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.logging.LoggingSystem;

/** Starts the Spring Boot applications that the benchmarks measure. */
final class Applications {
    /** For one that has no entities. */
    static final String WITHOUT_JPA = "spring.autoconfigure.exclude="
            + "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration,"
            + "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration";

    private Applications() {}

    static SpringApplicationBuilder of(Class<?> application, boolean web) {
        System.setProperty(LoggingSystem.SYSTEM_PROPERTY, LoggingSystem.NONE); // The benchmarks have set up logging.
        Logger.getLogger("").setLevel(Level.WARNING); // Tomcat logs through the JDK.
        return new SpringApplicationBuilder(application)
                .web(web ? WebApplicationType.SERVLET : WebApplicationType.NONE)
                .bannerMode(Banner.Mode.OFF)
                .properties(
                        "server.address=127.0.0.1", "server.port=0", "spring.data.redis.repositories.enabled=false");
    }
}
