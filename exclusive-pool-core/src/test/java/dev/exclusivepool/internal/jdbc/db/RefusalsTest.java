package dev.exclusivepool.internal.jdbc.db;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Connector.Refusal;
import java.net.ConnectException;
import java.sql.SQLException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RefusalsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            postgresql | 55000 | 0     | database is not currently accepting connections | REJECTED
            postgresql | 53300 | 0     | too many connections for database "a"           | USER_FULL
            postgresql | 53300 | 0     | sorry, too many clients already                 | FULL
            postgresql | 57P03 | 0     | the database system is starting up              | DOWN
            postgresql | 08001 | 0     | Could not find a server                         | DOWN
            postgresql | 08P01 | 0     | no such user                                    | REJECTED
            postgresql | 08P01 | 0     | no more connections allowed (max_client_conn)   | FULL
            postgresql | 08P01 | 0     | server login has been failing, try again later  | USER_FULL
            postgresql | 08P01 | 0     | client_login_timeout (server down)              | DOWN
            postgresql | 08P01 | 0     | has been failing, cached error: role "a" is out | REJECTED
            postgresql | 08P01 | 0     | has been failing, cached error: connect failed  | DOWN
            postgresql | 08P01 | 0     | the database system is in recovery mode         | DOWN
            postgresql | 08P01 | 0     | too many connections for role "a"               | USER_FULL
            postgresql | 08P01 | 0     | sorry, too many clients already                 | FULL
            postgresql | 08P01 | 0     | database "server down" does not exist           | REJECTED
            postgresql | 08P01 | 0     | no such database: idle_timeout                  | REJECTED
            mariadb    | HY000 | 4151  | account is locked                               | REJECTED
            mariadb    | 08004 | 1040  | too many connections                            | FULL
            mysql      | 42000 | 1226  | max_user_connections                            | USER_FULL
            mysql      | 08S01 | 1053  | shutdown in progress                            | DOWN
            mysql      | 08S01 | 0     | communications link failure                     | DOWN
            h2         | 90020 | 90020 | in use                                          | DOWN
            h2         | 90146 | 90146 | not found                                       | REJECTED
            sqlserver  | S0001 | 18470 | the account is disabled                         | REJECTED
            sqlserver  | S0001 | 18486 | the account is locked out                       | REJECTED
            sqlserver  | S0001 | 18487 | the password has expired                        | REJECTED
            sqlserver  | 08001 | 18456 | login failed, with xopenStates                  | REJECTED
            sqlserver  | 08001 | 4060  | cannot open database, with xopenStates          | REJECTED
            oracle     | 72000 | 1014  | shutdown in progress                            | DOWN
            sqlserver  | S0001 | 40613 | not currently available                         | DOWN
            sqlserver  | 08S01 | 0     | the TCP/IP connection has failed                | DOWN
            oracle     | 99999 | 28000 | the account is locked                           | REJECTED
            oracle     | 99999 | 28001 | the password has expired                        | REJECTED
            oracle     | 72000 | 2391  | exceeded SESSIONS_PER_USER                      | USER_FULL
            oracle     | 72000 | 1033  | initialization or shutdown in progress          | DOWN
            """)
    void aServerThatAnsweredIsNotDown(String scheme, String state, int code, String message, Refusal meaning) {
        assertThat(Databases.ofUrl("jdbc:" + scheme + ":").refusalOf(new SQLException(message, state, code)))
                .isEqualTo(meaning);
    }

    @ParameterizedTest
    @CsvSource({"postgresql, 08001, 0", "mariadb, HY000, -1", "h2, 90067, 90067", "oracle, 66000, 12541"})
    void aServerThatWasNotHeardIsDown(String scheme, String state, int code) {
        assertThat(Databases.ofUrl("jdbc:" + scheme + ":")
                        .refusalOf(new SQLException("no", state, code, new ConnectException())))
                .isEqualTo(Refusal.DOWN);
    }
}
