package sqldriver

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/sqltext"
)

// ErrSessionStatement is documented where the manager exports it.
var ErrSessionStatement = errors.New("the statement would only affect one pooled connection, which is reset when the call ends: " +
	"put it in initSQL, or run it on db.Conn or db.Begin")

// vetLone refuses a statement that only sets up a session, if the session is about to be given back.
func (h *handle) vetLone(source *Source, text *sqltext.Text, s *stmt) error {
	def := source.Def()
	if h.inTx || def.ResetSession == definition.ResetNever {
		return nil
	}
	switch from, _ := callOrigin(); {
	case from == fromDB, s != nil && s.onDB:
		return fmt.Errorf("proxool: pool %q: refused %.60q: %w", def.Alias, text.Masked(), ErrSessionStatement)
	case from == fromUnknown:
		source.warn(warnLone, fmt.Sprintf("%.60q has no effect once its connection is given back: use initSQL, db.Conn or db.Begin", text.Masked()))
	}
	return nil
}

// connectionPragma matches the usual SQLite statements that set up one connection, and not the file.
var connectionPragma = regexp.MustCompile(`(?i)^\s*(?:ATTACH\b|PRAGMA\s+(?:\w+\.)?(?:foreign_keys|busy_timeout|synchronous|cache_size|temp_store|` +
	`mmap_size|query_only|recursive_triggers|case_sensitive_like|locking_mode|secure_delete|trusted_schema)\s*[=(])`)

// vetPragma only warns, since SQLite connections keep their state, and many programs have just one.
func vetPragma(source *Source, text *sqltext.Text) {
	if source.Def().MaxActive == 1 || !connectionPragma.MatchString(text.SQL) {
		return
	}
	if from, _ := callOrigin(); from == fromDB {
		source.warn(warnPragma, fmt.Sprintf("%.60q reaches only one of the pool's connections: put it in initSQL", text.Masked()))
	}
}
