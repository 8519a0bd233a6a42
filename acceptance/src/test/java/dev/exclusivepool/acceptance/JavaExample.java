package dev.exclusivepool.acceptance;

import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/** Compiles an example from the docs, which is either statements or the members of a class. */
final class JavaExample {
    private static final Pattern IMPORT = Pattern.compile("(?m)^import .*;");
    private static final String SURROUNDINGS = """
            import dev.exclusivepool.*;
            import dev.exclusivepool.boot.*;
            import dev.exclusivepool.dolphindb.*;
            import dev.exclusivepool.jdbc.*;
            import dev.exclusivepool.task.*;
            import java.sql.*;
            import java.time.*;
            import java.util.*;
            import java.util.concurrent.*;
            import javax.sql.DataSource;
            import org.springframework.context.annotation.Bean;
            import org.springframework.context.annotation.Configuration;
            import org.springframework.jdbc.core.simple.JdbcClient;
            import org.springframework.transaction.annotation.Transactional;

            class Surroundings {
                ExclusivePool<Connection> pool;
                DataSource dataSource;
                JdbcClient jdbcClient;
                RealtimeLimiter limiter;
                String url, password;

                int count(Connection connection) throws SQLException { return 0; }
            }
            """;
    private static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();
    private static final StandardJavaFileManager FILES = COMPILER.getStandardFileManager(null, null, null);

    private JavaExample() {}

    static List<String> errors(Page.Block block) throws IOException {
        String imports = IMPORT.matcher(block.given() + "\n" + block.text())
                .results()
                .map(MatchResult::group)
                .collect(Collectors.joining("\n"));
        String head = imports + SURROUNDINGS + "class Example extends Surroundings {\n" + block.given() + "\n";
        String body = IMPORT.matcher(block.text()).replaceAll("");
        String statements = head + "void example() throws Exception {\n" + body + "\n}}";
        List<String> asStatements = compile(statements);
        if (asStatements.isEmpty()) {
            return asStatements;
        }
        List<String> asMembers = compile(head + body + "\n}");
        return asMembers.isEmpty()
                ? asMembers
                : List.of("as statements: " + asStatements, "as members of a class: " + asMembers);
    }

    private static List<String> compile(String source) throws IOException {
        JavaFileObject file = new SimpleJavaFileObject(URI.create("docs:///Example.java"), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return source;
            }
        };
        DiagnosticCollector<JavaFileObject> found = new DiagnosticCollector<>();
        List<String> options = List.of("-proc:none", "-source", "17");
        ((JavacTask) COMPILER.getTask(null, FILES, found, options, null, List.of(file))).analyze();
        List<String> lines = source.lines().toList();
        return found.getDiagnostics().stream()
                .filter(diagnostic -> diagnostic.getKind() == Diagnostic.Kind.ERROR)
                .map(error -> error.getMessage(Locale.ROOT) + "\n    in: "
                        + lines.get((int) Math.max(0, error.getLineNumber() - 1))
                                .strip())
                .toList();
    }
}
