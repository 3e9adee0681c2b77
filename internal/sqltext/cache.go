package sqltext

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

// The cache is a set-associative table for each class of length. From one class to the next, texts are four times as
// long and sets a quarter as many, so each holds at most 1 MB of SQL without any counting of bytes.
const (
	ways       = 4
	classes    = 4
	shortBytes = 256  // the longest text of the first class
	shortSets  = 1024 // the sets of the first class
	maxCached  = shortBytes << (2 * (classes - 1))
)

// A set fills one cache line. Tags are half a hash, and only hints: a match is checked against the text itself.
type set struct {
	texts [ways]atomic.Pointer[Text]
	tags  [ways]atomic.Uint32
	seen  [ways]atomic.Uint32 // tags of recent misses
}

var (
	seed  = maphash.MakeSeed()
	cache [shortSets * 4 / 3]set // the sets of a class with n of them start at n/3
)

// Of returns the verdict on sql. It takes no lock, and does not allocate for a text of up to 16 kB that is in regular use.
func Of(s Syntax, sql string) *Text {
	hash := maphash.String(seed, sql)
	if len(sql) > maxCached {
		return &Text{SQL: sql, Hash: hash, Effect: classify(s, sql), syntax: s}
	}
	set, tag := setFor(len(sql), hash), uint32(hash>>32)
	for i := range ways {
		if set.tags[i].Load() == tag {
			if t := set.texts[i].Load(); t != nil && t.syntax == s && t.SQL == sql {
				return t
			}
		}
	}
	t := &Text{SQL: sql, Hash: hash, Effect: classify(s, sql), syntax: s}
	set.offer(t, tag)
	return t
}

func setFor(length int, hash uint64) *set {
	class := (bits.Len(uint(max(length-1, 0)/shortBytes)) + 1) / 2
	n := uint64(shortSets) >> (2 * class)
	return &cache[n/3+hash&(n-1)]
}

// offer keeps t if it has missed before, so that texts that never repeat evict nothing.
// Places are picked at random: under a fixed rule, two texts could displace each other for ever.
func (s *set) offer(t *Text, tag uint32) {
	way := rand.Uint32() % ways //nolint:gosec // not a secret
	again := false
	for i := range ways {
		again = again || s.seen[i].Load() == tag
	}
	if !again {
		s.seen[way].Store(tag)
		return
	}
	for i := range uint32(ways) {
		if s.texts[i].Load() == nil {
			way = i
		}
	}
	t.SQL = strings.Clone(t.SQL) // it may be a slice of something huge, or of a buffer that its owner reuses
	s.texts[way].Store(t)
	s.tags[way].Store(tag)
}
