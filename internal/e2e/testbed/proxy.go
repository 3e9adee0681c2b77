package testbed

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy forwards loopback TCP connections to a server, and breaks them on request.
// Half-closes and resets pass through as they came. It is safe for concurrent use.
//
// Toxiproxy does not fit: it closes a whole socket on EOF, which hides whether the
// server has really ended a session, and its toxics cannot tell old connections from new.
type Proxy struct {
	Addr string

	t        testing.TB
	wg       sync.WaitGroup
	latency  atomic.Int64 // a time.Duration
	cutReply atomic.Bool
	answered atomic.Int64
	dropped  atomic.Int64

	mu        sync.Mutex
	ln        net.Listener // nil while refusing
	mode      mode
	upstream  string
	dialDelay time.Duration
	links     []*link
	accepted  int
}

// mode is what happens to a new connection.
type mode int

const (
	forward mode = iota
	refuse
	reject
	hang
	closed
)

// NewProxy forwards to upstream until the test ends.
func NewProxy(t testing.TB, upstream string) *Proxy {
	t.Helper()
	ln, err := listen()
	check(t, err)
	p := &Proxy{Addr: ln.Addr().String(), t: t, ln: ln, upstream: upstream}
	p.wg.Go(func() { p.accept(ln) })
	t.Cleanup(func() {
		p.setMode(closed)
		p.CutAll()
		p.wg.Wait()
	})
	return p
}

// Accepted counts the connections accepted so far, PostgreSQL's cancel requests among them.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

// Answered counts the connections on which the server has said anything, which leaves out cancel requests.
func (p *Proxy) Answered() int { return int(p.answered.Load()) }

// Open counts the connections that have not been cut, or closed by both ends.
func (p *Proxy) Open() int { return len(p.open()) }

// Refuse closes the port, so that dials fail with "connection refused" and are
// not counted. Existing connections go on: add [Proxy.CutAll] for an outage.
func (p *Proxy) Refuse() { p.setMode(refuse) }

// Reject is like [Proxy.Refuse], but accepts, counts and then resets each new connection.
func (p *Proxy) Reject() { p.setMode(reject) }

// Hang accepts new connections and never answers them, even after [Proxy.Recover].
func (p *Proxy) Hang() { p.setMode(hang) }

// Recover forwards new connections again, on the same port.
func (p *Proxy) Recover() { p.setMode(forward) }

// SetUpstream sends new connections to another server.
func (p *Proxy) SetUpstream(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.upstream = addr
}

// SetDialDelay makes each new connection wait for d before it reaches the server.
func (p *Proxy) SetDialDelay(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialDelay = d
}

// SetLatency delays all traffic by at least d each way, without limiting throughput.
// Timers make a delay below a millisecond longer: measure the round trip before quoting it.
func (p *Proxy) SetLatency(d time.Duration) { p.latency.Store(int64(d)) }

// Silence makes the existing connections drop all data, and hide the server's close,
// like a firewall that has forgotten them. A client's close still ends the session.
func (p *Proxy) Silence() {
	for _, l := range p.open() {
		l.silent.Store(true)
	}
}

// Dropped counts the bytes that [Proxy.Silence] has swallowed.
func (p *Proxy) Dropped() int { return int(p.dropped.Load()) }

// DelayExisting adds d to the latency of the existing connections alone, so that new ones overtake them.
func (p *Proxy) DelayExisting(d time.Duration) {
	for _, l := range p.open() {
		l.delay.Store(int64(d))
	}
}

// CutAll closes both ends of every connection, and returns their number.
func (p *Proxy) CutAll() int {
	links := p.open()
	for _, l := range links {
		l.close()
	}
	return len(links)
}

// CutOne closes a connection chosen by rng, and reports whether there was one.
func (p *Proxy) CutOne(rng *rand.Rand) bool {
	links := p.open()
	if len(links) > 0 {
		links[rng.IntN(len(links))].close()
	}
	return len(links) > 0
}

// CutNextReply cuts the next connection on which the server sends anything,
// and drops that data: the statement has run, and its client cannot know.
func (p *Proxy) CutNextReply() { p.cutReply.Store(true) }

// CutAtRandom cuts one connection after each random pause, of the given mean,
// until stop, which returns the number cut, is called or the test ends.
func (p *Proxy) CutAtRandom(seed uint64, mean time.Duration) (stop func() int) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan int)
	go func() {
		rng, cuts := rand.New(rand.NewPCG(seed, 0)), 0
		for sleep(ctx, time.Duration(rng.ExpFloat64()*float64(mean))) {
			if p.CutOne(rng) {
				cuts++
			}
		}
		result <- cuts
	}()
	stop = sync.OnceValue(func() int { cancel(); return <-result })
	p.t.Cleanup(func() { stop() })
	return stop
}

func (p *Proxy) open() []*link {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links = slices.DeleteFunc(p.links, func(l *link) bool { return l.ctx.Err() != nil })
	return slices.Clone(p.links)
}

func (p *Proxy) setMode(m mode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode == closed {
		return
	}
	p.mode = m
	switch listening := m != refuse && m != closed; {
	case !listening && p.ln != nil:
		p.ln.Close()
		p.ln = nil
	case listening && p.ln == nil:
		ln, err := net.Listen("tcp", p.Addr)
		if err != nil {
			p.t.Errorf("testbed: reopening the proxy's port: %v", err)
			return
		}
		p.ln = ln
		p.wg.Go(func() { p.accept(ln) })
	}
}

func (p *Proxy) accept(ln net.Listener) {
	for {
		conn, err := ln.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				p.t.Errorf("testbed: proxy: %v", err)
			}
			return
		}
		p.admit(conn.(*net.TCPConn))
	}
}

func (p *Proxy) admit(client *net.TCPConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accepted++
	if p.mode != forward && p.mode != hang {
		reset(client)
		return
	}
	l := newLink(p, client)
	p.links = append(p.links, l)
	hung, upstream, delay := p.mode == hang, p.upstream, p.dialDelay
	p.wg.Go(func() {
		defer p.open() // forgets the link, so that a long test's heap stays flat
		defer l.close()
		if hung {
			l.ignore()
		} else if sleep(l.ctx, delay) {
			l.forward(upstream)
		}
	})
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}
