package sqltext

import (
	"slices"
	"strings"
)

// Name is a name as PostgreSQL reads it: without quotes, and folded if it had none.
type Name struct{ Schema, Name string }

// Names are what a PostgreSQL query or write refers to. They err towards too many.
type Names struct {
	// Relations stand where a table or view may.
	Relations []Name
	// Queries are named by a WITH, and may be among the relations.
	Queries []string
	// Functions are the names, less their schemas, that a parenthesis follows.
	Functions []string
	// Strings are the string literals, with their quotes.
	Strings []string
}

// level is what is known of the text within one pair of brackets.
type level struct {
	query  bool // it is a statement, and not the arguments of EXTRACT or the like
	with   bool // a comma brings another named query
	from   bool // a comma brings another relation
	joined bool // USING brings columns
}

// slot is what the next name would be.
type slot uint8

const (
	anything slot = iota
	source        // a relation, or a function that stands for one
	target        // a relation, even if a parenthesis follows
	named         // a query of a WITH
)

// NamesOf reads one PostgreSQL statement. It reports false if the server's settings could change the answer.
func NamesOf(sql string) (Names, bool) {
	var names Names
	l := lexer{src: sql, rules: pgRules}
	levels, next := []level{{}}, anything
	var prev lexer
	for l.next(); l.kind != tokEnd; l.next() {
		at, here := &levels[len(levels)-1], next
		next = anything
		switch l.kind {
		case '(', '[':
			levels = append(levels, level{from: here == source})
			if here == source {
				next = source
			}
		case ')', ']':
			levels = levels[:max(len(levels)-1, 1)]
		case ',':
			if at.with {
				next = named
			} else if at.from {
				next = source
			}
		case tokString:
			names.Strings = append(names.Strings, l.text())
		case tokWord, tokQuoted:
			var isKeyword bool
			if next, isKeyword = at.keyword(&l, &prev, here); !isKeyword {
				names.read(&l, here)
			}
		}
		prev = l
	}
	return names, !l.broken && l.met&escapeSingle == 0
}

// keyword acts on the current word, if it is one that says where relations stand.
func (at *level) keyword(l, prev *lexer, here slot) (next slot, ok bool) {
	if prev.kind == '.' || prev.is("as") && !at.with {
		return anything, false
	}
	after := l.peek()
	switch {
	case l.isAny("only", "lateral"), l.is("recursive") && here == named, l.is("rows") && after.is("from") && here == source:
		return here, true
	case l.is("with") && !after.isAny("time", "ordinality", "ties"):
		*at = level{with: true}
		return named, true
	case l.is("select"), l.is("values") && after.kind == '(':
		*at = level{query: true}
	case l.is("table"):
		*at = level{query: true}
		return target, true
	case l.is("delete") && !at.query && after.is("from"):
		*at = level{query: true}
	case l.is("update") && !at.query && here == anything && after.name() != "", l.is("into"):
		*at = level{query: true}
		return target, true
	case l.is("from") && at.query && !prev.is("distinct"):
		at.from = true
		return source, true
	case l.is("join"):
		at.joined = true
		return source, true
	case l.is("using") && !at.joined:
		return source, true
	case l.isAny("where", "group", "having", "window", "order", "for", "returning", "do"):
		at.from = false
	default:
		return anything, false
	}
	return anything, true
}

// read notes a name, and leaves l on its last part.
func (names *Names) read(l *lexer, here slot) {
	name := Name{Name: folded(l)}
	after := l.peek()
	for ; after.kind == '.'; after = l.peek() {
		if after.next(); after.name() == "" {
			break
		}
		*l = after
		name = Name{name.Name, folded(l)}
	}
	switch {
	case here == named:
		names.Queries = addOnce(names.Queries, name.Name)
	case here != target && after.kind == '(':
		names.Functions = addOnce(names.Functions, name.Name)
	case here != anything:
		names.Relations = addOnce(names.Relations, name)
	}
}

func folded(l *lexer) string {
	if l.kind == tokQuoted {
		return strings.ReplaceAll(l.name(), `""`, `"`)
	}
	return string(lower(make([]byte, len(l.text())), l.text()))
}

func addOnce[T comparable](list []T, v T) []T {
	if slices.Contains(list, v) {
		return list
	}
	return append(list, v)
}
