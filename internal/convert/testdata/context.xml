<?xml version="1.0" encoding="UTF-8"?>
<Context>
  <WatchedResource>WEB-INF/web.xml</WatchedResource>
  <Resource name="mail/Session" auth="Container" type="javax.mail.Session" mail.smtp.host="localhost"/>
  <Resource name="jdbc/orders" auth="Container" type="javax.sql.DataSource"
            factory="org.apache.tomcat.jdbc.pool.DataSourceFactory"
            driverClassName="com.mysql.cj.jdbc.Driver"
            url="jdbc:mysql://db.example:3306/orders?useSSL=false&amp;rewriteBatchedStatements=true"
            username="shop" password="a&lt;b&amp;c"
            maxActive="50" maxIdle="20" minIdle="5" testOnBorrow="true"
            validationQuery="SELECT 1" validationInterval="30000"
            removeAbandoned="true" suspectTimeout="30" maxAge="3600000"
            jmxEnabled="true"
            jdbcInterceptors="org.apache.tomcat.jdbc.pool.interceptor.ConnectionState;
                              QueryTimeoutInterceptor(queryTimeout=20);SlowQueryReport(threshold=500);com.example.Audit"/>
  <Resource name="jdbc/stock" auth="Container" type="javax.sql.DataSource"
            driverClassName="org.postgresql.Driver" url="jdbc:postgresql://${stock.host:-db.example}/stock"
            username="shop" password="hush-hush"
            maxTotal="100" maxIdle="30" maxWaitMillis="10000"
            removeAbandonedOnBorrow="true" removeAbandonedTimeout="90"/>
</Context>
