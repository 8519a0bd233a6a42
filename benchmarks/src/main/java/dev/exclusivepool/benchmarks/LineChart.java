package dev.exclusivepool.benchmarks;

import dev.exclusivepool.benchmarks.SocketMonitor.Sample;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** Draws the connections to the busiest node over time as SVG, one line for each setting. */
final class LineChart {
    private static final int LEFT = 60;
    private static final int TOP = 70;
    private static final int WIDTH = 670;
    private static final int HEIGHT = 260;
    /** The dashes keep lines apart that lie on each other. */
    private static final List<String> STROKES = List.of(
            "stroke='#d55e00' stroke-width='2'",
            "stroke='#56b4e9' stroke-width='5'",
            "stroke='#000' stroke-width='1.5' stroke-dasharray='5 4'");

    private final StringBuilder svg = new StringBuilder();

    private LineChart() {}

    static String draw(Map<String, List<Sample>> lines) {
        return new LineChart().render(lines);
    }

    private String render(Map<String, List<Sample>> lines) {
        List<Sample> all = lines.values().stream().flatMap(List::stream).toList();
        double seconds = all.stream().mapToDouble(Sample::seconds).max().orElseThrow();
        int highest = all.stream().mapToInt(Sample::most).max().orElseThrow() / 40 * 40 + 40;

        add("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 760 380' font-family='sans-serif' font-size='13'>");
        add("<rect width='760' height='380' fill='#fff'/>");
        add("<text x='%d' y='24' font-size='16'>Established connections to the busiest node</text>", LEFT);
        for (int count = 0; count <= highest; count += 40) {
            int y = TOP + HEIGHT - HEIGHT * count / highest;
            add("<path d='M%d %dh%d' stroke='#ddd'/>", LEFT, y, WIDTH);
            add("<text x='%d' y='%d' text-anchor='end'>%d</text>", LEFT - 8, y + 4, count);
        }
        for (int second = 0; second <= seconds; second += ((int) (seconds / 50)) * 5 + 5) {
            double x = LEFT + WIDTH * second / seconds;
            add("<text x='%.0f' y='%d' text-anchor='middle'>%d s</text>", x, TOP + HEIGHT + 22, second);
        }
        int index = 0;
        for (Map.Entry<String, List<Sample>> line : lines.entrySet()) {
            String points = line.getValue().stream()
                    .map(sample -> Math.round(LEFT + WIDTH * sample.seconds() / seconds) + ","
                            + (TOP + HEIGHT - HEIGHT * sample.most() / highest))
                    .distinct()
                    .collect(Collectors.joining(" "));
            add("<polyline fill='none' %s points='%s'/>", STROKES.get(index), points);
            add("<path d='M%d 46h24' %s/>", LEFT + 220 * index, STROKES.get(index));
            add("<text x='%d' y='50'>%s</text>", LEFT + 220 * index + 30, line.getKey());
            index++;
        }
        return svg + "</svg>\n";
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency for one method.
    private void add(String element, Object... values) {
        svg.append(String.format(Locale.ROOT, element, values)).append('\n');
    }
}
