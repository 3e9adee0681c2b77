package dialect

import (
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/lib/pq/oid"

	"github.com/goproxool/proxool/internal/sqltext"
)

// parameterTypes asks the server what types it would give a statement's parameters.
func (l *Link) parameterTypes(ctx context.Context, text *sqltext.Text) ([]string, error) {
	if !text.Has(sqltext.Keepable) {
		return l.describe(ctx, text.SQL) // PREPARE does not take CALL, EXPLAIN and the like
	}
	// One message is one transaction, so the name outlives our turn on the server only if that is cancelled.
	row, err := l.row(ctx, fmt.Sprintf(`PREPARE proxool_%x AS %s
; SELECT pg_catalog.array_to_string(parameter_types::pg_catalog.oid[], ' ') FROM pg_catalog.pg_prepared_statements
WHERE name = 'proxool_%[1]x'; DEALLOCATE proxool_%[1]x`, rand.Uint64(), text.SQL))
	if err != nil {
		return nil, err
	}
	return strings.Fields(row[0]), nil
}

// describe is the slower way: it has lib/pq prepare the statement, in a transaction so that the server session stays ours.
func (l *Link) describe(ctx context.Context, sql string) (types []string, err error) {
	if status := reflect.ValueOf(l.Conn).Elem().FieldByName("txnStatus"); !status.CanUint() {
		return nil, errUnknownPQ
	} else if status.Uint() == 'I' {
		defer func() {
			if l.Run(ctx, "ROLLBACK") != nil {
				err = driver.ErrBadConn // or the caller's later statements would run in a transaction of ours
			}
		}()
		if err := l.Run(ctx, "BEGIN"); err != nil {
			return nil, err
		}
	}
	stmt, err := l.PrepareContext(ctx, sql)
	if err != nil {
		return nil, err
	}
	oids := field[[]oid.Oid](stmt, "paramTyps")
	if err := stmt.Close(); err != nil || oids == nil {
		return nil, cmp.Or(err, errUnknownPQ)
	}
	for _, id := range *oids {
		types = append(types, strconv.Itoa(int(id)))
	}
	return types, nil
}

var errUnknownPQ = errors.New("proxool: with this version of lib/pq, the types of the statement's parameters cannot be learnt behind a pooler")

// Retyped returns args as lib/pq would have sent them had it known their types,
// which it does not when it parses and executes in one step: it would send
// bytes as a type's binary form, and a string for bytea with its backslashes live.
func (l *Link) Retyped(ctx context.Context, text *sqltext.Text, args []driver.NamedValue) ([]driver.NamedValue, error) {
	if !text.Has(sqltext.Single) || !slices.ContainsFunc(args, dependsOnType) {
		return args, nil
	}
	types, err := l.parameterTypes(ctx, text)
	if err != nil {
		return nil, err
	}
	args = slices.Clone(args)
	for i := range min(len(args), len(types)) {
		isBytea := types[i] == strconv.Itoa(int(oid.T_bytea))
		switch v := args[i].Value.(type) {
		case []byte:
			if v != nil && !isBytea {
				args[i].Value = string(v)
			}
		case string:
			if isBytea {
				args[i].Value = `\x` + hex.EncodeToString([]byte(v))
			}
		}
	}
	return args, nil
}

func dependsOnType(arg driver.NamedValue) bool {
	switch v := arg.Value.(type) {
	case []byte:
		return v != nil
	case string:
		return strings.ContainsAny(v, "\\\x00") || strings.ToValidUTF8(v, "") != v
	}
	return false
}
