package cache

import (
	"database/sql"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

var (
	full = flag.Bool("full", false, "try every pair of column types, not a sample")
	seed = flag.Uint64("seed", 1, "chooses the sample of column types")
)

var columnTypes = map[testbed.Kind][]string{
	testbed.Postgres: {
		"smallint", "integer", "bigint", "numeric(20,4)", "real", "double precision", "boolean", "text", "varchar(8)", "char(8)",
		"citext", "bytea", "date", "timestamp", "timestamptz", "uuid", "jsonb", "mood", "positive",
	},
	testbed.MySQL: {
		"tinyint", "int", "bigint", "bigint unsigned", "decimal(20,4)", "float", "double", "text", "varchar(8)", "char(8)",
		"varchar(8) COLLATE utf8mb4_bin", "varbinary(8)", "date", "datetime(6)", "time", "json", "enum('ab','5')",
	},
}

// hardPairs are in every sample.
var hardPairs = map[testbed.Kind][][2]string{
	testbed.Postgres: {{"bigint", "smallint"}, {"integer", "real"}, {"timestamp", "timestamptz"}, {"text", "citext"}},
	testbed.MySQL:    {{"int", "varchar(8)"}, {"time", "text"}, {"date", "datetime(6)"}},
}

var arguments = []any{
	nil, true, 5, 1<<24 + 1, int64(1<<53 + 1), int64(math.MinInt64), uint64(math.MaxUint64), 5.0, 1.5, 0.1234567890123,
	"ab", "AB", "ab  ", "05", "1.50", "2024-03-10 23:30:00", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", `a\\b`,
	[]byte("ab"), []byte{0, 0xff}, time.Date(2024, 3, 10, 23, 30, 0, 123456000, time.FixedZone("", -7*3600)),
}

// shapes take a value and the id of a row. None returns the column, since PostgreSQL would notice that by itself.
var shapes = []string{
	"INSERT INTO t (v, id) VALUES (?, -1 * ?)",
	"UPDATE t SET v = ? WHERE id = ?",
	"SELECT id FROM t WHERE v = ? AND id < 0 * ? + 100 ORDER BY id",
	"SELECT id FROM t WHERE v < ? AND id < 0 * ? + 100 ORDER BY id",
	"SELECT CONCAT(v / ?, '') AS q FROM t WHERE id < 0 * ? + 100 ORDER BY id",
}

// The first row id of each client's writes. Lower ones hold what is compared against.
const (
	plainRows = 100 * (iota + 1)
	poolRows
	naiveRows
)

// matrix is a table t whose column v takes one type after another.
type matrix struct {
	*testing.T
	db    *testbed.Database
	plain *sql.DB
	types []string
	mode  definition.CacheMode
}

func newMatrix(t *testing.T, db *testbed.Database, types []string) *matrix {
	m := &matrix{t, db, db.Open(t), types, definition.CacheSafe}
	if db.Kind == testbed.Postgres {
		db.Exec(t, "CREATE EXTENSION citext", "CREATE TYPE mood AS ENUM ('ab', '5')", "CREATE DOMAIN positive AS integer CHECK (VALUE > 0)")
	}
	db.Exec(t, "CREATE TABLE t (id integer, v integer)")
	if db.Kind == testbed.MySQL {
		db.Exec(t, "CREATE INDEX by_id ON t (id)") // its errors count the rows read, which must be the same for every client
	}
	var blanks []string
	for i := range arguments {
		blanks = append(blanks, fmt.Sprintf("(%d), (%d), (%d)", plainRows+i, poolRows+i, naiveRows+i))
	}
	for n, typ := range types {
		db.Exec(t, fmt.Sprintf("CREATE TABLE rows%d (id integer, v %s)", n, typ),
			fmt.Sprintf("INSERT INTO rows%d (id) VALUES %s", n, strings.Join(blanks, ", ")))
		for i, arg := range arguments { // those that the type will take
			observe(m.plain, db.SQL(fmt.Sprintf("INSERT INTO rows%d VALUES (?, ?)", n)), i, arg)
		}
	}
	return m
}

// become changes the column's type from outside, and fills the table afresh.
func (m *matrix) become(typ string) {
	alter := "ALTER TABLE t MODIFY v " + typ
	if m.db.Kind == testbed.Postgres {
		alter = "ALTER TABLE t ALTER v TYPE " + typ + " USING NULL"
	}
	m.db.Exec(m, "DELETE FROM t", alter, fmt.Sprintf("INSERT INTO t SELECT * FROM rows%d", slices.Index(m.types, typ)))
}

// stored returns what the clients have written, by row id.
func (m *matrix) stored() map[int]string {
	rows := must(m.db.Admin().Query("SELECT ABS(id), v FROM t WHERE v IS NOT NULL"))
	defer rows.Close()
	stored := map[int]string{}
	for rows.Next() {
		var id int
		var v string
		check(m.T, rows.Scan(&id, &v))
		stored[id] = v
	}
	check(m.T, rows.Err())
	return stored
}

// mustBeKept reports whether a hot statement has to take arg. Oracle MySQL's cannot safely take them all.
func (m *matrix) mustBeKept(query, typ string, arg any) bool {
	return !m.db.Server.Oracle || m.mode == definition.CacheAlways && (arg == nil || arg == any(5) && strings.Contains(typ, "int") ||
		arg == any("ab") && (typ == "text" || strings.Contains(typ, "char")) && !strings.Contains(query, "/"))
}

// withinOracleLimit reports whether a difference is the documented one: under always on Oracle MySQL, a column has
// become a date or a time, and is compared with a value that it could not hold.
func (m *matrix) withinOracleLimit(query, typ string, storable bool) bool {
	return m.db.Server.Oracle && m.mode == definition.CacheAlways && strings.HasPrefix(query, "SELECT id") && !storable &&
		(strings.HasPrefix(typ, "date") || typ == "time")
}

type tally struct{ cases, naiveWrong, oracleLimit int }

// compare makes a statement hot under one type, and runs it with each argument under another. Each argument
// has a pool of its own, since a pool learns from its first stale statement. It reports false if any had gone cold.
func (m *matrix) compare(pools []*pool, query string, pair [2]string, inTx bool, count *tally) bool {
	m.become(pair[0])
	control := newNaive(m.plain)
	defer control.close()
	if failed(observe(control, query, nil, 0)) {
		return true // the type has no such operator
	}
	hot := make([]bool, len(pools))
	for i, p := range pools {
		// PostgreSQL drops a statement that refuses its argument, and Oracle MySQL has one for each kind of argument.
		var arg any
		if m.db.Kind == my {
			arg = arguments[i]
		}
		if hot[i] = p.heat(func() { observe(p, query, arg, 0) }); !hot[i] && m.mustBeKept(query, pair[0], arg) {
			m.Fatalf("%s on %s never became hot with %v", query, pair[0], arg)
		}
	}
	m.become(pair[1])

	run := func(db *sql.DB, args ...any) string { return observe(db, query, args...) }
	if inTx {
		run = func(db *sql.DB, args ...any) string { return inTransaction(db, query, args...) }
	}
	allHot := true
	seen := map[int]string{}
	for i, arg := range arguments {
		seen[plainRows+i] = run(m.plain, arg, plainRows+i)
		hit := pools[i].hit(func() { seen[poolRows+i] = run(pools[i].DB, arg, poolRows+i) })
		allHot = allHot && (hit || !hot[i] || inTx && m.db.Kind == testbed.Postgres)
		if !inTx {
			seen[naiveRows+i] = observe(control, query, arg, naiveRows+i)
		}
	}
	stored := m.stored()
	outcome := func(id int) string { return fmt.Sprintf("%s, stored %q", seen[id], stored[id]) }
	for i, arg := range arguments {
		want := outcome(plainRows + i)
		if got := outcome(poolRows + i); got != want && m.withinOracleLimit(query, pair[1], arg == nil || stored[i] != "") {
			count.oracleLimit++
		} else if got != want {
			m.Errorf("%s to %s, %s with %T(%[4]v), in a transaction: %v\n got %s\nwant %s", pair[0], pair[1], query, arg, inTx, got, want)
		}
		if count.cases++; !inTx && !failed(seen[naiveRows+i]) && outcome(naiveRows+i) != want {
			count.naiveWrong++
		}
	}
	return allHot
}

func pairsOf(kind testbed.Kind) (pairs [][2]string, types []string) {
	for _, from := range columnTypes[kind] {
		for _, to := range columnTypes[kind] {
			if pair := [2]string{from, to}; from != to && !slices.Contains(hardPairs[kind], pair) {
				pairs = append(pairs, pair)
			}
		}
	}
	rand.New(rand.NewPCG(*seed, 0)).Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	if !*full {
		pairs = pairs[:4]
	}
	pairs = append(pairs, hardPairs[kind]...)
	for _, pair := range pairs {
		types = append(types, pair[:]...)
	}
	slices.Sort(types)
	return pairs, slices.Compact(types)
}

func TestAColumnChangesTypeUnderAHotStatement(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		pairs, types := pairsOf(db.Kind)
		m := newMatrix(t, db, types)
		m.compareAll(pairs)
		if db.Server.Oracle {
			m.mode = definition.CacheAlways
			m.compareAll(pairs)
		}
	})
}

