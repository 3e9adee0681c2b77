// Package tenants compares a budget with one database/sql pool for each tenant.
package tenants

import (
	"context"
	"database/sql"
	"strconv"
	"testing"
	"time"

	"github.com/goproxool/proxool/internal/e2e/tenants"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/internal/tenanttest"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const shiftEvery = 2000 // queries

// A contender returns a way to ask a tenant, and a count of its dials so far.
type contender func(*testing.B, *tenants.Estate) (ask func(tenant int) error, dials func() uint64)

func proxool(b *testing.B, estate *tenants.Estate) (func(int) error, func() uint64) {
	m, dbs := estate.Open(b, estate.Template())
	return func(n int) error { return estate.Ask(context.Background(), dbs[n], n) },
		func() uint64 { return m.Rollup()[0].Totals.Dials }
}

// stdlib fits 300 pools under a cap of 12 in the one way that holds when any
// tenant may be next: none keeps an idle connection, and a semaphore counts the
// rest. ConnMaxIdleTime would not do, as it acts once a second at best. It is
// spared the wait for the server to let go, so the server may briefly count more.
func stdlib(b *testing.B, estate *tenants.Estate) (func(int) error, func() uint64) {
	dbs := make([]*sql.DB, tenanttest.Tenants)
	for n := range dbs {
		dbs[n] = estate.Login(strconv.Itoa(n)).Open(b)
		dbs[n].SetMaxIdleConns(0)
	}
	slots := make(chan struct{}, tenanttest.Budget)
	ask := func(n int) error {
		slots <- struct{}{}
		defer func() { <-slots }()
		return estate.Ask(context.Background(), dbs[n], n)
	}
	return ask, func() (closed uint64) {
		for _, db := range dbs {
			closed += uint64(db.Stats().MaxIdleClosed)
		}
		return closed
	}
}

// BenchmarkTenants is best run with -benchtime 6000x or more, so that the busy set shifts.
func BenchmarkTenants(b *testing.B) {
	skews := []tenanttest.Skew{
		tenanttest.Busy(8, 90), tenanttest.Busy(10, 80), tenanttest.Zipf(1.5), tenanttest.Zipf(1.1), tenanttest.Zipf(0),
	}
	for _, kind := range testbed.Kinds {
		b.Run("server="+string(kind), func(b *testing.B) {
			estate := tenants.NewEstate(b, kind)
			if kind == testbed.MySQL {
				// One round trip for a query, on a connection too short-lived to gain by preparing.
				estate.Database = estate.With("interpolateParams", "true")
			}
			compare := func(b *testing.B) {
				for _, skew := range skews {
					b.Run("skew="+skew.Name+"/pool=proxool", func(b *testing.B) { measure(b, estate, skew, proxool) })
					b.Run("skew="+skew.Name+"/pool=stdlib", func(b *testing.B) { measure(b, estate, skew, stdlib) })
				}
			}
			b.Run("tls=off", compare)
			if kind == testbed.MySQL { // whose dials otherwise cost next to nothing
				estate.Database = estate.WithTLS()
				b.Run("tls=on", compare)
			}
		})
	}
}

func measure(b *testing.B, estate *tenants.Estate, skew tenanttest.Skew, open contender) {
	ask, dials := open(b, estate)
	plan := skew.Plan(b.N, shiftEvery)
	b.ResetTimer()
	outcome := tenanttest.Run(plan, ask)
	b.StopTimer()
	tenants.Succeeded(b, outcome)
	b.ReportMetric(outcome.PerSecond(), "queries/s")
	b.ReportMetric(float64(dials())/float64(b.N), "dials/query")
	for unit, share := range map[string]float64{"p50-ms": 0.5, "p99-ms": 0.99, "max-ms": 1} {
		b.ReportMetric(float64(outcome.Quantile(share))/float64(time.Millisecond), unit)
	}
}
