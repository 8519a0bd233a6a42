package dev.exclusivepool.acceptance;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.nio.file.Path;

/** The checkout under test. */
final class Project {
    static final Path ROOT = Path.of("..").toAbsolutePath().normalize();
    static final String CORE = "exclusive-pool-core";
    static final String STARTER = "exclusive-pool-spring-boot-starter";

    private Project() {}

    /** A module's own classes, without its tests. */
    static JavaClasses classesOf(String module) {
        return new ClassFileImporter().importPath(ROOT.resolve(module).resolve("target/classes"));
    }
}
