shop:
  version: @project.version@
  database: orders
  token: ${SHOP_TOKEN}
spring:
  profiles:
    active: ${SHOP_PROFILE:dev}
  flyway:
    url: jdbc:postgresql://db.example/orders
  datasource:
    url: jdbc:postgresql://${SHOP_DB_HOST:localhost:5432}/${shop.database}
    username: ${shop.db-user:shop}
    password: ${SHOP_DB_PASSWORD:}
    hikari:
      pool-name: orders
      maximum-pool-size: ${SHOP_POOL:12}
      connectionTimeout: ${SHOP_WAIT:3000}
      transaction-isolation: TRANSACTION_REPEATABLE_READ
      schema: sales
      data-source-properties:
        reWriteBatchedInserts: true
        ApplicationName: shop
---
spring:
  config:
    activate:
      on-profile: dev
  datasource:
    hikari:
      leak-detection-threshold: 20000
---
spring:
  profiles: prod
  datasource:
    url: jdbc:postgresql://db.example/orders?ssl=true
    hikari:
      minimum-idle: 3
      keepalive-time: 120000
