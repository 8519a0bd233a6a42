package dev.exclusivepool.benchmarks;

import dev.exclusivepool.testing.PeakMonitor;
import dev.exclusivepool.testing.Server;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Counts the established TCP connections to each server in Linux's own table, less those there at the start. */
final class SocketMonitor implements AutoCloseable {
    private static final Path TABLE = Path.of("/proc/net/tcp");
    private static final String ESTABLISHED = "01";

    record Sample(double seconds, List<Integer> perServer) {
        int most() {
            return perServer.stream().mapToInt(Integer::intValue).max().orElseThrow();
        }
    }

    private record Socket(String server, String client) {}

    private final List<String> addresses;
    private final Set<Socket> atStart;
    private final long begun = System.nanoTime();
    private final List<Sample> samples = new CopyOnWriteArrayList<>();
    private final PeakMonitor monitor;
    private int peak;

    SocketMonitor(List<? extends Server> servers, Duration interval) {
        addresses = servers.stream()
                .map(server -> String.format(Locale.ROOT, "0100007F:%04X", server.port()))
                .toList();
        atStart = read();
        monitor = new PeakMonitor(this::sample, interval);
    }

    /** The most on any one server. */
    int peak() {
        return monitor.peak();
    }

    List<Sample> samples() {
        return samples;
    }

    private int sample() {
        Set<Socket> sockets = read();
        if (count(sockets).most() > peak) {
            // One reading can show both a connection and its successor. Those in two readings were open together.
            sockets.retainAll(read());
        }
        Sample sample = count(sockets);
        samples.add(sample);
        peak = Math.max(peak, sample.most());
        return peak;
    }

    private Sample count(Set<Socket> sockets) {
        sockets.removeAll(atStart);
        return new Sample(
                (System.nanoTime() - begun) / 1e9,
                addresses.stream()
                        .map(address -> (int) sockets.stream()
                                .filter(socket -> socket.server().equals(address))
                                .count())
                        .toList());
    }

    private Set<Socket> read() {
        try (Stream<String> lines = Files.lines(TABLE)) {
            // A line is "slot: local remote state ...".
            return lines.map(line -> line.stripLeading().split(" ", 5))
                    .filter(fields -> fields[3].equals(ESTABLISHED) && addresses.contains(fields[1]))
                    .map(fields -> new Socket(fields[1], fields[2]))
                    .collect(Collectors.toCollection(HashSet::new));
        } catch (IOException e) {
            throw new UncheckedIOException("This benchmark needs Linux, to count connections in " + TABLE, e);
        }
    }

    @Override
    public void close() {
        monitor.close();
    }
}
