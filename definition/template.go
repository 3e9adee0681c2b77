package definition

import (
	"fmt"
	"regexp"
	"strings"
)

// matchVariable stands, in a template's settings, for what its "*" matched.
const matchVariable = "${match}"

// An alias may come from a request, so a match can hold nothing that a URL, a path or a quoted string gives meaning to.
var safeMatch = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)

// IsTemplate reports whether p's alias holds a "*".
func (p Pool) IsTemplate() bool { return strings.Contains(p.Alias, "*") }

// Covers reports whether p is a template and alias starts and ends as it does, whatever lies between.
func (p Pool) Covers(alias string) bool {
	_, ok := matchOf(p.Alias, alias)
	return ok
}

func matchOf(pattern, alias string) (string, bool) {
	prefix, suffix, isTemplate := strings.Cut(pattern, "*")
	alias, starts := strings.CutPrefix(alias, prefix)
	alias, ends := strings.CutSuffix(alias, suffix)
	return alias, isTemplate && starts && ends
}

// Instantiate returns the pool that the template defines for alias. What the "*"
// matches must be 1 to 63 letters, digits, _ and -. It replaces ${match} in the
// URLs, User, PasswordFile, the values of Options, and InitSQL.
func (p Pool) Instantiate(alias string) (Pool, error) {
	refuse := func(why string) (Pool, error) {
		return Pool{}, fmt.Errorf("%w: template %s: %s", ErrInvalid, quoteAlias(p.Alias), why)
	}
	match, ok := matchOf(p.Alias, alias)
	if !ok {
		return refuse("the alias does not fit it")
	}
	if !safeMatch.MatchString(match) {
		return refuse("the * stands for 1 to 63 letters, digits, _ and -")
	}
	if why := aliasFault(alias); why != "" {
		return refuse("the alias " + why)
	}
	for _, statement := range p.InitSQL {
		if strings.Count(fill(statement, match), "--") != strings.Count(fill(statement, "x"), "--") {
			return refuse("the alias would start a comment in initSQL")
		}
	}
	p = p.Clone()
	p.Alias = alias
	p.URL, p.User, p.PasswordFile = fill(p.URL, match), fill(p.User, match), fill(p.PasswordFile, match)
	for _, list := range [][]string{p.FallbackURLs, p.InitSQL} {
		for i := range list {
			list[i] = fill(list[i], match)
		}
	}
	for key, value := range p.Options {
		p.Options[key] = fill(value, match)
	}
	return p, nil
}

func fill(text, match string) string { return strings.ReplaceAll(text, matchVariable, match) }
