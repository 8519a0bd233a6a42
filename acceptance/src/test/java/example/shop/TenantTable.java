package example.shop;

import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import java.util.List;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

@Component
class TenantTable implements UserDirectory {
    private final ObjectProvider<JdbcClient> jdbc;

    TenantTable(ObjectProvider<JdbcClient> jdbc) {
        this.jdbc = jdbc;
    }

    @Override
    public UserProfile find(String name) {
        return jdbc.getObject()
                .sql("select cap from common.tenant where name = ?")
                .param(name)
                .query((row, n) -> UserProfile.DEFAULTS.withCap(row.getObject("cap", Integer.class)))
                .optional()
                .orElse(null);
    }

    @Override
    public List<String> names() {
        return jdbc.getObject()
                .sql("select name from common.tenant")
                .query(String.class)
                .list();
    }
}
