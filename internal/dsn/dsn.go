// Package dsn reads the ways in which people locate a database (URLs, JDBC URLs
// and the drivers' native DSNs), and writes the one that a driver takes. No
// error from it holds any part of a password.
package dsn

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/jdbc"
	"github.com/goproxool/proxool/internal/settings"
)

// The names of the drivers that a URL's scheme can stand for.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
	SQLite   = "sqlite"
)

// MaxLength is the size in bytes of the longest URL, which has room for certificates.
const MaxLength = 64 << 10

var (
	schemeDrivers = map[string]string{
		"postgres": Postgres, "postgresql": Postgres, "mysql": MySQL, "mariadb": MySQL, "sqlite": SQLite, "sqlite3": SQLite,
	}
	driverNames = map[string]string{
		Postgres: Postgres, "postgresql": Postgres, "org.postgresql.driver": Postgres,
		MySQL: MySQL, "mariadb": MySQL, "com.mysql.jdbc.driver": MySQL, "com.mysql.cj.jdbc.driver": MySQL,
		"org.gjt.mm.mysql.driver": MySQL, "org.mariadb.jdbc.driver": MySQL,
		SQLite: SQLite, "org.sqlite.jdbc": SQLite,
	}
	// Java drivers that only log another's calls.
	spyDrivers = []string{"net.sf.log4jdbc.DriverSpy", "net.sf.log4jdbc.sql.jdbcapi.DriverSpy", "com.p6spy.engine.spy.P6SpyDriver"}

	plainName = regexp.MustCompile(`^[\w.+/-]{1,64}$`)
	paramName = regexp.MustCompile(`^[\w.@-]{1,128}$`)
)

// IsDriverName reports whether name could be a driver's, and so is safe to show.
func IsDriverName(name string) bool { return plainName.MatchString(name) }

// Driver returns the database/sql name of the driver: name if there is one,
// and otherwise the one that the URL's scheme stands for.
func Driver(name, url string) (string, error) {
	if known := driverNames[strings.ToLower(name)]; known != "" {
		return known, nil
	}
	if name != "" && !slices.Contains(spyDrivers, name) {
		if !IsDriverName(name) {
			return "", errors.New("a driver's name has only letters, digits and . _ + - /")
		}
		return name, nil
	}
	scheme, rest, isJDBC := cutScheme(url)
	if known := schemeDrivers[scheme]; known == SQLite || known != "" && (isJDBC || strings.HasPrefix(rest, "//")) {
		return known, nil
	}
	if IsDriverName(scheme) && (isJDBC || strings.HasPrefix(rest, "//") && !isNative(url)) {
		return "", fmt.Errorf("no driver is built in for %s URLs: name a database/sql driver, and give its own DSN", scheme)
	}
	return "", errors.New("the URL must start with postgres://, mysql:// or sqlite:, unless a driver is named")
}

// Family returns Postgres, MySQL or SQLite for the drivers whose DSNs this package knows, and "" for others.
func Family(driver string) string {
	switch driver {
	case Postgres, "pgx", "pgx/v4", "pgx/v5":
		return Postgres
	case MySQL:
		return MySQL
	case SQLite, "sqlite3":
		return SQLite
	}
	return ""
}

// cutScheme returns a URL's scheme in lower case, looking through "jdbc:" and its logging wrappers.
func cutScheme(url string) (scheme, rest string, isJDBC bool) {
	for {
		scheme, rest, ok := strings.Cut(url, ":")
		if !ok {
			return "", url, isJDBC
		}
		scheme = strings.ToLower(scheme)
		if scheme != "jdbc" && (!isJDBC || scheme != "log4jdbc" && scheme != "p6spy") {
			return scheme, rest, isJDBC
		}
		url, isJDBC = rest, true
	}
}

// isNative tells a MySQL DSN whose password starts with // from a URL.
func isNative(url string) bool {
	scheme, _, _ := cutScheme(url)
	return schemeDrivers[scheme] == "" && nativeLogin.MatchString(url)
}

