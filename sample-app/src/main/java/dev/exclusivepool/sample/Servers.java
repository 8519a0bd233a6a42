package dev.exclusivepool.sample;

import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.DisposableBean;

/** The database servers that the sample runs. The pool is told their addresses, and finds out the rest for itself. */
interface Servers extends DisposableBean {
    String HOST = "127.0.0.1";

    /** Each node, with what can be done to it now. It does not wait for an action that is under way. */
    Map<String, List<String>> actions();

    /** Advice for the nodes that will not recover by themselves. */
    default Map<String, String> hints() {
        return Map.of();
    }

    /** Does one of the node's {@link #actions}. */
    void perform(String action, String node) throws IOException, SQLException;

    default void requireAction(String action, String node) {
        Map<String, List<String>> actions = actions();
        List<String> possible = actions.get(node);
        if (possible == null) {
            throw new IllegalArgumentException("There is no node named '" + node + "'. There are: " + actions.keySet());
        }
        if (!possible.contains(action)) {
            throw new IllegalArgumentException(node + " cannot " + action + " now. It can: " + possible);
        }
    }
}
