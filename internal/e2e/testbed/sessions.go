package testbed

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Session is a connection as the server sees it.
type Session struct {
	ID       int64
	Database string
	Running  bool
	SQL      string // the running statement; PostgreSQL keeps the last one when idle
}

// Sessions lists the sessions of the database's user, in whichever database they are.
// A server lists a session for a moment after its client has closed it.
func (db *Database) Sessions(t testing.TB) []Session {
	t.Helper()
	sessions, err := db.sessions()
	check(t, err)
	return sessions
}

func (db *Database) sessions() ([]Session, error) {
	rows, err := db.Server.admin.Query(db.Server.engine.sessions, db.User)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var sessions []Session
	for rows.Next() {
		var s Session
		if err := rows.Scan(&s.ID, &s.Database, &s.Running, &s.SQL); err != nil {
			return nil, err
		}
		sessions = append(sessions, s)
	}
	return sessions, rows.Err()
}

// Running lists the sessions that are in the middle of a statement.
func (db *Database) Running(t testing.TB) []Session {
	t.Helper()
	return slices.DeleteFunc(db.Sessions(t), func(s Session) bool { return !s.Running })
}

// WaitSessions waits until the user has exactly n sessions.
func (db *Database) WaitSessions(t testing.TB, n int) {
	t.Helper()
	Eventually(t, patience/4, fmt.Sprintf("%d sessions", n), func() bool { return len(db.Sessions(t)) == n })
}

// WatchSessions counts sessions every few milliseconds until peak, which returns
// the highest count, is called or the test ends.
func (db *Database) WatchSessions(t testing.TB) (peak func() int) {
	stop, result := make(chan struct{}), make(chan int)
	go func() {
		highest := 0
		defer func() { result <- highest }()
		for {
			sessions, err := db.sessions()
			if err != nil {
				t.Errorf("testbed: counting sessions: %v", err)
				return
			}
			highest = max(highest, len(sessions))
			select {
			case <-stop:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	peak = sync.OnceValue(func() int { close(stop); return <-result })
	t.Cleanup(func() { peak() })
	return peak
}

// Kill has the server end the given sessions, and waits until they are gone.
func (db *Database) Kill(t testing.TB, ids ...int64) {
	t.Helper()
	const noSuchThread = 1094
	for _, id := range ids {
		_, err := db.Server.admin.Exec(fmt.Sprintf(db.Server.engine.killSession, id))
		if e, ok := errors.AsType[*mysql.MySQLError](err); !ok || e.Number != noSuchThread {
			check(t, err)
		}
	}
	Eventually(t, patience, "killed sessions to end", func() bool {
		return !slices.ContainsFunc(db.Sessions(t), func(s Session) bool { return slices.Contains(ids, s.ID) })
	})
}

// KillSessions is [Database.Kill] for all of the user's sessions. It returns their number.
func (db *Database) KillSessions(t testing.TB) int {
	t.Helper()
	var ids []int64
	for _, s := range db.Sessions(t) {
		ids = append(ids, s.ID)
	}
	db.Kill(t, ids...)
	return len(ids)
}
