// Package housekeeper looks after every pool of a manager from one goroutine:
// it evicts, tests, reports leaks, notes each pool's state, runs schedules and
// ends statistics windows, each when it is due.
//
// It only decides. Closes, tests and dials run on goroutines of their own, at
// most one for each slot of a pool, so a hung database delays nobody else. The
// manager wires it to the pools; programs need not import this package.
package housekeeper

import (
	"container/heap"
	"sync"
	"time"

	"github.com/robfig/cron/v3"
)

// Housekeeper runs duties when they are due. Its goroutine starts with the
// first duty and ends with the last. The zero value is ready.
type Housekeeper struct {
	mu      sync.Mutex
	duties  agenda
	wake    chan struct{}
	stopped chan struct{} // nil unless the goroutine is running
}

type duty struct {
	schedule cron.Schedule
	run      func(now time.Time)
	due      time.Time
	index    int // in the agenda; negative once out of it
}

func (h *Housekeeper) add(schedule cron.Schedule, run func(time.Time)) *duty {
	d := &duty{schedule: schedule, run: run, due: next(schedule, time.Now())}
	h.mu.Lock()
	defer h.mu.Unlock()
	heap.Push(&h.duties, d)
	if h.stopped == nil {
		h.wake, h.stopped = make(chan struct{}, 1), make(chan struct{})
		go h.work(h.wake, h.stopped)
	} else if d.index == 0 {
		h.wakeLocked()
	}
	return d
}

func (h *Housekeeper) remove(duties []*duty) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, d := range duties {
		heap.Remove(&h.duties, d.index)
	}
	if len(duties) > 0 && len(h.duties) == 0 {
		h.wakeLocked()
	}
}

func (h *Housekeeper) wakeLocked() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// Wait returns once the goroutine has ended, if there is nothing left for it to do.
func (h *Housekeeper) Wait() {
	h.mu.Lock()
	stopped, idle := h.stopped, len(h.duties) == 0
	h.mu.Unlock()
	if stopped != nil && idle {
		select {
		case <-stopped:
		case <-time.After(time.Second): // it was given new work meanwhile
		}
	}
}

// maxNap bounds a sleep, since a schedule follows the wall clock and a timer does not.
const maxNap = time.Minute

func (h *Housekeeper) work(wake, stopped chan struct{}) {
	defer close(stopped)
	timer := time.NewTimer(maxNap)
	defer timer.Stop()
	var last time.Time
	for {
		h.mu.Lock()
		if len(h.duties) == 0 {
			h.stopped = nil
			h.mu.Unlock()
			return
		}
		now := time.Now().Round(0)
		if now.Before(last) { // the clock was set back
			for _, d := range h.duties {
				d.due = next(d.schedule, now)
			}
			heap.Init(&h.duties)
		}
		last = now
		d := h.duties[0]
		nap := d.due.Sub(now)
		if nap <= 0 {
			d.due = next(d.schedule, now)
			heap.Fix(&h.duties, 0)
		}
		h.mu.Unlock()

		if nap <= 0 {
			d.run(now)
			continue
		}
		timer.Reset(min(nap, maxNap))
		select {
		case <-timer.C:
		case <-wake:
		}
	}
}

// next is schedule.Next, for which never is the zero time.
func next(schedule cron.Schedule, now time.Time) time.Time {
	if due := schedule.Next(now); !due.IsZero() {
		return due.Round(0)
	}
	return now.AddDate(100, 0, 0)
}

// agenda is a heap of duties, soonest first.
type agenda []*duty

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].due.Before(a[j].due) }

func (a agenda) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].index, a[j].index = i, j
}

func (a *agenda) Push(x any) {
	d := x.(*duty)
	d.index = len(*a)
	*a = append(*a, d)
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	d := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	d.index = -1
	return d
}
