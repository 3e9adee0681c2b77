package convert_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/convert"
)

// secret is the password in the samples that must appear in no note.
const secret = "hush-hush"

// outcome is a conversion as the loader reads it.
type outcome struct {
	convert.Result
	aliases []string
	pools   map[string]definition.Pool // effective
}

func converted(t *testing.T, name, text string, opts convert.Options) outcome {
	t.Helper()
	result, err := convert.Convert(name, []byte(text), opts)
	if err != nil {
		t.Fatalf("%v\n%s", err, strings.Join(result.Notes, "\n"))
	}
	cfg, err := definition.Parse("converted", result.YAML)
	if err != nil {
		t.Fatalf("%v\n%s", err, result.YAML)
	}
	if notes := strings.Join(result.Notes, "\n"); strings.Contains(notes, secret) {
		t.Errorf("the notes hold a password:\n%s", notes)
	}
	o := outcome{Result: result, pools: map[string]definition.Pool{}}
	for _, p := range cfg.Pools {
		o.aliases, o.pools[p.Alias] = append(o.aliases, p.Alias), p.Effective()
	}
	return o
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// has checks effective settings, given as "name=value | name=value". One that is unset is empty.
func (o outcome) has(t *testing.T, alias, want string) {
	t.Helper()
	p, ok := o.pools[alias]
	if !ok {
		t.Fatalf("no pool %q among %q", alias, o.aliases)
	}
	var got map[string]any
	if data, err := json.Marshal(p); err != nil || json.Unmarshal(data, &got) != nil {
		t.Fatalf("cannot list the settings: %v", err)
	}
	got["password"] = p.Password
	for pair := range strings.SplitSeq(want, "|") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if text := strings.TrimPrefix(fmt.Sprint(got[name]), "<nil>"); text != value {
			t.Errorf("%s: %s is %q, want %q", alias, name, text, value)
		}
	}
}

