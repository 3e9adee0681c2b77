package convert

import (
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/settings"
)

// blocks are the keys under which a data source keeps its pool's own settings.
// Those that say nothing of the kind of pool stand for zero.
var blocks = map[string]settings.Source{
	"druid": settings.Druid, "hikari": settings.Hikari, "tomcat": settings.Tomcat, "dbcp2": settings.DBCP, "dbcp": settings.DBCP,
	"configuration": 0, "pool": 0,
}

// blockNames is in order of precedence: Druid's starter, if it is there, takes over from Spring Boot's choice.
var blockNames = []string{"druid", "hikari", "tomcat", "dbcp2", "dbcp", "configuration", "pool"}

func isBlock(n *node) bool {
	_, ok := blocks[settings.Fold(n.name)]
	return ok
}

func isJDBC(url string) bool {
	url = strings.TrimSpace(url)
	return len(url) > 5 && strings.EqualFold(url[:5], "jdbc:")
}

// namesPools reports whether a key lies in a part of the file that is about data sources.
func namesPools(key string) bool {
	key = settings.Fold(key)
	return strings.Contains(key, "datasource") || strings.Contains(key, "druid") || strings.Contains(key, "hikari")
}

// urlOf returns the key by which n itself locates a database, or nil.
func urlOf(n *node) *node {
	for _, key := range append(slices.Clip(urlKeys), "dataSourceClassName") {
		if child := n.child(key); child != nil && strings.TrimSpace(child.value) != "" {
			return child
		}
	}
	return nil
}

// finder looks for data sources among a Spring or a bare properties file's keys.
type finder struct {
	*converter
	syntax *syntax
	owners []*node         // the keys that stand for a data source each
	blocks []*node         // of Druid and HikariCP, wherever they are
	url    map[*node]*node // by owner; it may be in one of the owner's blocks
}

// findSources returns the data sources under root. In a bare file, which a pool
// reads without Spring, ${ is plain text.
func (c *converter) findSources(root *node, mayBeBare, namedDruid bool) (sources []source) {
	f := finder{converter: c, syntax: &syntax{separator: ":", root: root}, url: map[*node]*node{}}
	f.visit(root)
	anyDeclared := slices.ContainsFunc(f.owners, func(n *node) bool { return namesPools(f.url[n].path()) })
	for _, owner := range f.owners {
		url := f.url[owner]
		src := source{at: owner, alias: aliasOf(owner), syntax: f.syntax, boot: strings.EqualFold(owner.path(), "spring.datasource")}
		if owner == root && mayBeBare && !hasPlaceholders(root) {
			src.syntax = nil
		}
		declared := namesPools(url.path())
		tuned := slices.ContainsFunc(kinds, func(kind settings.Source) bool { return votes([]*node{owner}, kind) > 0 })
		switch {
		case anyDeclared && !declared && !tuned:
			if !url.used { // or else it holds the URL for a placeholder
				c.note(url, belongsNowhere)
			}
		case f.isDisabled(owner):
			c.note(owner, "the pool is left out: it is not enabled")
		default:
			f.settle(&src, declared, namedDruid)
			sources = append(sources, src)
		}
	}
	for _, block := range f.blocks {
		n := block
		for n != nil && !n.isLayer && f.url[n] == nil {
			n = n.parent
		}
		if n == nil && !block.holdsPool && len(sources) > 0 {
			c.note(block, belongsNowhere)
		}
	}
	return sources
}

const belongsNowhere = "not carried over: it belongs to no data source"

// hasPlaceholders reports whether a file is meant for Spring. A ${ inside a password is no sign of that.
func hasPlaceholders(root *node) bool {
	for n := range root.below() {
		whole := strings.HasPrefix(n.value, "${") && strings.HasSuffix(strings.TrimSpace(n.value), "}")
		if whole || strings.Contains(n.value, "${") && !dsn.IsSecret(n.name, "") {
			return true
		}
	}
	return false
}

func (f *finder) visit(n *node) {
	if url := urlOf(n); url != nil && f.leadsToDatabase(url) {
		owner := n
		if n.parent != nil && isBlock(n) {
			owner = n.parent
		}
		if f.url[owner] == nil {
			f.owners = append(f.owners, owner)
		}
		f.url[owner] = url
		for ; owner != nil; owner = owner.parent {
			owner.holdsPool = true
		}
	} else if enabled := n.child("enabled"); enabled != nil && n.child("url") != nil {
		n.holdsPool = true // a spare one, with its URL left blank
	} else if name := n.child("jndiName"); !name.isEmpty() && namesPools(n.path()) {
		f.note(name, "not carried over: the server defines this pool; convert its context.xml")
	}
	for _, child := range n.children {
		name := settings.Fold(child.name)
		if (name == "druid" || name == "hikari") && !strings.HasPrefix(child.path(), "logging.") {
			f.blocks = append(f.blocks, child)
		}
		isOptions := slices.Contains(optionKeys, name) || name == "datasource" && n.child("dataSourceClassName") != nil
		if !isOptions && name != "flyway" && name != "liquibase" { // which connect once, and have no pool
			f.visit(child)
		}
	}
}

func (f *finder) leadsToDatabase(url *node) bool {
	// A URL that turns out to be something else's must leave no note, and no error.
	quiet := converter{noted: map[string]bool{}, cost: f.cost}
	text := strings.TrimSpace(quiet.expand(f.syntax, url))
	f.spend(quiet.cost - f.cost)
	if isJDBC(strings.TrimLeft(quiet.sample(text), quotes)) || settings.Fold(url.name) == "datasourceclassname" {
		return true
	}
	hasDriver := url.parent.child("driverClassName") != nil
	inPools := namesPools(url.path()) && !strings.Contains(quiet.sample(text), "://")
	return hasDriver || inPools
}

