package dsn

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/jdbc"
)

// Server names the server that a DSN leads to, for telling which pools share
// one. It is empty for SQLite, and where it cannot be told.
func Server(driver, url string, options map[string]string) string {
	family := Family(driver)
	if family != Postgres && family != MySQL {
		return ""
	}
	t, err := parse(family, url, options)
	if err != nil {
		return ""
	}
	if family == MySQL {
		network, address := t.mysqlEndpoint()
		if h, err := parseHost(address); err == nil && network == "tcp" {
			return h.address("127.0.0.1", "3306")
		}
		return address
	}
	get := func(key string) string {
		value, _ := jdbc.Get(t.keywords(), key)
		return value
	}
	return host{cmp.Or(get("hostaddr"), get("host"), get("service")), get("port")}.address("localhost", "5432")
}

var (
	openEscape = regexp.MustCompile(`%[[:xdigit:]]?$`)
	routingKey = regexp.MustCompile(`(?i)host|addr|port$|socket|server|^service$|instance|data ?source|proxy|^vfs$|^mode$|^allow`)
	// What another driver's parameters mean is not known, so only these may vary.
	tenantKey = regexp.MustCompile(`(?i)^(?:database|dbname|db|catalog|schema|search_path|user|username|user ?id|uid|role|app(?:lication)?[ _]?name)$`)
	// The words of PostgreSQL's "options", up to their values.
	serverSwitch = regexp.MustCompile(`(?:^|\s)[^\s=]*`)
	pragmaName   = regexp.MustCompile(`^[^(=]*`)
)

// CheckVariable reports whether the DSN stays with the same server, parameters
// and security whatever letters, digits, _ and - are put in place of the variable.
func CheckVariable(driver, url string, options map[string]string, variable string) error {
	pieces := strings.Split(url, variable)
	if slices.ContainsFunc(pieces[:len(pieces)-1], openEscape.MatchString) {
		return errors.New("would complete a percent-escape")
	}
	var fixed [2][]string
	for i, value := range []string{"1", "2"} { // digits, which also parse as a port
		filled := make(map[string]string, len(options))
		for key, v := range options {
			filled[strings.ReplaceAll(key, variable, value)] = strings.ReplaceAll(v, variable, value)
		}
		t, ok := parseAny(driver, strings.ReplaceAll(url, variable, value), filled)
		if !ok && strings.Contains(url, variable) {
			return errors.New("is in a DSN whose host cannot be told from the rest")
		} else if !ok {
			t = target{}
			for _, key := range slices.Sorted(maps.Keys(filled)) {
				t.params = append(t.params, jdbc.Param{Key: key, Value: filled[key]})
			}
		}
		fixed[i] = t.fixedParts(Family(driver) != "")
	}
	if !slices.Equal(fixed[0], fixed[1]) {
		return errors.New("would choose the host, port, socket or TLS mode, or name an option")
	}
	return nil
}

// parseAny also reads other drivers' DSNs, where they have a familiar shape.
func parseAny(driver, url string, options map[string]string) (t target, ok bool) {
	var err error
	if family := Family(driver); family != "" {
		t, err = parse(family, url, options)
		return t, err == nil
	}
	scheme, rest, _ := cutScheme(url)
	switch rest, hasHost := strings.CutPrefix(rest, "//"); {
	case hasHost:
		t, err = parseURL(rest, false)
		t.network = scheme
	case nativeLogin.MatchString(url):
		t, err = parseMySQLNative(url)
	case !strings.ContainsAny(url, ":@=;"): // a name or a path
	case strings.Contains(url, ";"):
		return t, false
	default:
		t.params, err = parseKeywords(url)
	}
	return t, err == nil && t.add(options) == nil
}

func (t *target) fixedParts(known bool) []string {
	parts := []string{t.network}
	for _, h := range t.hosts {
		parts = append(parts, h.name, h.port)
	}
	for _, p := range t.params {
		parts = append(parts, p.Key)
		switch key := strings.ToLower(p.Key); {
		case !known && !tenantKey.MatchString(key):
			parts = append(parts, p.Value)
		case key == "options":
			parts = append(parts, serverSwitch.FindAllString(p.Value, -1)...)
		case key == "_pragma":
			parts = append(parts, pragmaName.FindString(p.Value))
		case routingKey.MatchString(key) || isTLSKey(key) && key != "sslcert" && key != "sslkey":
			parts = append(parts, p.Value)
		}
	}
	return parts
}
