spring:
  datasource:
    dynamic:
      primary: orders
      hikari:
        max-pool-size: 30
        min-idle: 5
      datasource:
        orders: &orders
          url: jdbc:mysql://db.example/orders
          username: shop
          password: '!hush'
        Stock_EU:
          <<: *orders
          url: jdbc:mariadb://db.example/stock
          hikari:
            max-pool-size: 3
        audit:
          type: com.alibaba.druid.pool.DruidDataSource
          url: jdbc:postgresql://db.example/audit
          druid:
            initial-size: 2
        ledger:
          url: jdbc:sqlserver://db.example;databaseName=ledger;password=hush-hush
