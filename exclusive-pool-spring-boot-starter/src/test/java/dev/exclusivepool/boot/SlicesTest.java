package dev.exclusivepool.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.boot.RealDatabaseTest.Note;
import dev.exclusivepool.boot.test.AsUser;
import jakarta.persistence.EntityManager;
import java.util.List;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.boot.autoconfigure.container.ContainerImageMetadata;
import org.springframework.boot.data.jpa.test.autoconfigure.DataJpaTest;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.boot.jdbc.test.autoconfigure.AutoConfigureTestDatabase;
import org.springframework.boot.jdbc.test.autoconfigure.JdbcTest;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabase;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.ContextConfiguration;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import org.springframework.test.context.TestPropertySource;
import org.springframework.test.context.transaction.TestTransaction;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionTemplate;

/** An application's own slice tests. */
class SlicesTest {
    @AutoConfigurationPackage
    @Import(RealDatabaseTest.OnlyNotes.class)
    static class App {}

    @ContextConfiguration(classes = App.class)
    @TestPropertySource(
            properties = {
                "spring.flyway.enabled=false",
                "realtime.pool.shared.enabled=true",
                "realtime.pool.enabled=true"
            })
    @DirtiesContext
    abstract static class Slice {
        @Autowired
        ApplicationContext context;
    }

    abstract static class OnThePool extends Slice {
        @Test
        @Transactional(propagation = Propagation.NOT_SUPPORTED)
        void aRouteCounts() {
            assertThatThrownBy(() -> Route.user("stranger")
                            .run(() -> context.getBean(JdbcClient.class)
                                    .sql("select 1")
                                    .query()
                                    .singleValue()))
                    .rootCause()
                    .hasMessageContaining("no user 'stranger'");
        }
    }

    abstract static class WithDynamicUrl extends OnThePool {
        @DynamicPropertySource
        static void url(DynamicPropertyRegistry registry) {
            registry.add("spring.datasource.url", () -> "jdbc:h2:mem:dynamic");
        }
    }

    @Nested
    @JdbcTest
    class OnADatabaseFromADynamicProperty extends WithDynamicUrl {}

    @Nested
    @JdbcTest
    @Import(Container.class)
    class OnAContainer extends OnThePool {}

    @Nested
    @JdbcTest(
            properties = {
                "spring.datasource.url=${REAL_URL}",
                "exclusive.pool.password=${REAL_PASSWORD}",
                "exclusive.pool.count=${REAL_COUNT}",
                "exclusive.pools.reports.url=jdbc:h2:mem:missing;IFEXISTS=TRUE"
            })
    class OnBootsEmbeddedDatabase extends Slice {
        @Test
        void noRealDatabaseIsOpened() {
            assertThat(context.getBean(DataSource.class)).isInstanceOf(EmbeddedDatabase.class);
            assertThat(context.getBean(RealtimeLimiter.class).pools()).isEmpty();
        }
    }

    @DataJpaTest(showSql = false)
    @AutoConfigureTestDatabase(replace = AutoConfigureTestDatabase.Replace.NONE)
    @TestPropertySource(
            properties = {
                "exclusive.pool.users[0].name=alice",
                "exclusive.pool.users[0].user-id=sa",
                "exclusive.pool.users[1].name=bob",
                "exclusive.pool.users[1].user-id=sa"
            })
    @Transactional(propagation = Propagation.NOT_SUPPORTED)
    abstract static class Jpa extends OnThePool {
        @Autowired
        EntityManager entities;

        @Test
        void anEntityCannotBeChangedUnderAnotherUsersRoute() {
            asAlice(() -> entities.persist(note(1)));
            List<Consumer<Note>> changes =
                    List.of(kept -> entities.persist(note(2)), entities::merge, entities::remove);
            for (Consumer<Note> change : changes) {
                assertThatThrownBy(() -> asAlice(() -> {
                            Note kept = entities.find(Note.class, 1L);
                            kept.body = "changed";
                            Route.user("bob").run(() -> change.accept(kept));
                        }))
                        .hasStackTraceContaining("began as user 'alice'");
            }
            asAlice(() -> assertThat(entities.createQuery("select body from Note", String.class)
                            .getResultList())
                    .containsExactly("first"));
        }

        @Test
        void aFirstChangeUnderAnotherRouteIsNotWrittenAsTheTransactionsUser() {
            assertThatThrownBy(() -> asAlice(() -> Route.user("bob").run(() -> entities.persist(note(3)))))
                    .hasStackTraceContaining("began as user");
            asAlice(() -> assertThat(entities.find(Note.class, 3L)).isNull());
        }

        void asAlice(Runnable work) {
            Route.user("alice")
                    .run(() -> context.getBean(TransactionTemplate.class).executeWithoutResult(status -> work.run()));
        }

        static Note note(long id) {
            Note note = new Note();
            note.id = id;
            note.body = "first";
            return note;
        }
    }

    @Nested
    class WithJpa extends Jpa {
        @Test
        void anEntityThatTheSessionHoldsIsNotFoundUnderAnotherUsersRoute() {
            assertThatThrownBy(() -> asAlice(() -> {
                        entities.persist(note(4));
                        Route.user("bob").run(() -> entities.find(Note.class, 4L).body = "bob's");
                    }))
                    .hasStackTraceContaining("began as user 'alice'");
        }
    }

    @Nested
    @TestPropertySource(properties = "spring.datasource.connection-fetch=eager")
    class WithJpaAndEagerConnections extends Jpa {}

    @Nested
    @JdbcTest
    @ContextConfiguration(classes = App.class)
    @AutoConfigureTestDatabase(replace = AutoConfigureTestDatabase.Replace.NONE)
    class AsAUserInASlice extends AsAUser {}

    @Nested
    @SpringBootTest(classes = TestApp.Plain.class)
    class AsAUserInAFullContext extends AsAUser {}

    @TestPropertySource(
            properties = {
                "spring.datasource.url=jdbc:h2:mem:as-user",
                "spring.flyway.enabled=false",
                "exclusive.pool.shared-login.setting=tenant"
            })
    @DirtiesContext
    @Transactional
    @AsUser("acme")
    abstract static class AsAUser {
        @Autowired
        ApplicationContext context;

        @Test
        void theClassNamesTheUserOfTheTestsTransaction() {
            assertThat(TestTransaction.isActive()).isTrue();
            assertThat(tenant()).isEqualTo("acme");
        }

        @Test
        @AsUser("globex")
        void aMethodOverridesIt() {
            assertThat(tenant()).isEqualTo("globex");
        }

        @Test
        @AsUser
        void withoutANameItIsThePlainLogin() {
            assertThat(tenant()).isNull();
        }

        @AfterAll
        static void theRouteIsGone() {
            assertThat(Route.bound()).isEqualTo(Route.open());
        }

        private Object tenant() {
            return context.getBean(JdbcClient.class)
                    .sql("select @tenant")
                    .query()
                    .singleColumn()
                    .get(0);
        }
    }

    /** Registers connection details as {@code @ServiceConnection} does. */
    static class Container implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            RootBeanDefinition details = new RootBeanDefinition(ContainerDetails.class);
            new ContainerImageMetadata("h2").addTo(details);
            registry.registerBeanDefinition("containerDetails", details);
        }
    }

    static class ContainerDetails implements JdbcConnectionDetails {
        @Override
        public String getUsername() {
            return "sa";
        }

        @Override
        public String getPassword() {
            return "";
        }

        @Override
        public String getJdbcUrl() {
            return "jdbc:h2:mem:container";
        }
    }
}
