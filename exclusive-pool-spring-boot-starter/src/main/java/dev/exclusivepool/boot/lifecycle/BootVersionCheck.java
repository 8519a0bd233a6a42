package dev.exclusivepool.boot.lifecycle;

import dev.exclusivepool.boot.InvalidSettingException;
import org.springframework.boot.SpringBootVersion;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.ConfigurableApplicationContext;

/** Stops an application on Boot 3 before its classes clash with those of Boot 4's JDBC module, which the starter brings. */
final class BootVersionCheck implements ApplicationContextInitializer<ConfigurableApplicationContext> {
    @Override
    public void initialize(ConfigurableApplicationContext context) {
        String version = SpringBootVersion.getVersion();
        if (version.matches("[0-3]\\..*")) {
            throw new InvalidSettingException(
                    "The Exclusive Pool starter needs Spring Boot 4.0 or later, and this application runs on " + version
                            + ".",
                    "Upgrade Spring Boot, or replace the starter with dev.exclusivepool:exclusive-pool-core and declare an ExclusiveDataSource bean.");
        }
    }
}
