package otel_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	older "go.opentelemetry.io/otel/semconv/v1.43.0/dbconv"
	"go.opentelemetry.io/otel/semconv/v1.45.0/dbconv"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade/otel"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/listeners"
)

const prefix = "db.client.connection."

func register(r *rig.Rig, ungrouped bool, readers ...sdk.Reader) metric.Registration {
	opts := []sdk.Option{sdk.WithCardinalityLimit(0)}
	for _, reader := range readers {
		opts = append(opts, sdk.WithReader(reader))
	}
	registration, err := otel.Register(sdk.NewMeterProvider(opts...), otel.Options{Manager: r.ConnectionPoolManager, Ungrouped: ungrouped})
	r.Must(err)
	return registration
}

func collect(r *rig.Rig, reader sdk.Reader) map[string]metricdata.Metrics {
	var data metricdata.ResourceMetrics
	r.Must(reader.Collect(context.Background(), &data))
	byName := map[string]metricdata.Metrics{}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			byName[m.Name] = m
		}
	}
	return byName
}

// points collects lines such as "count p idle = 1;", with a histogram's count as its value.
func points(r *rig.Rig, reader sdk.Reader) string {
	var lines []string
	for name, m := range collect(r, reader) {
		add := func(attrs attribute.Set, value any) {
			pool, _ := attrs.Value(prefix + "pool.name")
			state, _ := attrs.Value(prefix + "state")
			lines = append(lines, fmt.Sprintf("%s %s = %v;", strings.TrimPrefix(name, prefix), strings.TrimSpace(pool.AsString()+" "+state.AsString()), value))
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Count)
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

func TestInstrumentsFollowTheConventions(t *testing.T) {
	r, reader := rig.New(t), sdk.NewManualReader()
	register(r, false, reader)
	r.Tenants(1)
	got := collect(r, reader)
	for _, want := range []interface {
		Name() string
		Unit() string
		Description() string
	}{
		dbconv.ClientConnectionCount{}, older.ClientConnectionMax{}, dbconv.ClientConnectionLimit{},
		dbconv.ClientConnectionIdleMax{}, dbconv.ClientConnectionIdleMin{}, dbconv.ClientConnectionPendingRequests{},
		dbconv.ClientConnectionTimeouts{},
		dbconv.ClientConnectionCreateTime{}, dbconv.ClientConnectionWaitTime{}, dbconv.ClientConnectionUseTime{},
	} {
		m := got[want.Name()]
		delete(got, want.Name())
		rig.Equal(t, want.Name(), m.Unit+m.Description, want.Unit()+want.Description())
		sum, isSum := m.Data.(metricdata.Sum[int64])
		rig.Equal(t, want.Name()+" is a sum", isSum, want.Unit() != "s")
		rig.Equal(t, want.Name()+" only rises", sum.IsMonotonic, want.Unit() == "{timeout}")
	}
	rig.Equal(t, "other metrics", got, "map[]")
}

func TestEveryReaderSeesAStarvedPoolOnce(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		first, second := sdk.NewManualReader(), sdk.NewManualReader()
		register(r, false, first, second)
		r.Add(definition.Pool{Alias: "p", MaxActive: 2, MaxIdle: 1, MinIdle: 1})
		r.Hold("p").Release()
		synctest.Wait()
		points(r, first)
		r.Hold("p")
		r.Hold("p")
		_, _ = r.Try("p")
		r.Queue("p", 3)
		r.Must(r.ResetStatistics("p"))
		synctest.Wait()
		for _, reader := range []sdk.Reader{first, second, first} {
			rig.Equal(t, "points", points(r, reader), fmt.Sprintf("count p idle = 0; count p used = 2; create_time p = %d; idle.max p = 1; idle.min p = 1; "+
				"limit p = 2; max p = 2; pending_requests p = 3; timeouts p = 1; use_time p = 1; wait_time p = 3;", r.Server.Dials()))
		}
	})
}

