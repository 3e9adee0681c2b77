package otel

import (
	"context"
	"math"

	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

var bounds = func() (seconds []float64) {
	for _, bound := range listeners.Bounds() {
		seconds = append(seconds, bound.Seconds())
	}
	return seconds
}()

// record passes on what a pool's histograms have gained. The API has no
// histogram to observe, and recording from each borrow would slow borrowers.
func (e *exporter) record(ctx context.Context, s *series, pool *manager.Snapshot) {
	now := [3]listeners.Histogram{pool.Totals.Dial, pool.Totals.Wait, pool.Totals.Hold}
	for i := range now {
		if !pool.Since.Equal(s.since) || fell(&s.recorded[i], &now[i]) {
			s.since, s.recorded = pool.Since, [3]listeners.Histogram{} // another pool or template has the alias
		}
	}
	for i, instrument := range e.histograms {
		gain := now[i]
		gain.Sum -= s.recorded[i].Sum
		for b, n := range s.recorded[i].Buckets {
			gain.Buckets[b] -= n
		}
		replay(&gain, func(seconds float64) { instrument.Record(ctx, seconds, s.record...) })
	}
	s.recorded = now
}

func fell(before, now *listeners.Histogram) bool {
	for b, n := range before.Buckets {
		if now.Buckets[b] < n {
			return true
		}
	}
	return false
}

// replay records values that have h's bucket counts and sum. They lie equally far up their buckets.
func replay(h *listeners.Histogram, record func(seconds float64)) {
	spare, room := h.Sum.Seconds(), 0.0
	for b, n := range h.Buckets {
		low, high := edges(b, h)
		spare -= low * float64(n)
		room += (high - low) * float64(n)
	}
	for b, n := range h.Buckets {
		if n == 0 {
			continue
		}
		low, high := edges(b, h)
		value := min(max(low+(high-low)*spare/room, low), high)
		for range n {
			record(value)
		}
	}
}

// edges returns the least and the greatest value of a bucket.
func edges(bucket int, h *listeners.Histogram) (low, high float64) {
	if bucket > 0 {
		low = math.Nextafter(bounds[bucket-1], math.MaxFloat64)
	}
	if bucket == len(bounds) {
		return low, max(2*low, h.Sum.Seconds())
	}
	return low, bounds[bucket]
}
