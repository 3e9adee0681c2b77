package main

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/definition"
)

const secret = "hush-hush"

type result struct {
	code     int
	out, err string
}

func proxool(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var out, err strings.Builder
	code := run(t.Context(), console{strings.NewReader(stdin), &out, &err}, args)
	return result{code, out.String(), err.String()}
}

// is checks the exit status, and that each output matches its pattern, or is empty if that is.
func (r result) is(t *testing.T, code int, out, err string) {
	t.Helper()
	matches := func(pattern, text string) bool {
		return (pattern != "" || text == "") && regexp.MustCompile("(?s)"+pattern).MatchString(text)
	}
	if r.code != code || !matches(out, r.out) || !matches(err, r.err) || strings.Contains(r.out+r.err, secret) {
		t.Errorf("want status %d, output %q and errors %q; got %d\n%s\n%s", code, out, err, r.code, r.out, r.err)
	}
}

// file writes text to a new folder, for which DIR stands in it.
func file(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "pools.yaml")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "DIR", filepath.ToSlash(dir))), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommandLine(t *testing.T) {
	for _, c := range []struct {
		args     string
		code     int
		out, err string
	}{
		{"", 2, "", "check.*ping.*convert"},
		{"help", 0, "check.*ping.*convert", ""},
		{"--help", 0, "check.*ping.*convert", ""},
		{"help ping", 0, "usage: proxool ping.*-parallel", ""},
		{"check -h", 0, "usage: proxool check.*-json", ""},
		{"help nothing", 2, "", "unknown command"},
		{"nothing", 2, "", "unknown command"},
		{"check", 2, "", "no file.*usage: proxool check"},
		{"check -nothing a", 2, "", "not defined: -nothing"},
		{"ping", 2, "", "usage: proxool ping"},
		{"ping -parallel 0 a", 2, "", "above zero"},
		{"convert a b", 2, "", "one file"},
		{"convert -format ini a", 2, "", "-format"},
		{"check missing.yaml", 1, "", "missing.yaml"},
		{"check -- a -json", 1, "", "open a"},
		{"ping missing.yaml", 1, "", "missing.yaml"},
		{"convert missing.xml", 1, "", "missing.xml"},
	} {
		t.Run(c.args, func(t *testing.T) { proxool(t, "", strings.Fields(c.args)...).is(t, c.code, c.out, c.err) })
	}
}

func TestCheckPrintsEffectiveSettingsWithoutDialling(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	t.Setenv("SHOP_PASSWORD", secret)
	path := file(t, `
defaults: {maxWait: 5s}
budgets: {shard: 30}
pools:
  orders:
    url: postgres://shop:hush-hush@`+listener.Addr().String()+`/orders
    maximum-connection-count: 20
    minIdle: 2
    initialSync: true
    filters: [audit]
    budget: shard
    schedules: [{cron: 0 8 * * *, timeZone: Asia/Tokyo, maxActive: 25}]
  tenant-*: {driver: pgx, url: 'postgres://db.invalid/${match}', password: '${SHOP_PASSWORD}'}
  scratch: {url: 'sqlite::memory:'}
groups: {all: [orders, tenant-1]}`)

	proxool(t, "", "check", path).is(t, 0, `orders:\n    driver: postgres.*maxActive: 20.*initialSync: true.*maxWait: 5s.*groups:`, "")
	r := proxool(t, "", "check", path, "--json")
	r.is(t, 0, "^{", "")
	var got struct{ Pools map[string]map[string]any }
	if err := json.Unmarshal([]byte(r.out), &got); err != nil {
		t.Fatal(err)
	}
	if p := got.Pools; p["orders"]["driver"] != "postgres" || p["orders"]["maxActive"] != 20.0 || p["orders"]["maxLifetime"] != "30m" ||
		p["tenant-*"]["driver"] != "pgx" || p["scratch"]["maxActive"] != 1.0 {
		t.Errorf("got %s", r.out)
	}
	_ = listener.SetDeadline(time.Now().Add(10 * time.Millisecond))
	if _, err := listener.Accept(); err == nil {
		t.Error("check dialled")
	}
}

func TestCheckFindsWhatTheManagerWould(t *testing.T) {
	for text, why := range map[string]string{
		"pools: {a: {url: 'sqlite:a', password: hush-hush, maxActiv: 1}}": `pools.yaml:1:.*maxActive`,
		"pools: {a: {url: 'sqlite:a', budget: shard}}":                    `pools.yaml.*"shard"`,
		"pools: {a: {url: 'sqlite:a'}}\ngroups: {g: [a, b]}":              `no pool is called "b"`,
		"pools: {a: {driver: postgress, url: 'a:hush-hush@b'}}":           `"postgress" is unknown.*-driver postgress`,
		"pools: {a: {url: '${SHOP_UNSET}'}}":                              `SHOP_UNSET`,
	} {
		proxool(t, "", "check", "-json", file(t, text)).is(t, 1, "", why)
	}
	proxool(t, "", "check", "-driver", "oracle", file(t, "pools: {a: {driver: oracle, url: 'oracle://a:hush-hush@b/c'}}")).is(t, 0, "driver: oracle", "")
}

