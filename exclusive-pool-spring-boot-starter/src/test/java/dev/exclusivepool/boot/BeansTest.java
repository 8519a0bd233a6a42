package dev.exclusivepool.boot;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.boot.jdbc.JdbcPool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Hashtable;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import javax.naming.Context;
import javax.naming.spi.InitialContextFactory;
import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInterceptor;
import org.h2.jdbcx.JdbcDataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.jdbc.XADataSourceWrapper;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.boot.jdbc.autoconfigure.JndiDataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.XADataSourceAutoConfiguration;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.support.TransactionTemplate;

@ExtendWith(OutputCaptureExtension.class)
class BeansTest {
    @Test
    void theStarterAndADriverAreEnough() {
        try (var context = TestApp.plain().without("com.zaxxer", "com.xxdb").start()) {
            ExclusivePool<Connection> pool = TestApp.pool(context);
            assertThat(context.getBean(ExclusiveDataSource.class).pool()).isSameAs(pool);
            assertThat(pool.limiter()).isSameAs(context.getBean(RealtimeLimiter.class));
            context.getBean(TransactionTemplate.class).executeWithoutResult(transaction -> {
                assertThat(context.getBean(JdbcClient.class)
                                .sql("select current_user")
                                .query(String.class)
                                .single())
                        .isEqualTo("SA");
                assertThat(pool.counts().active()).isEqualTo(1);
            });
        }
    }

    @Test
    void withoutADatabaseOneLineSaysWhy(CapturedOutput output) {
        try (var context = TestApp.plain().without("com.zaxxer", "org.h2").start()) {
            assertThat(context.getBeanNamesForType(ExclusivePool.class)).isEmpty();
            assertThat(context.getBeanNamesForType(DataSource.class)).isEmpty();
            assertThat(output.getAll()).containsOnlyOnce("No pool is configured: there is no database");
        }
    }

    @Test
    void disabledItGivesTheFormerDataSourceBack() {
        try (var context = TestApp.onH2().set("exclusive.pool.enabled=false").start()) {
            assertThat(context.getBean(DataSource.class)).isInstanceOf(HikariDataSource.class);
            assertThat(context.getBeanNamesForType(ExclusivePool.class)).isEmpty();
        }
    }

    @Test
    void anOwnDataSourceGetsAPoolBesideItOnlyOnRequest(CapturedOutput output) {
        try (var context = TestApp.onH2().with(OwnDataSource.class).start()) {
            assertThat(context.getBeanNamesForType(ExclusivePool.class)).isEmpty();
            assertThat(output.getAll()).contains("its own DataSource bean");
        }
        ExclusivePool<Connection> pool;
        try (var context = TestApp.plain()
                .with(OwnDataSource.class)
                .set("exclusive.pool.url=" + TestApp.h2())
                .start()) {
            assertThat(context.getBean(DataSource.class)).isInstanceOf(DriverManagerDataSource.class);
            pool = TestApp.pool(context);
            assertThat(pool.counts().current()).isEqualTo(5);
        }
        assertThat(pool.isShutdown()).isTrue();
    }

    @Test
    void aContainersDataSourceStays() {
        System.setProperty(Context.INITIAL_CONTEXT_FACTORY, Container.class.getName());
        try (var context = TestApp.plain()
                .with(BootsOtherDataSources.class)
                .set("spring.datasource.jndi-name=java:comp/env/jdbc/app")
                .start()) {
            assertThat(context.getBean(DataSource.class)).isInstanceOf(DriverManagerDataSource.class);
            assertThat(context.getBeanNamesForType(ExclusivePool.class)).isEmpty();
        } finally {
            System.clearProperty(Context.INITIAL_CONTEXT_FACTORY);
        }
    }

    @Test
    void aTransactionManagersXaDataSourceStays() {
        try (var context =
                TestApp.onH2().with(Xa.class, BootsOtherDataSources.class).start()) {
            assertThat(context.getBean(DataSource.class)).isInstanceOf(JdbcDataSource.class);
            assertThat(context.getBeanNamesForType(ExclusivePool.class)).isEmpty();
        }
    }

    @Test
    void theDataSourceCanBeProxiedByClassAsForAnAspect() {
        try (var context = TestApp.onH2().with(CountedBorrows.class).start()) {
            assertThat(context.getBean(JdbcClient.class).sql("select 1").query().singleValue())
                    .isEqualTo(1);
            assertThat(context.getBean(CountedBorrows.class).borrows).hasValue(1);
            assertThat(context.getBean(ExclusiveDataSource.class).pool()).isSameAs(TestApp.pool(context));
        }
    }

    @Test
    void anOwnExclusiveDataSourceLendsItsPoolAsTheBean() {
        try (var context = TestApp.onH2().with(OwnExclusiveDataSource.class).start()) {
            assertThat(TestApp.pool(context).name()).isEqualTo("own");
            assertThat(context.getBeanNamesForType(JdbcPool.class)).isEmpty();
        }
    }

    @Test
    void anOwnPoolLeavesTheDataSourceUnderTheCaps() {
        try (var context = TestApp.onH2().with(OwnPool.class).start()) {
            assertThat(TestApp.pool(context).name()).isEqualTo("own");
            assertThat(context.getBean(ExclusiveDataSource.class).pool().limiter())
                    .isSameAs(context.getBean(RealtimeLimiter.class));
        }
    }

    @Test
    void anOwnLimiterCapsThePool() {
        try (var context = TestApp.onH2().with(OwnLimiter.class).start()) {
            assertThat(TestApp.pool(context).limiter()).isSameAs(context.getBean("own"));
            assertThat(TestApp.pool(context).counts().current()).isEqualTo(2);
        }
    }

