package convert

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/settings"
)

// option is a driver parameter.
type option struct {
	key, value string
	from       *node
}

// javaKeys returns every Java pool's names for a setting, folded.
func javaKeys(name string, others ...string) []string {
	for _, java := range setting(name).Java {
		if key := settings.Fold(java.Key); !slices.Contains(others, key) {
			others = append(others, key)
		}
	}
	return others
}

var (
	urlKeys    = javaKeys("url")
	driverKeys = javaKeys("driver", "driver")
	userKeys   = javaKeys("user")
	optionKeys = javaKeys("options")

	urlWrapper = regexp.MustCompile(`(?i)^jdbc:(?:(?:log4jdbc|p6spy):)*`)
	urlScheme  = regexp.MustCompile(`^jdbc:([\w-]{1,32})[:@]`)
	// Some of what YAML 1.1 reads as a number, and Spring then writes otherwise.
	numberLike = regexp.MustCompile(`^(?:0[0-7]+|0x[[:xdigit:]]+|\d+\.\d*0|\d+(?:_\d+)+)$`)

	schemes = map[string]string{dsn.Postgres: "postgresql", dsn.MySQL: "mysql", dsn.SQLite: "sqlite"}
)

const (
	quotes     = `"'`
	keptQuotes = "is in quotes, which Java takes as part of the value"
)

func isQuoted(text string) bool {
	return len(text) > 1 && strings.ContainsAny(text[:1], quotes) && text[0] == text[len(text)-1]
}

// readConnection reads the database, the login and the driver's options.
func (p *pool) readConnection() error {
	p.readOptions()
	if err := p.readURL(); err != nil {
		return err
	}
	user, password := p.takeOption("user"), p.takeOption("password")
	if n, _ := p.take(userKeys...); n != nil {
		user = value{text: p.text(n), from: n}
	}
	if n := p.ownPassword(); n != nil {
		if password = (value{text: p.expand(p.syntax, n), from: n}); n.value == "" && len(n.children) > 0 {
			p.note(n, notOneValue)
		}
	}
	if p.family == dsn.SQLite {
		if login := cmp.Or(user.from, password.from); user.text+password.text != "" {
			p.note(login, "not carried over: SQLite has no login")
		}
		return nil
	}
	p.values["user"] = user
	encrypted, _ := p.flag(false, "config.decrypt")
	if key, _ := p.take("config.decrypt.key", "publicKey"); encrypted || key != nil && key.name != "key" {
		p.note(cmp.Or(password.from, p.at), "not carried over: the password is encrypted; give it as password or passwordFile")
		return nil
	}
	switch text := password.text; {
	case p.syntax != nil && (strings.HasPrefix(text, "ENC(") || strings.HasPrefix(text, "{cipher}")):
		p.note(password.from, "looks encrypted, and is carried over as it stands: replace it with the password")
	case isQuoted(text):
		p.note(password.from, keptQuotes)
	case strings.TrimSpace(text) != text:
		p.note(password.from, "starts or ends with a space, which is carried over")
	case password.from != nil && password.from.bare && numberLike.MatchString(text):
		p.note(password.from, "is carried over as typed, though Spring reads it as a number and may send other digits")
	}
	p.values["password"] = password
	return nil
}

// ownPassword returns the most specific password, even if it is empty or blank.
func (p *pool) ownPassword() *node {
	p.take("password")
	for _, layer := range p.layers {
		if n := layer.child("password"); n != nil {
			return n
		}
	}
	return nil
}

// readOptions gathers the driver's options. Druid's own keys among them become a layer.
func (p *pool) readOptions() {
	keys := optionKeys
	if p.kind == settings.Hikari {
		keys = append(slices.Clip(keys), "dataSource")
	}
	for _, layer := range slices.Backward(p.layers) {
		for _, key := range keys {
			if n := layer.child(key); n != nil && !n.holdsPool {
				p.readOptionsOf(n)
			}
		}
	}
	if p.kind != settings.Druid {
		return
	}
	var own *node
	p.options = slices.DeleteFunc(p.options, func(o option) bool {
		if !strings.HasPrefix(o.key, "druid.") && !strings.HasPrefix(o.key, "config.") {
			return false
		}
		own = cmp.Or(own, &node{parent: o.from})
		p.put(own, entry{key: o.key, value: p.fixed(o.from, o.value)}, 0)
		return true
	})
	if own != nil {
		p.layers = append([]*node{own}, p.layers...)
	}
}

