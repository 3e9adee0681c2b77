// Package cli_test runs the proxool command against real servers.
package cli_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/internal/e2e/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// command is the path of the built program.
type command string

func build(t *testing.T) command {
	path := filepath.Join(t.TempDir(), "proxool")
	// Built as this test was, so that the build cache serves and races are found.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", race), "-ldflags=-s -w", "-o", path, "./cmd/proxool")
	cmd.Dir = "../../.."
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return command(path)
}

type result struct {
	code     int
	out, err string
}

// on prepares a run on a file with the given name and text.
func (c command) on(t *testing.T, verb, name, text string, args ...string) (cmd *exec.Cmd, wait func() result) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	cmd = exec.CommandContext(t.Context(), string(c), append([]string{verb, path}, args...)...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, func() result {
		_ = cmd.Wait() // the status is in the result
		return result{cmd.ProcessState.ExitCode(), out.String(), errs.String()}
	}
}

func (c command) ping(t *testing.T, text string, args ...string) result {
	_, wait := c.on(t, "ping", "pools.yaml", text, args...)
	return wait()
}

// is checks the exit status, and that the output and then the errors match the patterns in order.
func (r result) is(t *testing.T, code int, patterns ...string) {
	t.Helper()
	if r.code != code || !regexp.MustCompile(strings.Join(patterns, `(?s:.*)`)).MatchString(r.out+r.err) {
		t.Errorf("want status %d and %q; got %d\n%s%s", code, patterns, r.code, r.out, r.err)
	}
}

// row matches a pool's line in the table.
func row(alias string, needs, limit int, fits string) string {
	return fmt.Sprintf(`\n%s +ok +[\d.]+ms +[\d.]+ms +(PostgreSQL|MariaDB|MySQL) \d+\.\S+ +%d +%d +%s\b`, alias, needs, limit, fits)
}

// serverLimit is the test bed's max_connections, less PostgreSQL's reserved ones.
var serverLimit = map[testbed.Kind]int{testbed.Postgres: 297, testbed.MySQL: 300}

func TestCommand(t *testing.T) {
	c := build(t)
	for name, test := range map[string]func(command, *testing.T, *testbed.Database){
		"maximums add up for each server": command.maximumsAddUp,
		"templates and groups":            command.templatesAndGroups,
		"a user's own limit":              command.userLimit,
		"failures show no password":       command.failures,
		"a converted file connects":       command.converted,
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Each(t, func(t *testing.T, db *testbed.Database) { test(c, t, db) })
		})
	}
	t.Run("pools are tried side by side", c.sideBySide)
	t.Run("two servers, pgx and a pooler", c.mixed)
}

func (c command) maximumsAddUp(t *testing.T, db *testbed.Database) {
	limit := serverLimit[db.Kind]
	// The proxy gives the same server another address.
	text := fmt.Sprintf(`
budgets: {shared: 50}
pools:
  a: {url: %[1]q, maxActive: 100, minIdle: 40}
  b: {url: %[2]q, maxActive: 5, schedules: [{cron: 0 3 29 2 *, maxActive: MOST}]}
  c: {url: %[1]q, maxActive: 40, budget: shared}
  d: {url: %[1]q, maxActive: 40, budget: shared}
`, db.URL(), db.Via(testbed.NewProxy(t, db.Addr).Addr).URL())
	full, over := strings.Replace(text, "MOST", fmt.Sprint(limit-150), 1), strings.Replace(text, "MOST", fmt.Sprint(limit-149), 1)

	c.ping(t, full, "-strict").is(t, 0, row("a", limit, limit, "yes"), row("b", limit, limit, "yes"), row("d", limit, limit, "yes"))
	c.ping(t, full, "a").is(t, 0, row("a", 150, limit, "yes")+"\n$")
	c.ping(t, over).is(t, 0, row("a", limit+1, limit, "NO"), "max_connections")
	c.ping(t, over, "-strict").is(t, 1, row("c", limit+1, limit, "NO"))
	db.WaitSessions(t, 0)
}

func (c command) templatesAndGroups(t *testing.T, db *testbed.Database) {
	limit := serverLimit[db.Kind]
	url := strings.Replace(db.Sibling(t, "_eu").URL(), "_eu", "_${match}", 1)
	text := fmt.Sprintf("budgets: {shard: 80}\ngroups: {both: [main, t-eu]}\npools:\n  main: {url: %q}\n  t-*: {url: %q, ", db.URL(), url)

	c.ping(t, text+"budget: shard}", "both").is(t, 0, row("main", 90, limit, "yes"), row("t-eu", 90, limit, "yes"))
	c.ping(t, text+"maxPools: 50}", "main").is(t, 0, row("main", 510, limit, "NO"))
	c.ping(t, text+"budget: shard}", "t-us", "t-eu").is(t, 1, "t-us +FAILED", row("t-eu", 90, limit, "yes"), db.Name+"_us")
}

