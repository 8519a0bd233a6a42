package dev.exclusivepool.boot.settings;

import org.springframework.context.aot.AbstractAotProcessor;
import org.springframework.context.support.DefaultLifecycleProcessor;
import org.springframework.core.SpringProperties;

/** The ways in which Spring runs an application other than to serve. */
public final class Launch {
    private Launch() {}

    /** At build time, when the settings that come from the environment are not known yet. */
    public static boolean isAheadOfTimeProcessing() {
        return SpringProperties.getFlag(AbstractAotProcessor.AOT_PROCESSING);
    }

    /** A run that ends once the beans are made, to train a class data archive. */
    public static boolean isTraining() {
        return isOnRefresh(DefaultLifecycleProcessor.EXIT_PROPERTY_NAME);
    }

    /** Whether CRaC takes a checkpoint once the beans are made, before any lifecycle bean starts. */
    public static boolean isForCheckpoint() {
        return isOnRefresh(DefaultLifecycleProcessor.CHECKPOINT_PROPERTY_NAME);
    }

    private static boolean isOnRefresh(String property) {
        return DefaultLifecycleProcessor.ON_REFRESH_VALUE.equalsIgnoreCase(SpringProperties.getProperty(property));
    }
}