// Native returns the DSN to give the driver. A user or password that is not
// empty replaces the URL's, and so does each option.
func Native(driver, url, user, password string, options map[string]string) (string, error) {
	family := Family(driver)
	if family == "" {
		return otherNative(driver, url, user, password, options)
	}
	t, err := parse(family, url, options)
	if err != nil {
		return "", err
	}
	if len(t.java.Lost) > 0 {
		return "", errors.New(strings.Join(t.java.Lost, "; "))
	}
	if user != "" {
		t.user = user
	}
	if password != "" {
		t.password = password
	}
	switch family {
	case Postgres:
		return t.postgres(), nil
	case MySQL:
		return t.mysql()
	default:
		return t.sqlite(driver)
	}
}

// target is a DSN taken apart.
type target struct {
	user, password string
	network        string // MySQL's; empty for TCP
	hosts          []host
	database       string
	params         []jdbc.Param
	isJDBC         bool
	java           jdbc.Translation // what became of the Java parameters
}

type host struct{ name, port string }

func parse(family, url string, options map[string]string) (target, error) {
	if scheme, rest, isJDBC := cutScheme(url); isJDBC || strings.HasPrefix(rest, "//") && IsDriverName(scheme) && !isNative(url) {
		if schemeDrivers[scheme] != family && (family != SQLite || scheme != "file") {
			return target{}, fmt.Errorf("the URL's scheme is not one for a %s driver", family)
		}
	}
	if len(url) > MaxLength {
		return target{}, fmt.Errorf("a URL has at most %d KiB", MaxLength>>10)
	}
	var t target
	var err error
	switch family {
	case Postgres:
		t, err = parsePostgres(url)
	case MySQL:
		t, err = parseMySQL(url)
	default:
		t, err = parseSQLite(url)
	}
	if err != nil {
		return t, err
	}
	alone := target{isJDBC: t.isJDBC}
	if len(options) > 0 {
		alone.params = slices.DeleteFunc(slices.Clone(t.params), func(p jdbc.Param) bool { return !isTLSKey(p.Key) })
	}
	if err := t.add(options); err != nil {
		return t, err
	}
	if err := t.translate(family); err != nil {
		return t, err
	}
	// Options may be inherited, and may use other words than the URL does.
	if len(alone.params) > 0 && alone.translate(family) == nil && jdbc.Weaker(t.params, alone.params) {
		return t, errors.New("the options ask less of TLS than the URL does: keep one or the other")
	}
	return t, nil
}

func (t *target) add(options map[string]string) error {
	if len(t.params)+len(options) > jdbc.MaxParams {
		return errManyParams
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		t.params = append(t.params, jdbc.Param{Key: key, Value: options[key]})
	}
	tls := map[string]string{}
	for _, p := range t.params {
		if !paramName.MatchString(p.Key) {
			return errors.New("a parameter's name has only letters, digits and . _ - @")
		}
		if !isTLSKey(p.Key) {
			continue
		}
		key := settings.Fold(p.Key)
		if old, ok := tls[key]; ok && !strings.EqualFold(old, p.Value) {
			return errDisagree(p.Key)
		}
		tls[key] = p.Value
	}
	// The last value stands, except of SQLite's _pragma, which repeats.
	all := t.params
	t.params = nil
	for _, p := range all {
		if p.Key == "_pragma" {
			t.params = append(t.params, p)
		} else {
			t.params = jdbc.Set(t.params, p.Key, p.Value)
		}
	}
	return nil
}

func errDisagree(key string) error {
	return fmt.Errorf("the URL and options give %s two values: keep one, so that TLS is not weakened by accident", key)
}

func isTLSKey(key string) bool {
	key = strings.ToLower(key)
	return strings.Contains(key, "ssl") || key == "tls" || key == "encrypt" || strings.HasSuffix(key, "servercertificate")
}

// translate puts the parameters in the Go driver's terms, and takes the login out of them.
func (t *target) translate(family string) (err error) {
	switch {
	case family == MySQL && t.isJDBC:
		t.java, err = jdbc.MySQL(t.params)
	case family == MySQL:
		t.java, err = jdbc.MySQLTLS(t.params)
	case family == Postgres && t.isJDBC:
		t.java, err = jdbc.Postgres(t.params)
	case family == Postgres:
		t.java, err = jdbc.PostgresTLS(t.params)
	case t.isJDBC:
		t.java = jdbc.SQLite(t.params)
	default:
		t.java.Params = t.params
	}
	t.params = nil
	for _, p := range t.java.Params {
		switch p.Key {
		case "user":
			t.user = p.Value
		case "password":
			t.password = p.Value
		default:
			t.params = append(t.params, p)
		}
	}
	return err
}
