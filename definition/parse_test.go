package definition_test

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"

	. "github.com/goproxool/proxool/definition"
)

const anyURL = "postgres://h/db"

// onePool puts lines under pool a, from line 4 on.
func onePool(lines string) string {
	return "pools:\n  a:\n    url: " + anyURL + "\n    " + strings.ReplaceAll(lines, "\n", "\n    ") + "\n"
}

func load(t *testing.T, text string) Config {
	t.Helper()
	c, err := Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\nin\n%s", err, text)
	}
	return Config{Pools: c.Pools, Budgets: c.Budgets, Groups: c.Groups}
}

// refused returns the message, which must hold each of the pieces.
func refused(t *testing.T, text string, pieces ...string) string {
	t.Helper()
	_, err := Parse("f.yaml", []byte(text))
	return invalid(t, text, err, pieces...)
}

func invalid(t *testing.T, what string, err error, pieces ...string) string {
	t.Helper()
	if !errors.Is(err, ErrInvalid) {
		t.Errorf("%.300s\ngot %v, want ErrInvalid", what, err)
		return ""
	}
	for _, piece := range pieces {
		if !strings.Contains(err.Error(), piece) {
			t.Errorf("%.300s\n got %.500v\nwant %s", what, err, piece)
		}
	}
	return err.Error()
}

func samePools(t *testing.T, what string, got []Pool, want ...Pool) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s\n got %v\nwant %v", what, got, want)
	}
}

func inUTF16(order unicode.Endianness, text string) string {
	text, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return text
}

