package listeners

import (
	"slices"
	"time"
)

const buckets = 17

var bounds = [buckets - 1]time.Duration{
	10 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond,
	25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 5 * time.Second, 30 * time.Second,
}

// Bounds returns the inclusive upper bounds of a [Histogram]'s buckets. The last bucket has none.
func Bounds() []time.Duration { return slices.Clone(bounds[:]) }

// Histogram counts durations in the buckets of [Bounds].
type Histogram struct {
	// Buckets are not cumulative.
	Buckets [buckets]uint64 `json:"buckets"`
	Sum     time.Duration   `json:"sum"`
}

// Observe counts d, n times.
func (h *Histogram) Observe(d time.Duration, n uint64) {
	i := 0
	for i < len(bounds) && d > bounds[i] {
		i++
	}
	h.Buckets[i] += n
	h.Sum += d * time.Duration(n)
}

// Add counts all that other has counted.
func (h *Histogram) Add(other Histogram) { h.combine(&other, 1) }

func (h *Histogram) combine(other *Histogram, sign int) {
	for i, n := range other.Buckets {
		h.Buckets[i] = addSigned(h.Buckets[i], n, sign)
	}
	h.Sum += time.Duration(sign) * other.Sum
}

// Count returns the number of durations counted.
func (h Histogram) Count() uint64 {
	var count uint64
	for _, n := range h.Buckets {
		count += n
	}
	return count
}

// Quantile returns the upper bound of the bucket that holds quantile q, such
// as 0.99: the highest bound if it lies beyond them all, and zero if h is empty.
func (h Histogram) Quantile(q float64) time.Duration {
	count := h.Count()
	if count == 0 {
		return 0
	}
	var seen uint64
	for i, bound := range bounds {
		if seen += h.Buckets[i]; seen > 0 && float64(seen) >= q*float64(count) {
			return bound
		}
	}
	return bounds[len(bounds)-1]
}
