package dev.exclusivepool.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.boot.lifecycle.PoolFactory;
import dev.exclusivepool.boot.settings.PoolKeys;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

@ExtendWith(OutputCaptureExtension.class)
class BadSettingsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            exclusive.pool.maximum-pool-sise=3        | exclusive.pool.maximum-pool-sise is not | is exclusive.pool.maximum-pool-size.
            exclusive.pool.pasword=s3cret             | exclusive.pool.pasword is not           | is exclusive.pool.password.
            exclusive.pool.idle.timeout=20s           | exclusive.pool.idle.timeout is not      | is exclusive.pool.idle-timeout.
            exclusive-pool.count=3                    | exclusive-pool.count is not             | is exclusive.pool.count.
            exclusive.pool.users[1].pasword=s3cret    | users[1].pasword is not                 | is exclusive.pool.users[1].password.
            exclusive.pool.users.al.password=s3cret   | users.al.password is not                | Write exclusive.pool.users as a list
            realtime.pool.users.alice=3               | realtime.pool.users.alice is not        | Write realtime.pool.users as a list
            realtime.pool.users.\\u5f20\\u4e09=3         | realtime.pool.users                     | list
            realtime.pool.shared.enable=true          | realtime.pool.shared.enable is not      | is realtime.pool.shared.enabled.
            exclusive.pool.replicas=true              | exclusive.pool.replicas is not          | such as exclusive.pool.replicas.enabled.
            exclusive.pool.shared-login.role.user=    | shared-login.role.user is not           | shared-login.role one value
            exclusive.pool.shared-login.url=jdbc:no:{user};exclusive.pool.password=s3cret | shared-login.url | No JDBC driver
            exclusive.pool.users[0].password=s3cret   | exclusive.pool.users[0].name is missing | Give each user a name
            exclusive.pool.users[1].name=a            | exclusive.pool.users has a gap          | from 0
            exclusive.pool.users=al:s3cret            | exclusive.pool.users has a value        | a key for each part
            exclusive.pool.users=a,a                  | exclusive.pool.users[1].name            | two entries named 'a'
            exclusive.pool.password=${NOT_DEFINED}    | exclusive.pool.password is a placeholder | Define the variable
            exclusive.pool.driver-properties=p=s3cret | exclusive.pool.driver-properties has    | a map
            exclusive.pool.enabled=ture               | exclusive.pool.enabled has              | true or false
            exclusive.pool.type=mysql                 | exclusive.pool.type has                 | one of jdbc, dolphindb
            exclusive.pool.idle-timeout=soon          | exclusive.pool.idle-timeout has         | 30s
            exclusive.pool.connection-timeout=0       | exclusive.pool.connection-timeout       | must be positive
            exclusive.pool.shutdown-timeout=-1        | exclusive.pool.shutdown-timeout         | 0 or more
            exclusive.pool.count=0                    | exclusive.pool.count                    | at least 1
            exclusive.pool.count=2;exclusive.pool.maximum-pool-size=3 | exclusive.pool.count    | remove minimum-pool-size
            exclusive.pool.hold=forever               | exclusive.pool.hold has                 | one of while-used, until-close
            exclusive.pool.users[0].name=a;exclusive.pool.users[0].statement-timeout=0 | users[0].statement-timeout | must be positive
            exclusive.pool.enabled=false;exclusive.pool.shared-login.setting=app.tenant | exclusive.pool.shared-login is set | Enable the pool
            exclusive.pool.enabled=false;exclusive.pool.user-from=principal | exclusive.pool.user-from is set | Enable the pool
            exclusive.pools.b.url=jdbc:h2:mem:;exclusive.pools.b.shared-caches=x | pools.b.shared-caches is only | under exclusive.pool
            exclusive.pool.port=5432                  | exclusive.pool.port                     | Set host-name too
            exclusive.pool.port=70000                 | exclusive.pool.port                     | 1 to 65535
            exclusive.pool.use-ssl=true               | exclusive.pool.use-ssl is only for DolphinDB | driver-properties
            exclusive.pool.url=postgres://a:s3cret@db | exclusive.pool.url                      | jdbc:postgresql://
            exclusive.pool.url=jdbc:oracle:thin:a/s3cret@db | oracle.jdbc.OracleDriver          | Add the driver
            exclusive.pool.url=jdbc:nothing:x?password=s3cret | driver                          | exclusive.pool
            realtime.pool.max-pool-size-per-worker=0  | realtime.pool.max-pool-size-per-worker is 0 | 1 to 2147483647
            realtime.pool.max-pool-size-per-worker=2147483648 | realtime.pool.max-pool-size-per-worker | up to 2147483647
            realtime.pool.users[0].name=a             | realtime.pool.users[0].max-pool-size is missing | 1 to 2147483647
            realtime.pool.nodes[0].max-pool-size=1    | realtime.pool.nodes[0].name             | 1 to 256 characters
            realtime.pool.shared.enabled=true         | realtime.pool.shared.enabled            | spring-boot-starter-data-redis
            spring.datasource.type=org.h2.jdbcx.JdbcDataSource | spring.datasource.type         | exclusive.pool.enabled=false
            """)
    void stopsTheStartAndNamesTheKeyAndTheFix(String settings, String key, String fix) {
        assertThat(TestApp.onH2().properties(settings.replace(';', '\n')).failure())
                .contains(key, fix);
    }

    @ParameterizedTest
    @CsvSource({
        "EXCLUSIVE_POOL_PASWORD, EXCLUSIVE_POOL_PASSWORD",
        "EXCLUSIVE_POOL_MAXIMUM_POOLSIZE, EXCLUSIVE_POOL_MAXIMUMPOOLSIZE",
        "EXCLUSIVEPOOL_URL, EXCLUSIVE_POOL_URL",
        "EXCLUSIVE_POOL_USERS_0_PASWORD, EXCLUSIVE_POOL_USERS_0_PASSWORD",
        "EXCLUSIVE_POOL_USERS_ALICE_PASSWORD, EXCLUSIVE_POOL_USERS_0_NAME",
        "EXCLUSIVE_POOL_DRIVER_PROPERTIES_SSLMODE, EXCLUSIVE_POOL_DRIVERPROPERTIES_SSLMODE",
        "REALTIME_POOL_MAX_POOL_SIZE_PER_WORKERS, REALTIME_POOL_MAXPOOLSIZEPERWORKER"
    })
    void aMisspeltVariableStopsTheStart(String given, String meant) {
        assertThat(TestApp.onH2().variables(given + "=s3cret").failure()).contains(given, meant + ".");
    }

    @Test
    void bootReportsTheFileAndLineButNoValue(CapturedOutput output) {
        TestApp.onH2().yaml("""
                exclusive.pool:
                  pasword: s3cret
                """).failure();
        TestApp.onH2().yaml("exclusive.pool.users: ['alice:s3cret']").failure();
        assertThat(output.getAll())
                .contains("APPLICATION FAILED TO START", "exclusive.pool.pasword is not a setting", "- 2:12")
                .contains("exclusive.pool.users[0] has a value that cannot be read")
                .doesNotContain("s3cret");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            exclusive.pool.users: [{name: a, weight: 1.5}] | exclusive.pool.users[0].weight
            realtime.pool.max-pool-size-per-worker: 2.5    | realtime.pool.max-pool-size-per-worker
            """)
    void aFractionIsNotDropped(String yaml, String key) {
        assertThat(TestApp.onH2().yaml(yaml).failure()).contains(key, "a whole number");
    }

    @Test
    void aNodeHasOneCapHoweverItIsSpelt() {
        assertThat(TestApp.onH2().yaml("""
                realtime.pool.nodes:
                  - {name: "db1:5432", max-pool-size: 1}
                  - {name: "DB1:5432", max-pool-size: 2}
                """).failure()).contains("realtime.pool.nodes[1].name", "second cap");
    }

    @ParameterizedTest
    @CsvSource({"exclusive.pool.type=DolphinDB", "exclusive.pool.host-name=db1"})
    void dolphinDbWithoutItsClientNamesTheDependency(String setting) {
        assertThat(TestApp.plain().without("com.xxdb").set(setting).failure())
                .contains("com.dolphindb:dolphindb-javaapi");
    }

    @Test
    void aJdbcKeyIsRefusedWithDolphinDb() {
        assertThat(TestApp.plain()
                        .with(DolphinDbSettings.class)
                        .set("exclusive.pool.host-name=db1", "exclusive.pool.schema=sales")
                        .failure())
                .contains("exclusive.pool.schema is only for JDBC", "exclusive.pool.type=jdbc");
    }

    @ParameterizedTest
    @CsvSource({
        "host-name=DB1, db1:8848",
        "host-name=db1:8900, db1:8900",
        "host-name=::1, [::1]:8848",
        "host-name=[::1]:8900, [::1]:8900",
        "port=8900, localhost:8900"
    })
    void halfADolphinDbAddressIsCompleted(String setting, String node) {
        try (var context = TestApp.plain()
                .with(DolphinDbSettings.class)
                .set("exclusive.pool.type=dolphindb", "exclusive.pool." + setting)
                .start()) {
            assertThat(context.getBean(PoolSettings.class).nodes().defaultNode())
                    .isEqualTo(node);
        }
    }

    @Test
    void keysOfOthersAndOfADisabledPoolAreLeftAlone() {
        try (var context = TestApp.onH2()
                .set("exclusive-pool.version=1", "exclusive.pools=2", "realtime.feed=3")
                .start()) {
            assertThat(TestApp.pool(context).name()).isEqualTo("default");
        }
        try (var context = TestApp.onH2()
                .set("exclusive.pool.enabled=off", "exclusive.pool.count=many", "exclusive.pool.typo=1")
                .set("exclusive.pool.shared-login.setting=", "exclusive.pool.user-from=")
                .start()) {
            assertThat(context.getBeanNamesForType(ExclusivePool.class)).isEmpty();
        }
    }

    /** Makes the settings and opens nothing. */
    static class DolphinDbSettings {
        @Bean
        PoolSettings settings(PoolFactory factory, Environment environment) {
            return factory.settings(
                    new PoolDraft(PoolKeys.ofDefaultPool(environment), PoolSettings.builder(), null), null);
        }
    }
}
