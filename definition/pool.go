// Package definition says what a pool is: its settings, their defaults and
// limits, and how they are written in YAML and in alias DSNs.
package definition

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"time"
)

// Never switches off the timer or wait that it is assigned to. It exists
// because a zero duration, like every zero setting, means "the default".
const Never time.Duration = -1

// None is a count of nothing, for the settings whose zero means "the default".
const None = -1

// Toggle is a switch whose zero value leaves the choice to the default.
type Toggle int8

// The explicit values of a [Toggle].
const (
	On  Toggle = 1
	Off Toggle = -1
)

// ResetMode says when a returned connection's session state is cleared.
type ResetMode string

// The values of [Pool.ResetSession]. An open transaction is rolled back under each.
const (
	ResetAuto   ResetMode = "auto"   // when the borrower's SQL may have left state
	ResetAlways ResetMode = "always" // after every use, for state set inside stored routines
	ResetNever  ResetMode = "never"  // keep state, for programs that count on it
)

// CacheMode says when statements stay prepared on a connection.
type CacheMode string

// The values of [Pool.StatementCache].
const (
	CacheSafe   CacheMode = "safe"   // only where a stale statement can be repaired unseen
	CacheAlways CacheMode = "always" // inside PostgreSQL transactions, and on Oracle MySQL, too
	CacheOff    CacheMode = "off"    // only what the program prepares itself
)

// Pooler says what stands between the pool and the server.
type Pooler string

// The values of [Pool.Pooler].
const (
	PoolerAuto        Pooler = "auto"        // name statements only on evidence of a direct connection
	PoolerNone        Pooler = "none"        // each connection is one server session
	PoolerTransaction Pooler = "transaction" // PgBouncer in transaction mode, or the like
)

// Credentials are the login for one dial. An empty User keeps the pool's own.
type Credentials struct {
	User     string
	Password string
}

