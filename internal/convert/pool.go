package convert

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goproxool/proxool/internal/settings"
)

// pool is a data source on its way to a definition.
type pool struct {
	*converter
	*source
	family  string // of the driver; empty if only the environment can tell
	options []option
	values  map[string]value // by our setting's name
}

// value is what a setting comes to.
type value struct {
	n        int64 // a count, a duration, or 1 for a switch that is on
	text     string
	list     []string
	variable string // to write in place of n or text, which are then its default
	open     bool   // the variable has no default, so n is only assumed
	from     *node  // nil if the file does not give it
}

// never is our value for a timer that is off.
const never = -1

// The table's rows: those that say where to connect, which connection.go reads, and the rest.
var (
	connecting = []string{"driver", "url", "user", "password", "options"}
	tuning     = slices.DeleteFunc(slices.Clone(settings.All), func(s *settings.Setting) bool {
		return len(s.Java) == 0 || slices.Contains(connecting, s.Name)
	})
)

func setting(name string) *settings.Setting {
	key, _ := settings.Lookup(name)
	return key.Setting
}

// convert returns the pool's part of the definition file.
func (c *converter) convert(src *source) ([]byte, error) {
	p := &pool{converter: c, source: src, values: map[string]value{}}
	if err := p.readConnection(); err != nil {
		return nil, err
	}
	for _, s := range tuning {
		p.read(s)
	}
	p.readSession()
	switch p.kind {
	case settings.Proxool:
		p.proxool()
	case settings.Druid:
		p.druid()
	case settings.Tomcat:
		p.tomcat()
	case settings.Hikari:
		p.hikari()
	case settings.DBCP:
		p.dbcp()
	}
	p.fitLimits()
	p.fitSizes()
	if err := p.translateOptions(); err != nil {
		return nil, err
	}
	return p.write()
}

// take returns the one of some synonyms that counts, and its index: the last
// in the most specific layer that has any. It is nil if the pool has none.
func (p *pool) take(keys ...string) (found *node, index int) {
	for _, layer := range p.layers {
		shadowed := found != nil
		for i, key := range slices.Backward(keys) {
			n := layer.find(key)
			if n == nil || n.holdsPool {
				continue
			}
			switch n.use(); {
			case n.isEmpty():
			case found == nil:
				found, index = n, i
			case !shadowed && n.value != found.value:
				p.note(n, "not carried over: %s sets the same", found.name)
			}
		}
	}
	return found, index
}

// text returns a key's value, expanded and trimmed. n may be nil.
func (p *pool) text(n *node) string {
	if n == nil {
		return ""
	}
	return strings.TrimSpace(p.expand(p.syntax, n))
}

// items returns a list, or a value that a separator divides.
func (p *pool) items(n *node, separator string) []string {
	if n == nil || !n.isList() {
		return settings.SplitList(p.text(n), separator)
	}
	var items []string
	for _, child := range n.children {
		items = append(items, settings.SplitList(p.text(child), "")...)
	}
	return items
}

// fixed returns the value of a key that steers the conversion, and so cannot stay a variable.
func (p *pool) fixed(n *node, text string) string {
	for _, v := range p.variablesIn(text) {
		p.note(n, "the variable %s cannot be carried over here, so it is taken to be unset", v.name)
	}
	if p.isOpen(text) {
		return ""
	}
	return p.sample(text)
}

// flag reads a switch of the Java pool's that has no row in the table.
func (p *pool) flag(otherwise bool, keys ...string) (on bool, from *node) {
	v := p.own(settings.Switch, 0, keys...)
	if v.from == nil {
		return otherwise, nil
	}
	return v.n == 1, v.from
}

// own reads a key of the Java pool's that has no row in the table. It is zero if there is none.
func (p *pool) own(kind settings.Kind, unit time.Duration, keys ...string) value {
	n, _ := p.take(keys...)
	text := p.fixed(n, p.text(n))
	if text == "" {
		return value{}
	}
	v, err := parse(kind, unit, text)
	if err != nil {
		p.note(n, "not carried over: it %v", err)
		return value{}
	}
	v.from = n
	return v
}

// read gives a setting the file's value, or else the Java pool's default.
func (p *pool) read(s *settings.Setting) {
	var names []settings.Name
	var keys []string
	for _, name := range s.Java {
		// People mix up the pools' names for the two settings that matter most, and mean the same by them.
		if name.In&p.kind == 0 && (s.Name == "maxActive" || name.Key == "maxWaitMillis" && p.kind == settings.Tomcat) {
			names = slices.Insert(names, 0, name)
		} else if name.In&p.kind != 0 {
			names = append(names, name)
			if v, err := parse(s.Kind, name.Unit, name.Default); err == nil && name.Default != "" {
				p.values[s.Name] = v
			}
		}
	}
	for _, name := range names {
		keys = append(keys, name.Key)
	}
	n, i := p.take(keys...)
	if n == nil {
		return
	}
	if names[i].In&p.kind == 0 && p.kind != 0 {
		p.note(n, "has no effect in %v, but is carried over as %s", p.kind, s.Name)
	}
	if s.Kind == settings.Texts || s.Kind == settings.Words || s.Kind == settings.Windows {
		separator := names[i].Separator
		if s.Kind != settings.Texts {
			separator = ","
		}
		p.values[s.Name] = value{list: p.items(n, separator), from: n}
	} else {
		p.readValue(s, names[i].Unit, n)
	}
}

