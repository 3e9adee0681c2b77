package session

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/goproxool/proxool/internal/sqltext"
)

const (
	squeezeFor  = 5 * time.Minute
	maxHalvings = 30
)

// crowd is the pools of this process that keep statements on a MySQL server. They
// share its one limit, so when any of them meets that, all must make room.
var crowd = statementCrowd{servers: map[*Factory][]string{}}

type statementCrowd struct {
	mu      sync.Mutex
	servers map[*Factory][]string
}

// server is empty where the address is not known.
func (s *Session) server() string {
	if s.link.Socket == nil {
		return ""
	}
	return s.link.Socket.RemoteAddr().String()
}

// join lists a session's pool until that closes.
func (cr *statementCrowd) join(s *Session) {
	if s.link.Syntax != sqltext.MySQL {
		return
	}
	f, server := s.factory, s.server()
	cr.mu.Lock()
	defer cr.mu.Unlock()
	if cr.servers[f] == nil {
		context.AfterFunc(f.life, func() {
			cr.mu.Lock()
			defer cr.mu.Unlock()
			delete(cr.servers, f)
		})
	}
	if !slices.Contains(cr.servers[f], server) {
		cr.servers[f] = append(cr.servers[f], server)
	}
}

// squeeze halves the caches of every pool that may share a server with s.
func (cr *statementCrowd) squeeze(s *Session) {
	cr.mu.Lock()
	pools := maps.Clone(cr.servers)
	cr.mu.Unlock()
	server := s.server()
	for f, servers := range pools {
		if server == "" || slices.Contains(servers, server) || slices.Contains(servers, "") {
			f.squeezeCaches()
		}
	}
}

func (f *Factory) squeezeCaches() {
	f.squeezedAt.Store(int64(f.clock.Coarse()))
	if f.squeeze.Load() < maxHalvings {
		f.squeeze.Add(1)
	}
	f.owner.Suspect() // idle sessions trim their caches when tested
}

// halvings says how many times the pool's caches are halved at present.
func (f *Factory) halvings() int32 {
	n := f.squeeze.Load()
	if n > 0 && f.clock.Coarse()-time.Duration(f.squeezedAt.Load()) >= squeezeFor {
		f.squeeze.CompareAndSwap(n, 0)
		return 0
	}
	return n
}
