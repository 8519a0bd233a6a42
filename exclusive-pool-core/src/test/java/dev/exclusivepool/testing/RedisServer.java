package dev.exclusivepool.testing;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Redis without persistence, so that a restart empties it. */
public final class RedisServer extends Server {
    private final Path redis;
    private final List<String> settings;

    private RedisServer(Path redis, List<String> settings) {
        super("redis", "Ready to accept connections", "TERM", "KILL");
        this.redis = redis;
        this.settings = settings;
    }

    /** Starts a server with settings such as {@code "requirepass=secret"}. */
    public static RedisServer start(String... settings) {
        RedisServer server = new RedisServer(Programs.require("redis-server", "redis-server"), List.of(settings));
        server.restart();
        return server;
    }

    @Override
    List<String> command() {
        List<String> command = new ArrayList<>(List.of(
                redis.toString(), "--bind", HOST, "--port", "" + port(), "--dir", folder.toString(), "--save", ""));
        settings.forEach(setting -> command.addAll(List.of(("--" + setting).split("=", 2))));
        return command;
    }
}