func (p *pool) readOptionsOf(n *node) {
	n.use()
	separator := ";"
	if settings.Fold(n.name) == "delegateproperties" {
		separator = ","
	}
	add := func(key, value string, from *node) {
		if !dsn.IsSecret(key, value) {
			value = strings.TrimSpace(value)
		}
		// People copy a\=b from properties files into YAML, where the backslash stays.
		p.options = append(p.options, option{strings.TrimSuffix(strings.TrimSpace(key), `\`), value, from})
	}
	for _, pair := range p.items(n, separator) {
		if !strings.Contains(pair, "=") && strings.Contains(pair, mark) {
			pair = p.fixed(n, pair)
		}
		for _, pair := range settings.SplitList(pair, separator) {
			if key, value, ok := strings.Cut(pair, "="); ok {
				add(p.fixed(n, key), value, n)
			} else {
				p.note(n, "an item is not carried over: it is not name=value")
			}
		}
	}
	if !n.isList() {
		for leaf := range n.below() {
			add(leaf.pathBelow(n), p.expand(p.syntax, leaf), n)
		}
	}
}

// takeOption removes an option and returns its last value.
func (p *pool) takeOption(keys ...string) (v value) {
	p.options = slices.DeleteFunc(p.options, func(o option) bool {
		if !slices.Contains(keys, strings.ToLower(o.key)) {
			return false
		}
		v = value{text: o.value, from: o.from}
		return true
	})
	return v
}

// familyOf tells the database from the name of a Java driver or data source class.
func familyOf(class string) string {
	class = strings.ToLower(class)
	for _, known := range [][2]string{{"postgres", dsn.Postgres}, {"mysql", dsn.MySQL}, {"mariadb", dsn.MySQL}, {"sqlite", dsn.SQLite}} {
		if strings.Contains(class, known[0]) {
			return known[1]
		}
	}
	return ""
}

func (p *pool) readURL() error {
	driver, _ := p.take(driverKeys...)
	dataSource, _ := p.take("dataSourceClassName")
	class := p.text(cmp.Or(driver, dataSource))
	if p.isOpen(class) {
		class = ""
	}
	class = p.sample(class)
	p.take("dbType")
	from, _ := p.take(urlKeys...)
	text := p.text(from)
	if text == "" && dataSource != nil {
		from, text = dataSource, p.dataSourceURL(familyOf(class))
	}
	if text == "" && dataSource == nil {
		return errors.New("it has no URL")
	}

	v, whole := p.leading(text)
	if text == "" || v != nil && (!v.hasDefault || v.value == "") {
		return p.openURL(text, from, class)
	}
	cleaned := &text
	if whole {
		cleaned = &v.value
	}
	*cleaned = urlWrapper.ReplaceAllString(strings.TrimSpace(*cleaned), "jdbc:")
	sample := p.sample(text)
	var err error
	if p.family, err = dsn.Driver("", sample); err != nil {
		if m := urlScheme.FindStringSubmatch(sample); m != nil {
			return fmt.Errorf("no driver is built in for %s; import a Go driver, and define the pool with that driver's name and DSN", m[1])
		}
		if isQuoted(sample) {
			return errors.New("its URL " + keptQuotes)
		}
		return errors.New("its URL is not a JDBC URL")
	}
	if *cleaned, err = p.cleanURL(*cleaned, from); err != nil {
		return err
	}
	p.values["url"] = value{text: text, from: from}
	return nil
}

// openURL settles a URL that only the environment has. The driver's class may tell the database.
func (p *pool) openURL(text string, from *node, class string) (err error) {
	p.family = familyOf(class)
	// A class that only wraps another driver leaves the choice to the URL, as no class does.
	if name, _ := dsn.Driver(class, "sqlite:"); p.family == "" && (text == "" || name != dsn.SQLite) {
		return fmt.Errorf("no driver is built in for %s", class)
	}
	v, _ := p.leading(text)
	v.hasDefault, v.value = false, "jdbc:"+cmp.Or(schemes[p.family], "mysql")+"://host"
	if p.family != "" {
		p.values["driver"] = value{text: p.family}
	}
	text, err = p.cleanURL(text, from)
	p.values["url"] = value{text: text, from: from}
	return err
}

// dataSourceURL builds a URL from the properties of HikariCP's dataSourceClassName.
func (p *pool) dataSourceURL(family string) string {
	if given := p.takeOption("url"); given.text != "" || family == "" {
		return given.text
	}
	address := cmp.Or(p.takeOption("servername", "servernames").text, "localhost")
	if port := p.takeOption("portnumber", "portnumbers", "port").text; port != "" {
		address += ":" + port
	}
	if family == dsn.SQLite {
		return "jdbc:sqlite:" + p.takeOption("databasename").text
	}
	return "jdbc:" + schemes[family] + "://" + address + "/" + p.takeOption("databasename").text
}
