package dialect

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lib/pq/oid"

	"github.com/goproxool/proxool/internal/sqltext"
)

// Params are the types that PostgreSQL froze for a statement's parameters.
//
// After a column changes type, a kept statement still reads each argument as the
// old type, and then casts it. For most pairs that can change the value. The
// pairs that Harmless allows either give what a fresh statement would, or fail
// before they run. A differential test on real servers holds the list to that.
type Params struct {
	types  []oid.Oid
	citext bool // installed, so that text may have become case-blind
}

const paramsOf = `SELECT parameter_types::pg_catalog.oid[]::pg_catalog.text,
EXISTS (SELECT FROM pg_catalog.pg_type WHERE typname = 'citext') FROM pg_catalog.pg_prepared_statements `

// LatestParams returns the parameters of the statement that lib/pq prepared last. It numbers them.
func (l *Link) LatestParams(ctx context.Context) (*Params, error) {
	return l.params(ctx, paramsOf+"WHERE NOT from_sql ORDER BY length(name) DESC, name DESC LIMIT 1")
}

func (l *Link) params(ctx context.Context, query string) (*Params, error) {
	row, err := l.row(ctx, query)
	if err != nil {
		return nil, err
	}
	params := &Params{citext: row[1] == "true"}
	for _, field := range strings.FieldsFunc(row[0], func(r rune) bool { return r < '0' || r > '9' }) {
		n, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return nil, err
		}
		params.types = append(params.types, oid.Oid(n))
	}
	return params, nil
}

// MayBeHarmless reports whether args could be harmless for any parameter types.
func MayBeHarmless(args []driver.NamedValue) bool {
	for _, arg := range args {
		switch arg.Value.(type) {
		case nil, int64, string, bool:
		default:
			return false
		}
	}
	return true
}

// Harmless reports whether args mean the same whatever their columns have become.
func (p *Params) Harmless(args []driver.NamedValue) bool {
	if len(args) != len(p.types) {
		return false
	}
	for i, arg := range args {
		if !p.harmless(arg.Value, p.types[i]) {
			return false
		}
	}
	return true
}

func (p *Params) harmless(value driver.Value, t oid.Oid) bool {
	isText := (t == oid.T_text || t == oid.T_varchar) && !p.citext
	switch v := value.(type) {
	case nil:
		return true
	case bool:
		return t == oid.T_bool
	case int64:
		return isText || fits(v, t)
	case string:
		if isText {
			return !strings.HasSuffix(v, " ") // which char(n) would ignore
		}
		if t == oid.T_uuid {
			return isCanonicalUUID(v)
		}
		n, err := strconv.ParseInt(v, 10, 64)
		return err == nil && fits(n, t) && strconv.FormatInt(n, 10) == v
	}
	return false
}

func fits(n int64, t oid.Oid) bool {
	return t == oid.T_int8 ||
		t == oid.T_int4 && n >= math.MinInt32 && n <= math.MaxInt32 ||
		t == oid.T_int2 && n >= math.MinInt16 && n <= math.MaxInt16
}

// isCanonicalUUID reports whether s is written as PostgreSQL would write it back.
func isCanonicalUUID(s string) bool {
	if len(s) != 36 {
		return false
	}
	for i, c := range []byte(s) {
		if dash := i == 8 || i == 13 || i == 18 || i == 23; dash != (c == '-') || !dash && (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return true
}

// Retyped returns args as lib/pq would have sent them had it known their types,
// which it does not when it parses and executes in one step: it would send
// bytes as a type's binary form, and a string for bytea with its backslashes live.
func (l *Link) Retyped(ctx context.Context, text *sqltext.Text, args []driver.NamedValue) ([]driver.NamedValue, error) {
	if !text.Has(sqltext.Single) || !slices.ContainsFunc(args, dependsOnType) {
		return args, nil
	}
	// One message is one transaction, so the name never outlives our turn on the server.
	params, err := l.params(ctx, "PREPARE proxool_types AS "+text.SQL+"\n; "+paramsOf+"WHERE name = 'proxool_types'; DEALLOCATE proxool_types")
	if err != nil {
		return nil, err
	}
	args = slices.Clone(args)
	for i := range min(len(args), len(params.types)) {
		isBytea := params.types[i] == oid.T_bytea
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