func TestHistogramsKeepTheirBucketsAndSum(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		reader, random := sdk.NewManualReader(), rand.New(rand.NewPCG(1, 2))
		register(r, false, reader)
		r.Add(definition.Pool{Alias: "p"})
		holds := append(listeners.Bounds(), 0, 10*time.Minute)
		var want listeners.Histogram
		for range 50 {
			for range 1 + random.IntN(4) {
				hold := holds[random.IntN(len(holds))] + time.Duration(random.IntN(2))
				lease := r.Hold("p")
				time.Sleep(hold)
				lease.Release()
				want.Observe(hold, 1)
			}
			got := collect(r, reader)[prefix+"use_time"].Data.(metricdata.Histogram[float64]).DataPoints[0]
			rig.Equal(t, "buckets", got.BucketCounts, want.Buckets)
			if math.Abs(got.Sum-want.Sum.Seconds()) > 1e-6 {
				t.Fatalf("the sum is %v, want %v", got.Sum, want.Sum)
			}
		}
	})
}

func TestTemplatesAreGroupedAndRemovedPoolsGo(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		grouped, cumulative := sdk.NewManualReader(), sdk.NewManualReader()
		delta := sdk.NewManualReader(sdk.WithTemporalitySelector(sdk.DeltaTemporalitySelector))
		registration := register(r, false, grouped)
		register(r, true, cumulative, delta)
		r.Tenants(3)
		rig.Contains(t, points(r, grouped), "count tenant-* idle = 3;", "wait_time tenant-* = 3;")
		rig.Lacks(t, points(r, grouped), "tenant-1")
		rig.Contains(t, points(r, delta), "count tenant-1 idle = 1;", "wait_time tenant-1 = 1;")

		r.Must(r.Remove(t.Context(), "tenant-1"))
		rig.Contains(t, points(r, grouped), "count tenant-* idle = 2;", "wait_time tenant-* = 3;")
		rig.Lacks(t, points(r, delta), "tenant-1")
		rig.Lacks(t, points(r, cumulative), "count tenant-1", "max tenant-1", "timeouts tenant-1")

		r.Must(registration.Unregister())
		rig.Lacks(t, points(r, grouped), "count tenant")
	})
}

func TestAPoolThatIsMadeAgainCountsOn(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		reader, total := sdk.NewManualReader(), 0
		register(r, false, reader)
		for _, borrows := range []int{5, 2, 9} {
			r.Add(definition.Pool{Alias: "p"})
			for range borrows {
				r.Hold("p").Release()
			}
			total += borrows
			rig.Contains(t, points(r, reader), fmt.Sprintf("wait_time p = %d;", total))
			r.Must(r.Remove(t.Context(), "p"))
			time.Sleep(time.Second)
		}
	})
}

func benchmarkCollect(b *testing.B, r *rig.Rig, ungrouped bool, between func()) {
	reader := sdk.NewManualReader()
	register(r, ungrouped, reader)
	var data metricdata.ResourceMetrics
	r.Must(reader.Collect(b.Context(), &data))
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		between()
		b.StartTimer()
		r.Must(reader.Collect(b.Context(), &data))
	}
}

func BenchmarkCollect(b *testing.B) {
	for _, pools := range []int{10, 10000} {
		r := rig.New(b)
		r.Tenants(pools)
		for _, ungrouped := range []bool{false, true} {
			b.Run(fmt.Sprintf("pools=%d/ungrouped=%v", pools, ungrouped), func(b *testing.B) { benchmarkCollect(b, r, ungrouped, func() {}) })
		}
	}
	b.Run("borrows=100000", func(b *testing.B) {
		r := rig.New(b)
		r.Add(definition.Pool{Alias: "p", Connector: fakedb.Noop})
		benchmarkCollect(b, r, false, func() {
			for range 100000 {
				r.Hold("p").Release()
			}
		})
	})
}
