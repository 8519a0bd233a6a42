package dev.exclusivepool.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.Connection;
import java.util.Map;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.context.ApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

class NamedPoolsTest {
    private static TestApp withReports() {
        return TestApp.onH2().set("exclusive.pools.reports.url=jdbc:h2:mem:reports");
    }

    private static PoolSettings settings(ApplicationContext context, String name) {
        return context.getBean(name + "Pool", ExclusivePool.class).settings();
    }

    @Test
    void aNamedPoolIsInjectedByItsNameAndDisplacesNothing() {
        Reports reports;
        try (var context = withReports()
                .with(Reports.class)
                .set("exclusive.pools.reports.transaction-manager=true", "exclusive.pools.reports.maximum-pool-size=3")
                .start()) {
            reports = context.getBean(Reports.class);
            assertThat(reports.pool().name()).isEqualTo("reports");
            assertThat(reports.pool().snapshot().maximum()).isEqualTo(3);
            assertThat(context.getBean(RealtimeLimiter.class).pools())
                    .containsExactlyInAnyOrder(TestApp.pool(context), reports.pool());
            assertThat(context.getBean(JdbcTemplate.class).getDataSource()).isSameAs(context.getBean("dataSource"));
            assertThat(reports.heldInOwnTransaction()).isEqualTo(1);
            assertThat(reports.heldInDefaultTransaction()).isZero();
        }
        assertThat(reports.pool().isShutdown()).isTrue();
    }

    @Test
    void aPoolMayBeCalledExclusive() {
        try (var context = TestApp.onH2()
                .set("exclusive.pools.exclusive.url=" + TestApp.h2())
                .start()) {
            assertThat(TestApp.pool(context).name()).isEqualTo("default");
            assertThat(settings(context, "namedExclusive").name()).isEqualTo("exclusive");
        }
    }

    @Test
    void withoutADefaultPoolTransactionsStillWork() {
        try (var context = TestApp.plain()
                .with(Reports.class)
                .set(
                        "spring.autoconfigure.exclude=" + DataSourceAutoConfiguration.class.getName(),
                        "exclusive.pools.reports.url=" + TestApp.h2(),
                        "exclusive.pools.reports.transaction-manager=on")
                .start()) {
            assertThat(context.getBeanNamesForType(DataSource.class)).containsExactly("reportsDataSource");
            assertThat(context.getBean(Reports.class).heldInOwnTransaction()).isEqualTo(1);
        }
    }

    @Test
    void itInheritsTheLoginAndTheUsersButNotWhereTheyConnect() {
        try (var context = TestApp.plain().yaml("""
                spring.datasource: {url: "jdbc:h2:mem:main", username: app, password: s3cret}
                exclusive:
                  pool:
                    maximum-pool-size: 7
                    users: [{name: alice, password: one, weight: 3, url: "jdbc:h2:mem:alices"}]
                  pools:
                    plain.url: jdbc:h2:mem:plain
                    other: {url: "jdbc:h2:mem:other", user-id: reader, users: []}
                    inUrl.url: jdbc:h2:mem:inurl;USER=writer;PASSWORD=two
                    unused: {url: nonsense, enabled: false}
                """).start()) {
            PoolSettings plain = settings(context, "plain");
            assertThat(plain.users().defaultUser()).isEqualTo(new Credentials("app", "s3cret"));
            assertThat(plain.users().listed())
                    .isEqualTo(Map.of(
                            "alice",
                            UserProfile.of(new Credentials("alice", "one")).withWeight(3)));
            assertThat(plain.sizes().maximum()).isNull();
            assertThat(settings(context, "other").users().defaultUser()).isEqualTo(new Credentials("reader", ""));
            assertThat(settings(context, "other").users().listed()).isEmpty();
            assertThat(settings(context, "inUrl").users().defaultUser()).isEqualTo(new Credentials("writer", "two"));
            assertThat(context.containsBean("unusedDataSource")).isFalse();
            assertThat(context.containsBean("plainTransactionManager")).isFalse();
        }
    }

