package convert

import (
	"regexp"
	"strings"
	"time"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/settings"
)

// This file has what the table cannot say: where a Java pool means something else by a setting than we do.

var (
	on       = value{n: 1}
	off      = value{}
	timerOff = value{n: never}

	lowerName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

// copyOf returns a setting's value, for another that follows it.
func (p *pool) copyOf(name string) value {
	v := p.values[name]
	v.from = nil
	return v
}

// readSession reads the session defaults that several pools have.
func (p *pool) readSession() {
	if auto, from := p.flag(true, "defaultAutoCommit", "autoCommit"); !auto {
		p.note(from, "not carried over: outside a transaction, each statement commits by itself")
	}
	if n, _ := p.take("defaultSchema", "schema"); n != nil && p.family == dsn.Postgres && p.kind&(settings.Hikari|settings.DBCP) != 0 &&
		!n.isList() && !strings.Contains(n.value, ".sql") { // Spring's own "schema" names scripts
		schema := p.text(n)
		if !lowerName.MatchString(p.sample(schema)) && !p.isOpen(schema) {
			schema = `"` + strings.ReplaceAll(schema, `"`, `""`) + `"`
		}
		p.options = append(p.options, option{"currentSchema", schema, n})
	} else if n != nil {
		p.note(n, "not carried over: it is not a PostgreSQL pool's default schema")
	}
	if n, _ := p.take("defaultCatalog", "catalog"); n != nil && p.family == dsn.MySQL {
		use := "USE `" + strings.ReplaceAll(p.text(n), "`", "``") + "`"
		p.values["initSQL"] = value{list: append([]string{use}, p.values["initSQL"].list...), from: n}
	} else if n != nil {
		p.note(n, "not carried over: name the database in the URL")
	}
}

// atNextSweep is for the timers whose zero is not "off", but "at once".
func (p *pool) atNextSweep(names ...string) {
	for _, name := range names {
		if p.n(name) <= 0 && p.n("sweep") > 0 {
			p.correct(name, p.copyOf("sweep"), "runs out at the next sweep")
		}
	}
}

// positive puts the Java pool's default in place of a number that it would refuse or replace.
func (p *pool) positive(name string, otherwise int64) {
	if p.n(name) <= 0 {
		p.correct(name, value{n: otherwise}, "is not above zero")
	}
}

func (p *pool) proxool() {
	p.positive("maxActive", 15)
	p.positive("sweep", int64(30*time.Second))
	p.set("maxWait", timerOff)
	p.set("idleTimeout", timerOff)
	p.set("removeAbandoned", on)
	p.atNextSweep("maxLifetime", "removeAbandonedTimeout")

	hasTest := p.values["validationQuery"].text != ""
	if p.set("testWhileIdle", switched(hasTest)); hasTest {
		p.set("keepaliveTime", p.copyOf("sweep"))
	}
	if p.on("testOnBorrow") {
		p.set("validationInterval", timerOff)
		p.set("testOnConnect", on)
	}

	windows := p.values["statistics"]
	var periods []string
	seen := map[time.Duration]bool{}
	for _, item := range windows.list {
		if d, err := settings.ParseDuration(item, 0); err != nil || d < minSweep {
			p.note(windows.from, "a window is not carried over: it is no period such as 10s or 1d")
		} else if !seen[d] {
			seen[d], periods = true, append(periods, settings.FormatDuration(d))
		}
	}
	p.values["statistics"] = value{list: periods, from: windows.from}
	if level, _ := p.take("statistics-log-level"); level != nil && len(periods) > 0 {
		p.set("logStatistics", on)
	}
}

func (p *pool) druid() {
	p.positive("maxActive", 8)
	p.positive("sweep", int64(time.Minute))
	p.waitForever()
	p.set("testOnConnect", on)
	p.atNextSweep("idleTimeout", "removeAbandonedTimeout")

	// Druid's testWhileIdle is a test at borrow, of a connection that has rested for a sweep.
	if rested, _ := p.flag(true, "testWhileIdle"); p.on("testOnBorrow") {
		p.set("validationInterval", timerOff)
	} else if rested {
		p.set("testOnBorrow", on)
		p.set("validationInterval", p.copyOf("sweep"))
	}

	async, _ := p.flag(false, "asyncInit")
	if throws, _ := p.flag(false, "initExceptionThrow"); throws && !async && p.n("initialSize") > 0 {
		p.set("initialSync", on)
	}
	if p.statementCache() && !p.has("statementCacheSize") {
		p.set("statementCacheSize", value{n: 10})
	}
	if period := p.own(settings.Timer, time.Millisecond, "timeBetweenLogStatsMillis"); period.n > 0 {
		p.set("statistics", value{list: []string{settings.FormatDuration(max(time.Duration(period.n), minSweep))}})
		p.set("logStatistics", on)
	}
	p.druidFilters()
}

// statementCache follows poolPreparedStatements, and reports whether that asks for a cache.
// A pool that is silent on it gets ours, which changes no result.
func (p *pool) statementCache() bool {
	wanted, from := p.flag(false, "poolPreparedStatements")
	switch sized := p.has("statementCacheSize"); {
	case p.kind == settings.Druid && sized: // for which the size is a switch too
		wanted = p.n("statementCacheSize") > 0
	case from == nil:
		return false
	}
	if !wanted {
		p.set("statementCache", value{text: "off"})
	}
	if !wanted || p.n("statementCacheSize") <= 0 {
		delete(p.values, "statementCacheSize")
	}
	return wanted
}

// stat returns the spellings of a key of Druid's StatFilter.
func stat(key string) []string {
	return []string{"stat." + key, "druid.stat." + key, "filter.stat." + key}
}

const noWall = "nothing inspects SQL for injection unless a Go filter does"

func (p *pool) druidFilters() {
	filters, _ := p.take("filters")
	for _, name := range p.items(filters, ",") {
		for _, name := range settings.SplitList(strings.TrimPrefix(p.fixed(filters, name), "!"), ",") {
			switch strings.ToLower(name) {
			case "stat", "mergestat", "default":
				p.set("sqlStatistics", on)
			case "wall":
				p.note(filters, "the wall filter is not carried over: "+noWall)
			default:
				p.note(filters, "the %s filter is not carried over: it is Java code", name)
			}
		}
	}
	if enabled, _ := p.flag(false, "filter.stat.enabled"); enabled {
		p.set("sqlStatistics", on)
	}
	if merged, from := p.flag(true, stat("mergeSql")...); !merged {
		p.note(from, "not carried over: statistics are always merged across literals")
	}
	if n, _ := p.take(stat("sql.MaxSize")...); n != nil {
		p.readValue(setting("maxSQLStatistics"), 0, n)
	}
	if n, _ := p.take(stat("slowSqlMillis")...); n != nil {
		p.readValue(setting("slowQuery"), time.Millisecond, n)
	}
	switch logged, from := p.flag(false, stat("logSlowSql")...); {
	case from != nil && !logged:
		p.drop("slowQuery", "slow statements are not to be logged")
	case logged && !p.has("slowQuery"):
		p.set("slowQuery", value{n: int64(3 * time.Second)})
	case p.has("slowQuery") && p.n("slowQuery") <= 0:
		p.correct("slowQuery", value{n: int64(time.Nanosecond)}, "makes every statement slow")
	}
	for _, layer := range p.layers {
		if filter := layer.child("filter"); filter != nil {
			filter.entered = true // so that each filter is named
		}
	}
}

// withoutSweeps switches off what a Java pool does only in its sweeps, if it has none.
func (p *pool) withoutSweeps(timers ...string) bool {
	if p.n("sweep") > 0 {
		return false
	}
	const why = "has no effect with no eviction runs"
	delete(p.values, "sweep")
	p.correct("testWhileIdle", off, why)
	for _, name := range timers {
		if p.n(name) > 0 {
			p.correct(name, timerOff, why)
		}
	}
	return true
}

func (p *pool) tomcat() {
	p.positive("maxActive", 100)
	p.waitForever()
	if p.boot && p.values["testOnBorrow"].from == nil { // as Spring Boot sets it
		p.set("testOnBorrow", on)
	}
	if p.n("removeAbandonedTimeout") <= 0 {
		p.correct("removeAbandoned", off, "has no effect with no timeout")
		delete(p.values, "removeAbandonedTimeout")
	}
	if p.withoutSweeps("idleTimeout", "leakThreshold") {
		p.correct("removeAbandoned", off, "has no effect with no eviction runs")
	} else if p.n("idleTimeout") > 0 || p.n("leakThreshold") > 0 || p.n("maxLifetime") > 0 || p.on("removeAbandoned") || p.on("testWhileIdle") {
		p.drop("maxIdle", "Tomcat JDBC ignores it while its cleaner runs")
	}
	if p.has("maxIdle") && p.n("maxIdle") < p.n("minTotal") {
		p.correct("maxIdle", p.copyOf("minTotal"), "is below minIdle")
	}
	if p.on("testWhileIdle") {
		period := "sweep"
		if p.n("validationInterval") > p.n("sweep") {
			period = "validationInterval"
		}
		p.set("keepaliveTime", p.copyOf(period))
	}
	if ignores, _ := p.flag(true, "ignoreExceptionOnPreLoad"); !ignores && p.n("initialSize") > 0 {
		p.set("initialSync", on)
	}
	if n, _ := p.take("poolPreparedStatements"); n != nil {
		p.note(n, "not carried over: it has no effect in %v", p.kind)
	}
	list, _ := p.take("jdbcInterceptors")
	for _, interceptor := range settings.SplitList(p.fixed(list, p.text(list)), ";") {
		p.interceptor(list, interceptor)
	}
}

// interceptor reads one of Tomcat's, such as org.….SlowQueryReport(threshold=500,maxQueries=100).
func (p *pool) interceptor(list *node, text string) {
	class, arguments, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	class = strings.TrimSpace(class[strings.LastIndexByte(class, '.')+1:])
	given := &node{name: class, parent: list}
	for _, argument := range settings.SplitList(arguments, ",") {
		key, value, _ := strings.Cut(argument, "=")
		given.make(strings.TrimSpace(key)).value = value
	}
	inner := &pool{converter: p.converter, source: &source{layers: []*node{given}}, values: p.values}
	carry := func(name, key string, unit time.Duration, otherwise int64) {
		p.set(name, value{n: otherwise})
		if n, _ := inner.take(key); n != nil {
			inner.readValue(setting(name), unit, n)
		}
	}
	switch class {
	case "ConnectionState", "StatementFinalizer", "ResetAbandonedTimer": // the pool always does these
	case "QueryTimeoutInterceptor":
		carry("queryTimeout", "queryTimeout", time.Second, int64(time.Second))
	case "StatementCache":
		carry("statementCacheSize", "max", 0, 50)
		p.note(given, "its limit is for the whole pool, and statementCacheSize is for each connection")
	case "SlowQueryReport", "SlowQueryReportJmx":
		p.set("sqlStatistics", on)
		carry("maxSQLStatistics", "maxQueries", 0, 1000)
		if logged, _ := inner.flag(true, "logSlow"); logged {
			carry("slowQuery", "threshold", time.Millisecond, int64(time.Second))
		}
	default:
		p.note(given, "not carried over: it is Java code")
		return
	}
	p.noteUnused(given, 0)
}

func (p *pool) dbcp() {
	if p.n("maxActive") <= 0 {
		p.correct("maxActive", value{n: unlimitedPool}, "every pool has a maximum")
	}
	if wait := p.values["maxWait"]; wait.n == 0 && wait.from != nil && strings.HasSuffix(settings.Fold(wait.from.name), "millis") {
		p.set("maxWait", timerOff) // DBCP 2's zero; DBCP 1's has no end
	} else {
		p.waitForever()
	}
	for _, key := range []string{"removeAbandonedOnBorrow", "removeAbandonedOnMaintenance"} {
		if wanted, _ := p.flag(false, key); wanted {
			p.set("removeAbandoned", on)
		}
	}
	if p.on("testOnBorrow") {
		p.set("validationInterval", timerOff)
	}
	if !p.withoutSweeps("idleTimeout") && p.on("testWhileIdle") {
		p.set("keepaliveTime", p.copyOf("sweep"))
	}
	p.statementCache()
}

// unlimitedPool stands for DBCP's pool with no maximum.
const unlimitedPool = 1000

func (p *pool) hikari() {
	p.positive("maxActive", 10)
	p.waitForever()
	if !p.has("minIdle") || p.n("minIdle") < 0 {
		p.set("minIdle", p.copyOf("maxActive"))
	}
	const tooShort, tooLong = "is too short for HikariCP", "is too long for maxLifetime"
	if d := p.duration("maxLifetime"); d != 0 && d < 30*time.Second && d != never {
		p.correct("maxLifetime", value{n: int64(30 * time.Minute)}, tooShort)
	}
	lifetime := p.duration("maxLifetime")
	for _, timer := range []struct {
		name        string
		least, most time.Duration
		instead     value // of one that is too short
	}{
		{"idleTimeout", 10 * time.Second, lifetime - time.Second, value{n: int64(10 * time.Minute)}},
		{"keepaliveTime", 30 * time.Second, lifetime - 1, timerOff},
		{"leakThreshold", 2 * time.Second, lifetime, timerOff},
	} {
		if d := p.duration(timer.name); d > 0 && d < timer.least {
			p.correct(timer.name, timer.instead, tooShort)
		} else if lifetime > 0 && d > timer.most {
			p.correct(timer.name, timerOff, tooLong)
		}
	}
	if v := p.values["keepaliveTime"]; v.n <= 0 && v.variable == "" {
		p.set("testWhileIdle", off)
	}
	if p.own(settings.Timer, time.Millisecond, "initializationFailTimeout").n > 0 {
		p.set("initialSync", on)
	}
}
