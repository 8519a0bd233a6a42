package example.shop;

import dev.exclusivepool.boot.tenant.Tenants;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
class Onboarding {
    private final Tenants tenants;
    private final JdbcClient jdbc;

    Onboarding(Tenants tenants, JdbcClient jdbc) {
        this.tenants = tenants;
        this.jdbc = jdbc;
    }

    @PostMapping("/admin/tenants/{name}")
    void add(@PathVariable String name) {
        tenants.create(name);
        jdbc.sql("insert into common.tenant (name) values (?) on conflict do nothing")
                .param(name)
                .update();
    }
}
