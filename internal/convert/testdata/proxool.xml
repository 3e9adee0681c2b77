<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE shop-config SYSTEM "proxool.dtd">
<shop-config>
  <!-- The shop's databases -->
  <proxool>
    <alias>orders</alias>
    <driver-url>jdbc:mysql://db.example:3306/orders?useUnicode=true&amp;characterEncoding=GBK&amp;serverTimezone=GMT%2B8</driver-url>
    <driver-class>com.mysql.jdbc.Driver</driver-class>
    <driver-properties>
      <property name="user" value="shop"/>
      <property name="password" value="0123"/>
      <property name="allowMultiQueries" value="true"/>
    </driver-properties>
    <maximum-connection-count>40</maximum-connection-count>
    <minimum-connection-count>4</minimum-connection-count>
    <prototype-count>2</prototype-count>
    <house-keeping-sleep-time>90000</house-keeping-sleep-time>
    <house-keeping-test-sql>select CURRENT_DATE</house-keeping-test-sql>
    <maximum-new-connections>20</maximum-new-connections>
    <maximum-active-time>600000</maximum-active-time>
    <test-before-use>true</test-before-use>
    <fatal-sql-exception>Broken pipe, Connection reset</fatal-sql-exception>
    <statistics>15s,10m,1d</statistics>
    <statistics-log-level>INFO</statistics-log-level>
    <jmx>true</jmx>
  </proxool>
  <proxool>
    <alias>reports</alias>
    <driver-url>jdbc:postgresql:reports</driver-url>
    <driver-class>org.postgresql.Driver</driver-class>
  </proxool>
  <proxool>
    <alias>ledger</alias>
    <driver-url>jdbc:oracle:thin:ledger/hush-hush@db.example:1521:orcl</driver-url>
    <driver-class>oracle.jdbc.driver.OracleDriver</driver-class>
  </proxool>
</shop-config>
