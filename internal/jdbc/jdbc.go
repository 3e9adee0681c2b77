// Package jdbc translates the parameters of Java's database drivers into those
// of the Go drivers. A TLS setting becomes one at least as strict, or an error.
package jdbc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxParams is the most parameters that a DSN may have, which keeps the work on one small.
const MaxParams = 256

// Param is one driver parameter.
type Param struct{ Key, Value string }

// Translation is the result of translating a driver's parameters.
type Translation struct {
	// Params are for the Go driver.
	Params []Param
	// Dropped names the parameters that tune only the Java driver.
	Dropped []string
	// Lost says, for each parameter that may matter and has no translation, why not.
	Lost []string
	// Notes tell of translations that are stricter than the original.
	Notes []string
}

// Set gives key the value, in place of any that it has.
func Set(params []Param, key, value string) []Param {
	params = slices.DeleteFunc(params, func(p Param) bool { return p.Key == key })
	return append(params, Param{key, value})
}

// Get returns the last value of key.
func Get(params []Param, key string) (string, bool) {
	for _, p := range slices.Backward(params) {
		if p.Key == key {
			return p.Value, true
		}
	}
	return "", false
}

func (t *Translation) set(key, value string) { t.Params = Set(t.Params, key, value) }

func (t *Translation) setDefault(key, value string) {
	if _, ok := Get(t.Params, key); !ok {
		t.set(key, value)
	}
}

func (t *Translation) lose(key, why string) {
	t.Lost = append(t.Lost, fmt.Sprintf("parameter %s %s", key, why))
}

// other settles a parameter that has no rule of its own. Java's names are
// camelCase, so one with an underscore is meant for the Go driver or the server.
func (t *Translation) other(p Param, javaOnly []string) {
	switch name := strings.ToLower(p.Key); {
	case slices.Contains(javaOnly, name):
		t.Dropped = append(t.Dropped, p.Key)
	case strings.Contains(name, "_"):
		t.set(p.Key, p.Value)
	default:
		t.lose(p.Key, "has no equivalent in the Go driver")
	}
}

func boolean(p Param) (bool, error) {
	switch strings.ToLower(p.Value) {
	case "true", "yes", "1", "":
		return true, nil
	case "false", "no", "0":
		return false, nil
	}
	return false, fmt.Errorf("parameter %s must be true or false", p.Key)
}

// timeout carries over a number of the given unit, where zero is no timeout.
func (t *Translation) timeout(p Param, key, unit string) {
	n, err := strconv.ParseUint(p.Value, 10, 31)
	if err != nil {
		t.lose(p.Key, "is not a whole number")
	} else if n > 0 {
		t.set(key, p.Value+unit)
	}
}

// SQLite translates the parameters of the Xerial driver, most of which are pragmas.
func SQLite(params []Param) Translation {
	var t Translation
	for _, p := range params {
		switch name := strings.ToLower(p.Key); {
		case strings.HasPrefix(name, "_") || slices.Contains(sqliteURIParams, name):
			t.Params = append(t.Params, p)
		case name == "transaction_mode":
			t.set("_txlock", strings.ToLower(p.Value))
		case slices.Contains(sqlitePragmas, name):
			t.Params = append(t.Params, Param{"_pragma", name + "(" + p.Value + ")"})
		default:
			t.lose(p.Key, "has no equivalent in the Go driver")
		}
	}
	return t
}

var (
	sqliteURIParams = strings.Fields("mode cache vfs immutable nolock psow")
	sqlitePragmas   = strings.Fields(`busy_timeout cache_size case_sensitive_like foreign_keys journal_mode
		journal_size_limit locking_mode mmap_size page_size recursive_triggers secure_delete synchronous temp_store`)
)
