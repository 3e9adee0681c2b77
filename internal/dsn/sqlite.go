package dsn

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/jdbc"
)

var slashedDrive = regexp.MustCompile(`^/[A-Za-z]:[/\\]`)

func parseSQLite(url string) (t target, err error) {
	if scheme, rest, isJDBC := cutScheme(url); schemeDrivers[scheme] == SQLite {
		url, t.isJDBC = strings.TrimPrefix(rest, "//"), isJDBC
		if url == "/:memory:" || slashedDrive.MatchString(url) {
			url = url[1:]
		}
	}
	var query string
	if t.database, query, _ = strings.Cut(url, "?"); t.database == "" {
		return t, errors.New("the URL names no file: write sqlite::memory: or sqlite:PATH")
	}
	t.params, err = parseQuery(query)
	return t, err
}

var uriPath = strings.NewReplacer("%", "%25", "#", "%23")

func (t *target) sqlite(driver string) (string, error) {
	if t.user != "" || t.password != "" {
		return "", errors.New(`SQLite takes no user or password: set an inherited one to ""`)
	}
	path, params := t.database, t.params
	// The drivers hand SQLite's own parameters, such as mode=ro, to it only in a file: URI.
	if !strings.HasPrefix(path, "file:") && slices.ContainsFunc(params, func(p jdbc.Param) bool { return !strings.HasPrefix(p.Key, "_") }) {
		path = "file:" + uriPath.Replace(path)
	}
	// Without a busy timeout, the second of two writers fails at once.
	if driver == SQLite && !slices.ContainsFunc(params, isBusyTimeout) {
		params = append(params, jdbc.Param{Key: "_pragma", Value: "busy_timeout(5000)"})
	}
	return path + formatQuery(params), nil
}

func isBusyTimeout(p jdbc.Param) bool {
	return p.Key == "_busy_timeout" || p.Key == "_timeout" ||
		p.Key == "_pragma" && strings.Contains(strings.ToLower(p.Value), "busy_timeout")
}
