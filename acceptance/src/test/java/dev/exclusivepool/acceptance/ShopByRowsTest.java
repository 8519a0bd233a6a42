package dev.exclusivepool.acceptance;

/** The shop with row-level security, on tables that Flyway made with the application's own login. */
class ShopByRowsTest extends ShopContract {
    @Override
    String profile() {
        return "by-rows";
    }

    @Override
    String rowsOf(String tenant, String table) {
        return table + " where tenant = '" + tenant + "'";
    }
}
