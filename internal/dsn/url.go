package dsn

import (
	"errors"
	"fmt"
	"net"
	neturl "net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/goproxool/proxool/internal/jdbc"
)

const maxHosts = 64

const encodeHint = "percent-encode any of / ? # % in the password, or give the password apart from the URL"

var (
	errEscape = errors.New("the URL has a % that starts no escape: " + encodeHint)
	errHost   = errors.New("the URL's host or port is malformed: " + encodeHint)

	hostName = regexp.MustCompile(`^[\pL\pN_.%~-]*$`)
	ipv6Host = regexp.MustCompile(`^\[([\w:.%-]+)\](?::(.*))?$`)
)

// parseURL reads what follows "scheme://". net/url would refuse a list of hosts, and quote the password.
func parseURL(rest string, isJDBC bool) (target, error) {
	t := target{isJDBC: isJDBC}
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	if strings.Contains(rest, "#") || strings.Contains(path, "@") {
		return t, errors.New("the URL has a stray # or @: " + encodeHint)
	}
	var err error
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		user, password, _ := strings.Cut(authority[:at], ":")
		if t.user, err = neturl.PathUnescape(user); err != nil {
			return t, errEscape
		}
		if t.password, err = neturl.PathUnescape(password); err != nil {
			return t, errEscape
		}
		authority = authority[at+1:]
	}
	if strings.Count(authority, ",") >= maxHosts {
		return t, fmt.Errorf("a URL lists at most %d hosts", maxHosts)
	}
	if authority != "" {
		for text := range strings.SplitSeq(authority, ",") {
			h, err := parseHost(text)
			if err != nil {
				return t, err
			}
			t.hosts = append(t.hosts, h)
		}
	}
	if t.database, err = neturl.PathUnescape(path); err != nil {
		return t, errEscape
	}
	t.params, err = parseQuery(query)
	return t, err
}

func parseHost(text string) (h host, err error) {
	if m := ipv6Host.FindStringSubmatch(text); m != nil {
		h = host{m[1], m[2]}
	} else if h.name, h.port, _ = strings.Cut(text, ":"); !hostName.MatchString(h.name) {
		return h, errHost
	}
	if _, err := strconv.ParseUint(h.port, 10, 16); err != nil && h.port != "" {
		return h, errHost
	}
	if h.name, err = neturl.PathUnescape(h.name); err != nil {
		return h, errEscape
	}
	return h, nil
}

func (h host) address(name, port string) string {
	if h.name != "" {
		name = h.name
	}
	if h.port != "" {
		port = h.port
	}
	return net.JoinHostPort(name, port)
}

var errManyParams = fmt.Errorf("a DSN has at most %d parameters", jdbc.MaxParams)

func parseQuery(query string) ([]jdbc.Param, error) {
	var params []jdbc.Param
	// "&amp;" is what remains of a URL that was copied out of XML.
	for pair := range strings.SplitSeq(strings.ReplaceAll(query, "&amp;", "&"), "&") {
		if pair == "" {
			continue
		}
		key, value, ok := strings.Cut(pair, "=")
		if !ok && key != "ssl" { // pgJDBC's switch needs no value
			return nil, errors.New("a parameter in the URL has no value: percent-encode any & or ? in a password")
		}
		key, keyErr := neturl.QueryUnescape(key)
		value, err := neturl.QueryUnescape(value)
		if err != nil || keyErr != nil {
			return nil, errEscape
		}
		if params = append(params, jdbc.Param{Key: strings.TrimSpace(key), Value: value}); len(params) > jdbc.MaxParams {
			return nil, errManyParams
		}
	}
	return params, nil
}

// formatQuery leaves commas alone, since the MySQL driver does not unescape its list of charsets.
func formatQuery(params []jdbc.Param) string {
	var b strings.Builder
	separator := "?"
	for _, p := range params {
		b.WriteString(separator + p.Key + "=" + queryTidier.Replace(neturl.QueryEscape(p.Value)))
		separator = "&"
	}
	return b.String()
}

var queryTidier = strings.NewReplacer("%2C", ",", "%28", "(", "%29", ")", "+", "%20")

// otherNative serves a driver that this package does not know.
func otherNative(driver, url, user, password string, options map[string]string) (string, error) {
	if user == "" && password == "" && len(options) == 0 {
		return url, nil
	}
	if _, rest, isJDBC := cutScheme(url); isJDBC || !strings.HasPrefix(rest, "//") {
		return "", fmt.Errorf("the DSN for driver %s is no URL, so the user, password and options must be written into it", driver)
	}
	u, err := neturl.Parse(url)
	if err != nil {
		return "", errors.New("the URL is malformed: " + encodeHint)
	}
	if user == "" {
		user = u.User.Username()
	}
	if password == "" {
		password, _ = u.User.Password()
	}
	if password != "" {
		u.User = neturl.UserPassword(user, password)
	} else if user != "" {
		u.User = neturl.User(user)
	}
	if len(options) > 0 {
		query, err := neturl.ParseQuery(u.RawQuery)
		if err != nil {
			return "", errors.New("the URL's parameters are malformed: " + encodeHint)
		}
		for key, value := range options {
			for old := range query {
				if isTLSKey(key) && strings.EqualFold(old, key) && query.Get(old) != value {
					return "", errDisagree(key)
				}
			}
			query.Set(key, value)
		}
		u.RawQuery = query.Encode()
	}
	return u.String(), nil
}
