package tenants

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/internal/tenanttest"
	"github.com/goproxool/proxool/manager"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// limit has the server refuse the user any connection beyond n. Unlike a
// sampled count this misses nothing: each excess becomes a dial error.
func limit(t *testing.T, db *testbed.Database, n int) {
	format := "ALTER ROLE %s CONNECTION LIMIT %d"
	if db.Kind == testbed.MySQL {
		format = "ALTER USER %s WITH MAX_USER_CONNECTIONS %d"
	}
	_, err := db.Server.Admin().Exec(fmt.Sprintf(format, db.User, n))
	check(t, err)
}

// patient keeps a loaded machine from timing anything out.
func patient(def definition.Pool) definition.Pool {
	def.MaxWait, def.ConnectTimeout, def.ValidationTimeout = time.Minute, time.Minute, time.Minute
	return def
}

func TestHundredsOfTenantsKeepToOneBudget(t *testing.T) {
	for _, kind := range testbed.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			estate := NewEstate(t, kind)
			limit(t, estate.Database, tenanttest.Budget)
			m, dbs := estate.Open(t, patient(estate.Template()))

			plan := tenanttest.Busy(8, 90).Plan(2500, 500)
			for n := range tenanttest.Tenants {
				plan[n*8] = n // so that none is left out
			}
			outcome := tenanttest.Run(plan, func(n int) error { return estate.Ask(t.Context(), dbs[n], n) })
			Succeeded(t, outcome)
			totals := m.Rollup()[0].Totals
			t.Logf("%d queries, %d dials, %v", len(plan), totals.Dials, outcome.Elapsed)
			if totals.DialErrors > 0 {
				t.Errorf("the server refused %d connections", totals.DialErrors)
			}

			// With the budget in use the server has that many, and would have refused one more.
			for _, db := range dbs[:tenanttest.Budget] {
				conn, err := db.Conn(t.Context())
				check(t, err)
				defer conn.Close()
				check(t, conn.PingContext(t.Context()))
			}
			estate.WaitSessions(t, tenanttest.Budget)
			if err := estate.Database.Open(t).Ping(); err == nil {
				t.Error("the server does not enforce the limit")
			}
		})
	}
}

func TestTemplateOverDatabases(t *testing.T) {
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		names := []string{"acme", "globex", "initech"}
		for _, name := range names {
			db.Sibling(t, "_"+name).Exec(t, fmt.Sprintf("CREATE TABLE who AS SELECT '%s' AS tenant", name))
		}
		url := strings.Replace(db.URL(), "/"+db.Name, "/"+db.Name+"_${match}", 1)
		m := newManager(t)
		check(t, m.SetBudget("shard", 2))
		check(t, m.Register(patient(definition.Pool{Alias: "tenant-*", URL: url, Budget: "shard", MaxPools: 2})))
		dbs := map[string]*sql.DB{}
		for _, name := range append(names, "nobody") {
			tenant, err := m.Open("tenant-" + name)
			check(t, err)
			defer tenant.Close()
			dbs[name] = tenant
		}

		for range 3 { // each query drops a pool and makes another
			for _, name := range names {
				var answer string
				if check(t, dbs[name].QueryRow("SELECT tenant FROM who").Scan(&answer)); answer != name {
					t.Errorf("%s answered for %s", answer, name)
				}
			}
			if err := dbs["nobody"].Ping(); err == nil || errors.Is(err, manager.ErrTimeout) {
				t.Errorf("a tenant with no database: got %v, want the server's refusal", err)
			}
		}
	})
}

func TestGroupRidesOutALostReplica(t *testing.T) {
	testbed.Each(t, func(t *testing.T, first *testbed.Database) {
		second := first.Sibling(t, "_2")
		first.Exec(t, "CREATE TABLE who AS SELECT 1 AS replica")
		second.Exec(t, "CREATE TABLE who AS SELECT 2 AS replica")
		proxy := testbed.NewProxy(t, first.Addr)
		m := newManager(t)
		// Every borrow is tested, since a statement that meets the cut is not sent again.
		check(t, m.Register(patient(definition.Pool{Alias: "one", URL: first.Via(proxy.Addr).URL(), ValidationInterval: definition.Never})))
		check(t, m.Register(patient(definition.Pool{Alias: "two", URL: second.URL()})))
		check(t, m.SetGroup("reads", "one", "two"))
		db, err := m.Open("reads")
		check(t, err)
		defer db.Close()
		ask := func() (replica int) {
			check(t, db.QueryRow("SELECT replica FROM who").Scan(&replica))
			return replica
		}

		testbed.Eventually(t, time.Minute, "the first replica", func() bool { return ask() == 1 })
		proxy.Reject()
		proxy.CutAll()
		for range 20 {
			if replica := ask(); replica != 2 {
				t.Fatalf("replica %d answered while the first was down", replica)
			}
		}
		proxy.Recover()
		testbed.Eventually(t, time.Minute, "the first replica to be taken back", func() bool { return ask() == 1 })
	})
}
