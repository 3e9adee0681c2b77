// Package events carries events from pools to listeners, through a queue for each listener.
package events

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// Hub holds one manager's listeners.
type Hub struct {
	log    func() *slog.Logger
	global topic

	mu      sync.Mutex
	byAlias map[string]*topic
}

// topic is the listeners of one alias, or of all.
type topic struct {
	kinds  atomic.Uint32
	queues atomic.Pointer[[]*queue] // replaced, never changed
	refs   int                      // emitters and listeners; guarded by Hub.mu
}

func (t *topic) list() []*queue {
	if queues := t.queues.Load(); queues != nil {
		return *queues
	}
	return nil
}

func (t *topic) set(queues []*queue) {
	var kinds listeners.Kind
	for _, q := range queues {
		kinds |= q.kinds
	}
	t.queues.Store(&queues)
	t.kinds.Store(uint32(kinds))
}

func (t *topic) send(e listeners.Event) {
	for _, q := range t.list() {
		q.push(e)
	}
}

// NewHub returns a hub that logs the events that call for attention.
func NewHub(log func() *slog.Logger) *Hub {
	h := &Hub{log: log, byAlias: map[string]*topic{}}
	h.Listen("", logger(log))
	return h
}

// Listen adds a listener for one alias, or for all if alias is empty.
func (h *Hub) Listen(alias string, l listeners.Listener) (stop func()) {
	q := &queue{listener: l, kinds: l.Kinds(), log: h.log}
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.holdLocked(alias)
	t.set(append(slices.Clone(t.list()), q))
	return sync.OnceFunc(func() {
		q.stopped.Store(true)
		h.mu.Lock()
		defer h.mu.Unlock()
		t.set(slices.DeleteFunc(slices.Clone(t.list()), func(other *queue) bool { return other == q }))
		h.releaseLocked(alias, t)
	})
}

func (h *Hub) holdLocked(alias string) *topic {
	if alias == "" {
		return &h.global
	}
	t := h.byAlias[alias]
	if t == nil {
		t = new(topic)
		h.byAlias[alias] = t
	}
	t.refs++
	return t
}

func (h *Hub) releaseLocked(alias string, t *topic) {
	if t.refs--; t.refs == 0 {
		delete(h.byAlias, alias)
	}
}

// Emit queues an event that is about no pool.
func (h *Hub) Emit(e listeners.Event) { h.global.send(e) }

// Flush waits until every queue has run dry, or ctx ends.
func (h *Hub) Flush(ctx context.Context) {
	h.mu.Lock()
	queues := slices.Clone(h.global.list())
	for _, t := range h.byAlias {
		queues = append(queues, t.list()...)
	}
	h.mu.Unlock()
	for _, q := range queues {
		q.flush(ctx)
	}
}

// Emitter is one pool's way to the hub.
type Emitter struct {
	hub   *Hub
	own   *topic
	alias string
}

// Emitter returns an emitter for alias, to be closed with its pool.
func (h *Hub) Emitter(alias string) Emitter {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Emitter{hub: h, own: h.holdLocked(alias), alias: alias}
}

// Wants reports whether anybody listens to any of kinds.
func (e *Emitter) Wants(kinds listeners.Kind) bool {
	return (e.hub.global.kinds.Load()|e.own.kinds.Load())&uint32(kinds) != 0
}

// Header returns the header of an event that happens now.
func (e *Emitter) Header() listeners.Header {
	return listeners.Header{Alias: e.alias, Time: time.Now()}
}

// Emit queues an event. It runs no listener, so it may be called under a lock.
func (e *Emitter) Emit(event listeners.Event) {
	e.hub.global.send(event)
	e.own.send(event)
}

// Close lets the hub forget the alias.
func (e *Emitter) Close() {
	e.hub.mu.Lock()
	defer e.hub.mu.Unlock()
	e.hub.releaseLocked(e.alias, e.own)
}
