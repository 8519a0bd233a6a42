package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.dependencies.SliceAssignment;
import com.tngtech.archunit.library.dependencies.SliceIdentifier;
import com.tngtech.archunit.library.dependencies.SlicesRuleDefinition;
import dev.exclusivepool.internal.engine.match.Dispatcher;
import org.junit.jupiter.api.Test;

class StructureTest {
    private static final JavaClasses ENGINE = new ClassFileImporter()
            .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
            .importPackages("dev.exclusivepool.internal.engine", "dev.exclusivepool.internal.shared");

    private static JavaClass outermost(JavaClass type) {
        return type.getEnclosingClass().map(StructureTest::outermost).orElse(type);
    }

    @Test
    void callsBetweenTheEnginesClassesGoOneWay() {
        assertThat(ENGINE.contain(Dispatcher.class)).isTrue();
        SliceAssignment byFile = new SliceAssignment() {
            @Override
            public SliceIdentifier getIdentifierOf(JavaClass type) {
                JavaClass element = type.getBaseComponentType();
                return ENGINE.contain(element.getName())
                        ? SliceIdentifier.of(outermost(element).getName())
                        : SliceIdentifier.ignore();
            }

            @Override
            public String getDescription() {
                return "a class with its nested helpers";
            }
        };
        SlicesRuleDefinition.slices()
                .assignedFrom(byFile)
                .should()
                .beFreeOfCycles()
                .check(ENGINE);
    }
}
