package session

import (
	"context"
	"database/sql/driver"
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dialect"
	"github.com/goproxool/proxool/internal/sqltext"
)

const (
	defaultCacheSize = 256
	maxKeptText      = 64 << 10 // a bulk insert this long would hold much memory on both sides
	heatWindow       = 5 * time.Second
)

// kept is a statement that stays prepared on a session.
type kept struct {
	stmt    driver.Stmt
	key     cacheKey
	guarded *dialect.Guarded // stmt again, where statements are fragile
	at      time.Duration
	usedAt  time.Duration
	uses    uint16
	version version
	busy    bool // rows are open on it
	dropped bool // it is to be closed as soon as it is not busy
}

// cacheKey keeps what the program prepared apart from what the cache chose to,
// since the program's are used on its own terms.
type cacheKey struct {
	hash     uint64 // of the text, and of the arguments' kinds where those matter
	explicit bool
}

// version counts the events that outdate a statement: DDL in the pool, and changes to the session.
type version struct{ schema, session uint32 }

// cache is a session's kept statements.
type cache struct {
	lru       *simplelru.LRU[cacheKey, *entry]
	heat      *heatMap
	changes   [2]uint32     // to the session: any, and those that outlast a transaction
	doomed    []driver.Stmt // to be closed once no rows are open
	changedIn *transaction  // the latest to change a setting, which its end may change back
}

type entry struct {
	kept
	sql string
}

func (ca *cache) outdate(lasting bool) {
	if ca.changes[0]++; lasting {
		ca.changes[1]++
	}
}

func (ca *cache) version(s *Session, explicit bool) version {
	switch {
	case !explicit:
		return version{s.factory.schema.Load(), ca.changes[0]}
	case s.link.NoCache != "" && s.link.Syntax != sqltext.MySQL:
		return version{} // an unknown driver's statement may hold a batch
	}
	return version{s.factory.schema.Load(), ca.changes[1]}
}

// mayName reports whether a statement prepared now will be the one that runs later.
func (s *Session) mayName() bool {
	pooler := s.origin.Pooler
	return pooler == definition.PoolerNone || pooler == definition.PoolerAuto && !s.link.Shared
}

// whyOff says why no statement is kept unasked, or is empty if some may be.
func (ca *cache) whyOff(s *Session) string {
	switch {
	case s.link.NoCache != "":
		return s.link.NoCache
	case s.origin.Pooler == definition.PoolerTransaction:
		return "pooler is transaction"
	case !s.mayName():
		return "there is no evidence of a direct connection; set pooler to none if no transaction pooler is in the way"
	case !ca.canCheck(s):
		return "a stale statement could not be told: the connection is compressed, or this version of the driver is not known"
	case ca.size(s) == 0:
		return "the server's max_prepared_stmt_count leaves no room"
	case s.link.Infers:
		return offUnlessAlways
	}
	return ""
}

const offUnlessAlways = "on this MySQL a kept statement may compare differently after a column changes type; statementCache: always accepts that"

// canCheck reports whether what makes this server's kept statements safe works on this connection.
func (*cache) canCheck(s *Session) bool {
	return (!s.link.Fragile || s.link.CanGuard()) && (!s.link.Infers || s.link.CanSeeParameters())
}

func (ca *cache) size(s *Session) int {
	size := s.settings().StatementCacheSize
	if size == 0 {
		if size = defaultCacheSize; s.link.MaxStatements >= 0 {
			size = min(size, s.link.MaxStatements)
		}
	}
	return size >> s.factory.halvings()
}

// find returns the kept statement to run st with, preparing one if st has
// earned it, or nil if st is to run as it would on the plain driver.
func (ca *cache) find(ctx context.Context, s *Session, c *call, st *Statement) (*kept, error) {
	explicit := st.Prepared != nil
	if !ca.applies(s, st) {
		return nil, nil
	}
	key := cacheKey{st.Text.Hash, explicit}
	if s.link.Infers && !explicit {
		kinds, ok := dialect.ArgumentKinds(st.Args)
		if !ok {
			s.misses.Add(1)
			return nil, nil
		}
		key.hash ^= kinds
	}
	ca.trim(s)
	now, current := s.factory.clock.Coarse(), ca.version(s, explicit)
	hot := explicit
	if k := ca.get(key, st.Text); k != nil {
		switch expired := !explicit && s.link.KeepFor > 0 && now-k.at >= s.link.KeepFor; {
		case k.busy:
			return nil, nil
		case expired || k.version != current || explicit && k.at < st.Prepared.At:
			hot = hot || k.uses >= s.link.HotAfter
			ca.drop(s, k)
		case k.guarded != nil && !k.guarded.Takes(st.Args):
			s.misses.Add(1)
			return nil, nil
		default:
			k.usedAt, k.uses = now, min(k.uses, math.MaxUint16-1)+1
			s.hits.Add(1)
			return k, nil
		}
	}
	s.misses.Add(1)
	if !hot && !ca.warm(s, key.hash, now, current) || !ca.makeRoom(s, now, explicit) {
		return nil, nil
	}

	fresh := kept{key: key, at: s.factory.clock.Now(), usedAt: now, version: current}
	var err error
	prepare := func() { fresh.stmt, err = s.prepare(ctx, c, st.Text) }
	switch {
	case explicit || !s.link.Fragile && !s.link.Infers:
		prepare()
	case !ca.canCheck(s):
		return nil, nil
	case s.link.Fragile:
		return ca.addGuarded(s, c, st, fresh)
	case !s.link.Unconverted(st.Args, prepare) && err == nil:
		return &kept{stmt: fresh.stmt, dropped: true}, nil // good for this call alone
	}
	if err != nil {
		return nil, err
	}
	return ca.add(s, st.Text, fresh), nil
}

