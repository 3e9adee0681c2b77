package convert

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/jdbc"
	"github.com/goproxool/proxool/internal/settings"
)

// cleanURL takes out the parameters that the Go driver has no use for. The loader translates the rest.
func (p *pool) cleanURL(text string, from *node) (string, error) {
	base, query, _ := strings.Cut(text, "?")
	var kept, dropped []string
	for _, pair := range settings.SplitList(strings.ReplaceAll(query, "&amp;", "&"), "&") {
		key, value, hasValue := strings.Cut(pair, "=")
		if v, whole := p.leading(key); v != nil { // whole parameters, which cannot be judged
			if whole && !v.hasDefault {
				v.value = "a_b=1"
			}
			kept = append(kept, pair)
			continue
		}
		if !hasValue && key != "ssl" {
			p.note(from, "a parameter is not carried over: it has no value")
			continue
		}
		keep, err := p.judge(option{key, value, from}, url.QueryUnescape, &dropped)
		if err != nil {
			return "", err
		} else if keep {
			kept = append(kept, pair)
		}
	}
	p.noteDropped(from, dropped)
	if len(kept) == 0 {
		return base, nil
	}
	return base + "?" + strings.Join(kept, "&"), nil
}

func (p *pool) noteDropped(from *node, keys []string) {
	if len(keys) > 0 {
		p.note(from, "not carried over, since they tune only the Java driver: %s", strings.Join(keys, ", "))
	}
}

func (p *pool) translate(params ...jdbc.Param) (jdbc.Translation, error) {
	switch p.family {
	case dsn.Postgres:
		return jdbc.Postgres(params)
	case dsn.SQLite:
		return jdbc.SQLite(params), nil
	}
	return jdbc.MySQL(params)
}

// judge reports whether the loader can translate a parameter. One that guards TLS and cannot be is an error.
func (p *pool) judge(o option, decode func(string) (string, error), dropped *[]string) (bool, error) {
	try := func() (jdbc.Translation, error) {
		value, err := decode(p.sample(o.value))
		if err != nil {
			return jdbc.Translation{}, errors.New("its URL has a % that starts no escape")
		}
		return p.translate(jdbc.Param{Key: p.sample(o.key), Value: value})
	}
	t, err := try()
	if v, whole := p.leading(o.value); whole && !v.hasDefault { // any value that suits the parameter will do
		for _, guess := range []string{"UTC", "require", "any", "a=1"} {
			if err != nil || len(t.Lost) > 0 {
				v.value = guess
				t, err = try()
			}
		}
	}
	if err != nil || !p.spend(0) {
		return false, err
	}
	for _, why := range t.Lost {
		p.note(o.from, "not carried over: %s", why)
	}
	*dropped = append(*dropped, t.Dropped...)
	return len(t.Lost)+len(t.Dropped) == 0, nil
}

// translateOptions keeps the last value of each option that the loader can translate.
func (p *pool) translateOptions() error {
	var kept []option
	var dropped []string
	seen := map[string]bool{}
	for _, o := range slices.Backward(p.options) {
		if seen[o.key] || o.key == "" {
			continue
		}
		seen[o.key] = true
		if p.family == "" {
			p.note(o.from, "%s is not carried over: nothing tells which database it is for", o.key)
			continue
		}
		keep, err := p.judge(o, func(text string) (string, error) { return text, nil }, &dropped)
		if err != nil {
			return err
		} else if keep {
			kept = append(kept, o)
		}
	}
	if slices.Reverse(dropped); len(dropped) > 0 {
		p.noteDropped(p.options[0].from, dropped)
	}
	slices.Reverse(kept)
	p.options = kept
	p.noteStricter()
	return nil
}

// noteStricter passes on what the translation says of the parameters as a whole.
func (p *pool) noteStricter() {
	_, query, _ := strings.Cut(p.sample(p.values["url"].text), "?")
	var params []jdbc.Param
	for _, pair := range settings.SplitList(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		params = append(params, jdbc.Param{Key: key, Value: value})
	}
	for _, o := range p.options {
		params = append(params, jdbc.Param{Key: o.key, Value: p.sample(o.value)})
	}
	if len(params) <= jdbc.MaxParams { // more are for the loader to refuse
		t, _ := p.translate(params...)
		for _, text := range t.Notes {
			p.note(p.values["url"].from, "%s", text)
		}
	}
}
