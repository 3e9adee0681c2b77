server:
  port: 8080
storage:
  url: https://files.example/shop
spring:
  datasource:
    type: com.alibaba.druid.pool.DruidDataSource
    driverClassName: com.mysql.cj.jdbc.Driver
    druid:
      master:
        url: jdbc:mysql://db.example:3306/shop?useUnicode=true&zeroDateTimeBehavior=convertToNull&useSSL=true&serverTimezone=GMT%2B8
        username: shop
        password: hush-hush
      slave:
        enabled: false
        url:
        username:
        password:
      reports:
        enabled: true
        url: jdbc:log4jdbc:mysql:///reports
        username: analyst
        password: null
        max-active: 4
      initialSize: 5
      min-idle: 10
      maxActive: 20
      maxWait: 60000
      connectTimeout: 30000
      socketTimeout: 60000
      timeBetweenEvictionRunsMillis: 45000
      minEvictableIdleTimeMillis: 300000
      maxEvictableIdleTimeMillis: 900000
      validationQuery: SELECT 1 FROM DUAL
      validation-query-timeout: 3
      testWhileIdle: true
      testOnBorrow: false
      testOnReturn: false
      statViewServlet:
        enabled: true
        login-username: admin
        login-password: hush-hush
      filter:
        stat:
          enabled: true
          log-slow-sql: true
          slow-sql-millis: 1000
          merge-sql: true
        wall:
          config:
            multi-statement-allow: true