func TestValues(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	for _, c := range []struct {
		want Pool
		ways []string
	}{
		{Pool{MaxActive: 20}, []string{
			"maxActive: 20", "MAX_ACTIVE: '20'", `max-active: " 20 "`, "maxactive: 020", "maximum-connection-count: 20",
			"maximumPoolSize: 20", "max-pool-size: 20", "maxTotal: +20", "maxActive: 20.0", "maxActive: 20 # a comment",
		}},
		{Pool{MinIdle: 2}, []string{"prototype-count: 2", "minimum-idle: 2"}},
		{Pool{Driver: "pgx"}, []string{"driver: ' pgx '", "driver-class-name: pgx"}},
		{Pool{MinTotal: 2}, []string{"minimum-connection-count: 2"}},
		{Pool{MaxIdle: None}, []string{"maxIdle: 0", "maxIdle: none"}},
		{Pool{}, []string{"maxWaiters: -1", "phyMaxUseCount: -1", "maxUses: unlimited", "maxActive: default", "poolName: a", "initSQL: []", `user: ""`}},
		{Pool{MaxWait: 90 * s}, []string{
			"maxWait: 90s", "maxWait: 1m30s", "maxWait: 1.5m", "maxWait: 90 seconds", "maxWait: 1 min 30 sec", "maxWait: 90S",
			"maxWait: 90000", "maxWait: 90000.0", "connectionTimeout: '90000'", "maxWaitMillis: 90s",
		}},
		{Pool{MaxWait: Never}, []string{"maxWait: never"}},
		{Pool{ValidationTimeout: 3 * s}, []string{"validationQueryTimeout: 3", "validationTimeout: 3000"}},
		{Pool{ConnectTimeout: 3 * s}, []string{"loginTimeout: 3", "connectTimeout: 3000"}},
		{Pool{LeakThreshold: 3 * s}, []string{"suspectTimeout: 3", "leak-detection-threshold: 3000"}},
		{Pool{QueryTimeout: 3 * s}, []string{"queryTimeout: 3"}},
		{Pool{RemoveAbandonedTimeout: 3 * s}, []string{"removeAbandonedTimeout: 3", "removeAbandonedTimeoutMillis: 3000", "maximum-active-time: 3000\nremoveAbandoned: no"}},
		{Pool{RemoveAbandoned: true, RemoveAbandonedTimeout: 3 * s}, []string{"maximum-active-time: 3000"}},
		{Pool{MaxLifetime: 36 * time.Hour}, []string{"maxLifetime: 1d12h", "maximum-connection-lifetime: 129600000"}},
		{Pool{MaxLifetime: Never}, []string{"maxLifetime: never", "maxLifetime: off", "maxLifetime: 0", "maxAge: 0s", "phyTimeoutMillis: -1"}},
		{Pool{Sweep: "30s"}, []string{"sweep: 30 s", "house-keeping-sleep-time: 30000", "timeBetweenEvictionRunsMillis: 30000"}},
		{Pool{Sweep: "*/5 * * * *"}, []string{"sweep: '*/5 * * * *'"}},
		{Pool{TestOnBorrow: Off}, []string{"testOnBorrow: false", "test-before-use: 'No'", "testOnBorrow: off", "testOnBorrow: 0"}},
		{Pool{TestOnReturn: true, TestWhileIdle: On}, []string{"test-after-use: TRUE\nkeepAlive: yes"}},
		{Pool{Isolation: sql.LevelReadCommitted}, []string{
			"isolation: read committed", "transactionIsolation: TRANSACTION_READ_COMMITTED", "defaultTransactionIsolation: 2",
		}},
		{Pool{StatementCache: CacheOff, ResetSession: ResetNever}, []string{"statementCache: false\nresetSession: Never"}},
		{Pool{InitSQL: []string{"SET a = 1", "SET b = 2"}}, []string{"initSQL: [SET a = 1, SET b = 2]", "connectionInitSqls: SET a = 1; SET b = 2;"}},
		{Pool{InitSQL: []string{"SET a = ';'"}}, []string{"init_sql: SET a = ';'"}},
		{Pool{FatalCodes: []string{"08006", "1053"}}, []string{"fatalCodes: [08006, 1053]", "fatalCodes: 08006, 1053"}},
		{Pool{Statistics: []time.Duration{500 * ms, 24 * time.Hour}}, []string{"statistics: 500ms,1d", "statistics: [0.5s, 24h]"}},
		{Pool{Options: map[string]string{"a": "010", "B": "x=y"}}, []string{"options: {a: 010, B: x=y}", "connectionProperties: a=010; B=x=y"}},
		{Pool{Schedules: []Schedule{{Cron: "@daily", TimeZone: "UTC", MinIdle: new(0), MaxActive: new(3), Recycle: true}}}, []string{
			"schedules:\n- {cron: '@daily', time-zone: UTC, prototype-count: 0, MAX_ACTIVE: '3', recycle: yes}",
		}},
	} {
		c.want.Alias, c.want.URL = "a", anyURL
		for _, lines := range c.ways {
			samePools(t, lines, load(t, onePool(lines)).Pools, c.want)
		}
	}
}

