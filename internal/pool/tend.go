package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goproxool/proxool/listeners"
)

var errStuck = errors.New("proxool: the driver did not return from a test or a reset")

// chore is what to do with a reserved connection before it is lent again.
type chore struct {
	restore, test bool
	covers        bool // it should be quick, so a waiter need not dial instead
	used          bool // it has just come back from a borrower
	suspected     bool // a sibling's failure prompted it
}

func (p *Pool) tendLocked(c *conn, job chore) {
	count := &p.testing
	if job.covers {
		count = &p.covering
	}
	*count++
	stuck := time.AfterFunc(p.limits.Load().WriteOffAfter, func() {
		c.resource.Abort()
		p.change(func() {
			*count--
			p.markGoneLocked(c, listeners.ReasonBroken, errStuck)
		})
		p.bury(c)
	})
	go func() {
		reason, err := job.run(c.resource)
		if !stuck.Stop() {
			c.closeResource()
			return
		}
		p.change(func() {
			*count--
			if reason != "" {
				p.closeLocked(c, reason, err)
				if reason == listeners.ReasonTestFailed && !job.suspected {
					p.suspectLocked()
				}
				return
			}
			if job.used {
				c.order.Store(p.returns.Add(1))
				if p.budget.Load().yieldTendedLocked(c) {
					return
				}
			}
			p.admitLocked(c)
		})
	}()
}

func (job chore) run(r Resource) (reason listeners.Reason, err error) {
	defer func() {
		if r := recover(); r != nil {
			reason, err = listeners.ReasonBroken, fmt.Errorf("proxool: panic: %v", r)
		}
	}()
	if job.restore {
		if reason, err = r.Restore(context.Background()); reason != "" {
			return reason, err
		}
	}
	if job.test {
		if err = r.Test(context.Background()); err != nil {
			return listeners.ReasonTestFailed, err
		}
	}
	return "", nil
}

// admitLocked puts a reserved connection, just proved sound, to work.
func (p *Pool) admitLocked(c *conn) {
	limits := p.limits.Load()
	c.soundAt.Store(int64(p.clock.Now()))
	c.renew(limits)
	switch s := c.state.Load(); {
	case s&doomed != 0:
		p.closeLocked(c, "", nil)
	case p.waiters.n > 0 && !p.suspended && p.openLocked() <= limits.MaxActive:
		c.take(s, p.clock.Coarse())
		p.serveLocked(c, uses(s)+1)
	default:
		p.forgetHints()
		c.state.Store(moved(s, idle))
	}
}

// Suspect tests every idle connection at once, because one of their kind has died.
func (p *Pool) Suspect() { p.change(p.suspectLocked) }

func (p *Pool) suspectLocked() {
	for _, c := range *p.conns.Load() {
		if c.claim(reserved) {
			p.tendLocked(c, chore{test: true, suspected: true})
		}
	}
}
