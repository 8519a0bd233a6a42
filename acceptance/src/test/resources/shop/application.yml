spring:
  datasource:
    url: jdbc:postgresql://{node}/test?ApplicationName=${shop.instance}
    username: shop
    password: shop-secret
  jpa.hibernate.ddl-auto: validate
  cache.type: caffeine
  security.oauth2.resourceserver.jwt.public-key-location: file:${shop.public-key}
exclusive.pool:
  nodes: ${shop.nodes}
  replicas.enabled: true
  user-from: claim:tenant_id
  shared-objects: common.tenant, common.plan, common.job
  shared-caches: plans
realtime.pool:
  max-pool-size-per-worker: 8
  max-pool-size-per-user-per-worker: 3
management:
  endpoints.web.exposure.include: health, flyway, realtimepool, exclusivepool
  endpoint.realtimepool.access: unrestricted
  endpoint.health.show-details: always
  health.redis.enabled: false
---
spring.config.activate.on-profile: by-rows
spring.flyway.locations: classpath:shop/shared, classpath:shop/tenant, classpath:shop/rows
exclusive.pool.shared-login.setting: app.tenant
---
spring.config.activate.on-profile: by-schema
spring.flyway.locations: classpath:shop/shared
exclusive.pool.shared-login.schema: s_{user}
exclusive.pool.tenants.migrations: classpath:shop/tenant
