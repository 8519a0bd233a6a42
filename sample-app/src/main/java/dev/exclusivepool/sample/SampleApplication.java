package dev.exclusivepool.sample;

import org.slf4j.LoggerFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.server.context.WebServerInitializedEvent;
import org.springframework.context.event.EventListener;

@SpringBootApplication
public class SampleApplication {
    public static void main(String[] args) {
        SpringApplication.run(SampleApplication.class, args);
    }

    @EventListener
    void announce(WebServerInitializedEvent event) {
        LoggerFactory.getLogger(SampleApplication.class)
                .info(
                        "Watch the pool at http://localhost:{}/",
                        event.getWebServer().getPort());
    }
}
