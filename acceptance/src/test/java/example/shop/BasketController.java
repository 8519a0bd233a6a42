package example.shop;

import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;
import org.springframework.web.server.ResponseStatusException;

@RestController
class BasketController {
    record View(String label, int total, List<String> items) {}

    private final Baskets baskets;
    private final BasketService service;
    private final JdbcClient jdbc;
    private final RestClient carrier;

    BasketController(
            Baskets baskets, BasketService service, JdbcClient jdbc, @Value("${shop.carrier}") String carrier) {
        this.baskets = baskets;
        this.service = service;
        this.jdbc = jdbc;
        this.carrier = RestClient.create(carrier);
    }

    @PostMapping("/baskets")
    long open(@RequestParam String label) {
        return service.open(label);
    }

    @GetMapping("/baskets")
    List<String> labels() {
        return service.labels();
    }

    /** The items are loaded here, outside any transaction. */
    @GetMapping("/baskets/{id}")
    View show(@PathVariable long id) {
        Basket basket = find(id);
        return new View(
                basket.label,
                basket.total,
                basket.items.stream().map(item -> item.name).toList());
    }

    /** Reads in a read-only transaction and writes in another, so a stale read is a lost update. */
    @PostMapping("/baskets/{id}/items")
    int add(@PathVariable long id, @RequestParam String name) {
        Basket basket = find(id);
        basket.add(name);
        return baskets.save(basket).total;
    }

    @GetMapping("/baskets/{id}/shipping")
    int shipping(@PathVariable long id) {
        Basket basket = find(id);
        return Integer.parseInt(carrier.get().retrieve().body(String.class)) * basket.items.size();
    }

    private Basket find(long id) {
        return baskets.findById(id).orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND));
    }

    @GetMapping("/audit")
    List<String> audit() {
        return jdbc.sql("select label from audit").query(String.class).list();
    }

    @GetMapping("/report")
    Map<String, Object> report() {
        return service.report();
    }

    @GetMapping("/plans")
    List<String> plans() {
        return service.plans();
    }
}
