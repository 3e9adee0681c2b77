package pool

import (
	"context"
	"errors"
	"time"
)

// waiter is a borrower in the queue.
type waiter struct {
	prev, next *waiter
	queued     bool
	since      time.Duration
	due        time.Duration // from then on it may take any idle connection of its budget
	elsewhere  bool          // it has another pool to try
	atLimit    bool          // it waits for another's connection, not just for a dial or a test
	ready      chan struct{}
	timer      *time.Timer

	// The outcome, set before ready is signalled.
	c      *conn
	use    uint64
	waited time.Duration
	err    error
}

type waitList struct {
	head, tail *waiter
	n          int
}

func (l *waitList) push(w *waiter) {
	w.prev, w.next, w.queued = l.tail, nil, true
	if l.tail == nil {
		l.head = w
	} else {
		l.tail.next = w
	}
	l.tail = w
	l.n++
}

func (l *waitList) remove(w *waiter) {
	if w.prev == nil {
		l.head = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		l.tail = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.prev, w.next, w.queued = nil, nil, false
	l.n--
}

// wait queues for a connection.
func (p *Pool) wait(ctx context.Context, elsewhere bool) (Lease, error) {
	w, _ := p.spare.Get().(*waiter)
	if w == nil {
		w = &waiter{ready: make(chan struct{}, 1), timer: time.NewTimer(forever)}
	}
	defer func() {
		w.timer.Stop()
		w.c, w.err = nil, nil
		p.spare.Put(w)
	}()
	limits := p.limits.Load()
	w.since, w.elsewhere, w.atLimit = p.clock.Now(), elsewhere, false
	if err := p.enqueue(ctx, w, limits); err != nil {
		return Lease{}, err
	}

	w.timer.Reset(limits.MaxWait)
	select {
	case <-w.ready:
	case <-w.timer.C:
		if err := p.giveUp(w, nil); err != nil {
			return Lease{}, err
		}
	case <-ctx.Done():
		if err := p.giveUp(w, ctx.Err()); err != nil {
			return Lease{}, err
		}
	}
	if w.err != nil {
		return Lease{}, w.err
	}
	now := p.clock.Coarse()
	return p.lend(w.c, w.use, p.stripe(now), now, w.waited), nil
}

func (p *Pool) enqueue(ctx context.Context, w *waiter, limits *Limits) error {
	b := p.lock()
	defer b.mu.Unlock()
	if p.closed {
		return p.named(ErrClosed)
	}
	p.usedAt = w.since
	if b.name != "" {
		w.due = w.since + p.patienceLocked(ctx, limits)
	}
	p.waiters.push(w)
	p.settleLocked()
	if !w.queued {
		return nil
	}

	err := p.verdictLocked(w, limits, false)
	if err != nil {
		p.probe = true // or a pool that turns everybody away would never see its database return
	} else if limits.MaxWaiters != 0 && p.queuedForOthersLocked() > max(limits.MaxWaiters, 0) {
		err = &exhaustedError{alias: p.alias, limits: limits, counts: p.countsLocked(), suspended: p.suspended}
	} else {
		p.peaks.Waiters = max(p.peaks.Waiters, p.waiters.n)
		w.atLimit = p.waiters.n > limits.MaxActive || p.queuedForOthersLocked() > 0
		return nil
	}
	p.waiters.remove(w)
	p.refuseLocked()
	p.settleLocked()
	return err
}

// verdictLocked returns the error for a waiter that should not sit out an outage.
func (p *Pool) verdictLocked(w *waiter, limits *Limits, sawDial bool) error {
	if p.openLocked() > 0 {
		return nil
	}
	var rejected *Rejected
	switch {
	case w.elsewhere && (p.lastErr != nil || p.stalledLocked() > 0):
		return &downError{alias: p.alias, cause: p.lastErr}
	case errors.As(p.lastErr, &rejected):
		// A newcomer waits for the next dial's answer: the password may have been put right.
		if sawDial && len(p.dials) == 0 {
			return rejected.Err
		}
	case p.lastErr != nil && (limits.FailFast || limits.MaxWaiters < 0):
		return &downError{alias: p.alias, cause: p.lastErr}
	}
	return nil
}

// dismissLocked applies verdictLocked to those already waiting.
func (p *Pool) dismissLocked() {
	limits := p.limits.Load()
	for w := p.waiters.head; w != nil; {
		next := w.next
		if err := p.verdictLocked(w, limits, true); err != nil {
			p.refuseLocked()
			p.wakeLocked(w, err)
		}
		w = next
	}
}

// queuedForOthersLocked counts the waiters that only another borrower's return can serve.
func (p *Pool) queuedForOthersLocked() int {
	if p.suspended {
		return p.waiters.n
	}
	room := max(p.limits.Load().MaxActive-p.slots, 0)
	if b := p.budget.Load(); b.name != "" {
		room = min(room, max(b.limit-b.used, 0))
	}
	return p.waiters.n - room - (p.slots - p.scan(0).active)
}

func (p *Pool) refuseLocked() {
	p.totals.Refused++
	p.refusing = true
}

// giveUp ends a wait that ran out of time, unless it was answered meanwhile.
func (p *Pool) giveUp(w *waiter, ctxErr error) error {
	b := p.lock()
	if !w.queued {
		b.mu.Unlock()
		<-w.ready
		return nil
	}
	waited := p.dequeueLocked(w)
	if errors.Is(ctxErr, context.Canceled) {
		p.settleLocked()
		b.mu.Unlock()
		return ctxErr
	}
	p.totals.Timeouts++
	p.refusing = true
	err := &TimeoutError{
		Alias: p.alias, Waited: waited, MaxActive: p.limits.Load().MaxActive, Counts: p.countsLocked(),
		Suspended: p.suspended, LastDialError: cause(p.lastErr), ctxErr: ctxErr,
	}
	if b.name != "" && b.used >= b.limit {
		usage := b.usageLocked()
		err.Budget = &usage
	}
	p.settleLocked()
	b.mu.Unlock()
	err.Holders = p.oldestHolders(3)
	return err
}

func (p *Pool) dequeueLocked(w *waiter) (waited time.Duration) {
	p.waiters.remove(w)
	waited = p.clock.Now() - w.since
	if w.atLimit {
		p.totals.Waits++
		p.totals.WaitTime += waited
	}
	return waited
}

func (p *Pool) wakeLocked(w *waiter, err error) {
	p.dequeueLocked(w)
	w.err = err
	w.ready <- struct{}{}
}

// handLocked gives c to the first waiter, if c is still idle.
func (p *Pool) handLocked(c *conn) {
	if s := c.state.Load(); s&phase == idle && c.take(s, p.clock.Coarse()) {
		p.serveLocked(c, uses(s)+1)
	}
}

func (p *Pool) serveLocked(c *conn, use uint64) {
	w := p.waiters.head
	w.waited = p.dequeueLocked(w)
	p.totals.Wait.Observe(w.waited, 1)
	w.c, w.use = c, use
	w.ready <- struct{}{}
}
