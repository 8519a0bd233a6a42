package dev.exclusivepool.acceptance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.context.properties.bind.BindException;

/**
 * Keeps the Markdown files at the root and in docs/ true.
 *
 * <p>A {@code java} block is statements or class members, with the imports and variables that {@link JavaExample}
 * supplies. It may start with imports of its own, and a comment right above it declares whatever else it needs:
 *
 * <pre>{@code <!-- given: interface Vault { String secret(String user); } Vault vault; -->}</pre>
 */
class DocsTest {
    @TestFactory
    Stream<DynamicTest> javaExamplesCompile() throws IOException {
        return pages().flatMap(page -> page.blocks("java"))
                .map(block -> dynamicTest(
                        block.place(),
                        () -> assertThat(JavaExample.errors(block))
                                .as(block.place())
                                .isEmpty()));
    }

    @TestFactory
    Stream<DynamicTest> yamlExamplesBind() throws IOException {
        return pages().flatMap(page -> page.blocks("yaml", "yml"))
                .map(block -> dynamicTest(
                        block.place(),
                        () -> assertThat(YamlExample.unknownKeys(block.text()))
                                .as("unknown keys in " + block.place())
                                .isEmpty()));
    }

    @TestFactory
    Stream<DynamicTest> linksResolve() throws IOException {
        return pages().map(page -> dynamicTest(
                page.file().getFileName().toString(),
                () -> assertThat(page.brokenLinks())
                        .as("broken links in " + page.file())
                        .isEmpty()));
    }

    @Test
    void aWrongPageIsCaught(@TempDir Path folder) throws IOException {
        Page page = Page.read(Files.writeString(folder.resolve("page.md"), """
                # The `count` key
                [good](#the-count-key), [no heading](page.md#count), ![no file](chart.svg)

                <!-- given: Route route; -->
                ```java
                int n = pool.execute(route, c -> count(c));
                ```
                ```java
                pool.execute(route, c -> count(c));
                ```
                """));

        assertThat(page.brokenLinks()).containsExactly("page.md#count", "chart.svg");
        assertThat(page.blocks("java"))
                .satisfiesExactly(
                        good -> assertThat(JavaExample.errors(good)).isEmpty(),
                        bad -> assertThat(JavaExample.errors(bad).toString()).contains("variable route"));
        assertThat(YamlExample.unknownKeys("exclusive.pool: {count: 2, size: 3, users: [{name: a}]}\nserver.port: 1"))
                .map(Object::toString)
                .containsExactly("exclusive.pool.size");
        assertThatThrownBy(() -> YamlExample.unknownKeys("exclusive.pool.count: many"))
                .isInstanceOf(BindException.class);
    }

    private static Stream<Page> pages() throws IOException {
        try (Stream<Path> root = Files.list(Project.ROOT);
                Stream<Path> docs = Files.walk(Project.ROOT.resolve("docs"))) {
            return Stream.concat(root, docs)
                    .filter(file -> file.toString().endsWith(".md"))
                    .sorted()
                    .map(Page::read)
                    .toList()
                    .stream();
        }
    }
}
