package events

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// A flood of per-call events stops at the lower limit, which leaves room for the rarer ones.
const (
	maxPerCall = 1 << 15
	maxQueued  = 1 << 16
)

// queue delivers to one listener, on a goroutine that exists only while there is something to deliver.
type queue struct {
	listener listeners.Listener
	kinds    listeners.Kind
	log      func() *slog.Logger
	stopped  atomic.Bool
	panicked bool // owned by the delivering goroutine

	mu      sync.Mutex
	pending []listeners.Event
	dropped int
	running bool
	dry     chan struct{} // made by flush, closed when running ends
}

func (q *queue) push(e listeners.Event) {
	kind := e.Kind()
	if kind&q.kinds == 0 {
		return
	}
	limit := maxQueued
	if kind&listeners.KindPerCall != 0 {
		limit = maxPerCall
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) >= limit {
		q.dropped++
		return
	}
	q.pending = append(q.pending, e)
	if !q.running {
		q.running = true
		go q.run()
	}
}

func (q *queue) run() {
	var batch []listeners.Event
	for {
		clear(batch)
		q.mu.Lock()
		batch, q.pending = q.pending, batch[:0]
		dropped := q.dropped
		q.dropped = 0
		if len(batch) == 0 {
			q.running, q.pending = false, nil
			if q.dry != nil {
				close(q.dry)
				q.dry = nil
			}
			q.mu.Unlock()
			return
		}
		q.mu.Unlock()

		for _, e := range batch {
			q.deliver(e)
		}
		if dropped > 0 {
			q.log().Warn("proxool: a listener fell behind and lost events", "count", dropped)
			q.deliver(listeners.Dropped{Header: listeners.Header{Time: time.Now()}, Count: dropped})
		}
	}
}

func (q *queue) deliver(e listeners.Event) {
	defer func() {
		// Only the first is logged: a listener that panics tends to do so on every event.
		if r := recover(); r != nil && !q.panicked {
			q.panicked = true
			q.log().Error("proxool: a listener panicked", "event", fmt.Sprintf("%T", e), "panic", r)
		}
	}()
	if !q.stopped.Load() {
		q.listener.Hear(e)
	}
}

func (q *queue) flush(ctx context.Context) {
	q.mu.Lock()
	if q.running && q.dry == nil {
		q.dry = make(chan struct{})
	}
	dry := q.dry
	q.mu.Unlock()
	if dry != nil {
		select {
		case <-dry:
		case <-ctx.Done():
		}
	}
}
