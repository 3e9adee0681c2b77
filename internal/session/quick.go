package session

import (
	"slices"
	"time"

	"github.com/goproxool/proxool/internal/sqltext"
)

// The only way to interrupt SQLite is through a context, and its drivers start a
// goroutine for each call that has one, which takes longer than a short query. So
// a statement gets no context of the pool's if one like it has just been quick.

// recent holds the openings of the statements that began in one tick of the clock.
type recent struct {
	tick     time.Duration
	openings [4]string
	n        int
}

const openingSize = 32 // short enough to leave out most literals

// looksQuick reports whether a SQLite statement starts like one that ran on this session a moment ago.
func (s *Session) looksQuick(sql string) bool {
	if s.link.Syntax != sqltext.SQLite || s.settings().RemoveAbandoned {
		return false
	}
	if s.recent == nil {
		s.recent = new(recent)
	}
	r, opening := s.recent, sql[:min(len(sql), openingSize)]
	if now := s.factory.clock.Coarse(); now != r.tick {
		*r = recent{tick: now}
	}
	if slices.Contains(r.openings[:], opening) {
		return true
	}
	r.openings[r.n%len(r.openings)] = opening
	r.n++
	return false
}
