package dev.exclusivepool.internal.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Nodes;
import dev.exclusivepool.internal.jdbc.tenant.SharedLogin;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Nothing here connects. */
class JdbcUrlTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            jdbc:postgresql://DB1/app                                   | db1:5432
            jdbc:postgresql://db1:6432/other?ssl=true                   | db1:6432
            jdbc:postgresql:app                                         | localhost:5432
            jdbc:postgresql://[::1]/app                                 | [::1]:5432
            jdbc:postgresql://db1,db2:5433/app                          | db1:5432
            jdbc:postgresql:///app?host=db3&port=5440                   | db3:5440
            jdbc:p6spy:postgresql://db1/app                             | db1:5432
            jdbc:mariadb://db1/app                                      | db1:3306
            jdbc:mariadb:sequential://db1:3307,db2/app                  | db1:3307
            jdbc:mariadb://address=(host=db1)(port=3308)(type=primary)/ | db1:3308
            jdbc:mysql://root:pw@db1/app                                | db1:3306
            jdbc:h2:mem:Shard1;MODE=PostgreSQL                          | shard1
            jdbc:h2:tcp://db1/mem:app                                   | db1:9092
            jdbc:sqlserver://db1;databaseName=app                       | db1:1433
            jdbc:oracle:thin:scott/pw@db1:1522:orcl                     | db1:1522
            jdbc:oracle:thin:@//db1/service                             | db1:1521
            jdbc:db2://db1:50001/app:user=a;password=b;                 | db1:50001
            jdbc:mysql+srv://_mysql._tcp.example.com/app                | _mysql._tcp.example.com
            jdbc-secretsmanager:postgresql://db1/app                    | db1:5432
            jdbc:otel:aws-wrapper:postgresql://db1/app                  | db1:5432
            jdbc:postgresql://db1/mail@home                             | db1:5432
            jdbc:postgresql://bücher:5433/app                           | bücher:5433
            jdbc:mysql://a:b@db1,c:d@db2/app                            | db1:3306
            jdbc:mysql://(host=db1,user=a,password=b)/app               | db1:3306
            jdbc:teradata://db1/USER=a,PASSWORD=b                       | db1
            jdbc:snowflake://db1/?query_tag=100%                        | db1
            jdbc:postgresql:///app?cloudSqlInstance=p:eu:One            | p:eu:one
            jdbc:mysql://google/app?cloudSqlInstance=p:eu:two           | p:eu:two
            jdbc:oracle:thin:@ldap://dir:389/sales,cn=OracleContext     | ldap://dir:389/sales_cn=oraclecontext
            jdbc:sqlserver://db1\\Sales;databaseName=app                | db1\\sales
            jdbc:sqlserver://db1;instanceName=Sales                     | db1\\sales
            jdbc:sqlserver://;serverName=db1\\sales                     | db1\\sales
            jdbc:sqlserver://db1\\sales:1444                            | db1:1444
            jdbc:jtds:sqlserver://db1/app;instance=Sales                | db1\\sales
            jdbc:mysql://[db1:3307,db2]/app                             | db1:3307
            jdbc:mysql://db1:/app                                       | db1:3306
            jdbc:sqlite:file:///data/a.db                               | ///data/a.db
            jdbc:nothing:                                               | default
            """)
    void theNodeIsTheServer(String url, String node) {
        assertThat(new Nodes(new JdbcUrl(url)).fixed).isEqualTo(node);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            jdbc:postgresql://{node}/app          | DB1      | db1:5432   | jdbc:postgresql://db1:5432/app
            jdbc:postgresql://{node}/app          | ::1      | [::1]:5432 | jdbc:postgresql://[::1]:5432/app
            jdbc:postgresql://{node}:6432/app     | db1      | db1:6432   | jdbc:postgresql://db1:6432/app
            jdbc:mariadb://{node}/app?a=b         | db1:3307 | db1:3307   | jdbc:mariadb://db1:3307/app?a=b
            jdbc:postgresql://{node}.internal/app | db1      | db1        | jdbc:postgresql://db1.internal/app
            jdbc:sqlserver://{node};a=b           | db1\\Hr  | db1\\hr    | jdbc:sqlserver://db1\\hr;a=b
            jdbc:mysql:///d?cloudSqlInstance={node} | p:eu:a | p:eu:a     | jdbc:mysql:///d?cloudSqlInstance=p:eu:a
            jdbc:h2:mem:{node}                    | shard1   | shard1     | jdbc:h2:mem:shard1
            """)
    void aNodeGoesIntoTheUrl(String template, String given, String node, String url) {
        Nodes nodes = new Nodes(new JdbcUrl(template));
        assertThat(nodes.canonical(given)).isEqualTo(node);
        assertThat(nodes.urlOf(node)).isEqualTo(url);
    }

    @ParameterizedTest
    @ValueSource(strings = {"db1/other?ssl=false&a=", "a;INIT=x", "a@b", "a,b", "db1:0", "db1:99999", "../a", "a b"})
    void aNodeCannotChangeTheRestOfTheUrl(String node) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new Nodes(new JdbcUrl("jdbc:h2:mem:{node}")).canonical(node))
                .withMessageContaining("host with an optional port");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            jdbc:postgresql://h/d?user=al&password=s3%26cret&ssl=true | s3&cret   | jdbc:postgresql://h/d?ssl=true
            jdbc:mariadb://h/d?a=b&PASSWORD=s3%cret&User=al           | s3%cret   | jdbc:mariadb://h/d?a=b
            jdbc:mysql://al:s3cret@h/d                                | s3cret    | jdbc:mysql://h/d
            jdbc:h2:mem:d;USER=al;PASSWORD=s3\\;cret;MODE=MySQL       | s3;cret   | jdbc:h2:mem:d;MODE=MySQL
            jdbc:sqlserver://h;user=al;password={s3;}}cret};a=b       | s3;}cret  | jdbc:sqlserver://h;a=b
            jdbc:db2://h:50000/d:password=s3(cr)et;user=al;a=b;       | s3(cr)et  | jdbc:db2://h:50000/d:a=b;
            jdbc:oracle:thin:al/s3cret@h:1521:d                       | s3cret    | jdbc:oracle:thin:@h:1521:d
            """)
    void credentialsAreTakenOut(String given, String password, String rest) {
        JdbcUrl url = new JdbcUrl(given);
        assertThat(url.user()).isEqualTo("al");
        assertThat(url.password()).isEqualTo(password);
        assertThat(url.text).isEqualTo(rest);
        assertThat(url.secrets()).contains(password);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "jdbc:postgresql://h/d?sslpassword=s3cret",
                "jdbc:postgresql://h/d&password=s3cret",
                "jdbc:postgresql://h/d;password=s3cret",
                "jdbc:postgresql://al:s3cret/x@h/d",
                "jdbc:postgresql://al:1s3cret;x@h/d",
                "jdbc:postgresql://al:s3cret?x@h/d",
                "jdbc:postgresql://h:port/d?password=s3cret",
                "jdbc:postgresql://h/d?password=s3cret%",
                "jdbc:mysql://(host=h,user=al,password=s3cret)/d",
                "jdbc:mysql://al:s3cret@h,bo:s3cret@i/d",
                "jdbc:db2://h:50000/d:password=s3cret(1);",
                "jdbc:teradata://h/USER=al,PASSWORD=s3cret",
                "jdbc:unknown:name,PWD=s3cret",
                "jdbc:unknown://h/d?apiKey=s3cret",
                "postgres://al:s3cret@h/d"
            })
    void noSecretIsShown(String url) {
        String shown;
        try {
            shown = ExclusiveDataSource.builder(url).describeUrl();
            shown += new Endpoint(url, null, Map.of(), new HashSet<>()).nodes.fixed;
        } catch (IllegalArgumentException e) {
            shown = e + " " + e.getCause();
        }
        assertThat(shown).doesNotContain("s3cret");
    }

    @Test
    void whatCannotWorkIsRefusedBeforeAnyConnection() {
        refused("jdbc:unknown://h/d", PoolSettings.builder(), "No JDBC driver");
        refused("localhost:5432/app", PoolSettings.builder(), "must begin like");
        refused("jdbc:postgresql://h:99999/d", PoolSettings.builder(), "host and port");
        refused("jdbc:h2:mem:{node}", PoolSettings.builder(), "no node is set");
        refused("jdbc:h2:mem:a", PoolSettings.builder().nodes("a", "b"), "write {node}");
        refused("jdbc:postgresql://h/{node}", PoolSettings.builder().nodes("a", "b"), "one server are one node");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> ExclusiveDataSource.builder("jdbc:h2:mem:a")
                        .driverClassName("org.postgresql.Driver")
                        .build(PoolSettings.builder().build()))
                .withMessageContaining("does not accept");
    }

    @Test
    void sqlServersOnCloudSqlAreNamedByTheirInstances() {
        String url =
                "jdbc:sqlserver://localhost;socketFactoryConstructorArg=p:eu:one?ipTypes=PRIVATE;socketFactoryClass=";
        assertThat(new Nodes(new JdbcUrl(url + "com.google.cloud.sql.sqlserver.SocketFactory")).fixed)
                .isEqualTo("p:eu:one");
        assertThat(new Nodes(new JdbcUrl(url + "example.Sockets")).fixed).isEqualTo("localhost:1433");
    }

    @Test
    void aPropertyNamesTheServerAsAnOptionDoes() {
        Endpoint endpoint =
                new Endpoint("jdbc:postgresql:///app", null, Map.of("cloudSqlInstance", "p:eu:one"), new HashSet<>());
        assertThat(endpoint.nodes.fixed).isEqualTo("p:eu:one");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "jdbc:mysql+srv://db/app",
                "jdbc:mysql+srv:loadbalance://db/app",
                "jdbc:mysql://address=(host=db)(user=a)(password=b)/app",
                "jdbc:mariadb://db/app?password=100%",
                "jdbc:postgresql:",
                "jdbc:sqlite:",
                "jdbc:sqlite:file:a?mode=memory&cache=shared"
            })
    void whatItsDriverAcceptsIsAccepted(String url) throws SQLException {
        assertThat(new Endpoint(url, null, Map.of(), new HashSet<>()).driver).isSameAs(DriverManager.getDriver(url));
    }

    @Test
    void aLoginThatStaysInTheUrlServesNoOtherUser() {
        assertThat(new Endpoint("jdbc:mysql://(host=h,user=al,password=b)/d", null, Map.of(), new HashSet<>())
                        .replacesUser())
                .isTrue();
    }

    @Test
    void theEndpointOfAUrlGoesWithItsLastConnection() {
        Endpoints endpoints = new Endpoints(
                new JdbcSettings(
                        "jdbc:h2:mem:a",
                        null,
                        Map.of(),
                        null,
                        Map.of(),
                        Map.of(),
                        SharedLogin.OFF,
                        false,
                        null,
                        false,
                        false,
                        List.of(),
                        false),
                Map.of());
        Endpoint held = endpoints.of("jdbc:h2:mem:held");
        IntStream.range(0, 1000).forEach(i -> endpoints.of("jdbc:h2:mem:t" + i));
        await().until(() -> {
            System.gc();
            return endpoints.inUse.size() == 1;
        });
        assertThat(endpoints.of("jdbc:h2:mem:held")).isSameAs(held);
    }

    private static void refused(String url, PoolSettings.Builder settings, String message) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> ExclusiveDataSource.builder(url).build(settings.build()))
                .withMessageContaining(message);
    }
}
