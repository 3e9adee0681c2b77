// Package listeners defines what a program can hear from its pools, and the
// filters that it can put in the way of their calls.
//
// # Delivery
//
// Events are queued, and delivered on a goroutine that belongs to the listener,
// one at a time and in the order they were queued. So a listener hears of a
// connection's birth, each borrow, its statements and its return, and its
// death, in that order, though later than they happened. A listener may block,
// panic or call back into the pools: only its own queue is affected. One that
// falls far behind loses events, and is told how many by [Dropped].
package listeners

// A Listener hears events. [On] makes one from a function.
type Listener interface {
	// Kinds says which events to deliver. It is asked once, when the listener is added.
	Kinds() Kind
	// Hear receives one event.
	Hear(Event)
}

// On returns a listener for one type of event, or for all when E is [Event].
// Events are values, so E is never a pointer:
//
//	listeners.On(func(e listeners.ConnectionClosed) { log.Println(e.Alias, e.Reason) })
func On[E Event](hear func(E)) Listener { return on[E](hear) }

type on[E Event] func(E)

func (on[E]) Kinds() Kind {
	var e E
	if any(e) == nil {
		return KindAll
	}
	return e.Kind()
}

func (f on[E]) Hear(e Event) {
	if e, ok := e.(E); ok {
		f(e)
	}
}

// Kind is a set of event types.
type Kind uint32

// The kinds, each named for its event type.
const (
	KindPoolRegistered Kind = 1 << iota
	KindPoolClosed
	KindDefinitionChanged
	KindReloadFailed
	KindStateChanged
	KindConnectionOpened
	KindConnectionClosed
	KindDialFailed
	KindBorrowed
	KindReturned
	KindStatementExecuted
	KindStatementFailed
	KindSlowCall
	KindLeak
	KindLeakReturned
	KindStatistics
	KindWarning
	KindDropped

	// KindAll is every kind.
	KindAll = KindDropped<<1 - 1
	// KindPerCall is the kinds that come with each borrow or statement. Only
	// listening to these costs callers anything.
	KindPerCall = KindBorrowed | KindReturned | KindStatementExecuted | KindStatementFailed
)
