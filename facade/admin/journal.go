package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/listeners"
)

// The journal's bounds, which hold it to about 10 MB at the very worst.
const (
	journalPools = 256
	poolEvents   = 32
	latestEvents = 8
	longestText  = 400
)

// The levels of an event.
const (
	info    = "info"
	warning = "warning"
	grave   = "error"
)

type event struct {
	Time  time.Time `json:"time"`
	Alias string    `json:"alias"`
	Kind  string    `json:"kind"`
	Level string    `json:"level"`
	Text  string    `json:"text"`
	SQL   string    `json:"sql,omitempty"`
	Site  string    `json:"site,omitempty"`
	// Count says how often it happened. Time and Took are those of the latest.
	Count int           `json:"count"`
	Took  time.Duration `json:"took,omitempty"`
}

// journal remembers recent events, newest first. Repeats are folded into one, so
// that a flood of one slow query does not push out the leak behind it.
type journal struct {
	mu     sync.Mutex
	all    []event
	byPool *simplelru.LRU[string, []event]
}

func newJournal() *journal {
	byPool, _ := simplelru.NewLRU[string, []event](journalPools, nil) // fails only for a size below one
	return &journal{byPool: byPool}
}

func (*journal) Kinds() listeners.Kind {
	return listeners.KindDefinitionChanged | listeners.KindReloadFailed | listeners.KindStateChanged |
		listeners.KindConnectionClosed | listeners.KindDialFailed | listeners.KindSlowCall |
		listeners.KindLeak | listeners.KindLeakReturned | listeners.KindWarning
}

func (j *journal) Hear(heard listeners.Event) {
	if e := describe(heard); e.Kind != "" {
		e.Alias, e.Time = heard.About().Alias, heard.About().Time
		j.note(e)
	}
}

func (j *journal) note(e event) {
	for _, text := range [...]*string{&e.Text, &e.SQL, &e.Site} {
		if len(*text) > longestText {
			*text = strings.ToValidUTF8((*text)[:longestText], "") + "…"
		}
	}
	e.Time = cmp.Or(e.Time, time.Now())
	j.mu.Lock()
	defer j.mu.Unlock()
	own, _ := j.byPool.Get(e.Alias)
	own = fold(own, e, poolEvents)
	j.byPool.Add(e.Alias, own)
	j.all = fold(j.all, e, latestEvents)
	j.all[0].Count = own[0].Count
}

func fold(list []event, e event, limit int) []event {
	e.Count = 1
	if i := slices.IndexFunc(list, func(old event) bool {
		return old.Alias == e.Alias && old.Text == e.Text && old.SQL == e.SQL && old.Site == e.Site
	}); i >= 0 {
		e.Count += list[i].Count
		list = slices.Delete(list, i, i+1)
	}
	return slices.Insert(list[:min(len(list), limit-1)], 0, e)
}

func (j *journal) latest() []event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append([]event{}, j.all...)
}

func (j *journal) of(alias string) []event {
	j.mu.Lock()
	defer j.mu.Unlock()
	own, _ := j.byPool.Get(alias)
	return append([]event{}, own...)
}

// notableCloses are the reasons that are not routine.
var notableCloses = map[listeners.Reason]string{
	listeners.ReasonBroken:     "Connection broke",
	listeners.ReasonTestFailed: "Connection failed its test",
	listeners.ReasonFailover:   "Connection closed after a failover",
	listeners.ReasonEvicted:    "Connection evicted",
}

// describe returns the zero event for one that is routine.
func describe(heard listeners.Event) event {
	switch e := heard.(type) {
	case listeners.DefinitionChanged:
		return event{Kind: "definition", Level: info, Text: "Changed " + differences(e.Old, e.New)}
	case listeners.ReloadFailed:
		return event{Kind: "reloadFailed", Level: grave, Text: fmt.Sprintf("Cannot reload %s: %v", e.Path, e.Err)}
	case listeners.StateChanged:
		if e.New == listeners.StateDown || e.New == listeners.StateOverloaded {
			return event{Kind: "state", Level: grave, Text: "Pool is " + string(e.New)}
		} else if e.Old == listeners.StateDown || e.Old == listeners.StateOverloaded {
			return event{Kind: "state", Level: info, Text: "Pool is no longer " + string(e.Old)}
		}
	case listeners.ConnectionClosed:
		// The error is left out, as a server may quote values in it.
		if text := notableCloses[e.Reason]; text != "" {
			return event{Kind: "closed", Level: warning, Text: text}
		}
	case listeners.DialFailed:
		return event{Kind: "dialFailed", Level: grave, Text: fmt.Sprint("Cannot connect: ", e.Err)}
	case listeners.SlowCall:
		if e.Transaction {
			return event{Kind: "slowTransaction", Level: warning, Text: "Slow transaction", SQL: e.SQL, Took: e.Took}
		}
		return event{Kind: "slowQuery", Level: warning, Text: "Slow query", SQL: e.SQL, Took: e.Took}
	case listeners.Leak:
		if e.Reclaimed {
			return about(e.Holder, "reclaimed", grave, "Abandoned connection reclaimed")
		}
		return about(e.Holder, "leak", grave, "Possible leak")
	case listeners.LeakReturned:
		return about(e.Holder, "leakReturned", info, "Suspected leak came back")
	case listeners.Warning:
		return event{Kind: "warning", Level: warning, Text: e.Message}
	}
	return event{}
}

func about(h listeners.Holder, kind, level, text string) event {
	return event{Kind: kind, Level: level, Text: text, SQL: h.SQL, Site: h.Site, Took: h.Held}
}

// differences lists the settings that changed, as they print: with secrets masked.
func differences(before, after definition.Pool) string {
	settings := func(def definition.Pool) (byName map[string]json.RawMessage) {
		text, _ := json.Marshal(def)
		_ = json.Unmarshal(text, &byName)
		return byName
	}
	was, is := settings(before), settings(after)
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	var changes []string
	for _, name := range slices.Compact(names) {
		if a, b := string(was[name]), string(is[name]); a != b {
			changes = append(changes, fmt.Sprintf("%s: %s → %s", name, cmp.Or(a, "unset"), cmp.Or(b, "unset")))
		}
	}
	return cmp.Or(strings.Join(changes, ", "), "a secret")
}