// notes checks that there is exactly one note for each fragment.
func (o outcome) notes(t *testing.T, fragments ...string) {
	t.Helper()
	left := slices.Clone(o.Notes)
	for _, fragment := range fragments {
		if i := slices.IndexFunc(left, func(note string) bool { return strings.Contains(note, fragment) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else {
			t.Errorf("no note says %q", fragment)
		}
	}
	for _, note := range left {
		t.Errorf("unexpected note: %s", note)
	}
}

var samples = []struct {
	file  string
	pools [][2]string
	notes []string
}{
	{"proxool.xml", [][2]string{
		{"orders", `driver=mysql | url=jdbc:mysql://db.example:3306/orders?serverTimezone=GMT%2B8 | user=shop | password=0123 |
			options=map[allowMultiQueries:true] | maxActive=40 | minTotal=4 | minIdle=2 | maxDials=20 | sweep=1m30s |
			validationQuery=select CURRENT_DATE | testWhileIdle=true | keepaliveTime=1m30s | testOnBorrow=true | testOnConnect=true |
			validationInterval=never | removeAbandonedTimeout=10m | fatalMessages=[Broken pipe Connection reset] |
			statistics=[15s 10m 24h] | logStatistics=true`},
		{"reports", `driver=postgres | maxActive=15 | minIdle=0 | maxWait=never | maxDials=10 | sweep=30s | maxLifetime=4h |
			idleTimeout=never | testOnBorrow=false | testWhileIdle=false | removeAbandoned=true | removeAbandonedTimeout=5m`},
	}, []string{"useUnicode, characterEncoding", "ledger: the pool is left out: no driver is built in for oracle", "orders.jmx"}},

	{"proxool.properties", [][2]string{
		{"orders", "url=jdbc:mysql://db.example/orders?useSSL=false | user=shop | password=a${b}c | maxActive=25 | sweep=40s"},
		{"reports", "user=analyst | password= | options=map[ApplicationName:reports] | maxLifetime=5h | maxActive=15"},
	}, []string{"autoReconnect", "jdbc-3.proxool.verbose"}},

	{"application-druid.yml", [][2]string{
		{"master", `url=jdbc:mysql://db.example:3306/shop?useSSL=true&serverTimezone=GMT%2B8 | password=hush-hush | maxActive=20 |
			minTotal=10 | minIdle=0 | initialSize=5 | maxWait=1m | connectTimeout=30s | sweep=45s | idleTimeout=5m | maxLifetime=never |
			testOnBorrow=true | validationInterval=45s | testWhileIdle=false | validationTimeout=3s | sqlStatistics=true | slowQuery=1s`},
		{"reports", "url=jdbc:mysql:///reports | user=analyst | password= | maxActive=4 | minTotal=4 | initialSize=4 | maxWait=1m"},
	}, []string{"zeroDateTimeBehavior", "TLS", "min-idle", "initialSize", "socketTimeout", "maxEvictableIdleTimeMillis", "statViewServlet", "filter.wall"}},

	{"application.yml", [][2]string{
		{"orders", `url=jdbc:postgresql://localhost:5432/orders | user=shop | password= | maxActive=12 | minIdle=12 | maxWait=3s |
			options=map[ApplicationName:shop currentSchema:sales] | isolation=repeatable-read | leakThreshold=20s |
			idleTimeout=10m | maxLifetime=30m | validationTimeout=5s | testOnBorrow=true | validationInterval=500ms | testWhileIdle=false`},
	}, []string{`"prod" is not applied`, "reWriteBatchedInserts"}},

	{"dynamic.yml", [][2]string{
		{"orders", "password=!hush | maxActive=30 | minIdle=5 | maxWait=30s"},
		{"Stock_EU", "driver=mysql | url=jdbc:mariadb://db.example/stock | password=!hush | maxActive=3 | minIdle=3"},
		{"audit", "driver=postgres | maxActive=8 | initialSize=2 | minIdle=0 | maxWait=24h | password="},
	}, []string{"min-idle", "audit: a borrow cannot wait without end", "sqlserver", "primary"}},

	{"application.properties", [][2]string{
		{"orders", "url=jdbc:mysql://db.example/orders | maxActive=16 | minIdle=16 | maxWait=30s"},
		{"stock", `user= | password= | maxActive=6 | minTotal=6 | initialSize=6 | maxWait=10s | initSQL=[SET TIME ZONE 'UTC'] | testOnBorrow=false |
			testWhileIdle=true | keepaliveTime=5s | idleTimeout=1m | maxLifetime=never | removeAbandoned=true | removeAbandonedTimeout=1m`},
	}, nil},

	{"context.xml", [][2]string{
		{"orders", `url=jdbc:mysql://db.example:3306/orders?useSSL=false | password=a<b&c | maxActive=50 | maxIdle=50 | minTotal=5 |
			initialSize=10 | maxWait=30s | testOnBorrow=true | validationInterval=30s | maxLifetime=1h | leakThreshold=30s |
			removeAbandonedTimeout=1m | queryTimeout=20s | slowQuery=500ms | sqlStatistics=true`},
		{"stock", `url=jdbc:postgresql://db.example/stock | maxActive=100 | maxIdle=30 | initialSize=0 | maxWait=10s | testOnBorrow=true |
			validationInterval=never | idleTimeout=never | removeAbandoned=true | removeAbandonedTimeout=1m30s`},
	}, []string{"rewriteBatchedStatements", "maxIdle", "Audit", "jmxEnabled"}},

	{"druid.properties", [][2]string{
		{"default", `url=jdbc:mysql://127.0.0.1/shop | password=hush-hush | options=map[connectTimeout:2000] | maxActive=8 | maxIdle=8 | minTotal=3 |
			maxWait=24h | initSQL=[SET NAMES utf8mb4 SET time_zone = '+08:00'] | testWhileIdle=true | keepaliveTime=2m | idleTimeout=30m |
			removeAbandoned=true | removeAbandonedTimeout=3m | statementCacheSize=10 | sqlStatistics=true | slowQuery=5s`},
	}, []string{"characterEncoding", "without end", "wall", "maxIdle: not carried over: it has no effect in Druid"}},
}

func TestSamples(t *testing.T) {
	for _, s := range samples {
		t.Run(s.file, func(t *testing.T) {
			o := converted(t, s.file, sample(t, s.file), convert.Options{})
			var aliases []string
			for _, p := range s.pools {
				o.has(t, p[0], p[1])
				aliases = append(aliases, p[0])
			}
			if !slices.Equal(o.aliases, aliases) {
				t.Errorf("pools %q, want %q", o.aliases, aliases)
			}
			o.notes(t, s.notes...)
		})
	}
}

func TestOutputIsTidy(t *testing.T) {
	o := converted(t, "a.properties", `spring.datasource.url=jdbc:postgresql://db/shop
spring.datasource.password=pw
spring.datasource.hikari.connection-init-sql=SET x = 1
spring.datasource.hikari.connection-timeout=${WAIT:90000}`, convert.Options{})
	const want = `pools:
  # From HikariCP: spring.datasource
  default:
    url: jdbc:postgresql://db/shop
    password: 'pw'
    minIdle: 10
    maxWait: ${WAIT:-90000}ms
    initSQL:
      - SET x = 1
    testWhileIdle: false
    validationTimeout: 5s
`
	if string(o.YAML) != want {
		t.Errorf("got\n%s", o.YAML)
	}
}