func TestRefusedValues(t *testing.T) {
	for lines, want := range map[string]string{
		"maxActiv: 3":                         `f.yaml:4: pool "a": unknown key "maxActiv"; the nearest is maxActive`,
		"house-keeping-sleep: 3":              "the nearest is house-keeping-sleep-time",
		"maxActive: 1\nmaxActive: 1":          `f.yaml:5: pool "a": "maxActive" is given twice: also on line 4`,
		"maxActive: 1\nmax_pool_size: 2":      `f.yaml:5: pool "a": "max_pool_size" is given twice: line 4 has it as "maxActive"`,
		"options: {a: 1, a: 2}":               "given twice",
		"jmx: true":                           "no meaning outside the JVM",
		"alias: b":                            "its key under pools",
		"max-active: 0":                       `f.yaml:4: pool "a": max-active: "0" must be at least 1`,
		"maxActive: 1.5":                      "not a whole number",
		"maxActive: 1.000":                    "not a whole number",
		"user:\u00a0u\nminIdle: 1":            "non-breaking",
		"maxActive: 0x10":                     "not a whole number",
		"maxActive: 99999999999":              "out of range",
		"maxActive:":                          "has no value",
		"maxActive: [1]":                      "one value",
		"minIdle: -1":                         "cannot be negative",
		"prototype-count: 11":                 "prototype-count: 11 is above maxActive, which is 10",
		"sweep: 30":                           "needs a unit",
		"leakThreshold: 30":                   "needs a unit",
		"statistics: 30":                      "needs a unit",
		"maxWait: 1.5":                        "needs a unit",
		"maxWait: soon":                       "not a duration",
		"maxWait: 9999999999999999":           "too long",
		"maxWait: 0":                          "ambiguous",
		"maxWait: -1":                         "ambiguous",
		"maxWait: off":                        "ambiguous",
		"idleTimeout: -5s":                    "negative",
		"connectTimeout: never":               "cannot be switched off",
		"maximum-connection-lifetime: 0":      "does not switch it off",
		"minEvictableIdleTimeMillis: 0":       "does not switch it off",
		"failFast: maybe":                     "true or false",
		"pooler: session":                     "one of auto, none, transaction",
		"defaultTransactionIsolation: -1":     "one of read-uncommitted",
		"isolation: snapshot":                 "one of read-uncommitted",
		"connectionProperties: a":             "name=value",
		"schedules: {cron: x}":                "must be a list",
		"schedules:\n- {crn: x}":              `f.yaml:5: pool "a": schedules[0]: unknown key "crn"; the nearest is cron`,
		"schedules:\n- cron: x\n  maxIdle: 1": `f.yaml:5: pool "a": schedules[0].cron: not a cron expression`,
		"maxActive\u00a0: 1":                  "non-breaking",
	} {
		if got := refused(t, onePool(lines), want); strings.Contains(got, "\n") {
			t.Errorf("%s gives more than one problem:\n%s", lines, got)
		}
	}
}

