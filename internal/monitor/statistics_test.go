package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/listeners"
)

func statements(r *rig.Rig) []listeners.SQLStatistics {
	list, err := r.SQLStatistics("p")
	r.Must(err)
	return list
}

func runs(r *rig.Rig) map[string]uint64 {
	counts := map[string]uint64{}
	for _, s := range statements(r) {
		counts[s.SQL] += s.Latency.Count()
	}
	return counts
}

func TestSQLStatisticsAreOptInAndFollowTheDefinition(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p"})
		for _, step := range []struct {
			on   bool
			want string
		}{{false, "map[]"}, {true, "map[SELECT ?:1]"}, {true, "map[SELECT ?:2]"}, {false, "map[]"}} {
			r.Must(r.Update("p", func(def *definition.Pool) { def.SQLStatistics, def.MaxActive = step.on, def.MaxActive+1 }))
			r.Hold("p", "SELECT 1").Release()
			rig.Equal(t, "runs", runs(r), step.want)
		}
	})
}

func TestStatementsMergeAcrossLiteralsEvenWithLogValues(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", SQLStatistics: true, LogValues: true})
		r.Hold("p",
			"SELECT a FROM t WHERE name = 'ann' AND id IN (1, 2, 3)",
			"SELECT a  FROM t\nWHERE name = 'bob' AND id IN (4) -- by hand",
			"SELECT a FROM t WHERE name = ? AND id IN (?, ?)",
			"INSERT INTO t VALUES (1, 'x'), (2, 'y')",
			"INSERT INTO t VALUES (3, 'z')",
		)
		rig.Equal(t, "runs", runs(r), map[string]int{"SELECT a FROM t WHERE name = ? AND id IN (?)": 3, "INSERT INTO t VALUES (?)": 2})
	})
}

func TestStatementsHaveRowsErrorsAndLatency(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", SQLStatistics: true})
		db, failure := r.DB("p"), errors.New("no such row")
		r.Server.OnCall(func(_ context.Context, _ *fakedb.Conn, call fakedb.Call) error {
			if len(call.Args) == 0 {
				return nil
			}
			n := call.Args[0].Value.(int64)
			if time.Sleep(time.Duration(n) * ms); n == 3 {
				return failure
			}
			return nil
		})
		const update, query = "UPDATE t SET a = ?", "SELECT a FROM t WHERE b = ?"
		stmt, err := db.Prepare(update)
		r.Must(err)
		_, err = stmt.Exec(1)
		r.Must(err)
		_, err = db.Exec(update, 20)
		r.Must(err)
		_, err = db.Exec(update, 3)
		wantError(t, err, failure)
		wantError(t, db.QueryRow(query, 3).Err(), failure)

		rows, err := db.Query(query, 10)
		r.Must(err)
		for rows.Next() {
			time.Sleep(30 * ms) // a query lasts until its rows are closed
		}
		rig.Equal(t, "statements", statements(r), []listeners.SQLStatistics{
			{SQL: query, Errors: 1, Rows: 1, Max: 40 * ms, Latency: histogram(3*ms, 40*ms)},
			{SQL: update, Errors: 1, Rows: 2, Max: 20 * ms, Latency: histogram(ms, 20*ms, 3*ms)},
		})
	})
}

func TestStatementsBeyondTheBoundAreSummed(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", SQLStatistics: true, MaxSQLStatistics: 3})
		for c := 'a'; c <= 'z'; c++ {
			r.Hold("p", fmt.Sprintf("SELECT x FROM %c", c), "SELECT hot").Release()
		}
		rig.Equal(t, "runs", runs(r), map[string]int{"": 24, "SELECT x FROM y": 1, "SELECT x FROM z": 1, "SELECT hot": 26})
		r.Must(r.Update("p", func(def *definition.Pool) { def.MaxSQLStatistics = 1 }))
		rig.Equal(t, "runs after shrinking", runs(r), map[string]int{"": 26, "SELECT hot": 26})
	})
}

func TestAnEmptyStatementIsNotTakenForTheRest(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", SQLStatistics: true})
		r.Hold("p", "-- ping", "")
		rig.Equal(t, "runs", runs(r), map[string]int{";": 2})
	})
}

func TestNoRunIsLostOrCountedTwiceUnderConcurrency(t *testing.T) {
	r := rig.New(t)
	r.Add(definition.Pool{Alias: "p", SQLStatistics: true, MaxSQLStatistics: 4})
	db := r.DB("p")
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for i := range 250 {
				if _, err := db.Exec(fmt.Sprintf("SELECT %c", 'a'+i%7)); err != nil {
					t.Error(err)
				}
				_, _ = r.SQLStatistics("p")
			}
		})
	}
	callers.Wait()
	var total uint64
	for _, n := range runs(r) {
		total += n
	}
	rig.Equal(t, "runs", total, 1000)
}
