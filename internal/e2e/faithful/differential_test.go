package faithful

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 4, "how many seeds to run on each driver")
)

const steps = 100

// TestSameAsPlainDriver runs one program on the plain driver and again on a pool, and compares all that it saw.
func TestSameAsPlainDriver(t *testing.T) {
	for _, tg := range targets {
		t.Run(tg.name, func(t *testing.T) {
			place := tg.open(t)
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) { compare(t, place, seed) })
			}
		})
	}
}

func compare(t *testing.T, place *place, seed uint64) {
	def := patient(place.driver, place.dsn)
	maxIdle := 2
	switch seed % 4 {
	case 1:
		def.StatementCacheSize = 2
	case 2:
		def.SQLStatistics, def.StatementCache = true, definition.CacheOff // calls pass through a filter
	case 3:
		def.QueryTimeout, def.MaxUses, maxIdle = time.Hour, 40, 0
	}
	run := func(db *sql.DB, pooled bool) []string {
		p := program{place: place, t: t, rng: rand.New(rand.NewPCG(seed, 0)), db: db, pooled: pooled, maxIdle: 2}
		if pooled {
			p.maxIdle = maxIdle
		}
		p.dropIdle()
		p.run(steps)
		return p.lines
	}
	plain, err := sql.Open(place.driver, place.dsn)
	check(t, err)
	want := run(plain, false)
	_, pooled := testbed.OpenPool(t, def)
	got := run(pooled, true)

	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			t.Fatalf("after\n%s\nplain: %s\npool:  %s", strings.Join(calls(want[:i]), "\n"), want[i], got[i])
		}
	}
	if len(want) != len(got) {
		t.Fatalf("the pool's run has %d lines, and the plain driver's %d", len(got), len(want))
	}
}

// calls returns the last few lines, less those about rows and columns.
func calls(lines []string) (last []string) {
	for _, line := range lines {
		if !strings.HasPrefix(line, "    ") {
			last = append(last, line)
		}
	}
	return last[max(0, len(last)-12):]
}
