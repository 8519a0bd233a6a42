package dev.exclusivepool.benchmarks.jpa;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;

@Entity
public class Account {
    @Id
    int id;

    String name = "";
    long total;
}
