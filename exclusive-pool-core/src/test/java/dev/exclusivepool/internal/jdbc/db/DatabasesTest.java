package dev.exclusivepool.internal.jdbc.db;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DatabasesTest {
    private static final Pattern NAME =
            Pattern.compile("(?i).*(postgres|pgjdbc|mysql|mariadb|h2|sqlite|sql_?server|oracle).*");
    private static final Pattern LITERAL_OR_COMMENT =
            Pattern.compile("(\"(?:\\\\.|[^\"\\\\\\n])*+\")|/\\*[\\s\\S]*?\\*/|//.*");

    /** Comments, and sentences for users, may name a database. */
    @Test
    void onlyItsOwnPackageNamesADatabaseOrImportsItsDriver() throws IOException {
        List<Path> sources;
        try (Stream<Path> all = Files.walk(Path.of("src/main/java"))) {
            sources = all.filter(file -> file.toString().endsWith(".java"))
                    .filter(file -> !file.getParent().getParent().endsWith("db"))
                    .toList();
        }
        List<String> found = new ArrayList<>();
        for (Path source : sources) {
            LITERAL_OR_COMMENT
                    .matcher(Files.readString(source))
                    .replaceAll(part -> part.group(1) == null || part.group().contains(" ")
                            ? ""
                            : Matcher.quoteReplacement(part.group()))
                    .lines()
                    .filter(NAME.asMatchPredicate())
                    .forEach(line -> found.add(source.getFileName() + ": " + line.strip()));
        }
        assertThat(sources).hasSizeGreaterThan(100);
        assertThat(found).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "jdbc:postgresql_postGIS://db/app, Postgres, true",
        "jdbc:aws-wrapper:mysql://db/app, MySql, true",
        "jdbc:mariadb:sequential://a/app, MariaDb, true",
        "jdbc:h2:mem:mysql:a, H2, true",
        "jdbc:sqlite::memory:, Sqlite, true",
        "jdbc:p6spy:sqlserver://db, SqlServer, false",
        "jdbc:oracle:thin:@db, Oracle, false",
        "jdbc:derby:memory:app, Generic, false"
    })
    void aUrlNamesItsDatabase(String url, String type, boolean covered) {
        Database database = Databases.ofUrl(url);
        assertThat(database.getClass().getSimpleName()).isEqualTo(type);
        assertThat(new Dialect(null, database).notices()).hasSize(covered ? 0 : 1);
    }
}