func TestRefusedFiles(t *testing.T) {
	three := "pools:\n  a:\n    url: sqlite:a\n  b:\n    url: sqlite:b\n"
	for text, want := range map[string]string{
		"":                          "f.yaml: the file is empty",
		"# nothing\n---\n":          "the file is empty",
		"defaults: {}\n":            "defines nothing",
		"pools:\n":                  "pools: has no value",
		"pools:\n  a:\n":            `f.yaml:2: pool "a": has no value`,
		three + "groups:\n":         "groups: has no value",
		"pools:\n- url: sqlite:a\n": "must be a mapping",
		"just text":                 "must be a mapping",
		"pools:\n  a:\n    url: [mysql://h, ftp://h]":                          `f.yaml:3: pool "a": url: the URL's scheme`,
		"defaults:\n  url: [mysql://h, ftp://h]\npools: {a: {}}":               `f.yaml:2: pool "a": url: the URL's scheme`,
		"defaults:\n  fallbackUrls: ftp://h\n  url: mysql://h\npools: {a: {}}": `f.yaml:2: pool "a": fallbackUrls: the URL's scheme`,
		"pool: {}":                                      "the nearest is pools",
		three + "maxActive: 3\n":                        `f.yaml:6: "maxActive" is a pool's setting`,
		three + "  a:\n    url: sqlite:c\n":             `f.yaml:6: pools: "a" is given twice: also on line 2`,
		three + "---\n" + three:                         "f.yaml:7: a second YAML document",
		three + "   minIdle: 1\n    maxIdle: 1\n":       "f.yaml:6: did not find expected key; check the indentation",
		three + "\tminIdle: 1\n":                        "f.yaml:6: found a tab character",
		three + "    user: caf\xe9\n    pooler: none\n": "f.yaml:6: invalid trailing UTF-8 octet; save the file as UTF-8",
		three + "    password: *a\n":                    "f.yaml:6: a * refers to no anchor",
		"pools: {a: {url: ${URL}}}":                     "put quotes round a value that holds ${...}",
		"pools:\n  ${A}: {url: 'sqlite:a'}":             "holds a variable",
		"pools: {a: {url: [x, y], fallbackUrls: z}}":    "not both",
	} {
		refused(t, text, want)
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	got := refused(t, `defaults:
  minIdle: 5
budgets:
  shard: 0
pools:
  Orders:
    url: ftp://h/db
    max-active: 2
    maxWiat: 1s
  b:
    maxActive: few
groups:
  g: [b, b]
`)
	want := `f.yaml:2: pool "Orders": minIdle: 5 is above maxActive, which is 2
f.yaml:4: budget "shard": "0" must be at least 1
f.yaml:7: pool "Orders": url: no driver is built in for ftp URLs: name a database/sql driver, and give its own DSN
f.yaml:9: pool "Orders": unknown key "maxWiat"; the nearest is maxWait
f.yaml:10: pool "b": url: is required
f.yaml:11: pool "b": maxActive: "few" is not a whole number
f.yaml:13: group "g": member "b" is listed twice`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestInheritance(t *testing.T) {
	c := load(t, `$schema: proxool.schema.json
x-small: &small {max_active: 2, minIdle: 1}
x-slow: &slow {maxActive: 9, maxWait: 1m}
budgets:
  # none yet
DEFAULTS:
  maxActive: 7
  password: shared
  url: [postgres://a/db, postgres://b/db]
  options: {sslmode: require}
pools:
  Plain: {}
  plain: &own
    <<: [*small, *slow]
    prototype-count: 0
    url: postgres://c/db
    passwordFile: /p
    options: {a: b}
  007:
    <<: *own
    maxActive: default
    options: {}
groups:
  all: [Plain, 007]
`)
	samePools(t, "pools", c.Pools,
		Pool{Alias: "Plain", MaxActive: 7, Password: "shared", URL: "postgres://a/db", FallbackURLs: []string{"postgres://b/db"}, Options: map[string]string{"sslmode": "require"}},
		Pool{Alias: "plain", MaxActive: 2, MaxWait: time.Minute, PasswordFile: "/p", URL: "postgres://c/db", Options: map[string]string{"sslmode": "require", "a": "b"}},
		Pool{Alias: "007", MaxWait: time.Minute, PasswordFile: "/p", URL: "postgres://c/db"})
	if want := map[string][]string{"all": {"Plain", "007"}}; !reflect.DeepEqual(c.Groups, want) {
		t.Errorf("groups %v", c.Groups)
	}
}

// asSaved returns a text as several editors save it.
func asSaved(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"plain": text, "BOM": "\ufeff" + text, "CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16LE": inUTF16(unicode.LittleEndian, crlf), "UTF-16BE": inUTF16(unicode.BigEndian, text),
		"markers": "---\n" + text + "...\n---\n", "unended": strings.TrimSuffix(text, "\n"),
	}
}

func TestEncodings(t *testing.T) {
	for name, text := range asSaved(onePool("initSQL: |-\n  SELECT\n  1\npassword: pä密 ! 😀")) {
		samePools(t, name, load(t, text).Pools, Pool{Alias: "a", URL: anyURL, InitSQL: []string{"SELECT\n1"}, Password: "pä密 ! 😀"})
	}
	for _, text := range []string{onePool("user: é\npassword: ! word"), "pools: {é: {url: 'mysql://h', password: ! word}}\n"} {
		for _, saved := range asSaved(text) {
			refused(t, saved, "leading !")
		}
	}
}

func TestPasswordIsAsTypedOrRefused(t *testing.T) {
	for _, typed := range strings.Split(`0123|1e3|0x1F|1.10|1_000|0o7|+1|.inf|yes|Off|2001-01-01|12:30|default|never|<<|=|a#b|a:b|a  b|$a|a$$b|$(a)|a\n|a'b"|a!|-a|?a|a,b]`, "|") {
		if got := load(t, onePool("password: "+typed)).Pools[0].Password; got != typed {
			t.Errorf("password %s is read as %q", typed, got)
		}
	}
	for _, typed := range []string{
		"!QQQ", "!QQQ ZZZ", "! QQQ", "!\tQQQ", "!!QQQ", "!", "&QQQ", "&QQQ ZZZ", "*QQQ", "*", "#QQQ", "QQQ #ZZZ", "QQQ #", "null", "~", "NULL",
		"[QQQ]", "{QQQ}", "[QQQ", "@QQQ", "%QQQ", "`QQQ", ">QQQ", "|QQQ", "QQQ: ZZZ", "QQQ:", "- QQQ", `"QQQ`, `"QQQ"ZZZ`, ",QQQ",
	} {
		for _, key := range []string{"password: ", "options:\n  sslpassword: "} {
			if got := refused(t, onePool(key+typed)); strings.Contains(got, "QQQ") || strings.Contains(got, "ZZZ") {
				t.Errorf("the error for %s shows it: %s", typed, got)
			}
		}
		if got := load(t, onePool("password: '"+typed+"'")).Pools[0].Password; got != typed {
			t.Errorf("password '%s' is read as %q", typed, got)
		}
	}
	for _, text := range []string{
		onePool("password:QQQ\nuser: u"), onePool("password:QQQ: x"), onePool("password: a${QQQ"), onePool("password: a${xQQQ}"),
		onePool("password: |\n  QQQ"), "pools: {a: {url: 'mysql://h', password: a,QQQ}}", "pools: {a: {password:QQQ}}",
	} {
		if got := refused(t, text); strings.Contains(got, "QQQ") {
			t.Errorf("the error shows the password: %s", got)
		}
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("AWKWARD", "a: [b #${SIZE}\n'")
	t.Setenv("SIZE", "20")
	t.Setenv("EMPTY", "")
	for written, want := range map[string]string{
		"${AWKWARD}": "a: [b #${SIZE}\n'", "'${SIZE}-${SIZE}'": "20-20", "${SIZE:-x}": "20", "${EMPTY}": "", "${EMPTY:-x}": "x",
		"${PROXOOL_UNSET:-a://b:1}": "a://b:1", "${PROXOOL_UNSET:-}": "", "$${SIZE}": "${SIZE}", "$SIZE": "$SIZE", "x # ${PROXOOL_UNSET}": "x",
	} {
		got := load(t, onePool("maxActive: ${SIZE}\npassword: "+written)).Pools
		samePools(t, written, got, Pool{Alias: "a", URL: anyURL, MaxActive: 20, Password: want})
	}
	for lines, want := range map[string]string{
		"password: ${PROXOOL_UNSET}": `f.yaml:4: pool "a": password: environment variable PROXOOL_UNSET is not set`,
		"user: ${SIZE:20}":           "${NAME:-default}",
		"user: ${A:-${SIZE}}":        "not nested",
		"user: ${match}":             "only for a template",
		"maxActive: ${EMPTY}":        "not a whole number",
	} {
		refused(t, onePool(lines), want)
	}
}

func TestReadFromPathAndFS(t *testing.T) {
	dir, text := t.TempDir(), []byte(onePool("passwordFile: secrets/a"))
	if err := os.WriteFile(filepath.Join(dir, "p.yaml"), text, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	c, err := ReadFile("p.yaml")
	if err != nil || c.Pools[0].PasswordFile != filepath.Join(dir, "secrets", "a") {
		t.Errorf("ReadFile: %v, %v", c, err)
	}
	fsys := fstest.MapFS{"p.yaml": {Data: text}, "bad.yaml": {Data: []byte(onePool("x: 1"))}}
	if c, err = ReadFS(fsys, "p.yaml"); err != nil || c.Pools[0].PasswordFile != "secrets/a" {
		t.Errorf("ReadFS: %v, %v", c, err)
	}
	_, err = ReadFS(fsys, "bad.yaml")
	invalid(t, "ReadFS", err, "bad.yaml:4:")
	if _, err = ReadFile("absent.yaml"); !errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrInvalid) {
		t.Errorf("a missing file gives %v", err)
	}
}
