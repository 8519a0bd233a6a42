package dev.exclusivepool.acceptance;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class LayersTest {
    private static final String ROOT = "dev.exclusivepool";
    /** From the bottom up. Packages side by side do not know each other. */
    private static final List<List<String>> LAYERS = List.of(
            List.of(""),
            List.of("internal.node"),
            List.of("internal.engine.runtime"),
            List.of("internal.engine.limit"),
            List.of("internal.engine.model"),
            List.of("internal.engine.match"),
            List.of("internal.engine.user"),
            List.of("internal.engine.life"),
            List.of("internal.engine.report"),
            List.of("internal.engine"),
            List.of("internal.shared"),
            List.of("internal.task"),
            List.of("task", "internal.jdbc.net", "internal.jdbc.sql"),
            List.of("internal.jdbc.db"),
            Stream.of("postgres", "mysql", "h2", "sqlite", "sqlserver", "oracle", "generic")
                    .map("internal.jdbc.db."::concat)
                    .toList(),
            List.of("internal.jdbc.session", "internal.jdbc.role"),
            List.of("internal.jdbc.tenant"),
            List.of("internal.jdbc.isolation"),
            List.of("internal.jdbc.handle"),
            List.of("internal.jdbc", "internal.dolphindb"),
            List.of("jdbc", "dolphindb"),
            List.of("boot properties"),
            List.of("boot.settings"),
            List.of("boot customizers"),
            List.of("boot.route"),
            List.of("boot.lifecycle"),
            List.of("boot.jdbc", "boot.dolphindb", "boot.hibernate"),
            List.of("boot"),
            List.of("boot.tenant", "boot.redis", "boot.test"),
            List.of("boot.actuate", "boot.cache", "boot.web"));

    private static final JavaClasses CORE = Project.classesOf(Project.CORE);
    private static final JavaClasses STARTER = Project.classesOf(Project.STARTER);

    @Test
    void eachLayerUsesOnlyThoseBelowIt() {
        assertThat(Stream.concat(CORE.stream(), STARTER.stream())
                        .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                        .filter(use -> use.getTargetClass().getPackageName().startsWith(ROOT)))
                .isNotEmpty()
                .filteredOn(use -> !part(use.getOriginClass()).equals(part(use.getTargetClass()))
                        && height(use.getOriginClass()) <= height(use.getTargetClass()))
                .isEmpty();
    }

    @Test
    void theStarterIsTheTopLayerAndNothingElse() {
        classes().should().resideInAPackage(ROOT + ".boot..").check(STARTER);
        noClasses().should().resideInAPackage(ROOT + ".boot..").check(CORE);
    }

    @Test
    void theCoreNeedsNoSpringAndOnlyItsDolphinDbPartNeedsThatClient() {
        assertThat(CORE.stream().flatMap(type -> type.getDirectDependenciesFromSelf().stream()))
                .filteredOn(use -> {
                    String used = use.getTargetClass().getPackageName();
                    boolean client = used.startsWith("com.xxdb")
                            && part(use.getOriginClass()).endsWith("dolphindb");
                    return !client
                            && !used.matches(
                                    "(javax?|org\\.slf4j|org\\.jspecify|org\\.postgresql|org\\.mariadb|com\\.mysql|com\\.google\\.errorprone|dev\\.exclusivepool)(\\..*)?");
                })
                .isEmpty();
    }

    /** A few public words lie beside the classes that use them, and are a layer of their own. */
    private static String part(JavaClass type) {
        return switch (type.getBaseComponentType()
                .getName()
                .replaceFirst(ROOT + "\\.", "")
                .replaceFirst("\\$.*", "")) {
            case "jdbc.SessionReset", "jdbc.Hold" -> "";
            case "boot.ExclusivePoolProperties", "boot.RealtimePoolProperties", "boot.InvalidSettingException" ->
                "boot properties";
            case "boot.PoolDraft", "boot.PoolCustomizer" -> "boot customizers";
            default -> type.getPackageName().replaceFirst(ROOT + "\\.?", "");
        };
    }

    private static int height(JavaClass type) {
        return IntStream.range(0, LAYERS.size())
                .filter(height -> LAYERS.get(height).contains(part(type)))
                .findFirst()
                .orElseThrow(() -> new AssertionError(type.getName() + " is in no layer"));
    }
}
