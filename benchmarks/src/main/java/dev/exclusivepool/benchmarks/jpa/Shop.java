package dev.exclusivepool.benchmarks.jpa;

import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

@EnableAutoConfiguration
@RestController
public class Shop {
    private static final int OTHER_SERVICE_MILLIS = 20;

    private final Accounts accounts;

    public Shop(Accounts accounts) {
        this.accounts = accounts;
    }

    public String find(int id) {
        return accounts.findById(id).orElseThrow().name;
    }

    @Transactional
    public void update(int id) {
        accounts.findById(id).orElseThrow().total++;
    }

    @GetMapping("/read-then-call/{id}")
    public String readThenCall(@PathVariable("id") int id) throws InterruptedException {
        String name = find(id);
        Thread.sleep(OTHER_SERVICE_MILLIS);
        return name;
    }

    @Transactional
    @GetMapping("/call-then-read/{id}")
    public String callThenRead(@PathVariable("id") int id) throws InterruptedException {
        Thread.sleep(OTHER_SERVICE_MILLIS);
        return find(id);
    }
}
