package dev.exclusivepool.benchmarks;

/** Holds a benchmark's figures against its targets. */
final class Targets {
    private final Table table = new Table("Target", "Measured", "Result");
    private boolean missed;

    void atLeast(String what, double measured, double least) {
        check(what + " is at least " + Table.format(least), measured, measured >= least);
    }

    /** Shows a row's result at once, since a run takes minutes. A target of 0 is none. */
    void ratio(String row, Spread ratio, double least) {
        System.err.println(row + ": " + ratio);
        if (least > 0) {
            atLeast(row + ": the ratio", ratio.median(), least);
        }
    }

    void atMost(String what, double measured, double most) {
        check(what + " is at most " + Table.format(most), measured, measured <= most);
    }

    void check(String target, Object measured, boolean met) {
        table.row(target, measured, met ? "met" : "MISSED");
        missed |= !met;
    }

    /** Prints the verdicts, and returns the program's exit code. */
    int report() {
        System.out.println(table);
        return missed ? 1 : 0;
    }
}
