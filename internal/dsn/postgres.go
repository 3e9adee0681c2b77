package dsn

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/jdbc"
)

var (
	keywordValue = regexp.MustCompile(`(?s)^\s*([^\s=]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*)|$)`)
	backslashed  = regexp.MustCompile(`(?s)\\(.)`)
	keywordQuote = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
)

func parsePostgres(url string) (t target, err error) {
	scheme, rest, isJDBC := cutScheme(url)
	rest, hasHost := strings.CutPrefix(rest, "//")
	switch {
	case schemeDrivers[scheme] != Postgres:
		t.params, err = parseKeywords(url)
		return t, err
	case hasHost:
		t, err = parseURL(rest, isJDBC)
	case isJDBC: // jdbc:postgresql:DATABASE
		t, err = parseURL("localhost/"+strings.TrimPrefix(rest, "/"), isJDBC)
	default:
		return t, errors.New("the URL needs // after its scheme")
	}
	// As in lib/pq, an empty value in a URL is no value.
	t.params = slices.DeleteFunc(t.params, func(p jdbc.Param) bool { return p.Value == "" && p.Key != "ssl" })
	return t, err
}

// parseKeywords reads libpq's "host=a user='b c'".
func parseKeywords(text string) ([]jdbc.Param, error) {
	var params []jdbc.Param
	for strings.TrimSpace(text) != "" {
		m := keywordValue.FindStringSubmatch(text)
		if m == nil {
			return nil, errors.New("the DSN is neither a postgres:// URL nor a list of keyword=value: put single quotes round a value with spaces")
		}
		if params = append(params, jdbc.Param{Key: m[1], Value: backslashed.ReplaceAllString(m[2]+m[3], "$1")}); len(params) > jdbc.MaxParams {
			return nil, errManyParams
		}
		text = text[len(m[0]):]
	}
	return params, nil
}

// keywords returns all of the target as libpq's parameters.
func (t *target) keywords() []jdbc.Param {
	var names, ports []string
	for _, h := range t.hosts {
		names, ports = append(names, h.name), append(ports, h.port)
	}
	if strings.Join(ports, "") == "" {
		ports = nil
	}
	for i := range ports {
		if ports[i] == "" {
			ports[i] = "5432"
		}
	}
	all := slices.DeleteFunc([]jdbc.Param{
		{Key: "host", Value: strings.Join(names, ",")},
		{Key: "port", Value: strings.Join(ports, ",")},
		{Key: "dbname", Value: t.database},
		{Key: "user", Value: t.user},
		{Key: "password", Value: t.password},
	}, func(p jdbc.Param) bool { return p.Value == "" })
	for _, p := range t.params {
		all = jdbc.Set(all, p.Key, p.Value)
	}
	return all
}

// postgres writes keywords, the one form in which both lib/pq and pgx take a list of hosts.
func (t *target) postgres() string {
	var pairs []string
	for _, p := range t.keywords() {
		pairs = append(pairs, p.Key+"='"+keywordQuote.Replace(p.Value)+"'")
	}
	return strings.Join(pairs, " ")
}
