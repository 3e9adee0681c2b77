package sqldriver

import (
	"context"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// passage is a call on its way through a chain of filters.
type passage struct {
	call    listeners.Call
	ctx     context.Context
	source  *Source
	filters []listeners.Filter // those that let it pass
	ctxs    []context.Context  // what each of them returned
	room    [4]context.Context
	began   time.Duration
}

// chain returns the filters that statements and transactions pass through, or nil if none has work to do.
func (s *Source) chain() []listeners.Filter {
	if setup := s.setup.Load(); setup.filtered || s.Events.Wants(listeners.KindStatementExecuted|listeners.KindStatementFailed) {
		return setup.all
	}
	return nil
}

// enter runs the filters' Before. If one refuses, the passage is over.
func (s *Source) enter(ctx context.Context, filters []listeners.Filter, call listeners.Call) (*passage, error) {
	p := &passage{call: call, ctx: ctx, source: s, filters: filters}
	p.call.Alias, p.ctxs = s.Def().Alias, p.room[:0]
	for i, filter := range filters {
		ctx, err := filter.Before(p.ctx, &p.call)
		if err != nil && call.Op != listeners.OpRollback {
			p.filters, p.began = filters[:i], s.clock.Now()
			p.leave(err)
			return nil, err
		}
		if ctx != nil {
			p.ctx = ctx
		}
		p.ctxs = append(p.ctxs, p.ctx)
	}
	p.began = s.clock.Now()
	return p, nil
}

// leave runs the filters' After.
func (p *passage) leave(err error) {
	p.call.Took, p.call.Err = p.source.clock.Now()-p.began, err
	for i := len(p.filters) - 1; i >= 0; i-- {
		p.filters[i].After(p.ctxs[i], &p.call)
	}
}

// around does work inside the filters.
func (s *Source) around(ctx context.Context, filters []listeners.Filter, call listeners.Call, work func(context.Context, *listeners.Call) error) error {
	p, err := s.enter(ctx, filters, call)
	if err != nil {
		return err
	}
	err = work(p.ctx, &p.call)
	p.leave(err)
	return err
}
