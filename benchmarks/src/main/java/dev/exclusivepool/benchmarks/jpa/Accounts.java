package dev.exclusivepool.benchmarks.jpa;

import org.springframework.data.jpa.repository.JpaRepository;

public interface Accounts extends JpaRepository<Account, Integer> {}
