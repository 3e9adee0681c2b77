package monitor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/listeners"
)

const secretive = "UPDATE slow SET card = 'literal-4111' WHERE owner = ?"

func TestSlowQueriesAreLoggedFromTheThreshold(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", SlowQuery: time.Second})
		r.Add(definition.Pool{Alias: "default"})
		for _, took := range []time.Duration{time.Second - 1, time.Second} {
			r.Delay("slow", took)
			r.Hold("p", "DELETE FROM slow").Release()
			r.Hold("default", "DELETE FROM slow").Release()
		}
		lines := r.Logged("slow")
		rig.Equal(t, "lines", len(lines), 1)
		rig.Contains(t, fmt.Sprint(lines), `level=WARN msg="proxool: slow query" pool=p conn=1 took=1s sql="DELETE FROM slow" rows=1`)
	})
}

func TestSlowTransactionsAreLoggedWithTheirLastStatement(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", SlowTransaction: time.Second})
		db := r.DB("p")
		for _, took := range []time.Duration{time.Second - 1, time.Second, 2 * time.Second} {
			tx, err := db.Begin()
			r.Must(err)
			_, err = tx.Exec("DELETE FROM t WHERE id = 7")
			r.Must(err)
			if time.Sleep(took); took <= time.Second {
				r.Must(tx.Commit())
			}
			_ = tx.Rollback()
		}
		lines := r.Logged("slow transaction")
		rig.Equal(t, "lines", len(lines), 2)
		rig.Contains(t, fmt.Sprint(lines), `took=1s sql="DELETE FROM t WHERE id = ?"`, "took=2s")
	})
}

func TestValuesAreShownOnlyWithLogValues(t *testing.T) {
	for _, logValues := range []bool{false, true} {
		rig.Run(t, func(t *testing.T, r *rig.Rig) {
			heard := rig.Record[listeners.Event](r)
			r.Add(definition.Pool{
				Alias: "p", LogValues: logValues, SQLStatistics: true,
				SlowQuery: time.Second, SlowTransaction: time.Second, LeakThreshold: time.Second,
			})
			r.Delay("slow", time.Minute)
			tx, err := r.DB("p").Begin()
			r.Must(err)
			_, err = tx.Exec(secretive, "argument-ann")
			r.Must(err)
			holder := r.Look("p").Connections[0].Holder.SQL
			r.Must(tx.Commit())

			log, events := strings.Join(r.Logged(""), ""), fmt.Sprintf("%#v", heard())
			rig.Contains(t, log, "slow query", "slow transaction", "possibly leaked")
			rig.Contains(t, events, "StatementExecuted", "SlowCall", "Leak")
			rig.Lacks(t, fmt.Sprint(statements(r)), "4111", "argument-ann")
			check := rig.Lacks
			if logValues {
				check = rig.Contains
			}
			check(t, log, "literal-4111", "argument-ann")
			check(t, events, "literal-4111", "argument-ann")
			check(t, holder, "literal-4111")
		})
	}
}

func TestALoggedArgumentIsNotTheCallersBuffer(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		heard := rig.Record[listeners.StatementExecuted](r)
		r.Add(definition.Pool{Alias: "p", LogValues: true})
		type blob []byte
		plain, named, pointed := []byte{1}, blob{2}, 3
		_, err := r.DB("p").Exec("INSERT INTO t VALUES (?, ?, ?)", plain, named, &pointed)
		r.Must(err)
		plain[0], named[0], pointed = 0, 0, 0
		rig.Equal(t, "arguments", heard()[0].Args, "[[1] [2] 3]")
	})
}
