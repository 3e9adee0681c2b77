package convert_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/goproxool/proxool/internal/convert"
)

func TestLayouts(t *testing.T) {
	for _, c := range []struct {
		name, file, text string
		pools            [][2]string
		notes            []string
	}{
		{"pool keys beside the URL", "a.yml", `
spring.datasource: {type: com.alibaba.druid.pool.DruidDataSource, url: 'jdbc:mysql://db/a', maxWait: 5, hikari: {minimum-idle: 1}}`,
			[][2]string{{"default", "maxWait=5ms | maxActive=8 | minIdle=0"}}, []string{"another kind of pool"}},
		{"the block's URL and login win", "a.yml", `
spring.datasource: {url: 'jdbc:mysql://db/a', password: one, druid: {url: 'jdbc:mysql://db/b', password: '', maxWait: 5}}`,
			[][2]string{{"default", "url=jdbc:mysql://db/b | password="}}, nil},
		{"Spring Boot 1", "a.properties", "spring.datasource.url=jdbc:mysql://db/a\nspring.datasource.max-active=40\nspring.datasource.min-idle=4",
			[][2]string{{"default", "maxActive=40 | minTotal=4 | initialSize=10 | testOnBorrow=true"}}, []string{"taken for Tomcat"}},
		{"a pool inherits nothing from another", "a.yml", `
spring.datasource: {url: 'jdbc:mysql://db/a', password: one, hikari.maximum-pool-size: 3, second: {jdbc-url: 'jdbc:mysql://db/b'}}`,
			[][2]string{{"default", "maxActive=3"}, {"second", "maxActive=10 | password="}}, nil},
		{"a prefix for each", "a.yml", `
orders.datasource: {url: 'jdbc:mysql://db/a', configuration.maximum-pool-size: 3}
spring.stock.datasource.url: jdbc:mysql://db/b
datasource.audit.url: jdbc:mysql://db/c`,
			[][2]string{{"orders", "maxActive=3"}, {"stock", "maxActive=10"}, {"audit", "maxActive=10"}}, nil},
		{"a list", "a.yml", `
shop.datasources: [{name: a, url: 'jdbc:mysql://db/a'}, {name: a, url: 'jdbc:mysql://db/b'}, {name: 'x:*', url: 'jdbc:mysql://db/c'}]`,
			[][2]string{{"a", "url=jdbc:mysql://db/a"}, {"a-2", "url=jdbc:mysql://db/b"}, {"x--", "url=jdbc:mysql://db/c"}}, []string{`"a-2"`, `"x--"`}},
		{"URLs that are no pools", "a.yml", `
mysql.url: jdbc:mysql://db/a
generator.url: jdbc:mysql://db/b
druid.max-active: 3
logging.level.com.alibaba.druid: debug
spring:
  liquibase.url: jdbc:mysql://db/c
  r2dbc.url: r2dbc:mysql://db/d
  datasource: {url: '${mysql.url}', search.url: 'http://search', old: {enabled: false, url: 'jdbc:mysql://db/e'}}`,
			[][2]string{{"default", "url=jdbc:mysql://db/a | maxActive=10"}}, []string{"generator.url", "druid: not carried", "search", "old: the pool is left out"}},
		{"a pool that borrows another's URL", "a.yml", `
spring.datasource: {a.url: 'jdbc:mysql://db/a', b.url: '${spring.datasource.a.url}'}`,
			[][2]string{{"a", "url=jdbc:mysql://db/a"}, {"b", "url=jdbc:mysql://db/a"}}, nil},
		{"a bare file that Spring reads", "druid.properties", "db.host=db\nurl=jdbc:mysql://${db.host}/a\npassword=${SHOP_UNSET:pw}\nmaxWait=5",
			[][2]string{{"default", "url=jdbc:mysql://db/a | password=pw"}}, nil},
		{"Druid's own prefix", "pool.properties", "druid.url=jdbc:mysql://db/a\ndruid.name=a\ndruid.maxWait=5\ndruid.stat.slowSqlMillis=7",
			[][2]string{{"a", "maxActive=8 | slowQuery=7ms"}}, nil},
		{"jdbc.properties", "jdbc.properties", "jdbc.driver=com.mysql.jdbc.Driver\njdbc.url=jdbc:mysql://db/a\njdbc.user=shop\ndruid.maxWait=5",
			[][2]string{{"default", "user=shop | maxWait=5ms | maxActive=8"}}, nil},
		{"hikari.properties", "pool.properties", "jdbcUrl=jdbc:mysql://db/a\ndataSource.user=shop\ndataSource.cachePrepStmts=true",
			[][2]string{{"default", "user=shop | minIdle=10 | options="}}, []string{"cachePrepStmts"}},
		{"a data source class", "pool.properties", `dataSourceClassName=org.postgresql.ds.PGSimpleDataSource
dataSource.serverName=db
dataSource.portNumber=5433
dataSource.databaseName=shop
dataSource.password=pw
schema=Sales`,
			[][2]string{{"default", `url=jdbc:postgresql://db:5433/shop | password=pw | options=map[currentSchema:"Sales"]`}}, nil},
		{"another pool's class", "a.yml", `
spring.datasource: {type: com.mchange.v2.c3p0.ComboPooledDataSource, url: 'jdbc:mysql://db/a', maxPoolSize: 7, acquireIncrement: 2}`,
			[][2]string{{"default", "maxActive=7 | maxWait=10s"}}, []string{"none of Druid", "acquireIncrement"}},
		{"a later list replaces an earlier one", "a.yml", `
spring.datasource: {url: 'jdbc:mysql://db/a', druid: {maxWait: 5, connection-init-sqls: [a, b]}}
---
---
spring.datasource.druid.connectionInitSqls: [c]`,
			[][2]string{{"default", "initSQL=[c]"}}, nil},
		{"documents in properties", "a.properties", `spring.datasource.url=jdbc:mysql://db/a
#---
spring.config.activate.on-profile=!prod
spring.datasource.username=dev
#---
spring.config.activate.on-profile=prod
spring.datasource.username=prod`,
			[][2]string{{"default", "user=dev"}}, []string{`"prod"`}},
		{"only profiles have pools", "a.yml", `
spring.profiles.active: @profile@
---
spring: {profiles: dev, datasource.url: 'jdbc:mysql://dev/a'}
---
spring: {profiles: prod, datasource.url: 'jdbc:mysql://prod/a'}`,
			[][2]string{{"default-dev", "url=jdbc:mysql://dev/a"}, {"default-prod", "url=jdbc:mysql://prod/a"}}, []string{"-profile"}},
		{"namespaces and repeats", "a.xml", `<a xmlns:o="urn:other"><o:proxool/><proxool xmlns="http://proxool.sourceforge.net/xml-namespace">
<alias>a</alias><driver-url><![CDATA[ jdbc:mysql://db/a ]]></driver-url><o:prototype-count>9</o:prototype-count>
<fatal-sql-exception>one</fatal-sql-exception><fatal-sql-exception>two</fatal-sql-exception></proxool></a>`,
			[][2]string{{"a", "minIdle=0 | fatalMessages=[two]"}}, []string{"repeated"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := converted(t, c.file, c.text, convert.Options{})
			if len(o.aliases) != len(c.pools) {
				t.Errorf("pools %q", o.aliases)
			}
			for _, p := range c.pools {
				o.has(t, p[0], p[1])
			}
			o.notes(t, c.notes...)
		})
	}
}