func (m *matrix) compareAll(pairs [][2]string) {
	pools := make([]*pool, len(arguments))
	for i := range pools {
		pools[i] = open(m.T, m.db, definition.Pool{StatementCache: m.mode})
	}
	var count tally
	for n, pair := range pairs {
		for s, shape := range shapes {
			for _, inTx := range []bool{false, true} {
				if inTx && s != n%len(shapes) {
					continue
				}
				// On a slow machine a statement may age out before its turn.
				for try := 1; !m.compare(pools, m.db.SQL(shape), pair, inTx, &count); try++ {
					if try == 10 {
						m.Fatalf("%v: %s does not stay hot", pair, shape)
					}
				}
			}
		}
	}
	m.Logf("%s: %d pairs, %d cases; a naive cache was silently wrong in %d", m.mode, len(pairs), count.cases, count.naiveWrong)
	if m.db.Server.Oracle {
		m.Logf("%d cases differ within the documented limit", count.oracleLimit)
	}
	// MariaDB needs no help.
	if (m.db.Kind == pg || m.db.Server.Oracle) && count.naiveWrong == 0 {
		m.Error("the test cannot tell a naive cache from the plain driver")
	}
}

// A server may remember the types of a statement's earlier arguments.
func TestEarlierArgumentsLeaveNoTrace(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		types := []string{"bigint", "varchar(8)"}
		if *full {
			types = columnTypes[db.Kind]
		}
		m := newMatrix(t, db, types)
		for _, typ := range types {
			m.become(typ)
			p := open(t, db, definition.Pool{})
			for _, shape := range slices.Concat(shapes[2:], []string{"SELECT ? AS a, 0 * ? AS b", "SELECT COALESCE(?, v) AS a FROM t WHERE id = ?"}) {
				query := db.SQL(shape)
				want := make([]string, len(arguments))
				for i, arg := range arguments {
					want[i] = observe(m.plain, query, arg, 0)
				}
				if !p.heat(func() { observe(p, query, nil, 0) }) && !failed(want[0]) {
					t.Fatalf("%s on %s never became hot", query, typ)
				}
				wrong := map[int]bool{}
				for _, earlier := range arguments {
					for i, arg := range arguments {
						observe(p, query, earlier, 0)
						if got := observe(p, query, arg, 0); got != want[i] && !wrong[i] {
							wrong[i] = true
							t.Errorf("%s on %s with %T(%[3]v) after %T(%[4]v)\n got %s\nwant %s", query, typ, arg, earlier, got, want[i])
						}
					}
				}
			}
		}
	})
}