// Pool defines one pool. Only Alias and either URL or Connector are required:
// a zero field takes its default. Printing or logging a Pool masks its secrets.
type Pool struct {
	// Alias names the pool. One "*" in it makes the definition a template, whose
	// settings may hold ${match}.
	Alias string

	// Driver is a database/sql driver name. By default it follows from the URL's scheme.
	Driver string
	// URL locates the database: a URL, or the native DSN of Driver.
	URL string
	// FallbackURLs are tried in order when URL cannot be used.
	FallbackURLs []string
	// RequireWritable passes over a server that accepts no writes.
	RequireWritable bool
	// Connector dials in place of Driver and URL.
	Connector driver.Connector
	// User replaces the user in the URL.
	User string
	// Password replaces the password in the URL.
	Password string
	// PasswordFile holds the password, and is read for each dial.
	PasswordFile string
	// Credentials supplies the login for each dial.
	Credentials func(context.Context) (Credentials, error)
	// Options are driver parameters, added to those in the URL.
	Options map[string]string

	// MaxActive caps connections, whether dialling, idle, borrowed or closing. Default 10.
	MaxActive int
	// MinIdle is the number of idle connections kept ready.
	MinIdle int
	// MinTotal is the number of connections kept open, idle or not.
	MinTotal int
	// MaxIdle caps idle connections; None keeps none. Default MaxActive.
	MaxIdle int
	// InitialSize is the number of connections opened when the pool starts.
	InitialSize int
	// InitialSync starts the pool when it is registered, waits for InitialSize
	// connections (at least one), and fails the registration without them.
	InitialSync bool
	// Budget names a cap on connections that this pool shares with others.
	Budget string

	// MaxWait bounds a borrow. Under Never a borrow waits for a dial or a test,
	// but not for another borrower. Default 10s.
	MaxWait time.Duration
	// MaxWaiters caps the borrowers that wait for another's connection. Default: no cap.
	MaxWaiters int
	// FailFast refuses borrows without waiting while the database is down.
	FailFast bool

	// ConnectTimeout bounds a dial to one URL, with handshake and InitSQL. Default 5s.
	ConnectTimeout time.Duration
	// MaxDials caps simultaneous dials. Default 4.
	MaxDials int
	// InitSQL runs on each new connection, and again after each session reset.
	InitSQL []string
	// Isolation is the sessions' default isolation level. Default: the server's.
	Isolation sql.IsolationLevel
	// ReadOnly makes sessions read-only by default.
	ReadOnly bool

	// TestOnConnect tests each new connection.
	TestOnConnect bool
	// TestOnBorrow tests a connection that has rested for longer than
	// ValidationInterval before lending it. Default On.
	TestOnBorrow Toggle
	// TestOnReturn tests each returned connection, off the caller's path.
	TestOnReturn bool
	// TestWhileIdle tests a connection that has rested for KeepaliveTime. Default On.
	TestWhileIdle Toggle
	// ValidationQuery is the test. Default: the driver's ping.
	ValidationQuery string
	// ValidationTimeout bounds a test. Default 2s.
	ValidationTimeout time.Duration
	// ValidationInterval is how long after its last use a connection is lent
	// untested; Never tests on every borrow. Default 500ms.
	ValidationInterval time.Duration
	// KeepaliveTime is how long a connection rests between idle tests. Default 1m.
	KeepaliveTime time.Duration

	// IdleTimeout closes a connection that stays unused, down to the minimums. Default 10m.
	IdleTimeout time.Duration
	// MaxLifetime retires a connection at this age, when it is not in use. Default 30m.
	MaxLifetime time.Duration
	// LifetimeJitter is the most that a connection's lifetime is shortened by,
	// drawn once for each. Default: a tenth of MaxLifetime.
	LifetimeJitter time.Duration
	// MaxUses retires a connection after this many borrows. Default: no limit.
	MaxUses int
	// Sweep is the housekeeper's schedule: a duration such as "30s", or a cron
	// expression. Default: 10s, or half the shortest timer that sweeps enforce.
	Sweep string
	// Schedules change sizes, or recycle connections, by time of day.
	Schedules []Schedule

	// QueryTimeout bounds each statement, until its rows are closed. Default Never.
	QueryTimeout time.Duration
	// FatalCodes are SQLSTATEs or error numbers that evict a connection, beside the built-in ones.
	FatalCodes []string
	// FatalMessages are fragments of error text that evict a connection.
	FatalMessages []string
	// IsFatal reports further errors that evict a connection.
	IsFatal func(error) bool
	// LeakThreshold reports a connection that is held for this long. Default 1m.
	LeakThreshold time.Duration
	// RemoveAbandoned takes a connection back from a borrower that has started
	// nothing on it for RemoveAbandonedTimeout.
	RemoveAbandoned bool
	// RemoveAbandonedTimeout is the patience of RemoveAbandoned. Default 5m.
	RemoveAbandonedTimeout time.Duration
	// AbandonWhenPercentageFull holds RemoveAbandoned back until this share of MaxActive is borrowed.
	AbandonWhenPercentageFull int

	// ResetSession says when session state is cleared. Default ResetAuto.
	ResetSession ResetMode
	// StatementCache says when statements stay prepared. Default CacheSafe.
	StatementCache CacheMode
	// StatementCacheSize caps the statements kept on a connection. Default:
	// 256, or fewer where the server limits them.
	StatementCacheSize int
	// Pooler says what stands between the pool and the server. Default PoolerAuto.
	Pooler Pooler

	// MaxPools caps the pools that a template has registered at one time. Default 10,000.
	MaxPools int
	// PoolIdleTimeout drops an unused pool that came from a template or a
	// resolver. It comes back on its next use. Default 30m.
	PoolIdleTimeout time.Duration

	// Statistics lists the windows over which figures are published to listeners.
	Statistics []time.Duration
	// LogStatistics also logs each window.
	LogStatistics bool
	// SQLStatistics keeps figures for each statement, merged across literals.
	SQLStatistics bool
	// MaxSQLStatistics caps the statements that SQLStatistics tells apart. Default 1000.
	MaxSQLStatistics int
	// SlowQuery logs statements that take this long. Default Never.
	SlowQuery time.Duration
	// SlowTransaction logs transactions that take this long. Default Never.
	SlowTransaction time.Duration
	// LogValues puts literals and arguments in logs, events and snapshots.
	LogValues bool
	// Filters names the registered filters that the pool's calls pass through, in order.
	Filters []string
}

// Schedule is a change that comes round by the clock. Its sizes stand until
// another schedule with sizes fires; a nil size is the pool's own.
type Schedule struct {
	// Cron says when it fires: five fields, six with seconds, or a descriptor such as "@daily".
	Cron string
	// TimeZone is the IANA zone that Cron is read in. Default: the local one.
	TimeZone string

	// The sizes from then on.
	MaxActive, MinIdle, MinTotal, MaxIdle *int

	// Recycle replaces every connection, each when it is not in use.
	Recycle bool
}

// Config is the content of one definition file.
type Config struct {
	// Pools are the pools and templates, in the file's order, with its defaults applied.
	Pools []Pool
	// Budgets maps a name to a cap on the connections of all pools that name it.
	Budgets map[string]int
	// Groups maps an alias to the pools that its borrows are spread over.
	Groups map[string][]string

	where func(alias, key string) string
}
