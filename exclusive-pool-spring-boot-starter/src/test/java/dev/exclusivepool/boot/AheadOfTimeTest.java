package dev.exclusivepool.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.boot.lifecycle.AheadOfTime;
import dev.exclusivepool.boot.settings.HikariSettings;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.lang.reflect.RecordComponent;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.predicate.RuntimeHintsPredicates;
import org.springframework.beans.BeanUtils;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.util.TestPropertyValues;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.aot.AbstractAotProcessor;
import org.springframework.core.ResolvableType;
import org.springframework.core.SpringProperties;
import org.springframework.util.ClassUtils;

/** The hints, against the classes that they name. ShippingIT runs a processed application. */
class AheadOfTimeTest {
    private final RuntimeHints hints = new RuntimeHints();

    @BeforeEach
    void register() {
        new AheadOfTime().registerHints(hints, getClass().getClassLoader());
    }

    @Test
    void everyRecordOfSettingsCanBeBoundAndListed() {
        Stream.of(ExclusivePoolProperties.class, RealtimePoolProperties.class, HikariSettings.class)
                .forEach(this::assertBindable);
    }

    @Test
    void aDriverIsEnoughForTheBuildToExpectAUrlAtRunTime() {
        SpringProperties.setFlag(AbstractAotProcessor.AOT_PROCESSING);
        try (var context = new AnnotationConfigApplicationContext()) {
            context.setClassLoader(new FilteredClassLoader("com.zaxxer"));
            TestPropertyValues.of("spring.datasource.embedded-database-connection=none")
                    .applyTo(context);
            context.register(TestApp.Plain.class);
            context.refreshForAotProcessing(hints);
            assertThat(context.getBeanFactory().getType("dataSource")).isEqualTo(ExclusiveDataSource.class);
        } finally {
            SpringProperties.setProperty(AbstractAotProcessor.AOT_PROCESSING, null);
        }
    }

    private void assertBindable(Class<?> record) {
        assertThat(RuntimeHintsPredicates.reflection()
                        .onConstructorInvocation(BeanUtils.getResolvableConstructor(record)))
                .as("%s", record)
                .accepts(hints);
        for (RecordComponent part : record.getRecordComponents()) {
            assertThat(RuntimeHintsPredicates.reflection().onMethodInvocation(part.getAccessor()))
                    .accepts(hints);
            Stream.of(
                            part.getType(),
                            ResolvableType.forType(part.getGenericType())
                                    .getGeneric(0)
                                    .toClass())
                    .filter(Class::isRecord)
                    .forEach(this::assertBindable);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "dev.exclusivepool.internal.engine.model.Slot, state",
        "dev.exclusivepool.internal.engine.model.Slot, marks",
        "org.postgresql.jdbc.TypeInfoCache, pgNameToOid",
        "org.postgresql.core.QueryExecutorBase, pgStream",
        "org.postgresql.core.v3.QueryExecutorImpl, lockedFor",
        "org.springframework.orm.jpa.AbstractEntityManagerFactoryBean, entityManagerInitializer"
    })
    void thePrivateFieldsThatThePoolReadsAreKept(Class<?> type, String field) {
        assertThat(RuntimeHintsPredicates.reflection().onFieldAccess(type, field))
                .accepts(hints);
    }

    @Test
    void everyTypeThatIsNamedExistsAndTheDriversAreAmongThem() {
        assertThat(hints.reflection().typeHints().map(hint -> hint.getType().getName()))
                .contains("org.postgresql.Driver", "org.h2.Driver")
                .allMatch(name -> ClassUtils.isPresent(name, null));
    }
}
