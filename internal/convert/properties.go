package convert

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"

	"github.com/goproxool/proxool/internal/settings"
)

var (
	nextDocument  = regexp.MustCompile(`(?m)^[#!]---[ \t]*$`)
	escapeOrPair  = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
	errorLine     = regexp.MustCompile(`Line (\d+)`)
	proxoolPrefix = regexp.MustCompile(`(?i)^jdbc[^.]*\.proxool\.`)
)

// readProperties returns the documents of a properties file, which Spring divides by "#---".
func readProperties(text string) (documents [][]entry, err error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	linesBefore := 0
	for _, part := range nextDocument.Split(likeJava(text), -1) {
		loaded, err := loader.LoadBytes([]byte(part + "\n"))
		if err != nil { // which may quote a value
			line := 0
			if m := errorLine.FindStringSubmatch(err.Error()); m != nil {
				line, _ = strconv.Atoi(m[1])
			}
			return nil, errors.New("line " + strconv.Itoa(linesBefore+line) + `: a \u needs four hexadecimal digits; write \\ for a backslash`)
		}
		var entries []entry
		for _, key := range loaded.Keys() {
			value, _ := loaded.Get(key)
			entries = append(entries, entry{key: key, value: value})
		}
		documents = append(documents, entries)
		linesBefore += strings.Count(part, "\n")
	}
	return documents, nil
}

// likeJava rewrites what the library would read otherwise than Java does:
// a line with no key such as "=====", and an escaped surrogate pair.
func likeJava(text string) string {
	lines := strings.Split(text, "\n")
	continued := false
	for i, line := range lines {
		start := strings.TrimLeft(line, " \t\f")
		if !continued && start != "" {
			switch start[0] {
			case '#', '!':
				continue
			case '=', ':':
				lines[i] = "." + start // a key with no parts, which is passed over
			}
		}
		continued = (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
	}
	return escapeOrPair.ReplaceAllStringFunc(strings.Join(lines, "\n"), func(escape string) string {
		if escape == `\\` {
			return escape
		}
		high, _ := strconv.ParseUint(escape[2:6], 16, 16)
		low, _ := strconv.ParseUint(escape[8:], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
}

func isProxool(documents [][]entry) bool {
	return slices.ContainsFunc(slices.Concat(documents...), func(e entry) bool { return proxoolPrefix.MatchString(e.key) })
}

// proxoolProperties reads keys such as jdbc-0.proxool.alias and jdbc-0.user.
func (c *converter) proxoolProperties(documents [][]entry) (sources []source) {
	tags := map[string]*node{}
	for _, e := range slices.Concat(documents...) {
		tag, key, dotted := strings.Cut(e.key, ".")
		id := strings.ToLower(tag)
		if !strings.HasPrefix(id, "jdbc") {
			continue
		}
		if !dotted {
			c.note(&node{name: tag}, "not carried over: a key has the form jdbc-0.NAME")
			continue
		}
		if tags[id] == nil {
			tags[id] = &node{name: tag}
			sources = append(sources, source{at: tags[id], kind: settings.Proxool, layers: []*node{tags[id].make("proxool")}})
		}
		if pool := tags[id].child("proxool"); proxoolPrefix.MatchString(e.key) {
			pool.make(key[len("proxool."):]).value = e.value
		} else {
			options := pool.make("driver-properties")
			options.name, options.parent = "", tags[id] // so that notes give the key as it is written
			options.make(key).value = e.value
		}
	}
	return sources
}
