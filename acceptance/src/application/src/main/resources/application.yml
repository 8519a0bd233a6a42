exclusive.pool:
  url: ${DB_URL}
  user-id: app
  password: ${DB_PASSWORD}

spring.jmx.enabled: true
management.endpoints.jmx.exposure.include: exclusivepool, realtimepool

---
spring.config.activate.on-profile: elastic
exclusive.pool:
  minimum-pool-size: 1
  maximum-pool-size: 3
  idle-timeout: 10s

---
spring.config.activate.on-profile: capped
exclusive.pool:
  minimum-pool-size: 1
  users:
    - { name: alice, password: "${DB_PASSWORD}" }
    - { name: bob, password: "${DB_PASSWORD}" }
    - { name: carol, password: "${DB_PASSWORD}" }
    - { name: dave, password: "${DB_PASSWORD}" }
    - { name: erin, password: "${DB_PASSWORD}" }
    - { name: frank, password: "${DB_PASSWORD}" }
realtime.pool:
  max-pool-size-per-worker: 8
  max-pool-size-per-user-per-worker: 3
