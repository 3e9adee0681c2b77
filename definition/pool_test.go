package definition_test

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"reflect"
	"testing"
	"time"

	. "github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/settings"
)

// full gives every setting a value that is not its default, but for those that others rule out.
func full() Pool {
	const m = time.Minute
	return Pool{
		Alias: "t-*", Driver: "postgres", URL: "postgres://h/${match}?a=1&b=2", FallbackURLs: []string{"postgres://h2/db"}, RequireWritable: true,
		User: "007", PasswordFile: "/p", Options: map[string]string{"sslmode": "require", "null": "~"},
		MaxActive: 9, MinIdle: 1, MinTotal: 2, MaxIdle: 8, InitialSize: 3, InitialSync: true, Budget: "b",
		MaxWait: Never, MaxWaiters: 4, FailFast: true,
		ConnectTimeout: 1500 * time.Microsecond, MaxDials: 5, InitSQL: []string{"SET a = 'b;c'\n", "# x"}, Isolation: sql.LevelSerializable,
		TestOnConnect: true, TestOnBorrow: Off, TestOnReturn: true, TestWhileIdle: Off, ValidationQuery: "default",
		ValidationTimeout: m, ValidationInterval: Never, KeepaliveTime: 2 * m,
		IdleTimeout: 60 * m, MaxLifetime: 90 * m, LifetimeJitter: Never, MaxUses: 6, Sweep: "*/5 * * * *",
		Schedules:    []Schedule{{Cron: "0 7 * * *", TimeZone: "UTC", MaxActive: new(20), MinIdle: new(0), MinTotal: new(0), MaxIdle: new(0), Recycle: true}},
		QueryTimeout: 3 * m, FatalCodes: []string{"08006"}, FatalMessages: []string{"a, b"}, LeakThreshold: 4 * m,
		RemoveAbandoned: true, RemoveAbandonedTimeout: 6 * m, AbandonWhenPercentageFull: 50,
		ResetSession: ResetNever, StatementCache: CacheOff, StatementCacheSize: 7, Pooler: PoolerNone,
		MaxPools: 11, PoolIdleTimeout: Never,
		Statistics: []time.Duration{m}, LogStatistics: true, SQLStatistics: true, MaxSQLStatistics: 12,
		SlowQuery: 7 * m, SlowTransaction: 8 * m, LogValues: true, Filters: []string{"f"},
	}
}

func TestEveryFieldIsASetting(t *testing.T) {
	known := map[string]bool{"Alias": true, "Connector": true, "Credentials": true, "IsFatal": true}
	for _, s := range settings.All {
		known[s.Field] = true
		if reflect.ValueOf(full()).FieldByName(s.Field).IsZero() && s.Name != "password" && s.Name != "readOnly" {
			t.Errorf("full leaves out %s", s.Field)
		}
	}
	for field := range reflect.TypeFor[Pool]().Fields() {
		if !known[field.Name] {
			t.Errorf("the table has no row for %s", field.Name)
		}
	}
}

func TestEffective(t *testing.T) {
	const m, s = time.Minute, time.Second
	got := Pool{Alias: "a", URL: "mysql://a,b/db"}.Effective()
	samePools(t, "defaults", []Pool{got, got.Effective()}, got, Pool{
		Alias: "a", Driver: "mysql", URL: "mysql://a/db", FallbackURLs: []string{"mysql://b/db"},
		MaxActive: 10, MaxIdle: 10, MaxWait: 10 * s, ConnectTimeout: 5 * s, MaxDials: 4,
		TestOnBorrow: On, TestWhileIdle: On, ValidationTimeout: 2 * s, ValidationInterval: s / 2, KeepaliveTime: m,
		IdleTimeout: 10 * m, MaxLifetime: 30 * m, LifetimeJitter: 3 * m, Sweep: "10s",
		QueryTimeout: Never, LeakThreshold: m, RemoveAbandonedTimeout: 5 * m,
		ResetSession: ResetAuto, StatementCache: CacheSafe, Pooler: PoolerAuto, MaxPools: 10000, PoolIdleTimeout: 30 * m,
		MaxSQLStatistics: 1000, SlowQuery: Never, SlowTransaction: Never,
	})
	got = Pool{IdleTimeout: s, MaxLifetime: Never, KeepaliveTime: Never}.Effective()
	if got.Sweep != "500ms" || got.LifetimeJitter != Never || got.TestWhileIdle != Off {
		t.Errorf("derived settings: %v", got)
	}
}

