package dev.exclusivepool.acceptance;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/** The shop with a schema for each tenant, which the pool creates and migrates. */
class ShopBySchemaTest extends ShopContract {
    @Override
    String profile() {
        return "by-schema";
    }

    @Override
    String rowsOf(String tenant, String table) {
        return "s_" + tenant + "." + table;
    }

    @Test
    void onlyTheTenantsSchemasHaveTheirTables() {
        assertThat(site.database.primary().query("select schemaname from pg_tables where tablename = 'basket'"))
                .contains("s_acme", "s_globex", "s_initech")
                .allMatch(schema -> schema.startsWith("s_"));
    }
}
