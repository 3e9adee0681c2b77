package dsn

import (
	"errors"
	neturl "net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/jdbc"
)

var (
	mysqlAddress = regexp.MustCompile(`^(?:([\w.-]+)\(([^()]*)\)|(tcp|unix|))$`)
	// mysql://user@tcp(host)/db is a native DSN with a scheme, as golang-migrate writes it.
	schemeOnNative = regexp.MustCompile(`(?:^|@)(?:tcp[46]?|unix)\([^()]*\)/[^/]*$`)
	mysqlHostList  = regexp.MustCompile(`(?i)^((?:jdbc:(?:\w+:)?)?(?:mysql|mariadb):(?:sequential:)?//(?:[^/?]*@)?)([^/?@,()]+(?:,[^/?@,()]+)+)([/?].*)?$`)
)

// Split returns one URL for each host of a MySQL URL that lists several, since
// the driver takes only one. Any other URL comes back alone.
func Split(url string) []string {
	if !strings.Contains(url, ",") {
		return []string{url}
	}
	m := mysqlHostList.FindStringSubmatch(url)
	if m == nil {
		return []string{url}
	}
	if _, err := parseMySQL(url); err != nil { // the commas may be a password's
		return []string{url}
	}
	urls := strings.Split(m[2], ",")
	for i, host := range urls {
		urls[i] = m[1] + host + m[3]
	}
	return urls
}

func parseMySQL(url string) (target, error) {
	scheme, rest, isJDBC := cutScheme(url)
	if isJDBC {
		rest = strings.TrimPrefix(rest, "sequential:")
	}
	rest, hasHost := strings.CutPrefix(rest, "//")
	switch {
	case isJDBC && !hasHost:
		return target{}, errors.New("only jdbc:mysql:// URLs can be used: for load balancing or replication, define a pool for each server and a group")
	case !hasHost || schemeDrivers[scheme] != MySQL:
		return parseMySQLNative(url)
	case schemeOnNative.MatchString(rest):
		t, err := parseMySQLNative(rest)
		if err != nil {
			return t, err
		}
		login, err := parseURL(t.user+":"+t.password+"@", false)
		if login.user == "" && t.user != "" && err == nil {
			err = errHost
		}
		t.user, t.password = login.user, login.password
		return t, err
	}
	return parseURL(rest, isJDBC)
}

// parseMySQLNative splits [user[:password]@][net[(address)]]/database[?params] where the driver does.
func parseMySQLNative(url string) (t target, err error) {
	errShape := errors.New("the DSN is neither a mysql:// URL nor user:password@tcp(host:port)/database; a / in a parameter is written %2F")
	slash := strings.LastIndexByte(url, '/')
	if slash < 0 {
		return t, errShape
	}
	address := url[:slash]
	if at := strings.LastIndexByte(address, '@'); at >= 0 {
		t.user, t.password, _ = strings.Cut(address[:at], ":")
		address = address[at+1:]
	}
	m := mysqlAddress.FindStringSubmatch(address)
	if m == nil {
		return t, errShape
	}
	t.network = m[1] + m[3]
	if m[2] != "" {
		t.hosts = []host{{name: m[2]}}
	}
	database, query, _ := strings.Cut(url[slash+1:], "?")
	if t.database, err = neturl.PathUnescape(database); err != nil {
		return t, errEscape
	}
	t.params, err = parseQuery(query)
	return t, err
}

// mysqlEndpoint returns the network and address that the target stands for.
func (t *target) mysqlEndpoint() (network, address string) {
	var h host
	if len(t.hosts) > 0 {
		h = t.hosts[0]
	}
	if socket, ok := jdbc.Get(t.params, "socket"); ok {
		return "unix", socket
	}
	switch {
	case t.network != "":
		return t.network, h.name
	case strings.HasPrefix(h.name, "/"):
		return "unix", h.name
	}
	return "tcp", h.address("127.0.0.1", "3306")
}

func (t *target) mysql() (string, error) {
	network, address := t.mysqlEndpoint()
	switch _, strict := jdbc.Get(t.params, "strict"); {
	case strict: // the driver panics on it
		return "", errors.New("the MySQL driver no longer has a parameter strict: set sql_mode")
	case len(t.hosts) > 1 || network == "tcp" && strings.Contains(address, ","):
		return "", errors.New("the MySQL driver takes one host: give a list of URLs")
	case strings.Contains(t.user, ":"):
		return "", errors.New("the MySQL driver cannot take a user name with a colon")
	case strings.ContainsAny(address, "@()"):
		return "", errors.New("the MySQL driver cannot take an address with @, ( or )")
	}
	var login string
	if t.password != "" {
		login = t.user + ":" + t.password + "@"
	} else if t.user != "" {
		login = t.user + "@"
	}
	if address != "" {
		network += "(" + address + ")"
	}
	params := slices.DeleteFunc(slices.Clone(t.params), func(p jdbc.Param) bool { return p.Key == "socket" })
	return login + network + "/" + neturl.PathEscape(t.database) + formatQuery(params), nil
}
