package dev.exclusivepool.jdbc;

import com.mysql.cj.protocol.StandardSocketFactory;
import dev.exclusivepool.testing.MySqlServer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;

class MySqlTest extends MySqlFamilyContract {
    @AutoClose
    private static MySqlServer server;

    @BeforeAll
    static void start() {
        server = MySqlServer.start();
        server.createUser("app", PASSWORD);
        server.createUser("bob", BOB_PASSWORD);
        server.execute(
                "create table item (id int primary key)",
                "create function set_tenant(t text) returns text begin set @tenant = t; return t; end",
                "create function add_item() returns int begin insert into item values (99); return 99; end",
                "create function answer() returns int return 42");
    }

    @Override
    MySqlServer server() {
        return server;
    }

    @Override
    Class<?> ownSocketFactory() {
        return StandardSocketFactory.class;
    }

    /** One long SLEEP would look for its client every five seconds, and end by itself. */
    @Override
    String slowQuery() {
        return "select sum(sleep(1)) from information_schema.collations";
    }
}
