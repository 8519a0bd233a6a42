package dev.exclusivepool.boot.tenant;

import org.springframework.boot.autoconfigure.AutoConfigurationImportFilter;
import org.springframework.boot.autoconfigure.AutoConfigurationMetadata;
import org.springframework.context.EnvironmentAware;
import org.springframework.core.env.Environment;

/** Keeps the libraries of {@link LibrariesTest} out of the other tests' applications, which lack their tables. */
class LibrariesOnRequest implements AutoConfigurationImportFilter, EnvironmentAware {
    static final String KEY = "test.libraries";

    private boolean wanted;

    @Override
    public void setEnvironment(Environment environment) {
        wanted = environment.containsProperty(KEY);
    }

    @Override
    public boolean[] match(String[] configurations, AutoConfigurationMetadata metadata) {
        boolean[] kept = new boolean[configurations.length];
        for (int i = 0; i < kept.length; i++) {
            kept[i] = wanted
                    || !String.valueOf(configurations[i])
                            .matches(
                                    "org\\.springframework\\.(modulith|boot\\.(session|batch|quartz|integration))\\..*");
        }
        return kept;
    }
}
