package dev.exclusivepool.jdbc;

/** The SQL that MySQL and MariaDB have in common. */
abstract class MySqlFamilyContract extends ServerContract {
    @Override
    String setTenant(String tenant) {
        return "set @tenant = '" + tenant + "'";
    }

    @Override
    String getTenant() {
        return "select @tenant";
    }

    @Override
    String sessionId() {
        return "select connection_id()";
    }

    @Override
    String changePassword(String user, String password) {
        return "alter user " + user + " identified by '" + password + "'";
    }

    @Override
    String limitConnections(String user, int limit) {
        return "alter user " + user + " with max_user_connections " + limit;
    }
}
