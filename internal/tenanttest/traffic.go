// Package tenanttest tests budgets, templates, groups and scale on a fake
// driver, and has the traffic that tests and benchmarks on real servers share.
package tenanttest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The size of the standard load.
const (
	Tenants = 300
	Budget  = 12
	Callers = 30
)

// A Skew says how queries are spread over tenants.
type Skew struct {
	Name string
	// Weight is the relative traffic of the tenant with a rank, from 0 for the busiest.
	Weight func(rank int) float64
}

// Busy sends a percentage of the queries to a few tenants alike, and the rest to all the others alike.
func Busy(tenants, percent int) Skew {
	return Skew{fmt.Sprintf("%dpct-to-%d", percent, tenants), func(rank int) float64 {
		if rank < tenants {
			return float64(percent) / float64(tenants)
		}
		return float64(100-percent) / float64(Tenants-tenants)
	}}
}

// Zipf follows Zipf's law with an exponent, of which zero is no skew at all.
func Zipf(exponent float64) Skew {
	return Skew{fmt.Sprint("zipf-", exponent), func(rank int) float64 { return math.Pow(float64(rank+1), -exponent) }}
}

// Plan returns the tenant of each query. After every shiftEvery queries, other tenants become the busy ones.
func (s Skew) Plan(queries, shiftEvery int) []int {
	const stride = 37 // visits every tenant before it repeats
	cumulative, total := make([]float64, Tenants), 0.0
	for rank := range cumulative {
		total += s.Weight(rank)
		cumulative[rank] = total
	}
	random, plan := rand.New(rand.NewPCG(1, 2)), make([]int, queries)
	for i := range plan {
		rank, _ := slices.BinarySearch(cumulative, random.Float64()*total)
		plan[i] = (rank + i/shiftEvery*stride) % Tenants
	}
	return plan
}

// Outcome is what came of a plan.
type Outcome struct {
	Elapsed   time.Duration
	Latencies []time.Duration // sorted
	Errors    []error
}

// Run has [Callers] goroutines work through a plan, each taking the next query when its last has ended.
func Run(plan []int, query func(tenant int) error) Outcome {
	var (
		next    atomic.Int64
		callers sync.WaitGroup
	)
	latencies, errs, start := make([]time.Duration, len(plan)), make([]error, len(plan)), time.Now()
	for range Callers {
		callers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(plan)); i = next.Add(1) - 1 {
				began := time.Now()
				errs[i] = query(plan[i])
				latencies[i] = time.Since(began)
			}
		})
	}
	callers.Wait()
	elapsed := time.Since(start)
	slices.Sort(latencies)
	return Outcome{elapsed, latencies, slices.DeleteFunc(errs, func(err error) bool { return err == nil })}
}

// Quantile returns the latency that a share of the queries, from 0 to 1, kept within.
func (o Outcome) Quantile(share float64) time.Duration {
	return o.Latencies[int(share*float64(len(o.Latencies)-1))]
}

// PerSecond returns the throughput.
func (o Outcome) PerSecond() float64 { return float64(len(o.Latencies)) / o.Elapsed.Seconds() }