const notOneValue = "not carried over: it is a list or a mapping, where one value belongs"

func (p *pool) readValue(s *settings.Setting, unit time.Duration, n *node) {
	if strings.TrimSpace(n.value) == "" {
		p.note(n, notOneValue)
		return
	}
	text := p.text(n)
	sample := strings.TrimSpace(p.sample(text))
	if s.Kind == settings.Text {
		p.values[s.Name] = value{text: text, from: n}
		return
	}
	v, err := parse(s.Kind, unit, sample)
	switch {
	case p.isOpen(text):
		v = p.assumed(s)
	case sample == "":
		p.fixed(n, text)
		return
	case err != nil:
		p.note(n, "not carried over: it %v", err)
		return
	}
	if v.from = n; strings.Contains(text, mark) {
		v.variable, sample = text, strings.ReplaceAll(sample, "_", "")
		_, err := strconv.ParseInt(sample, 10, 64)
		if variable, whole := p.leading(text); whole && err == nil {
			if variable.value = sample; s.Kind == settings.Timer && v.n < 0 {
				variable.value = "0" // which, unlike -1, means "off" with a unit too
			}
		}
		if err == nil && unit != 0 {
			v.variable += strings.TrimPrefix(unit.String(), "1")
		}
	}
	p.values[s.Name] = v
}

// assumed returns a value that no rule takes for a special one, to stand for a variable with no default.
func (p *pool) assumed(s *settings.Setting) value {
	v := value{n: 1, open: true}
	switch s.Kind {
	case settings.Size, settings.Quota:
		v.n = 1_000_000
	case settings.Timeout, settings.Timer, settings.Wait, settings.Period:
		if v.n = int64(time.Minute); s.Name == "maxLifetime" {
			v.n = int64(365 * 24 * time.Hour)
		}
	case settings.Isolation:
		v.text = s.Values[0]
	}
	return v
}

// parse reads a value as Java would, and leaves its special numbers as they are.
func parse(kind settings.Kind, unit time.Duration, text string) (v value, err error) {
	switch kind {
	case settings.Switch:
		on, err := settings.ParseSwitch(text)
		return switched(on), err
	case settings.Timeout, settings.Timer, settings.Wait, settings.Period:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && unit > 0 && n > math.MaxInt64/int64(unit) {
			return value{n: never}, nil // Long.MAX_VALUE and its like
		}
		d, err := settings.ParseDuration(strings.ReplaceAll(text, "_", ""), unit)
		return value{n: max(int64(d), never)}, err
	case settings.Isolation:
		v.text = settings.IsolationName(text)
		if name := strings.TrimPrefix(settings.Fold(text), "transaction"); v.text == "" && name != "none" && name != "-1" && name != "0" {
			return v, errors.New("is not an isolation level")
		}
		return v, nil
	}
	if v.n, err = strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32); err != nil {
		return v, errors.New("is not a whole number")
	}
	return v, nil
}

func switched(on bool) value {
	if on {
		return value{n: 1}
	}
	return value{}
}

func (p *pool) n(name string) int64                { return p.values[name].n }
func (p *pool) on(name string) bool                { return p.n(name) == 1 }
func (p *pool) duration(name string) time.Duration { return time.Duration(p.n(name)) }
func (p *pool) has(name string) bool {
	_, ok := p.values[name]
	return ok
}

// set gives a setting the value that the Java pool's behaviour amounts to.
func (p *pool) set(name string, v value) {
	old, had := p.values[name]
	if had && old.n == v.n && old.text == v.text && v.variable == "" && v.list == nil {
		return
	}
	if old.variable != "" {
		p.fixed(old.from, old.variable)
	}
	p.values[name] = v
}

// correct is set, with a word to the user if the file says otherwise.
func (p *pool) correct(name string, v value, why string) {
	if old := p.values[name]; old.from != nil && old.n != v.n {
		p.note(old.from, "%s, so %s is %s", why, name, format(setting(name), v))
	}
	p.set(name, v)
}

// drop leaves a setting at our default, with a word to the user if the file gives it.
func (p *pool) drop(name, why string) {
	if from := p.values[name].from; from != nil {
		p.note(from, "not carried over: %s", why)
	}
	delete(p.values, name)
}

// dropDefaults leaves out Java defaults that have no effect on this pool.
func (p *pool) dropDefaults(names ...string) {
	for _, name := range names {
		if p.values[name].from == nil {
			delete(p.values, name)
		}
	}
}
