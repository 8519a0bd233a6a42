package dev.exclusivepool.benchmarks;

import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A Markdown table, ready for the docs. Whole numbers get separators, and fractions two decimals. */
final class Table {
    private final StringBuilder text = new StringBuilder();

    Table(String... headings) {
        row((Object[]) headings);
        text.append("|---".repeat(headings.length)).append("|\n");
    }

    void row(Object... cells) {
        text.append(Stream.of(cells).map(Table::format).collect(Collectors.joining(" | ", "| ", " |\n")));
    }

    static String format(Object cell) {
        if (cell instanceof Double fraction) {
            return String.format(Locale.ROOT, "%,.2f", fraction);
        }
        return cell instanceof Integer || cell instanceof Long
                ? String.format(Locale.ROOT, "%,d", ((Number) cell).longValue())
                : cell.toString();
    }

    @Override
    public String toString() {
        return text.toString();
    }
}
