package dialect

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/goproxool/proxool/internal/sqltext"
)

type sqlite struct{ generic }

func linkSQLite(l *Link, modernc bool) {
	l.Dialect = sqlite{}
	l.Traits = Traits{Syntax: sqltext.SQLite, HotAfter: 2, HonestBadConn: true, KeepsState: true}
	if !modernc {
		l.NoCache = "nothing is known about this driver's prepared statements"
	}
}

// Defaults has nothing to do for isolation: SQLite is always serializable.
func (sqlite) Defaults(_ sql.IsolationLevel, readOnly bool) []string {
	if readOnly {
		return []string{"PRAGMA query_only = ON"}
	}
	return nil
}

func (sqlite) Rollback(ctx context.Context, l *Link) error {
	if err := l.Run(ctx, "ROLLBACK"); err != nil && !strings.Contains(err.Error(), "no transaction is active") {
		return err
	}
	return nil
}

// The primary result codes of SQLite.
const (
	sqliteError    = 1
	sqliteIOErr    = 10
	sqliteCorrupt  = 11
	sqliteCantOpen = 14
	sqliteNotADB   = 26
)

func (sqlite) Classify(err error) Class {
	if code := sqliteCode(err) & 0xff; code == sqliteIOErr || code == sqliteCorrupt || code == sqliteNotADB {
		return Fatal
	}
	return Ordinary
}

func sqliteRejected(err error) bool {
	code := sqliteCode(err) & 0xff
	return code == sqliteError || code == sqliteCantOpen || code == sqliteNotADB
}

func sqliteCode(err error) int {
	var coded interface{ Code() int }
	if errors.As(err, &coded) {
		return coded.Code()
	}
	return 0
}

func sqliteCodes(err error) []string {
	if code := sqliteCode(err); code != 0 {
		return []string{strconv.Itoa(code), strconv.Itoa(code & 0xff)}
	}
	return nil
}

// SQLiteMemory reports whether a SQLite DSN names a database that lasts only as
// long as its connections, and whether each connection would have its own.
func SQLiteMemory(name string) (memory, private bool) {
	path, rawQuery, _ := strings.Cut(name, "?")
	path, isURI := strings.CutPrefix(path, "file:")
	var query url.Values
	if isURI {
		query, _ = url.ParseQuery(rawQuery)
	}
	if query.Get("vfs") == "memdb" {
		return true, !strings.HasPrefix(path, "/") && query.Get("cache") != "shared"
	}
	memory = path == "" || path == ":memory:" || query.Get("mode") == "memory"
	return memory, memory && (path == "" || query.Get("cache") != "shared")
}
