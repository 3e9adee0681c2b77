package faithful

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"time"
)

// A template is SQL, and a letter for each argument's kind: see [values].
type template struct{ sql, kinds string }

var reads = []template{
	{"SELECT id, name, qty, price, ratio, ok, data, at FROM item WHERE id >= ? ORDER BY id", "k"},
	{"SELECT id, name, qty, price, ratio, ok, data, at FROM item ORDER BY id", ""},
	{"SELECT name FROM item WHERE id = ?", "k"},
	{"SELECT count(*), sum(qty) FROM item WHERE name <> ? AND id > ?", "sk"},
	{"SELECT id FROM item WHERE at < ? OR ratio > ? ORDER BY id", "tf"},
	{"SELECT ?", "s"},
	{"SELECT id FROM item ORDER BY id; SELECT name, qty FROM item ORDER BY id", ""},
}

// star is never prepared by the program: on PostgreSQL, the plain driver's would break when a column is added.
var star = template{"SELECT * FROM item WHERE id >= ? ORDER BY id", "k"}

var writes = []template{
	{"INSERT INTO item (id, name, qty) VALUES (?, ?, ?)", "ksi"},
	{"INSERT INTO item (id, name, price, ratio, ok, data, at) VALUES (?, ?, ?, ?, ?, ?, ?)", "ksffoyt"},
	{"UPDATE item SET qty = ?, name = ? WHERE id = ?", "isk"},
	{"UPDATE item SET data = ?, at = ?, ok = ? WHERE id <= ?", "ytok"},
	{"UPDATE item SET ratio = coalesce(ratio, 0) + 1", ""},
	{"DELETE FROM item WHERE id = ?", "k"},
	{"INSERT INTO item (id, name) VALUES (?, 'new') RETURNING id, name", "k"},
}

var broken = []template{
	{"SELEC 1", ""},
	{"SELECT nothing_such FROM item WHERE id = ?", "k"},
	{"SELECT id FROM nowhere", ""},
	{"SELECT 'unclosed", ""},
	{"SELECT 1; SELECT id FROM nowhere", ""},
}

var empty = []template{{"", ""}, {"-- nothing", ""}}

var noon = time.Date(2024, 2, 29, 12, 0, 0, 123456000, time.FixedZone("", 3600))

var values = map[rune][]any{
	'k': {1, 2, 3, int64(4), int32(5), uint8(6), 7, 8},
	'i': {0, int64(-1), 13, int64(math.MaxInt64), nil, 42},
	's': {"", "plain", "it's; -- ?", "żółć ☃", "longer than the column can hold", `back\slash`},
	'f': {0.0, 1.5, -2.125, float32(0.1), 7, nil},
	'o': {true, false, nil},
	'y': {[]byte{}, []byte(nil), []byte{0, 255, '\''}},
	't': {noon, noon.UTC().AddDate(-30, 0, 0), nil},
	'l': {[]int64{1, 3}, []int32{2}, []int64(nil), "{1,2}"},
	'a': {sql.Named("a", "x"), sql.Named("a", 2.5)},
	'b': {sql.Named("b", 2), sql.Named("b", valuer{int64(1), nil})},
}

type (
	number int16
	text   string
	valuer struct {
		value driver.Value
		err   error
	}
)

func (v valuer) Value() (driver.Value, error) { return v.value, v.err }

// oddities are arguments that some driver converts in its own way, or refuses.
var oddities = []any{
	nil, number(2), text("3"), "2", 2.5, true, new(2), (*int)(nil), new(new("x")), uint64(3), uint64(math.MaxUint64), int64(1) << 40,
	[]byte("2"), json.RawMessage(`{"a": 1}`), []string{"a"}, struct{}{}, map[string]int{}, "nul\x00", "\xff", time.Time{}, math.Inf(1),
	sql.NullString{}, sql.NullInt64{Int64: 2, Valid: true}, sql.Null[uint8]{V: 2, Valid: true}, (*sql.NullString)(nil),
	valuer{"2", nil}, valuer{nil, errors.New("no value")}, valuer{struct{}{}, nil}, valuer{uint64(2), nil},
	sql.Named("x", 1), sql.Named("x", struct{}{}), sql.Named("9", 1), sql.Out{},
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

// args returns arguments that mostly suit the template.
func (p *program) args(tp template) (args []any) {
	rng := p.rng
	for _, kind := range tp.kinds {
		args = append(args, pick(rng, values[kind]))
	}
	switch n := rng.IntN(30); {
	case n < 2 && p.mayNotPrepare(tp):
	case n == 0 && tp.sql != "": // on which pgx would panic
		args = append(args, 1)
	case len(args) == 0:
	case n == 1 && (len(args) > 1 || p.driver != "pgx"):
		// Without arguments, pgx sends SQL in one of two ways, by whether that connection has it prepared.
		args = args[1:]
	case n < 6:
		args[rng.IntN(len(args))] = pick(rng, oddities)
	}
	return args
}
