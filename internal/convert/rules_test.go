package convert_test

import (
	"strings"
	"testing"

	"github.com/goproxool/proxool/internal/convert"
)

// poolOf writes a properties file for one kind of pool, from keys between spaces.
func poolOf(kind, keys string) string {
	const url = "jdbc:mysql://db/shop"
	prefix, text := "spring.datasource.a."+kind+".", "spring.datasource.a.url="+url
	if kind == "proxool" {
		prefix, text = "jdbc-0.proxool.", "jdbc-0.proxool.alias=a\njdbc-0.proxool.driver-url="+url
	}
	for key := range strings.FieldsSeq(keys) {
		text += "\n" + prefix + key
	}
	return text
}

func TestEachPoolKeepsItsOwnMeanings(t *testing.T) {
	for _, c := range []struct{ kind, keys, want, notes string }{
		{"proxool", "maximum-connection-lifetime=0", "maxLifetime=30s", "next sweep"},
		{"proxool", "maximum-active-time=0 house-keeping-sleep-time=5000", "removeAbandoned=true | removeAbandonedTimeout=5s", "next sweep"},
		{"proxool", "prototype-count=99 test-after-use=true", "minIdle=15 | testOnReturn=true | testOnBorrow=false", "above the maximum"},
		{"proxool", "statistics=1m,60s,often", "statistics=[1m] | logStatistics=false", "window"},
		{"proxool", "maximum-connection-count=many", "maxActive=15", "not a whole number"},
		{"proxool", "simultaneous-build-throttle=2 maximum-new-connections=3", "maxDials=3", "sets the same"},

		{"druid", "maxWait=0", "maxWait=24h", "without end"},
		{"druid", "maxWait=1 testOnBorrow=true", "testOnBorrow=true | validationInterval=never | testWhileIdle=false", ""},
		{"druid", "maxWait=1 testWhileIdle=false", "testOnBorrow=false | testWhileIdle=false | testOnConnect=true", ""},
		{"druid", "maxWait=1 minEvictableIdleTimeMillis=0", "idleTimeout=1m", "next sweep"},
		{"druid", "maxWait=1 phyTimeoutMillis=7200000 phyMaxUseCount=-1 maxWaitThreadCount=-1", "maxLifetime=2h | maxUses=0 | maxWaiters=0", ""},
		{"druid", "maxWait=1 validationQueryTimeout=-1 connectTimeout=0", "validationTimeout=2s | connectTimeout=5s", "is 2s,is 5s"},
		{"druid", "maxWait=1 queryTimeout=30 loginTimeout=7 transactionThresholdMillis=200", "queryTimeout=30s | connectTimeout=7s | slowTransaction=200ms", ""},
		{"druid", "maxWait=1 removeAbandonedTimeoutMillis=1500", "removeAbandoned=false | removeAbandonedTimeout=1.5s", ""},
		{"druid", "maxWait=1 poolPreparedStatements=false", "statementCache=off", ""},
		{"druid", "maxWait=1 poolPreparedStatements=false maxOpenPreparedStatements=20", "statementCache=safe | statementCacheSize=20", ""},
		{"druid", "maxWait=1 maxPoolPreparedStatementPerConnectionSize=-1", "statementCache=off | statementCacheSize=", ""},
		{"druid", "maxWait=1 filter.stat.log-slow-sql=true", "slowQuery=3s", ""},
		{"druid", "maxWait=1 filter.stat.log-slow-sql=false filter.stat.slow-sql-millis=9", "slowQuery=never", "not to be logged"},
		{"druid", `maxWait=1 connectionProperties=druid.stat.slowSqlMillis\\=50;druid.odd=1`, "slowQuery=50ms | options=", "druid.odd"},
		{"druid", "maxWait=1 timeBetweenLogStatsMillis=300000", "statistics=[5m] | logStatistics=true", ""},
		{"druid", "maxWait=1 initialSize=1 initExceptionThrow=true", "initialSync=true", ""},
		{"druid", "maxWait=1 defaultAutoCommit=false defaultReadOnly=true defaultTransactionIsolation=2", "readOnly=true | isolation=read-committed", "commits by itself"},
		{"druid", "maxWait=1 connectionTimeout=99", "maxWait=1ms | connectTimeout=5s", "no effect in Druid"},
		{"druid", "maxWait=1 password=hush-hush connectionProperties=config.decrypt=true;config.decrypt.key=hush-hush", "password= | options=", "encrypted"},
		{"druid", "maxWait=1 connection-init-sqls[0]=a;b connection-init-sqls[1]=c defaultCatalog=x`y", "initSQL=[USE `x``y` a;b c]", ""},

		{"tomcat", "maxActive=0", "maxActive=100 | minTotal=10 | initialSize=10 | maxWait=30s | sweep=5s | testOnBorrow=false", "not above zero"},
		{"tomcat", "maxTotal=30 maxWaitMillis=500", "maxActive=30 | maxWait=500ms", "as maxActive,as maxWait"},
		{"tomcat", "removeAbandoned=true removeAbandonedTimeout=0", "removeAbandoned=false", "no timeout"},
		{"tomcat", "timeBetweenEvictionRunsMillis=0 maxIdle=20 testWhileIdle=true", "maxIdle=20 | idleTimeout=never | testWhileIdle=false", "no eviction runs"},
		{"tomcat", "minEvictableIdleTimeMillis=0 maxIdle=2", "idleTimeout=never | maxIdle=10", "below minIdle"},
		{"tomcat", "testWhileIdle=true validationInterval=30000 validationQueryTimeout=4", "keepaliveTime=30s | validationTimeout=4s", ""},
		{"tomcat", "testOnBorrow=true validationInterval=0 suspectTimeout=0", "validationInterval=never | leakThreshold=never", ""},
		{"tomcat", "jdbcInterceptors=QueryTimeoutInterceptor;StatementCache(max=7,callable=true)", "queryTimeout=1s | statementCacheSize=7", "whole pool,callable"},
		{"tomcat", "defaultTransactionIsolation=NONE ignoreExceptionOnPreLoad=false", "isolation= | initialSync=true", ""},

		{"hikari", "connectionTimeout=0", "maxWait=24h | maxActive=10 | minIdle=10", "without end"},
		{"hikari", "minimumIdle=0 idleTimeout=0 maxLifetime=0", "minIdle=0 | idleTimeout=never | maxLifetime=never", ""},
		{"hikari", "minimumIdle=-1 maximumPoolSize=4", "minIdle=4", ""},
		{"hikari", "maxLifetime=1000 idleTimeout=1000", "maxLifetime=30m | idleTimeout=10m", "maxLifetime is 30m,idleTimeout is 10m"},
		{"hikari", "maxLifetime=60000 idleTimeout=59500", "maxLifetime=1m | idleTimeout=never", "too long"},
		{"hikari", "keepaliveTime=30_000 leakDetectionThreshold=2000", "testWhileIdle=true | keepaliveTime=30s | leakThreshold=2s", ""},
		{"hikari", "keepaliveTime=1800000 leakDetectionThreshold=1999", "testWhileIdle=false | leakThreshold=never", "too long,too short"},
		{"hikari", "maxLifetime=9223372036854775807 initializationFailTimeout=1", "maxLifetime=never | initialSync=true", ""},
		{"hikari", "maxLifetime=${SHOP_UNSET:-1} keepaliveTime=${SHOP_UNSET:0} idleTimeout=${SHOP_UNSET:20_000}", "maxLifetime=never | testWhileIdle=false | idleTimeout=20s", ""},
		{"hikari", "connectionTimeout=${SHOP_UNSET:2s} transactionIsolation=${SHOP_UNSET:TRANSACTION_SERIALIZABLE}", "maxWait=2s | isolation=serializable", ""},
		{"hikari", "autoCommit=true initializationFailTimeout=-1", "initialSync=false", ""},

		{"dbcp2", "maxWaitMillis=0", "maxWait=never | maxActive=8 | maxIdle=8 | idleTimeout=never", ""},
		{"dbcp2", "maxWait=0 maxActive=20", "maxWait=24h | maxActive=20 | maxIdle=8", "without end"},
		{"dbcp2", "maxWaitMillis=1 maxTotal=-1 maxIdle=-1", "maxActive=1000 | maxIdle=1000", "has a maximum"},
		{"dbcp2", "maxWaitMillis=1 maxIdle=0 minIdle=2", "maxIdle=0 | minIdle=0", "above the maximum"},
		{"dbcp2", "maxWaitMillis=1 timeBetweenEvictionRunsMillis=20000 testWhileIdle=true", "idleTimeout=30m | keepaliveTime=20s | sweep=20s", ""},
	} {
		t.Run(c.kind+" "+c.keys, func(t *testing.T) {
			o := converted(t, "a.properties", poolOf(c.kind, c.keys), convert.Options{})
			o.has(t, "a", c.want)
			o.notes(t, strings.FieldsFunc(c.notes, func(r rune) bool { return r == ',' })...)
		})
	}
}

