// Package settings is the one table of what a pool can be given: each setting's
// name, kind, default and names in the Java pools. The YAML loader, validation,
// the converter, the JSON Schema and the reference page all read it.
package settings

import (
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// Kind is the sort of value that a setting takes.
type Kind int

// The kinds of settings.
const (
	Text       Kind = iota // any text; empty is unset
	Secret                 // text that is never shown
	Switch                 // true or false
	Count                  // a whole number from zero
	Size                   // a whole number from one
	Limit                  // a whole number, where zero is no limit
	Quota                  // a whole number, where zero is none and unset is the default
	Timeout                // a duration that cannot be switched off
	Timer                  // a duration, or never
	Wait                   // a Timer for which zero is ambiguous
	Choice                 // one of Values
	Isolation              // one of Values, for an sql.IsolationLevel
	Period                 // a duration or a cron expression
	URL                    // a URL, or a list of them
	Texts                  // a list, or one item
	Words                  // a list, or items between commas
	Windows                // Words that are durations
	Parameters             // a map of text
	Schedules              // a list of schedules
)

// Setting is one row of the table.
type Setting struct {
	Name    string   // in YAML and JSON
	Field   string   // of definition.Pool
	Kind    Kind     // of its value
	Default any      // what stands for zero: an int, time.Duration, string or bool
	Derived string   // describes a default that is not a constant
	Values  []string // of a Choice or an Isolation
	Match   bool     // may hold ${match}
	Doc     string   // one or two sentences
	Java    []Name   // its other names
}

// Source is a set of Java pools.
type Source uint8

// The Java pools.
const (
	Proxool Source = 1 << iota
	Druid
	Tomcat
	Hikari
	DBCP
)

// String names the pools in the set.
func (s Source) String() string {
	var names []string
	for i, name := range []string{"Proxool", "Druid", "Tomcat", "HikariCP", "DBCP"} {
		if s&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Name is what some Java pools call a setting.
type Name struct {
	Key       string
	In        Source
	Unit      time.Duration // of a bare number
	Default   string        // those pools' own, as they would write it
	Positive  bool          // zero does not mean "off" in all of those pools
	Separator string        // between the items of a list or map that is written as one text
	Implies   string        // a Switch that the key turns on
	Differs   bool          // only the converter, which knows the source, can read it this way
}

// Section is a titled part of the table.
type Section struct {
	Title    string
	Settings []Setting
}

// All holds every setting, in the order of the reference page.
var All []*Setting

// Key is one accepted spelling of a setting.
type Key struct {
	*Setting
	// As is the Java pools' use of this spelling, if any. Its Unit is zero unless they agree.
	As Name
}

var keys = map[string]Key{}

func init() {
	for _, section := range Sections {
		for i := range section.Settings {
			s := &section.Settings[i]
			All = append(All, s)
			keys[Fold(s.Name)] = Key{Setting: s}
			for _, name := range s.Java {
				if name.Differs {
					continue
				}
				if other := keys[Fold(name.Key)].As; other.Key != "" {
					name.In |= other.In
					name.Positive = name.Positive || other.Positive
					if name.Unit != other.Unit {
						name.Unit = 0
					}
				}
				keys[Fold(name.Key)] = Key{s, name}
			}
		}
	}
}

// Fold reduces a key to the form in which keys are compared: lower case, without - and _.
func Fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// Lookup finds the setting that a key stands for.
func Lookup(key string) (Key, bool) {
	k, ok := keys[Fold(key)]
	return k, ok
}

// Synonyms returns the Java names that the loader accepts for s, beside its own.
func (s *Setting) Synonyms() []Name {
	var names []Name
	seen := map[string]bool{Fold(s.Name): true}
	for _, name := range s.Java {
		if key := Fold(name.Key); !name.Differs && !seen[key] {
			seen[key] = true
			names = append(names, keys[key].As)
		}
	}
	return names
}

// Spellings lists every setting's name, and then every synonym.
func Spellings() []string {
	var own, others []string
	for _, s := range All {
		own = append(own, s.Name)
		for _, name := range s.Synonyms() {
			others = append(others, name.Key)
		}
	}
	return append(own, others...)
}

// habits are the keys that other Go pools have taught people, whose nearest spelling would mean something else.
var habits = map[string]string{
	"maxopenconns": "maxActive", "maxconns": "maxActive", "maxopen": "maxActive", "maxconnections": "maxActive", "poolsize": "maxActive",
	"minconns": "minTotal", "minconnections": "minTotal", "maxidleconns": "maxIdle", "connmaxlifetime": "maxLifetime",
	"maxconnlifetime": "maxLifetime", "connmaxidletime": "idleTimeout", "maxconnidletime": "idleTimeout",
	"host": "url", "port": "url", "database": "url", "dbname": "url", "dsn": "url", "sslmode": "options",
}

// Nearest returns the name that key most resembles, or is most likely meant for.
func Nearest(key string, names []string) string {
	key = Fold(key[:min(len(key), 64)])
	if slices.Contains(names, habits[key]) {
		return habits[key]
	}
	best, least := "", -1
	for _, name := range names {
		if d := levenshtein.ComputeDistance(key, Fold(name)); least < 0 || d < least {
			best, least = name, d
		}
	}
	return best
}