    @Test
    void aSecondPoolSharesTheLimiterAndDisplacesNothing() {
        ExclusiveDataSource reports;
        try (var context = TestApp.onH2().with(SecondPool.class).start()) {
            reports = context.getBean("reports", ExclusiveDataSource.class);
            assertThat(TestApp.pool(context).name()).isEqualTo("default");
            assertThat(reports.pool().limiter()).isSameAs(TestApp.pool(context).limiter());
            assertThat(context.getBean(JdbcTemplate.class).getDataSource()).isSameAs(context.getBean("dataSource"));
        }
        assertThat(reports.pool().isShutdown()).isTrue();
    }

    @Test
    void connectionDetailsOutrankBootsKeysAndAProviderStandsInForUsers() {
        try (var context = TestApp.onH2().with(Details.class).start()) {
            assertThat(context.getBean(ExclusiveDataSource.class).getUrl()).isEqualTo("jdbc:h2:mem:details");
            TestApp.pool(context).execute(Route.user("tenant"), Connection::getSchema);
            assertThat(TestApp.pool(context).snapshot().users()).containsKeys("owner", "tenant");
        }
    }

    @ParameterizedTest
    @CsvSource({", , 0", "lazy, , 0", "EAGER, , 1", ", until-close, 1", "eager, while-used, 0"})
    void aBorrowOccupiesAConnectionAtOnceOnlyOnRequest(String fetch, String hold, int active) throws SQLException {
        try (var context = TestApp.onH2()
                        .set("spring.datasource.connection-fetch=" + Objects.toString(fetch, ""))
                        .set("exclusive.pool.hold=" + Objects.toString(hold, ""))
                        .start();
                Connection connection = context.getBean(DataSource.class).getConnection()) {
            assertThat(TestApp.pool(context).counts().active()).isEqualTo(active);
            assertThat(connection.createStatement().execute("select 1")).isTrue();
        }
    }

    @Test
    void aTaskThatIgnoresItsInterruptDoesNotHoldUpTheClose() {
        var context = TestApp.onH2().set("exclusive.pool.shutdown-timeout=0").start();
        CompletableFuture<Boolean> entered = new CompletableFuture<>();
        CompletableFuture<Boolean> released = new CompletableFuture<>();
        try {
            CompletableFuture<Boolean> stuck =
                    TestApp.pool(context).submit(c -> entered.complete(true) && released.join());
            entered.join();
            assertThat(CompletableFuture.runAsync(context::close)).succeedsWithin(Duration.ofSeconds(25));
            assertThat(stuck).isCompletedExceptionally();
        } finally {
            released.complete(true);
        }
    }

    private static ExclusiveDataSource open(String name, RealtimeLimiter limiter) {
        return ExclusiveDataSource.builder(TestApp.h2())
                .build(PoolSettings.builder().name(name).limiter(limiter).build());
    }

    @ImportAutoConfiguration({JndiDataSourceAutoConfiguration.class, XADataSourceAutoConfiguration.class})
    static class BootsOtherDataSources {}

    public static class Container implements InitialContextFactory {
        @Override
        public Context getInitialContext(Hashtable<?, ?> environment) {
            return (Context) Proxy.newProxyInstance(
                    getClass().getClassLoader(),
                    new Class<?>[] {Context.class},
                    (context, method, arguments) ->
                            method.getName().equals("lookup") ? new DriverManagerDataSource(TestApp.h2()) : null);
        }
    }

    static class Xa {
        @Bean
        XADataSourceWrapper wrapper() {
            return xa -> (DataSource) xa;
        }
    }

    static class CountedBorrows implements BeanPostProcessor {
        final AtomicInteger borrows = new AtomicInteger();

        @Override
        public Object postProcessAfterInitialization(Object bean, String name) {
            if (!(bean instanceof DataSource)) {
                return bean;
            }
            ProxyFactory proxy = new ProxyFactory(bean);
            proxy.setProxyTargetClass(true);
            proxy.addAdvice((MethodInterceptor) call -> {
                borrows.addAndGet(call.getMethod().getName().equals("getConnection") ? 1 : 0);
                return call.proceed();
            });
            return proxy.getProxy();
        }
    }

    static class OwnDataSource {
        @Bean
        DataSource own() {
            return new DriverManagerDataSource(TestApp.h2());
        }
    }

    static class OwnExclusiveDataSource {
        @Bean
        ExclusiveDataSource own(RealtimeLimiter limiter) {
            return open("own", limiter);
        }
    }

    static class OwnPool {
        @Bean
        ExclusivePool<Connection> own(RealtimeLimiter limiter) {
            return open("own", limiter).pool();
        }
    }

    static class OwnLimiter {
        @Bean
        RealtimeLimiter own() {
            return Pools.limiter(Caps.of(2, 2));
        }
    }

    static class SecondPool {
        @Bean(defaultCandidate = false)
        ExclusiveDataSource reports(RealtimeLimiter limiter) {
            return open("reports", limiter);
        }
    }

    static class Details implements JdbcConnectionDetails {
        @Override
        public String getUsername() {
            return "owner";
        }

        @Override
        public String getPassword() {
            return "s3cret";
        }

        @Override
        public String getJdbcUrl() {
            return "jdbc:h2:mem:details";
        }

        @Bean
        CredentialsProvider provider() {
            return user -> new Credentials("owner", "s3cret");
        }
    }
}
