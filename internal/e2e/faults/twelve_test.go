package faults

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/internal/e2e/testbed"
)

var table = flag.Bool("table", false, "print the table in docs/reliability.md; its time limits need a quiet machine")

// allow returns a time limit: as it is for the table, and otherwise with room for a loaded machine.
func allow(limit time.Duration) time.Duration {
	if *table {
		return limit
	}
	return limit + 3*time.Second
}

// A verdict is what a scenario measured, and which of its clauses did not hold.
type verdict struct{ figures, misses []string }

func (v *verdict) held() bool { return len(v.misses) == 0 }

// measure records a figure, and whether it is within its limit.
func (v *verdict) measure(ok bool, format string, args ...any) {
	if v.require(ok, format, args...); ok {
		v.figures = append(v.figures, fmt.Sprintf(format, args...))
	}
}

// require records a clause that is worth a mention only if it fails.
func (v *verdict) require(ok bool, format string, args ...any) {
	if !ok {
		v.misses = append(v.misses, fmt.Sprintf(format, args...))
	}
}

// errors records how many calls failed, of which there may be up to most.
func (v *verdict) errors(t *testing.T, errs []error, most int, what string) {
	t.Helper()
	if v.measure(len(errs) <= most, "%d %s", len(errs), what); len(errs) > most {
		t.Logf("%s, such as: %v", what, errs[0])
	}
}

func (v verdict) String() string {
	if !v.held() {
		return "**fails**: " + strings.Join(v.misses, ", ")
	}
	return strings.TrimSuffix("holds: "+strings.Join(v.figures, ", "), ": ")
}

type subjects = []*subject

var faults = []struct {
	name, title string
	scenario    func(*testing.T, *subject, *testbed.Database) verdict
	// controls are sure to fail. A plain driver that is not among them holds, or fails only by chance.
	controls subjects
	overPgx  bool
}{
	{"Killed", "Idle connections killed", killedWhileIdle, subjects{plainPgxpool}, true},
	{"Silenced", "Idle connections go silent", silentWhileIdle, subjects{plainPQ, plainMySQL}, false},
	{"Outage", "3 s outage, 50 callers", outage, subjects{plainPQ, plainMySQL}, false},
	{"Hung", "No greeting; silence mid-query", hungServer, subjects{plainPQ}, true},
	{"Failover", "Failover to read-only", failover, subjects{plainPQ, plainMySQL}, false},
	{"OpenTransaction", "BEGIN left open", transactionLeftOpen, subjects{plainPQ, plainMySQL}, false},
	{"SessionState", "Session state left", stateLeft, subjects{plainPQ, plainMySQL}, false},
	{"AlteredTable", "Table altered under queries", alteredTable, subjects{plainPgxpool}, false},
	{"Cancelled", "2,000 cancellations", cancellations, subjects{plainPQ, plainMySQL}, true},
	{"Cut", "Cuts during 2,000 inserts", cutDuringInserts, subjects{plainPQ}, true},
	{"Crowd", "200 callers on 4 connections", fairness, subjects{plainPQ, plainMySQL}, false},
	{"SlowDials", "300 ms dials, 100 ms deadlines", slowDials, subjects{plainPQ, plainMySQL}, false},
}

func TestFault(t *testing.T) {
	t.Parallel()
	for i, fault := range faults {
		holders, peers := subjects{oursOnPostgres, oursOnMySQL}, subjects{plainPQ, plainMySQL}
		if fault.overPgx {
			holders = append(holders, oursOverPgx)
		}
		if slices.Contains(fault.controls, plainPgxpool) {
			peers = append(peers, plainPgxpool)
		}
		for _, s := range slices.Concat(holders, peers) {
			t.Run(fmt.Sprintf("%02d%s/%s", i+1, fault.name, strings.NewReplacer("/", "", ",", "").Replace(s.name)), func(t *testing.T) {
				t.Parallel()
				switch v := fault.scenario(t, s, testbed.New(t, s.kind)); {
				case !v.held() && slices.Contains(holders, s):
					t.Error(v)
				case v.held() && slices.Contains(fault.controls, s):
					t.Errorf("the control should fail, but %v", v)
				default:
					t.Log(v)
				}
			})
		}
	}
}

func TestTable(t *testing.T) {
	if !*table {
		t.Skip("needs -table")
	}
	columns := subjects{oursOnPostgres, oursOnMySQL, plainPQ, plainMySQL, plainPgxpool}
	var out strings.Builder
	out.WriteString("| Fault |")
	for _, s := range columns {
		fmt.Fprintf(&out, " %s |", s.name)
	}
	out.WriteString("\n|---|" + strings.Repeat("---|", len(columns)))
	held := make([]int, len(columns))
	for i, fault := range faults {
		fmt.Fprintf(&out, "\n| %d. %s |", i+1, fault.title)
		for column, s := range columns {
			t.Run(fault.name, func(t *testing.T) {
				v := fault.scenario(t, s, testbed.New(t, s.kind))
				if fmt.Fprintf(&out, " %v |", v); v.held() {
					held[column]++
				}
			})
		}
	}
	out.WriteString("\n| **Held** |")
	for _, n := range held {
		fmt.Fprintf(&out, " **%d** |", n)
	}
	fmt.Println(out.String())
}