// connector cannot be compared with ==.
type connector struct {
	driver.Connector
	passwords []string
}

func login(password string) func(context.Context) (Credentials, error) {
	return func(context.Context) (Credentials, error) { return Credentials{Password: password}, nil }
}

func TestCloneAndEqual(t *testing.T) {
	p := full()
	p.Credentials, p.Connector = login("a"), connector{passwords: []string{"a"}}
	for name, change := range map[string]func(*Pool){
		"option":      func(p *Pool) { p.Options["a"] = "b" },
		"list":        func(p *Pool) { p.InitSQL[0] = "x" },
		"size":        func(p *Pool) { *p.Schedules[0].MaxActive++ },
		"password":    func(p *Pool) { p.Password = "x" },
		"credentials": func(p *Pool) { p.Credentials = login("b") },
		"connector":   func(p *Pool) { p.Connector = connector{passwords: []string{"b"}} },
	} {
		q := p.Clone()
		if !q.Equal(p) {
			t.Fatal("a clone differs")
		}
		if change(&q); q.Equal(p) {
			t.Errorf("a change of %s is shared or unseen", name)
		}
	}
}

func TestValidate(t *testing.T) {
	for want, p := range map[string]Pool{
		`pool "a": maxActive: cannot be negative`: {MaxActive: -1},
		"minTotal: 11 is above maxActive":         {MinTotal: 11},
		"initialSize: 1 is above maxIdle":         {InitialSize: 1, MaxIdle: None},
		"connectTimeout: must be a duration":      {ConnectTimeout: Never},
		"idleTimeout: cannot be negative":         {IdleTimeout: -time.Second},
		"lifetimeJitter: must be shorter":         {LifetimeJitter: time.Hour},
		"testOnBorrow: must be On or Off":         {TestOnBorrow: 2},
		"isolation: must be one of":               {Isolation: sql.LevelSnapshot},
		"resetSession: must be one of":            {ResetSession: "x"},
		"initSQL: has an empty item":              {InitSQL: []string{" "}},
		"statistics: lists a window twice":        {Statistics: []time.Duration{time.Hour, time.Hour}},
		"must be from 0 to 100":                   {AbandonWhenPercentageFull: 101},
		"requireWritable: cannot be met":          {RequireWritable: true, ReadOnly: true},
		"readOnly: cannot be used with pooler":    {Pooler: PoolerTransaction, ReadOnly: true},
		"give only one of":                        {Password: "x", Credentials: login("y")},
		"takes no URL":                            {Connector: connector{}},
		"fallbackUrls: the URL's scheme":          {FallbackURLs: []string{"mysql://h/db"}},
		"SQLite takes no user":                    {URL: "sqlite:a", PasswordFile: "p"},
		"holds a colon":                           {Alias: "a:b"},
		"has one *":                               {Alias: "*-*"},
	} {
		p.Alias, p.URL = cmp.Or(p.Alias, "a"), cmp.Or(p.URL, anyURL)
		invalid(t, want, p.Validate(), want)
	}
	for _, p := range []Pool{full(), full().Effective(), {Alias: "a", Connector: connector{}}} {
		if err := p.Validate(); err != nil {
			t.Error(err)
		}
	}
}

func TestValidateConfig(t *testing.T) {
	a := Pool{Alias: "a", URL: anyURL, Budget: "b", MinIdle: 2, InitialSize: 4, Schedules: []Schedule{{Cron: "@daily", MinTotal: new(5)}}}
	err := Config{
		Pools:   []Pool{a, a},
		Budgets: map[string]int{"b": 3, "zero": 0},
		Groups:  map[string][]string{"a": {"x"}, "empty": nil, "g": {"empty", "t-*"}},
	}.Validate()
	invalid(t, "config", err, `pool "a": is defined twice`, "initialSize: 4 is above its budget", "schedules[0]: a minimum is above",
		`budget "b": its pools' minimums add up to 4`, `budget "zero": must be from 1`, `group "a": a pool has the same alias`,
		`group "empty": has no members`, `member "empty" must be a pool`, `member "t-*" must be a pool`)
}
