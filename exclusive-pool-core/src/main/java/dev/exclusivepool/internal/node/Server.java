package dev.exclusivepool.internal.node;

import dev.exclusivepool.internal.node.Reading.Access;
import dev.exclusivepool.internal.node.Reading.Log;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The server behind one connection, which is not always the one behind the node's other connections. Only the
 * connection's holder may ask. Each question ends in a bounded time, and leaves the session as it was.
 */
public interface Server {
    Reading role() throws Exception;

    /** As in {@link #role}, but cheap enough for every read. Empty if the server takes no writes. */
    default Optional<Log> written() throws Exception {
        Reading reading = role();
        return reading.access() == Access.READ_ONLY ? Optional.empty() : Optional.of(reading.log());
    }

    /** Likewise for a standby. */
    default Log replayed() throws Exception {
        return role().log();
    }

    /** The same object for as long as the connection lives, or else every read asks. */
    default Memory memory() {
        return new Memory();
    }

    /** Which standby one connection has been found to reach. */
    final class Memory {
        @Nullable
        Replay replay;
    }
}
