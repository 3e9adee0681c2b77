package dsn

import (
	"cmp"
	"errors"
	neturl "net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Masked stands where a secret was.
const Masked = "xxxxx"

var (
	secretKey = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|(?:pwd|pass)\d?$|(?:api|private|access|account)[_.-]?key|^(?:_pragma)?_?key$`)

	urlStart = regexp.MustCompile(`^\s*(?:(?i:jdbc):(?:\w+:)+|[A-Za-z][\w+.-]*:)//`)
	// An authority, path and query in which no later @ can be the end of a login.
	soundURL    = regexp.MustCompile(`^((?:[^/?#]*@)?(?:(?:[\w.%-]*|\[[\w:.%]+\])(?::\d+)?,?)*)(?:/[^?@]*)?(?:\?[\w.-]+=[^@]*(?:@[\w.-]*(?:&[\w.-]+=[^@]*)?)*)?$`)
	nativeQuery = regexp.MustCompile(`\)/[^/?@]*\?[^/]*$`)
	noLogin     = regexp.MustCompile(`(?i)^(?:\s*[\w .]+=|(?:jdbc:)?sqlite3?:|file:|:memory:|[a-z]:[/\\][^@]*$|[./])`)
	nativeLogin = regexp.MustCompile(`@(?:tcp|unix)\w*\(`)
	hostAndPort = regexp.MustCompile(`^[\w.-]*(?::\d+|\(.*\))(?:[/?;,]|$)`)

	parameter = regexp.MustCompile(`([\w.%-]+)\s*=\s*`)
	quoted    = regexp.MustCompile(`(?s)^(?:'(?:[^'\\]|\\.)*'|"[^"]*"|\{(?:[^}]|\}\})*\})`)
	// A value runs to the next parameter and not to the next separator, which a password may hold.
	nextInQuery   = regexp.MustCompile(`&(?:amp;)?[\w.-]+=`)
	nextInList    = regexp.MustCompile(`;\s*[\w .-]+=`)
	nextInKeyword = regexp.MustCompile(`\s+[\w.-]+\s*=`)
	pragmaKey     = regexp.MustCompile(`(?i)^(?:hex|text|re)?key\b`)
)

// IsSecret reports whether the value of a driver parameter must not be shown.
func IsSecret(key, value string) bool {
	// MySQL's allowNativePasswords and its like are switches.
	return secretKey.MatchString(key) && !strings.HasPrefix(key, "allow") ||
		strings.EqualFold(key, "sslkey") && strings.Contains(value, "-----") ||
		key == "_pragma" && pragmaKey.MatchString(value)
}

type span struct{ from, to int }

// secretSpans finds the secrets in any kind of DSN, well formed or not, and errs towards finding too much.
func secretSpans(url string) []span {
	spans := append(parameterSpans(url), loginSpan(url))
	spans = slices.DeleteFunc(spans, func(s span) bool { return s.from >= s.to })
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	return spans
}

func loginSpan(url string) span {
	start, end := len(urlStart.FindString(url)), len(url)
	if start > 0 && isNative(url) {
		start = 0
	} else if start > 0 {
		if m := soundURL.FindStringSubmatch(url[start:]); m != nil {
			if end = start + len(m[1]); !strings.Contains(m[1], "@") {
				return span{}
			}
		}
	} else if noLogin.MatchString(url) && !nativeLogin.MatchString(url) {
		return span{}
	}
	if m := nativeQuery.FindStringIndex(url[start:end]); m != nil {
		end = start + m[0] + 1
	}
	login := url[start:end]
	at := strings.LastIndexByte(login, '@')
	if at >= 0 {
		login = login[:at]
	} else if hostAndPort.MatchString(login) {
		return span{}
	}
	colon := strings.IndexByte(login, ':')
	if colon < 0 && at >= 0 && start == 0 { // Oracle's user/password@service
		colon = strings.IndexByte(login, '/')
	}
	if colon < 0 {
		return span{}
	}
	return span{start + colon + 1, start + len(login)}
}

func parameterSpans(url string) []span {
	var spans []span
	done := 0
	for _, m := range parameter.FindAllStringSubmatchIndex(url, -1) {
		key, from := url[m[2]:m[3]], m[1]
		if plain, err := neturl.QueryUnescape(key); err == nil {
			key = plain
		}
		if m[0] < done || !IsSecret(key, url[from:min(from+16, len(url))]) {
			continue
		}
		next := nextInKeyword
		if before := strings.TrimSuffix(url[:m[0]], "amp;"); strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&") {
			next = nextInQuery
		} else if strings.HasSuffix(before, ";") {
			next = nextInList
		}
		done = from + len(quoted.FindString(url[from:]))
		unclosed := done == from && next == nextInKeyword && strings.HasPrefix(url[from:], "'")
		if end := next.FindStringIndex(url[done:]); end != nil && !unclosed {
			done += end[0]
		} else {
			done = len(url)
		}
		spans = append(spans, span{from, done})
	}
	return spans
}

// Mask returns the URL or DSN with its secrets replaced.
func Mask(url string) string {
	var b strings.Builder
	done := 0
	for _, s := range secretSpans(url) {
		if s.from > done || b.Len() == 0 {
			b.WriteString(url[done:s.from] + Masked)
		}
		done = max(done, s.to)
	}
	return b.String() + url[done:]
}

// Secrets returns the secrets in a URL and its options: as written, decoded and
// quoted, and in the pieces that a URL parser's error would show. The longest
// come first, which is the order to replace them in.
func Secrets(url string, options map[string]string) []string {
	var secrets []string
	for _, s := range secretSpans(url) {
		raw := url[s.from:s.to]
		inPath, err := neturl.PathUnescape(raw)
		if bad := neturl.EscapeError(""); errors.As(err, &bad) {
			secrets = append(secrets, string(bad))
		}
		if strings.ContainsAny(raw, "/?#") && urlStart.MatchString(url) {
			secrets = append(secrets, strings.FieldsFunc(raw, func(r rune) bool { return strings.ContainsRune("/?#:@", r) })...)
		}
		inQuery, _ := neturl.QueryUnescape(raw)
		bare := strings.TrimSpace(raw)
		if len(bare) > 1 && quoted.FindString(bare) == bare {
			bare = bare[1 : len(bare)-1]
		}
		secrets = append(secrets, raw, inPath, inQuery, bare, backslashed.ReplaceAllString(bare, "$1"))
	}
	for key, value := range options {
		if IsSecret(key, value) {
			secrets = append(secrets, value, neturl.QueryEscape(value))
		}
	}
	for _, s := range secrets {
		q := strconv.Quote(s)
		secrets = append(secrets, q[1:len(q)-1])
	}
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return slices.Compact(secrets)
}