// addGuarded keeps a fragile statement, or else a note that it is not worth trying for a while.
func (ca *cache) addGuarded(s *Session, c *call, st *Statement, fresh kept) (_ *kept, err error) {
	fresh.guarded, err = s.link.Guard(c.ctx, st.Text)
	if err != nil && (s.inTransaction() || !dialect.AboutTheStatement(err)) {
		return nil, err
	}
	fresh.stmt = fresh.guarded
	if k := ca.add(s, st.Text, fresh); k.guarded.Takes(st.Args) {
		return k, nil
	}
	return nil, nil
}

// applies reports whether st may use a kept statement at this moment.
func (ca *cache) applies(s *Session, st *Statement) bool {
	if len(s.cursors) > 0 && s.link.Syntax != sqltext.SQLite && s.link.Syntax != sqltext.Generic || s.copying != nil {
		return false // the driver is in the middle of something, and should say so itself
	}
	if st.Prepared != nil {
		return !s.link.OwnCache && !st.Text.Has(sqltext.Copy) && s.mayName()
	}
	mode := s.settings().StatementCache
	if s.link.NoCache != "" || mode == definition.CacheOff || !st.Text.Has(sqltext.Keepable) ||
		len(st.Text.SQL) > maxKeptText || !s.mayName() || s.link.Infers && mode != definition.CacheAlways {
		return false
	}
	return !s.link.Fragile || !s.inTransaction() || mode == definition.CacheAlways && s.tx != nil && s.tx != ca.changedIn
}

// makeRoom frees a place, but not by evicting a statement that is in use for one
// that the cache chose: more hot statements than places would then all lose.
func (ca *cache) makeRoom(s *Session, now time.Duration, explicit bool) bool {
	size := ca.size(s)
	if size == 0 || ca.lru == nil || ca.lru.Len() < size {
		return size > 0
	}
	_, oldest, _ := ca.lru.GetOldest()
	if !explicit && now-oldest.usedAt < heatWindow {
		return false
	}
	ca.drop(s, &oldest.kept)
	return true
}

// keepPrepared keeps a statement that the program has just prepared.
func (ca *cache) keepPrepared(s *Session, text *sqltext.Text, stmt driver.Stmt, at time.Duration) {
	key := cacheKey{text.Hash, true}
	if old := ca.get(key, text); old != nil {
		ca.drop(s, old)
	}
	if !s.mayName() || !ca.makeRoom(s, at, true) {
		ca.drop(s, &kept{stmt: stmt})
		return
	}
	ca.add(s, text, kept{stmt: stmt, key: key, at: at, usedAt: at, version: ca.version(s, true)})
}

func (ca *cache) add(s *Session, text *sqltext.Text, k kept) *kept {
	if ca.lru == nil {
		ca.lru, _ = simplelru.NewLRU[cacheKey, *entry](math.MaxInt, nil) // we evict, since that takes I/O
		crowd.join(s)
	}
	if twin, ok := ca.lru.Peek(k.key); ok { // another text with the same hash
		if twin.dropped = true; !twin.busy {
			ca.doomed = append(ca.doomed, twin.stmt)
		}
	}
	e := &entry{k, text.SQL}
	ca.lru.Add(k.key, e)
	return &e.kept
}

func (ca *cache) get(key cacheKey, text *sqltext.Text) *kept {
	if ca.lru != nil {
		if e, ok := ca.lru.Get(key); ok && e.sql == text.SQL {
			return &e.kept
		}
	}
	return nil
}

// drop closes a statement, or leaves that until no rows are in the way.
func (ca *cache) drop(s *Session, k *kept) {
	if ca.lru != nil && k.key != (cacheKey{}) {
		ca.lru.Remove(k.key)
	}
	switch k.dropped = true; {
	case k.busy:
	case len(s.cursors) > 0:
		ca.doomed = append(ca.doomed, k.stmt)
	default:
		_ = k.stmt.Close()
	}
}

// trim closes what is over the size, or was left to be closed.
func (ca *cache) trim(s *Session) {
	if len(s.cursors) > 0 {
		return
	}
	for _, stmt := range ca.doomed {
		_ = stmt.Close()
	}
	ca.doomed = nil
	for ca.lru != nil && ca.lru.Len() > ca.size(s) {
		_, oldest, _ := ca.lru.GetOldest()
		ca.drop(s, &oldest.kept)
	}
}

// forget lets go of statements that the server has dropped.
func (ca *cache) forget() { ca.lru, ca.doomed = nil, nil }

func (ca *cache) closeAll() {
	if ca.lru != nil {
		for _, e := range ca.lru.Values() {
			ca.doomed = append(ca.doomed, e.stmt)
		}
	}
	for _, stmt := range ca.doomed {
		_ = stmt.Close()
	}
	ca.forget()
}

// heatMap counts recent uses of statements that are not kept, in a fixed space.
type heatMap [256][2]struct {
	tag   uint32
	era   uint16
	count uint16
}

// warm counts a use, and reports whether the statement is now hot.
func (ca *cache) warm(s *Session, hash uint64, now time.Duration, v version) bool {
	if ca.heat == nil {
		ca.heat = new(heatMap)
	}
	set, tag := &ca.heat[uint8(hash)], uint32(hash>>32)
	era := uint16(now/heatWindow) + uint16(v.schema+v.session)
	for i := range set {
		if set[i].era != era {
			set[i].era, set[i].count = era, 0
		}
	}
	slot := &set[0]
	if slot.tag != tag && (set[1].tag == tag || set[1].count < slot.count) {
		slot = &set[1]
	}
	if slot.tag != tag {
		slot.tag, slot.count = tag, 0
	}
	if slot.count++; slot.count < s.link.HotAfter {
		return false
	}
	slot.count = 0
	return true
}
