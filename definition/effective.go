package definition

import (
	"maps"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/settings"
)

const (
	defaultSweep = 10 * time.Second
	minSweep     = 10 * time.Millisecond
)

// fieldIndex spares each access a search by name.
var fieldIndex = func() map[*settings.Setting]int {
	index := map[*settings.Setting]int{}
	for _, s := range settings.All {
		f, _ := reflect.TypeFor[Pool]().FieldByName(s.Field)
		index[s] = f.Index[0]
	}
	return index
}()

func (p *Pool) field(s *settings.Setting) reflect.Value {
	return reflect.ValueOf(p).Elem().Field(fieldIndex[s])
}

// assign stores a value of the field's underlying type, or a bool in a Toggle.
func assign(field reflect.Value, value any) {
	if on, ok := value.(bool); ok && field.Kind() != reflect.Bool {
		value = Off
		if on {
			value = On
		}
	}
	field.Set(reflect.ValueOf(value).Convert(field.Type()))
}

// Clone returns a copy that shares no slice, map or size with p.
func (p Pool) Clone() Pool {
	p.FallbackURLs = slices.Clone(p.FallbackURLs)
	p.Options = maps.Clone(p.Options)
	p.InitSQL = slices.Clone(p.InitSQL)
	p.FatalCodes = slices.Clone(p.FatalCodes)
	p.FatalMessages = slices.Clone(p.FatalMessages)
	p.Statistics = slices.Clone(p.Statistics)
	p.Filters = slices.Clone(p.Filters)
	p.Schedules = slices.Clone(p.Schedules)
	for i := range p.Schedules {
		s := &p.Schedules[i]
		for _, size := range []**int{&s.MaxActive, &s.MinIdle, &s.MinTotal, &s.MaxIdle} {
			if *size != nil {
				*size = new(**size)
			}
		}
	}
	return p
}

// Effective returns a copy of p with every default filled in: Driver is
// resolved, each Toggle is On or Off, and a timer that is off is Never. A MySQL
// URL that lists hosts becomes one URL for each. StatementCacheSize stays zero
// where it is automatic.
func (p Pool) Effective() Pool {
	p = p.Clone()
	for _, s := range settings.All {
		if s.Default != nil && p.field(s).IsZero() {
			assign(p.field(s), s.Default)
		}
	}
	if p.Connector == nil {
		if name, err := dsn.Driver(p.Driver, p.URL); err == nil {
			p.Driver = name
		}
	}
	if p.Driver == dsn.MySQL {
		var urls []string
		for _, url := range p.urls() {
			urls = append(urls, dsn.Split(url)...)
		}
		if len(urls) > 1 {
			p.URL, p.FallbackURLs = urls[0], urls[1:]
		}
	}
	if p.MaxIdle == 0 {
		p.MaxIdle = p.MaxActive
	}
	if p.KeepaliveTime == Never {
		p.TestWhileIdle = Off
	}
	if p.LifetimeJitter == 0 {
		p.LifetimeJitter = p.MaxLifetime / 10
	}
	if p.LifetimeJitter == 0 || p.MaxLifetime == Never {
		p.LifetimeJitter = Never
	}
	if p.Sweep == "" {
		p.Sweep = settings.FormatDuration(p.derivedSweep())
	}
	return p
}

func (p *Pool) urls() []string { return append([]string{p.URL}, p.FallbackURLs...) }

// derivedSweep comes round often enough that no timer is late by more than half.
func (p *Pool) derivedSweep() time.Duration {
	timers := []time.Duration{p.IdleTimeout, p.MaxLifetime, p.LeakThreshold, p.PoolIdleTimeout}
	if p.TestWhileIdle == On {
		timers = append(timers, p.KeepaliveTime)
	}
	if p.RemoveAbandoned {
		timers = append(timers, p.RemoveAbandonedTimeout)
	}
	sweep := defaultSweep
	for _, d := range timers {
		if d > 0 {
			sweep = min(sweep, d/2)
		}
	}
	return max(sweep, minSweep)
}

// Equal reports whether p and q are written alike; compare their [Pool.Effective]
// forms to ignore which defaults are spelt out. Functions and connectors are
// equal only if they are the same one.
func (p Pool) Equal(q Pool) bool {
	for _, s := range settings.All {
		a, b := p.field(s), q.field(s)
		if (!isEmpty(a) || !isEmpty(b)) && !reflect.DeepEqual(a.Interface(), b.Interface()) {
			return false
		}
	}
	return p.Alias == q.Alias && sameFunc(p.Credentials, q.Credentials) && sameFunc(p.IsFatal, q.IsFatal) &&
		sameValue(p.Connector, q.Connector)
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// sameFunc compares closures. reflect offers only the code's address, which
// closures over different passwords share.
func sameFunc[F any](f, g F) bool {
	return *(*unsafe.Pointer)(unsafe.Pointer(&f)) == *(*unsafe.Pointer)(unsafe.Pointer(&g))
}

// sameValue is == that does not panic on a connector such as a func type: that
// one is the same only if both interfaces are copies of one.
func sameValue(a, b any) bool {
	if a == nil || reflect.ValueOf(a).Comparable() {
		return a == b
	}
	return *(*[2]unsafe.Pointer)(unsafe.Pointer(&a)) == *(*[2]unsafe.Pointer)(unsafe.Pointer(&b))
}