    @Test
    void theEnvironmentCanAddAPoolOrOverrideOneOfAnySpelling() {
        try (var context = TestApp.plain()
                .yaml("""
                exclusive.pools:
                  eu.url: jdbc:h2:mem:eu
                  eu-west.url: jdbc:h2:mem:west
                  myReports.url: jdbc:h2:mem:mine
                """)
                .variables(
                        "EXCLUSIVE_POOLS_EU_WEST_MAXIMUM_POOL_SIZE=2",
                        "EXCLUSIVE_POOLS_MYREPORTS_COUNT=3",
                        "EXCLUSIVE_POOLS_NEW_URL=jdbc:h2:mem:new",
                        "EXCLUSIVE_POOL_SHARED_LOGIN_SETTING=tenant",
                        "EXCLUSIVE_POOL_USERS=acme",
                        "EXCLUSIVE_POOLS_MYREPORTS_SHARED_LOGIN=",
                        "EXCLUSIVE_POOLS_EU_SHAREDLOGIN=")
                .start()) {
            assertThat(context.getBean(RealtimeLimiter.class).pools())
                    .extracting(ExclusivePool::name)
                    .containsExactlyInAnyOrder("default", "eu", "eu-west", "myReports", "new");
            assertThat(settings(context, "eu-west").sizes().maximum()).isEqualTo(2);
            assertThat(settings(context, "myReports").sizes().minimum()).isEqualTo(3);
            assertThat(settings(context, "new").users().sharedLogin()).isTrue();
            assertThat(settings(context, "eu").users().sharedLogin()).isFalse();
            assertThat(settings(context, "myReports").users().sharedLogin()).isFalse();
            assertThat(settings(context, "new").users().listed()).containsOnlyKeys("acme");
            assertThat(settings(context, "eu").users().listed())
                    .as("a tenant has no login to inherit")
                    .isEmpty();
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            exclusive.pools.reports.pasword=s3cret         | is exclusive.pools.reports.password.
            exclusive.pools.reports.count=0                | exclusive.pools.reports.count: count must be at least 1
            exclusive.pools.reports.password=${UNDEFINED}  | exclusive.pools.reports.password is a placeholder
            exclusive.pools.reports.shutdown-timeout=-1    | exclusive.pools.reports.shutdown-timeout is negative
            exclusive.pools.reports.compress=true          | exclusive.pools.reports.compress is only for DolphinDB
            exclusive.pools.other.count=1                  | exclusive.pools.other.url is missing
            exclusive.pools.url=jdbc:h2:mem:s3cret         | exclusive.pools.NAME.url
            exclusive.pools[0].url=jdbc:h2:mem:s3cret      | exclusive.pools.NAME.url
            exclusive.pool.transaction-manager=true        | only for named pools
            """)
    void aBadSettingIsReportedUnderItsOwnKey(String setting, String report) {
        assertThat(withReports().set(setting).failure()).contains(report);
    }

    static class Reports {
        private final ExclusivePool<Connection> pool;
        private final JdbcTemplate jdbc;

        Reports(@Qualifier("reports") DataSource source, @Qualifier("reports") ExclusivePool<Connection> pool) {
            assertThat(((ExclusiveDataSource) source).pool()).isSameAs(pool);
            this.pool = pool;
            this.jdbc = new JdbcTemplate(source);
        }

        private int heldAfterAStatement() {
            jdbc.queryForObject("select 1", Integer.class);
            return pool.counts().active();
        }

        public ExclusivePool<Connection> pool() {
            return pool;
        }

        @Transactional("reports")
        public int heldInOwnTransaction() {
            return heldAfterAStatement();
        }

        @Transactional
        public int heldInDefaultTransaction() {
            return heldAfterAStatement();
        }
    }
}
