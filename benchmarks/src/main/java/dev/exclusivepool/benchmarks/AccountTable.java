package dev.exclusivepool.benchmarks;

import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.MySqlServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.SqlServer;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Servers with a table of accounts. Their commits do not wait for the disk, which no pool can speed up. */
final class AccountTable {
    static final String POSTGRESQL = "PostgreSQL";
    static final String MARIADB = "MariaDB";
    static final String MYSQL = "MySQL";
    static final String USER = "app";
    static final String PASSWORD = "secret";

    private static final int ROWS = 20_000;

    private AccountTable() {}

    static SqlServer on(String database) {
        SqlServer server = switch (database) {
            case POSTGRESQL -> PostgresServer.start("synchronous_commit=off");
            case MARIADB -> MariaDbServer.start("innodb-flush-log-at-trx-commit=0", "innodb-log-file-size=256M");
            default -> MySqlServer.start("innodb-flush-log-at-trx-commit=0", "innodb-redo-log-capacity=256M");
        };
        boolean postgres = database.equals(POSTGRESQL);
        server.createUser(USER, PASSWORD);
        server.execute(
                "create table account (id int primary key, name varchar(20), total bigint)"
                        + (postgres ? " with (fillfactor = 50)" : ""),
                IntStream.rangeClosed(1, ROWS)
                        .mapToObj(id -> "(" + id + ", 'name " + id + "', 0)")
                        .collect(Collectors.joining(", ", "insert into account values ", "")),
                postgres ? "analyze" : "analyze table account");
        return server;
    }

    static int anyKey() {
        return ThreadLocalRandom.current().nextInt(ROWS) + 1;
    }
}
