package admin

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// params reads a request's values, and remembers the first that is wrong.
type params struct {
	url.Values
	err error
}

func (p *params) fail(format string, args ...any) {
	if p.err == nil {
		p.err = failure(http.StatusBadRequest, format, args...)
	}
}

func (p *params) number(name string, least, absent int) int {
	if !p.Has(name) {
		return absent
	}
	n, err := strconv.ParseInt(p.Get(name), 10, 32)
	if err != nil || int(n) < least {
		p.fail("%s must be a whole number, at least %d", name, least)
	}
	return int(n)
}

// choose returns the choice that a value names.
func choose[T any](p *params, name, absent string, choices map[string]T) T {
	given := p.Get(name)
	if given == "" {
		given = absent
	}
	choice, ok := choices[given]
	if !ok {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(choices)), func(name string) bool { return name == "" })
		p.fail("%s must be one of %s", name, strings.Join(names, ", "))
	}
	return choice
}
