package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dsn"
)

// report is what one connection tells of its server.
type report struct {
	connect, latency time.Duration
	version          string
	server           string // the same however the server is addressed
	limits           []limit
}

// limit is a cap that a server puts on connections.
type limit struct {
	scope string // whose connections count: empty for everyone's
	n     int64
	name  string // for messages
}

// roundTrips is how many the latency is the median of.
const roundTrips = 5

// probe opens one connection as the pool would, through a manager of its own.
func probe(ctx context.Context, p definition.Pool, timeout time.Duration) (r report, err error) {
	p = p.Effective()
	family := dsn.Family(p.Driver)
	if p, err = single(p); err != nil {
		return r, fmt.Errorf("proxool: pool %q: %w", p.Alias, err)
	}
	m := newManager()
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = m.Shutdown(ctx) // the outcome is known by now
	}()
	start := time.Now()
	if err := m.Register(p); err != nil {
		return r, err
	}
	r.connect = time.Since(start)

	db, err := m.Open(p.Alias)
	if err != nil {
		return r, err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := r.ask(ctx, db, family, p.ValidationQuery); err != nil {
		return r, fmt.Errorf("proxool: pool %q: connected, but then: %w", p.Alias, err)
	}
	return r, nil
}

// pgxOnly matches the parameters that lib/pq would send to the server.
var pgxOnly = regexp.MustCompile(` ?\b(?:statement_cache_capacity|description_cache_capacity|default_query_exec_mode|min_read_buffer_size)='[^']*'`)

// single returns an effective pool cut down to one connection, which registering it opens.
func single(p definition.Pool) (definition.Pool, error) {
	p.MaxActive, p.MaxIdle, p.MinIdle, p.MinTotal, p.InitialSize, p.InitialSync = 1, 1, 0, 0, 1, true
	p.Budget, p.Schedules, p.Filters, p.MaxUses = "", nil, nil, 0
	p.TestOnConnect, p.TestOnBorrow = false, definition.Off // the test is run, and timed, afterwards
	switch family := dsn.Family(p.Driver); {
	case slices.Contains(sql.Drivers(), p.Driver):
	case family == "":
		return p, fmt.Errorf("the driver %q is not part of this command", p.Driver)
	case family == dsn.Postgres: // lib/pq stands in for pgx, with pgx's default for TLS
		urls := append([]string{p.URL}, p.FallbackURLs...)
		for i, url := range urls {
			native, err := dsn.Native(p.Driver, url, "", "", p.Options)
			if err != nil {
				return p, err
			}
			if urls[i] = pgxOnly.ReplaceAllString(native, ""); !strings.Contains(" "+native, " sslmode=") && os.Getenv("PGSSLMODE") == "" {
				urls[i] += " sslmode=prefer"
			}
		}
		p.Driver, p.URL, p.FallbackURLs, p.Options = family, urls[0], urls[1:], nil
	default:
		p.Driver = family
	}
	return p, nil
}

func (r *report) ask(ctx context.Context, db *sql.DB, family, test string) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	times := make([]time.Duration, roundTrips)
	for i := range times {
		start := time.Now()
		if test == "" {
			err = conn.PingContext(ctx)
		} else if _, err = conn.ExecContext(ctx, test); err != nil {
			err = fmt.Errorf("validationQuery: %w", err)
		}
		if err != nil {
			return err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	r.latency = times[roundTrips/2]

	// A server that only speaks the same protocol may not know these questions, and is up all the same.
	switch family {
	case dsn.Postgres:
		r.askPostgres(ctx, conn)
	case dsn.MySQL:
		r.askMySQL(ctx, conn)
	case dsn.SQLite:
		// Opening a file does not read it, so only this finds one that is no database.
		err = conn.QueryRowContext(ctx, "SELECT 'SQLite ' || sqlite_version(), count(*) FROM sqlite_master").Scan(&r.version, new(int))
	}
	r.version = strings.Join(strings.FieldsFunc(r.version, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	return cmp.Or(err, ctx.Err())
}

func (r *report) askPostgres(ctx context.Context, conn *sql.Conn) {
	_ = conn.QueryRowContext(ctx, `SELECT 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1)`).Scan(&r.version)
	var user, database string
	var all, forUser, forDatabase int64
	var superuser bool
	err := conn.QueryRowContext(ctx, `
		SELECT concat(extract(epoch FROM pg_postmaster_start_time()), ' ', current_setting('port')),
			current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
				- coalesce(current_setting('reserved_connections', true)::int, 0),
			r.rolname, r.rolconnlimit, r.rolsuper, d.datname, d.datconnlimit
		FROM pg_catalog.pg_roles r, pg_catalog.pg_database d
		WHERE r.rolname = session_user AND d.datname = current_database()`,
	).Scan(&r.server, &all, &user, &forUser, &superuser, &database, &forDatabase)
	if err != nil {
		return
	}
	r.limits = []limit{{"", all, "max_connections, less the reserved ones"}}
	if forUser >= 0 && !superuser {
		r.limits = append(r.limits, limit{fmt.Sprintf("of the role %q", user), forUser, "its CONNECTION LIMIT"})
	}
	if forDatabase >= 0 && !superuser {
		r.limits = append(r.limits, limit{fmt.Sprintf("to the database %q", database), forDatabase, "its CONNECTION LIMIT"})
	}
}

func (r *report) askMySQL(ctx context.Context, conn *sql.Conn) {
	if conn.QueryRowContext(ctx, "SELECT VERSION()").Scan(&r.version) == nil {
		if number, _, isMariaDB := strings.Cut(r.version, "-MariaDB"); isMariaDB {
			r.version = "MariaDB " + number
		} else {
			r.version = "MySQL " + r.version
		}
	}
	var user string
	var all, forUser int64
	err := conn.QueryRowContext(ctx, `SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id, @@datadir),
		@@max_connections, CURRENT_USER(), @@max_user_connections`).Scan(&r.server, &all, &user, &forUser)
	if err != nil {
		return
	}
	r.limits = []limit{{"", all, "max_connections"}}
	if forUser > 0 {
		r.limits = append(r.limits, limit{fmt.Sprintf("of the account %q", user), forUser, "max_user_connections"})
	}
}
