package definition

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/settings"
)

// maxCount is far above any real size, and keeps sums of sizes from overflowing.
const maxCount = 1_000_000_000

// isolations is in the order of the setting's Values.
var isolations = []sql.IsolationLevel{sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}

// Validate reports every problem with p, in an error that matches [ErrInvalid].
// It does not look at whether the driver, the budget and the filters exist.
func (p Pool) Validate() error {
	var ps problems
	p.check(&ps)
	return ps.err()
}

// Validate reports every problem with c, in an error that matches [ErrInvalid].
// Budgets and group members may be defined elsewhere.
func (c Config) Validate() error {
	var ps problems
	c.check(&ps)
	return ps.err()
}

func (c Config) check(ps *problems) {
	pools := make(map[string]bool, len(c.Pools))
	reserved := map[string]int64{}
	for i := range c.Pools {
		if len(ps.list) >= maxProblems {
			return
		}
		p := &c.Pools[i]
		if pools[p.Alias] {
			ps.add(subject{"pool", p.Alias}, "", "is defined twice")
		}
		pools[p.Alias] = true
		p.check(ps)
		limit := c.Budgets[p.Budget]
		if limit <= 0 {
			continue
		}
		reserved[p.Budget] += int64(max(p.MinIdle, p.MinTotal))
		if p.InitialSize > limit {
			ps.add(subject{"pool", p.Alias}, "initialSize", "%d is above its budget of %d", p.InitialSize, limit)
		}
		for i, s := range p.Schedules {
			if sized := p.Sized(s); max(sized.MinIdle, sized.MinTotal) > max(limit, p.MinIdle, p.MinTotal) {
				ps.add(subject{"pool", p.Alias}, scheduleKey(i), "a minimum is above the pool's budget of %d", limit)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Budgets)) {
		budget, limit := subject{"budget", name}, c.Budgets[name]
		if why := aliasFault(name); why != "" {
			ps.add(budget, "", "the name %s", why)
		}
		if limit < 1 || limit > maxCount {
			ps.add(budget, "", "must be from 1 to %d", maxCount)
		} else if reserved[name] > int64(limit) {
			ps.add(budget, "", "its pools' minimums add up to %d, above its %d connections", reserved[name], limit)
		}
	}
	for _, alias := range slices.Sorted(maps.Keys(c.Groups)) {
		c.checkGroup(ps, alias, pools[alias])
	}
}

func (c Config) checkGroup(ps *problems, alias string, isPool bool) {
	group := subject{"group", alias}
	switch why := aliasFault(alias); {
	case why != "":
		ps.add(group, "", "the alias %s", why)
	case strings.Contains(alias, "*"):
		ps.add(group, "", "a group cannot be a template")
	case isPool:
		ps.add(group, "", "a pool has the same alias")
	case len(c.Groups[alias]) == 0:
		ps.add(group, "", "has no members")
	}
	seen := map[string]bool{}
	for _, member := range c.Groups[alias] {
		_, isGroup := c.Groups[member]
		switch why := aliasFault(member); {
		case why != "":
			ps.add(group, "", "a member's alias %s", why)
		case isGroup || strings.Contains(member, "*"):
			ps.add(group, "", "member %q must be a pool, not a group or a template", member)
		case seen[member]:
			ps.add(group, "", "member %q is listed twice", member)
		}
		seen[member] = true
	}
}

// reporter records a problem with one of a pool's settings.
type reporter func(key, format string, args ...any)

func (p *Pool) check(ps *problems) {
	report := func(key, format string, args ...any) { ps.add(subject{"pool", p.Alias}, key, format, args...) }
	if why := aliasFault(p.Alias); why != "" {
		report("", "the alias %s", why)
	} else if strings.Count(p.Alias, "*") > 1 {
		report("", "a template's alias has one *")
	}
	for _, s := range settings.All {
		field := p.field(s)
		if field.IsZero() {
			continue
		}
		if why := valueFault(s, field); why != "" {
			report(s.Name, "%s", why)
		}
		if s.Kind == settings.Secret || !holdsMatch(field) {
			continue
		}
		if !s.Match {
			report(s.Name, "cannot hold %s", matchVariable)
		} else if !p.IsTemplate() {
			report(s.Name, "%s is only for a template, whose alias has a *", matchVariable)
		}
	}
	e := p.Effective()
	p.checkSource(report, &e)
	e.checkSizes(report, p.MaxIdle != 0)
	e.checkRelations(report)
	for i, s := range p.Schedules {
		p.checkSchedule(func(key, format string, args ...any) {
			report(strings.TrimSuffix(scheduleKey(i)+"."+key, "."), format, args...)
		}, s, ps.timing(s))
	}
}

func scheduleKey(i int) string { return fmt.Sprintf("schedules[%d]", i) }

// valueFault says what is wrong with a value that is not zero, whatever the other settings are.
func valueFault(s *settings.Setting, v reflect.Value) string {
	switch s.Kind {
	case settings.Count, settings.Size, settings.Limit, settings.Quota:
		if n := v.Int(); n > maxCount {
			return fmt.Sprintf("must be at most %d", maxCount)
		} else if n < 0 && (s.Kind != settings.Quota || n != None) {
			return "cannot be negative"
		}
	case settings.Timeout:
		if v.Int() < 0 {
			return cannotBeOff
		}
	case settings.Timer, settings.Wait:
		if v.Int() < int64(Never) {
			return "cannot be negative, except for Never"
		}
	case settings.Switch:
		if v.CanInt() && v.Int() != int64(On) && v.Int() != int64(Off) {
			return "must be On or Off"
		}
	case settings.Choice:
		if !slices.Contains(s.Values, v.String()) {
			return mustBeOneOf(s)
		}
	case settings.Isolation:
		if !slices.Contains(isolations, sql.IsolationLevel(v.Int())) {
			return mustBeOneOf(s)
		}
	case settings.Period:
		if _, err := parseSweep(v.String()); err != nil {
			return err.Error()
		}
	case settings.Texts, settings.Words:
		if slices.ContainsFunc(v.Interface().([]string), func(item string) bool { return strings.TrimSpace(item) == "" }) {
			return "has an empty item"
		}
	case settings.Windows:
		windows := slices.Sorted(slices.Values(v.Interface().([]time.Duration)))
		if len(windows) > 0 && windows[0] < minSweep {
			return fmt.Sprintf("a window must be at least %v", minSweep)
		} else if len(slices.Compact(windows)) < v.Len() {
			return "lists a window twice"
		}
	}
	return ""
}

const cannotBeOff = "must be a duration above zero: it cannot be switched off"

func mustBeOneOf(s *settings.Setting) string { return "must be one of " + strings.Join(s.Values, ", ") }

func holdsMatch(v reflect.Value) bool {
	holds := func(text string) bool { return strings.Contains(text, matchVariable) }
	switch v.Kind() {
	case reflect.String:
		return holds(v.String())
	case reflect.Slice:
		list, _ := v.Interface().([]string)
		return slices.ContainsFunc(list, holds)
	case reflect.Map:
		for key, value := range v.Interface().(map[string]string) {
			if holds(key) || holds(value) {
				return true
			}
		}
	}
	return false
}

// checkSource checks where connections come from. e is p's effective form.
func (p *Pool) checkSource(report reporter, e *Pool) {
	if p.Password != "" && p.PasswordFile != "" || p.Credentials != nil && p.Password+p.PasswordFile != "" {
		report("password", "give only one of password, passwordFile and Credentials")
	}
	if p.Connector != nil {
		if p.URL+p.User+p.Password+p.PasswordFile != "" || len(p.FallbackURLs)+len(p.Options) > 0 || p.Credentials != nil {
			report("Connector", "dials by itself, so it takes no URL, login or options")
		}
		return
	}
	if p.URL == "" {
		report("url", "is required")
		return
	}
	if _, err := dsn.Driver(p.Driver, p.URL); err != nil {
		if p.Driver != "" {
			report("driver", "%v", err)
		} else {
			report("url", "%v", err)
		}
		return
	}
	password := p.Password
	if p.PasswordFile != "" || p.Credentials != nil {
		password = dsn.Masked // there will be one, so the DSN must have a place for it
	}
	for i, url := range p.urls() {
		key := "url"
		if i > 0 {
			key = "fallbackUrls"
		}
		if p.IsTemplate() {
			if err := dsn.CheckVariable(e.Driver, url, p.Options, matchVariable); err != nil {
				report(key, "%s %v", matchVariable, err)
				continue
			}
		}
		if url = fill(url, "1"); e.Driver == dsn.MySQL {
			url = dsn.Split(url)[0] // the others differ only in their hosts, which Split has read
		}
		if _, err := dsn.Native(e.Driver, url, p.User, password, p.Options); err != nil {
			report(key, "%v", err)
		}
	}
}

// checkSizes checks an effective pool.
func (p *Pool) checkSizes(report reporter, ownMaxIdle bool) {
	for _, size := range []struct {
		key string
		n   int
	}{{"minIdle", p.MinIdle}, {"minTotal", p.MinTotal}, {"initialSize", p.InitialSize}} {
		if size.n > p.MaxActive && p.MaxActive > 0 {
			report(size.key, "%d is above maxActive, which is %d", size.n, p.MaxActive)
		} else if room := max(p.MaxIdle, 0); size.n > room && ownMaxIdle {
			report(size.key, "%d is above maxIdle, which is %d, so the connections would be closed at once", size.n, room)
		}
	}
}

// checkRelations checks an effective pool.
func (p *Pool) checkRelations(report reporter) {
	if p.MaxLifetime > 0 && p.LifetimeJitter >= p.MaxLifetime {
		report("lifetimeJitter", "must be shorter than maxLifetime, which is %s", settings.FormatDuration(p.MaxLifetime))
	}
	if p.AbandonWhenPercentageFull > 100 {
		report("abandonWhenPercentageFull", "must be from 0 to 100")
	}
	if p.RequireWritable && p.ReadOnly {
		report("requireWritable", "cannot be met by sessions that are readOnly")
	}
	if p.Pooler != PoolerTransaction {
		return
	}
	const why = "cannot be used with pooler: transaction, where the next transaction runs in another session; set it on the database role"
	if len(p.InitSQL) > 0 {
		report("initSQL", why)
	}
	if p.Isolation != sql.LevelDefault {
		report("isolation", why)
	}
	if p.ReadOnly {
		report("readOnly", why)
	}
}

// timing is a parsed schedule.
type timing struct {
	isInterval bool
	err        error
}

// timing parses each expression once, however many pools inherit it.
func (ps *problems) timing(s Schedule) timing {
	key := [2]string{s.Cron, s.TimeZone}
	t, ok := ps.timings[key]
	if !ok {
		when, err := s.Parse()
		_, isInterval := when.(interval)
		t = timing{isInterval, err}
		ps.timings = put(ps.timings, key, t)
	}
	return t
}

func (p *Pool) checkSchedule(report reporter, s Schedule, when timing) {
	if s.Cron == "" {
		report("cron", "is required")
	} else if errors.Is(when.err, errZone) && s.TimeZone != "" {
		report("timeZone", "%v", when.err)
	} else if when.err != nil {
		report("cron", "%v", when.err)
	} else if when.isInterval && s.Resizes() {
		report("cron", "sizes need a time of day, not @every")
	}
	if !s.Resizes() && !s.Recycle {
		report("", "does nothing: give a size, or recycle: true")
	}
	sound := true
	for i := range settings.Schedule {
		key := &settings.Schedule[i]
		size, _ := reflect.ValueOf(s).FieldByName(key.Field).Interface().(*int)
		least := 0
		if key.Kind == settings.Size {
			least = 1
		}
		if size != nil && (*size < least || *size > maxCount) && (size != s.MaxIdle || *size != None) {
			report(key.Name, "must be from %d to %d", least, maxCount)
			sound = false
		}
	}
	if sound && s.Resizes() {
		sized := Pool{MaxActive: p.MaxActive, MaxIdle: p.MaxIdle, MinIdle: p.MinIdle, MinTotal: p.MinTotal}.Sized(s).Effective()
		sized.checkSizes(report, p.MaxIdle != 0 || s.MaxIdle != nil)
	}
}