func TestFilesAddUp(t *testing.T) {
	budgets, pools := file(t, "budgets: {shard: 5}"), file(t, "pools: {a: {url: 'sqlite:DIR/a.db', budget: shard}}")
	proxool(t, "", "check", budgets, pools).is(t, 0, "shard: 5.*budget: shard", "")
	proxool(t, "", "check", budgets, pools, file(t, "pools: {a: {url: 'sqlite:b'}}")).is(t, 1, "", "already defined")
	proxool(t, "", "ping", "-with", budgets, pools).is(t, 0, "a +ok", "")
}

func TestConvertedFilesPassCheck(t *testing.T) {
	paths, err := filepath.Glob("../../internal/convert/testdata/*.*")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, path := range paths {
		r := proxool(t, "", "convert", path)
		if r.code != 0 || strings.Contains(r.err, secret) {
			t.Fatalf("%s: %+v", path, r)
		}
		proxool(t, "", "check", file(t, r.out)).is(t, 0, "maxActive", "")
	}
}

func TestConvertFlagsAndNotes(t *testing.T) {
	const text = "spring.profiles: prod\nspring.datasource: {url: 'jdbc:mysql://db/a', username: ma\xf1ana, druid.filters: wall}"
	proxool(t, text, "convert", "-format", "yaml", "-encoding", "latin1", "-profile", "eu,prod", "-").is(t, 0, "  default:.*mañana", "-: spring.*wall")
	proxool(t, "url=jdbc:oracle:thin:a/hush-hush@db", "convert", "-format=properties", "-").is(t, 1, "", "oracle.*no pool could")
}

func TestPingSQLite(t *testing.T) {
	path := file(t, `
pools:
  orders: {url: 'sqlite:DIR/orders.db', minIdle: 3, filters: [audit], validationQuery: SELECT 1}
  cgo: {driver: sqlite3, url: ':memory:'}
  t-*: {url: 'sqlite:DIR/missing/${match}.db'}
  t-eu-*: {url: 'sqlite:DIR/${match}.db'}
groups: {all: [orders, t-eu-1]}`)
	const row = ` +ok +[\d.]+ms +[\d.]+ms +SQLite 3\.[\d.]+ +- +- +-\n`
	proxool(t, "", "ping", path).is(t, 0, "^POOL[^\n]*\norders"+row+"cgo"+row+"t-eu-1"+row+"$", `"t-\*" is a template`)
	proxool(t, "", "ping", "-parallel=1", path, "all", "orders", "t-eu-2").is(t, 0, "FITS\norders"+row+"t-eu-1"+row+"t-eu-2"+row+"$", "")
	proxool(t, "", "ping", path, "t-1", "orders").is(t, 1, "t-1 +FAILED.*orders"+row, `"t-1".*unable to open`)
	proxool(t, "", "ping", path, "ordres").is(t, 1, "", `unknown alias "ordres".*"orders"`)
	proxool(t, "", "ping", path, "t-*").is(t, 1, "", "such as t-1")
	proxool(t, "", "ping", path, "t-../x").is(t, 1, "", "letters, digits")
}

func TestPingFailures(t *testing.T) {
	for text, why := range map[string]string{
		"{url: 'sqlite:DIR/pools.yaml'}":                         "not a database",
		"{url: 'sqlite::memory:', validationQuery: SELECT nope}": "validationQuery.*nope",
		"{url: 'sqlite::memory:', initSQL: SELECT nope}":         "nope",
		"{driver: oracle, url: 'oracle://a:hush-hush@b/c'}":      "not part of this command",
	} {
		proxool(t, "", "ping", file(t, "pools: {a: "+text+"}")).is(t, 1, "a +FAILED", why)
	}
	proxool(t, "", "ping", file(t, "pools: {}")).is(t, 1, "", "no pool")
}

func TestYAMLInPartsIsTheWhole(t *testing.T) {
	pools := []definition.Pool{
		{Alias: "a", URL: "sqlite:a.db", InitSQL: []string{"SELECT\n1\n\n"}},
		{Alias: "tenant-*", URL: "sqlite:${match}.db", Budget: "main"},
		{Alias: "123", URL: "sqlite:c.db", Filters: []string{"two\nlines\n\n"}},
	}
	for n := range len(pools) + 1 {
		config := definition.Config{Pools: pools[:n], Budgets: map[string]int{"main": 5}, Groups: map[string][]string{"all": {"a"}}}
		var got, want strings.Builder
		whole := yaml.NewEncoder(&want)
		whole.SetIndent(2)
		if err := errors.Join(printYAML(&got, config), whole.Encode(config)); err != nil || got.String() != want.String() {
			t.Errorf("%d pools: %v\n%s\nwant\n%s", n, err, &got, &want)
		}
	}
}