func TestURLs(t *testing.T) {
	for _, c := range []struct{ url, want, note string }{
		{"jdbc:mysql://a,b/shop", "url=jdbc:mysql://a/shop | fallbackUrls=[jdbc:mysql://b/shop]", ""},
		{"jdbc:p6spy:mysql://db/shop?failOverReadOnly=false&amp;useSSL=false&", "url=jdbc:mysql://db/shop?useSSL=false", "failOverReadOnly"},
		{"jdbc:mysql://db/shop?createDatabaseIfNotExist=true", "url=jdbc:mysql://db/shop", "createDatabaseIfNotExist"},
		{"jdbc:mysql://db/shop?hush-hush", "url=jdbc:mysql://db/shop", "no value"},
		{"jdbc:postgresql://db/shop?ssl&currentSchema=a", "url=jdbc:postgresql://db/shop?ssl&currentSchema=a", ""},
		{"jdbc:sqlite:data/shop.db", "driver=sqlite | user=", "SQLite has no login"},
		{"${SHOP_URL:jdbc:log4jdbc:mysql://db:3306/shop?useUnicode=true}", "url=jdbc:mysql://db:3306/shop", "useUnicode"},
	} {
		t.Run(c.url, func(t *testing.T) {
			o := converted(t, "a.properties", "spring.datasource.username=shop\nspring.datasource.url="+c.url, convert.Options{})
			o.has(t, "default", c.want)
			o.notes(t, strings.FieldsFunc(c.note, func(rune) bool { return false })...)
		})
	}
}

func TestAPoolThatCannotBeTrustedIsLeftOut(t *testing.T) {
	for url, why := range map[string]string{
		"jdbc:mysql://db/shop?password=hush-hush&trustCertificateKeyStoreUrl=file:a.jks": "could weaken TLS",
		"jdbc:mysql:loadbalance://a,b/shop?password=hush-hush":                           "group",
		"jdbc:mysql://db/shop?password=hush-hush%zz":                                     "escape",
		"jdbc:mysql://shop:hush-hush/x@db/shop":                                          "url",
		`"jdbc:mysql://db/shop?password=hush-hush"`:                                      "in quotes",
		"jdbc:h2:mem:shop;PASSWORD=hush-hush":                                            "h2",
	} {
		result, err := convert.Convert("druid.properties", []byte("url="+url), convert.Options{})
		if notes := strings.Join(result.Notes, "\n"); err == nil || !strings.Contains(notes, why) || strings.Contains(notes, secret) {
			t.Errorf("%s: error %v, notes %q", url, err, notes)
		}
	}
}
