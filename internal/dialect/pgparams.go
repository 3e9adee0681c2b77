package dialect

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/lib/pq/oid"

	"github.com/goproxool/proxool/internal/sqltext"
)

// parameterTypes asks the server what types it would give a statement's parameters.
func (l *Link) parameterTypes(ctx context.Context, sql string) ([]string, error) {
	// One message is one transaction, so the name never outlives our turn on the server.
	row, err := l.row(ctx, "PREPARE proxool_types AS "+sql+`
; SELECT pg_catalog.array_to_string(parameter_types::pg_catalog.oid[], ' ') FROM pg_catalog.pg_prepared_statements
WHERE name = 'proxool_types'; DEALLOCATE proxool_types`)
	if err != nil {
		return nil, err
	}
	return strings.Fields(row[0]), nil
}

// Retyped returns args as lib/pq would have sent them had it known their types,
// which it does not when it parses and executes in one step: it would send
// bytes as a type's binary form, and a string for bytea with its backslashes live.
func (l *Link) Retyped(ctx context.Context, text *sqltext.Text, args []driver.NamedValue) ([]driver.NamedValue, error) {
	if !text.Has(sqltext.Single) || !slices.ContainsFunc(args, dependsOnType) {
		return args, nil
	}
	types, err := l.parameterTypes(ctx, text.SQL)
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
