package dev.exclusivepool.benchmarks;

import java.util.stream.DoubleStream;

/** One figure over several rounds, shown as its median and range. */
record Spread(double median, double least, double most) {
    static Spread of(DoubleStream rounds) {
        double[] sorted = rounds.sorted().toArray();
        int last = sorted.length - 1;
        return new Spread((sorted[last / 2] + sorted[(last + 1) / 2]) / 2, sorted[0], sorted[last]);
    }

    @Override
    public String toString() {
        return Table.format(median) + " (" + Table.format(least) + " to " + Table.format(most) + ")";
    }
}