func TestProfiles(t *testing.T) {
	const base = "spring: {datasource.url: 'jdbc:mysql://db/a', profiles.group.live: [prod, eu]}\n---\nspring.datasource.username: gated\nspring.profiles: "
	for _, c := range []struct {
		gate, chosen string
		applies      bool
	}{
		{"prod", "", false}, {"default", "", true}, {"prod", "prod", true}, {"[dev, prod]", "prod", true}, {"dev, prod", "prod", true},
		{"'!prod'", "prod", false}, {"prod & eu", "prod", false}, {"prod & eu", "live", true},
		{"prod & !(eu | us)", "prod", true}, {"prod & !(eu | us)", "prod us", false},
	} {
		o := converted(t, "a.yml", base+c.gate, convert.Options{Profiles: strings.Fields(c.chosen)})
		if got := o.pools["default"].User == "gated"; got != c.applies {
			t.Errorf("%s under %q: applied is %v", c.gate, c.chosen, got)
		}
	}
}

func TestVariablesStayVariables(t *testing.T) {
	for name, value := range map[string]string{
		"SHOP_URL": "jdbc:postgresql://other/b", "SHOP_DB_PASSWORD": "pw", "SHOP_ZONE": "UTC",
		"SHOP_MAX": "33", "SHOP_WAIT": "2500", "SHOP_TEST": "4", "SHOP_RO": "true", "SHOP_USER": "bob",
	} {
		t.Setenv(name, value)
	}
	o := converted(t, "a.yml", `
stage: live
users.live: ${SHOP_USER:ann}
SHOP_TEST: ${SHOP_TEST:1}
spring.datasource:
  a:
    url: ${SHOP_URL}
    driver-class-name: org.postgresql.Driver
    username: ${users.${stage}}
    password: ${shop.db.password}
    hikari: {maximum-pool-size: '${SHOP_MAX}', connection-timeout: '${SHOP_WAIT}', read-only: '${SHOP_RO:false}'}
  b:
    url: jdbc:mysql://db/b?serverTimezone=${SHOP_ZONE}
    username: ${SHOP_UNSET:${SHOP_USER:cat}}
    password: ${SHOP_UNSET:{a}}
    druid: {maxWait: '${SHOP_WAIT:-1}', validation-query-timeout: '${SHOP_TEST}'}`, convert.Options{})
	o.has(t, "a", "url=jdbc:postgresql://other/b | user=bob | password=pw | maxActive=33 | minIdle=33 | maxWait=2.5s | readOnly=true")
	o.has(t, "b", "url=jdbc:mysql://db/b?serverTimezone=UTC | user=cat | password={a} | maxWait=24h | validationTimeout=4s")
	o.notes(t, "SHOP_URL must be set", "SHOP_DB_PASSWORD must", "SHOP_MAX must", "SHOP_WAIT must", "SHOP_ZONE must",
		"cannot be nested", "braces", "without end", "SHOP_WAIT cannot be carried over")
}

func TestAnEncryptedOrNumericPasswordIsPointedOut(t *testing.T) {
	for password, note := range map[string]string{"ENC(abc)": "encrypted", "0123": "as a number", "[hush-hush]": "a list"} {
		o := converted(t, "a.yml", "spring.datasource.url: jdbc:mysql://db/a\nspring.datasource.password: "+password, convert.Options{})
		if o.notes(t, note); !slices.Contains([]string{password, ""}, o.pools["default"].Password) {
			t.Errorf("%s became %q", password, o.pools["default"].Password)
		}
	}
}