func (c command) userLimit(t *testing.T, db *testbed.Database) {
	alter := map[testbed.Kind]string{testbed.Postgres: "ALTER ROLE %s CONNECTION LIMIT 15", testbed.MySQL: "ALTER USER %s WITH MAX_USER_CONNECTIONS 15"}
	if _, err := db.Server.Admin().Exec(fmt.Sprintf(alter[db.Kind], db.User)); err != nil {
		t.Fatal(err)
	}
	c.ping(t, fmt.Sprintf("pools: {a: {url: %q}, b: {url: %[1]q}}", db.URL())).is(t, 0, row("b", 20, 15, "NO"), db.User)
}

func (c command) failures(t *testing.T, db *testbed.Database) {
	const wrong = "hush-hush"
	refusing, hanging := testbed.NewProxy(t, db.Addr), testbed.NewProxy(t, db.Addr)
	refusing.Refuse()
	hanging.Hang()
	r := c.ping(t, fmt.Sprintf(`
pools:
  wrong: {url: %q}
  refused: {url: %q}
  hung: {url: %q, connectTimeout: 100ms}
  fallback: {url: [%[2]q, %[4]q]}
`, db.WithPassword(wrong).URL(), db.Via(refusing.Addr).URL(), db.Via(hanging.Addr).URL(), db.URL()))
	r.is(t, 1, "wrong +FAILED", "refused +FAILED", "hung +FAILED", "fallback +ok",
		`"wrong".*(authentication failed|Access denied)`, `"refused".*connection refused`, `"hung".*connectTimeout`)
	if all := r.out + r.err; strings.Contains(all, wrong) || strings.Contains(all, db.Password) {
		t.Errorf("a password is shown:\n%s", all)
	}
}

func (c command) converted(t *testing.T, db *testbed.Database) {
	host, port, _ := net.SplitHostPort(db.Addr)
	t.Setenv("DB_PORT", port)
	t.Setenv("DB_PASSWORD", db.Password)
	db.Exec(t, "CREATE TABLE only_here (n int)")
	rest := map[testbed.Kind]string{
		testbed.Postgres: "postgresql://%s:${db.port}/%s?stringtype=unspecified&ApplicationName=shop\nspring.datasource.hikari.schema=public",
		testbed.MySQL: "mysql://%s:${db.port}/?useUnicode=true&characterEncoding=utf8&serverTimezone=GMT%%2B8&useSSL=false" +
			"&zeroDateTimeBehavior=convertToNull&createDatabaseIfNotExist=true\nspring.datasource.hikari.catalog=%s",
	}
	_, wait := c.on(t, "convert", "application.properties", "spring.datasource.url=jdbc:"+fmt.Sprintf(rest[db.Kind], host, db.Name)+`
spring.datasource.username=`+db.User+`
spring.datasource.password=${DB_PASSWORD}
spring.datasource.hikari.maximum-pool-size=7
spring.datasource.hikari.connection-test-query=SELECT n FROM only_here
spring.datasource.hikari.transaction-isolation=TRANSACTION_SERIALIZABLE`)
	c.ping(t, wait().out).is(t, 0, row("default", 7, serverLimit[db.Kind], "yes"))
}

// sideBySide holds the dials up, so that they can be counted.
func (c command) sideBySide(t *testing.T) {
	db := testbed.New(t, testbed.Postgres)
	proxy := testbed.NewProxy(t, db.Addr)
	proxy.Hang()
	text := fmt.Sprintf("defaults: {url: %q, connectTimeout: 5m}\npools: {a: {}, b: {}, c: {}, d: {}, e: {}}", db.Via(proxy.Addr).URL())
	cmd, wait := c.on(t, "ping", "pools.yaml", text, "-parallel=3")
	testbed.Eventually(t, time.Minute, "three dials", func() bool { return proxy.Accepted() >= 3 })
	time.Sleep(50 * time.Millisecond) // for a fourth, which must not come
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if wait(); proxy.Accepted() != 3 {
		t.Errorf("%d dials at one time, want 3", proxy.Accepted())
	}
}

func (c command) mixed(t *testing.T) {
	pg, my := testbed.New(t, testbed.Postgres), testbed.New(t, testbed.MySQL)
	c.ping(t, fmt.Sprintf(`
pools:
  pgx: {driver: pgx, url: %q, maxActive: 200, options: {default_query_exec_mode: exec}}
  pooled: {url: %[1]q, maxActive: 5000, pooler: transaction}
  my: {url: %[2]q, maxActive: 250}
`, pg.URL(), my.URL()), "-strict").is(t, 0, row("pgx", 200, 297, "yes"), `pooled +ok .* - +- +-`, row("my", 250, 300, "yes"))
}
