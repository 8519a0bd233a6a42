package dev.exclusivepool.acceptance;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.commonmark.node.Code;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.Heading;
import org.commonmark.node.HtmlBlock;
import org.commonmark.node.Image;
import org.commonmark.node.Link;
import org.commonmark.node.Node;
import org.commonmark.node.Text;
import org.commonmark.parser.IncludeSourceSpans;
import org.commonmark.parser.Parser;

/** A Markdown file. */
record Page(Path file, Node document) {
    /** A fenced block, and what a {@code given:} comment right above it declares. */
    record Block(String place, String given, String text) {}

    static Page read(Path file) {
        try {
            Parser parser = Parser.builder()
                    .includeSourceSpans(IncludeSourceSpans.BLOCKS)
                    .build();
            return new Page(file, parser.parse(Files.readString(file)));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    Stream<Block> blocks(String... languages) {
        return all(FencedCodeBlock.class)
                .filter(block -> List.of(languages).contains(block.getInfo().strip()))
                .map(block -> new Block(
                        file.getFileName() + ":"
                                + (block.getSourceSpans().get(0).getLineIndex() + 1),
                        given(block),
                        block.getLiteral()));
    }

    private static String given(Node block) {
        return block.getPrevious() instanceof HtmlBlock comment
                        && comment.getLiteral().contains("<!-- given:")
                ? comment.getLiteral().replace("<!-- given:", "").replace("-->", "")
                : "";
    }

    /** The relative links and images that lead to no file, or to no heading in it. */
    List<String> brokenLinks() {
        return Stream.concat(
                        all(Link.class).map(Link::getDestination),
                        all(Image.class).map(Image::getDestination))
                .filter(link -> !link.matches("[a-z]+:.*") && !resolves(link))
                .toList();
    }

    private boolean resolves(String link) {
        String[] parts = link.split("#", 2);
        Path target = parts[0].isEmpty() ? file : file.resolveSibling(parts[0]);
        return Files.exists(target)
                && (parts.length == 1
                        || !target.toString().endsWith(".md")
                        || read(target).anchors().contains(parts[1]));
    }

    /** As GitHub makes them from the headings. */
    private List<String> anchors() {
        Map<String, Integer> repeats = new HashMap<>();
        return all(Heading.class)
                .map(heading -> tree(heading)
                        .map(node -> node instanceof Text text
                                ? text.getLiteral()
                                : node instanceof Code code ? code.getLiteral() : "")
                        .collect(Collectors.joining())
                        .toLowerCase(Locale.ROOT)
                        .replaceAll("[^\\p{L}\\p{N} _-]", "")
                        .replace(' ', '-'))
                .map(anchor -> {
                    int earlier = repeats.merge(anchor, 1, Integer::sum) - 1;
                    return earlier == 0 ? anchor : anchor + "-" + earlier;
                })
                .toList();
    }

    private <T> Stream<T> all(Class<T> kind) {
        return tree(document).filter(kind::isInstance).map(kind::cast);
    }

    private static Stream<Node> tree(Node node) {
        return Stream.concat(
                Stream.of(node),
                Stream.iterate(node.getFirstChild(), Objects::nonNull, Node::getNext)
                        .flatMap(Page::tree));
    }
}