func (f *finder) isDisabled(owner *node) bool {
	enabled := owner.child("enabled")
	if enabled.isEmpty() {
		return false
	}
	enabled.use()
	text := f.expand(f.syntax, enabled)
	on, err := settings.ParseSwitch(strings.TrimSpace(f.sample(text)))
	return err == nil && !on
}

// aliasOf names a data source by its key, unless that is only the usual one for a file's single pool.
func aliasOf(owner *node) string {
	switch name := settings.Fold(owner.name); {
	case owner.parent != nil && owner.parent.isList():
		return ""
	case name == "datasource" && owner.parent.parent != nil && owner.parent.name != "app":
		return aliasOf(owner.parent) // orders.datasource and spring.orders.datasource
	case name == "datasource" && owner.parent.parent == nil, slices.Contains([]string{"spring", "jdbc", "datasource"}, name):
		return ""
	}
	return owner.name
}

// settle finds the pool's kind, and the keys that it has and inherits. Keys above
// a data source are its defaults, unless they are another data source's own.
func (f *finder) settle(src *source, declared, namedDruid bool) {
	levels := []*node{src.at}
	for below, n := src.at, src.at.parent; n != nil && (!declared || namesPools(n.path())); below, n = n, n.parent {
		if f.url[n] == nil && urlOf(n) == nil && (declared || n.parent != nil || below == src.at && n.child("spring") == nil) {
			levels = append(levels, n)
		}
	}
	home := f.url[src.at].parent
	var told bool
	if src.kind, told = f.toldKind(home, levels); !told && namedDruid {
		src.kind, told = settings.Druid, true
	}
	for _, level := range levels {
		for _, name := range blockNames {
			block := level.child(name)
			if block != nil && (block == home || blocks[name] == 0 || blocks[name] == src.kind) && !slices.Contains(src.layers, block) {
				src.layers = append(src.layers, block)
			}
		}
		if !slices.Contains(src.layers, level) {
			src.layers = append(src.layers, level)
		}
	}
	if !told {
		src.kind = f.guessKind(src, declared)
	}
	for _, layer := range src.layers {
		layer.isLayer = true
	}
}

// toldKind reads the kind of pool from the nearest type, or else the nearest block's name.
func (f *finder) toldKind(home *node, levels []*node) (kind settings.Source, told bool) {
	for _, level := range append([]*node{home}, levels...) {
		if n := level.child("type"); n != nil {
			if class := f.sample(f.expand(f.syntax, n)); strings.Contains(class, ".") {
				if n.use(); !told {
					kind, told = f.kindOfClass(n, class), true
				}
			}
		}
	}
	if told {
		return kind, true
	}
	for n := home; n != nil; n = n.parent {
		if kind := blocks[settings.Fold(n.name)]; kind != 0 {
			return kind, true
		}
	}
	for _, level := range levels {
		for _, name := range blockNames {
			if blocks[name] != 0 && !level.child(name).isEmpty() {
				return blocks[name], true
			}
		}
	}
	return 0, false
}

// kindOfClass tells the pool from the name of its data source or factory class.
func (c *converter) kindOfClass(at *node, class string) settings.Source {
	class = strings.ToLower(class)
	if strings.Contains(class, "tomcat.jdbc") {
		return settings.Tomcat
	}
	for _, name := range []string{"druid", "hikari", "dbcp"} {
		if strings.Contains(class, name) {
			return blocks[name]
		}
	}
	c.note(at, "the class is none of Druid, HikariCP, Tomcat JDBC and DBCP, so only the database, the login and the maximum are carried over")
	return 0
}

// kinds is in the order of Spring Boot's preference.
var kinds = []settings.Source{settings.Hikari, settings.Tomcat, settings.Druid, settings.DBCP}

// guessKind picks the pool that knows most of the keys. Where they do not tell, it
// is Spring Boot's default, HikariCP; or Druid, for a bare file with a plain url.
func (f *finder) guessKind(src *source, declared bool) settings.Source {
	usual := settings.Hikari
	if !declared && settings.Fold(f.url[src.at].name) == "url" {
		usual = settings.Druid
	}
	best, most := usual, votes(src.layers, usual)
	for _, kind := range kinds {
		if n := votes(src.layers, kind); n > most {
			best, most = kind, n
		}
	}
	if best != usual {
		f.note(src.at, "no type is given, so the pool is taken for %v by its keys", best)
	}
	return best
}

// tellingKeys are the folded keys by which each pool is tuned.
var tellingKeys = func() map[settings.Source][]string {
	keys := map[settings.Source][]string{
		settings.Druid:  {"filters", "filter", "testwhileidle", "maxidle", "poolpreparedstatements"},
		settings.Tomcat: {"jdbcinterceptors", "poolpreparedstatements"},
		settings.DBCP:   {"poolpreparedstatements"},
		settings.Hikari: {"poolname", "autocommit"},
	}
	for _, s := range tuning {
		for _, name := range s.Java {
			for _, kind := range kinds {
				if key := settings.Fold(name.Key); name.In&kind != 0 && !slices.Contains(keys[kind], key) {
					keys[kind] = append(keys[kind], key)
				}
			}
		}
	}
	return keys
}()

func votes(layers []*node, kind settings.Source) (n int) {
	for _, key := range tellingKeys[kind] {
		if slices.ContainsFunc(layers, func(layer *node) bool { return layer.index[key] != nil }) {
			n++
		}
	}
	return n
}
