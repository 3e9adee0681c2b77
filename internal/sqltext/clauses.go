package sqltext

import "strings"

// A scope is what the words read so far say about the rest of a statement.
type scope uint8

const (
	plain    scope = 0
	selects  scope = 1 << iota // INTO may create a table
	updates                    // naming pg_settings may change one
	assigns                    // any @variable may be written
	explains                   // another statement follows, and may run
	defines                    // DDL
	variable                   // a @variable has been named
)

type function struct {
	syntax Syntax
	effect Effect // Lone if a bare call is pointless on a pool
}

// functions lists the built-in and contrib functions that leave session state.
var functions = map[string]function{
	"set_config":                          {Postgres, changes | Lone}, // but see call
	"pg_advisory_lock":                    {Postgres, Dirty | Lone},
	"pg_advisory_lock_shared":             {Postgres, Dirty | Lone},
	"pg_try_advisory_lock":                {Postgres, Dirty | Lone},
	"pg_try_advisory_lock_shared":         {Postgres, Dirty | Lone},
	"setseed":                             {Postgres, Dirty},
	"set_limit":                           {Postgres, Dirty},
	"dblink_connect":                      {Postgres, Dirty},
	"dblink_connect_u":                    {Postgres, Dirty},
	"pg_backup_start":                     {Postgres, Dirty},
	"pg_start_backup":                     {Postgres, Dirty},
	"pg_replication_origin_session_setup": {Postgres, Dirty},
	"get_lock":                            {MySQL, Dirty | Lone},
	"service_get_read_locks":              {MySQL, Dirty | Lone},
	"service_get_write_locks":             {MySQL, Dirty | Lone},
}

// watched has, for each first byte, a bit for each length of a word that word acts on. Most words fail this test.
var watched = func() (w [256]uint64) {
	add := func(s string) {
		w[s[0]] |= 1 << len(s)
		w[s[0]&^0x20] |= 1 << len(s)
	}
	for name := range functions {
		add(name)
	}
	for _, s := range []string{"select", "update", "into", "create", "execute", "pg_settings"} {
		add(s)
	}
	return w
}()

func isWatched(word string) bool { return word != "" && watched[word[0]]>>len(word)&1 != 0 }

// clauses reads to the end of the statement, and adds to e the effects that can hide anywhere in one.
func (p *parser) clauses(e Effect, in scope) Effect {
	var prevKind byte
	var prevStart, prevEnd int
	for ; p.kind != tokEnd; p.next() {
		switch p.kind {
		case ';':
			if p.depth <= 0 || p.syntax != Postgres || in&defines == 0 { // CREATE RULE … DO (a; b)
				return e
			}
		case tokWord:
			if isWatched(p.text()) {
				e, in = p.word(e, in, p.src[prevStart:prevEnd])
			}
			if p.syntax == Generic && prevKind != '.' {
				e = p.batch(e, in, p.src[prevStart:prevEnd])
			}
		case tokQuoted:
			if isWatched(p.name()) {
				e, in = p.word(e, in, "")
			}
			// U&"…" can spell any name.
			e |= when(prevKind == '&' && prevEnd == p.start && p.at(p.start-2)|0x20 == 'u', changes)
		case tokString:
			if e&Keepable != 0 && p.syntax == Postgres && (prevKind == tokString || p.mayBeNow()) {
				e &^= Keepable
			}
		case '.':
			if c := p.src[prevStart]; c|0x20 == 'p' || c == '"' {
				e |= when(hasPrefixFold(strings.TrimPrefix(p.src[prevStart:prevEnd], `"`), "pg_temp"), changes)
			}
		case tokVariable:
			in |= variable
			e |= when(in&assigns != 0, Dirty)
			e &^= when(p.syntax == MySQL, Keepable) // MySQL 8 fixes a variable's type when it prepares
		case ':':
			e |= when(in&variable != 0 && p.at(p.pos) == '=', Dirty)
		case '\\':
			if p.unusual && p.broken {
				return e // script goes no further
			}
		case '#':
			e |= when(p.syntax == Generic && in&defines != 0, Dirty) // SQL Server's temporary tables
		}
		if p.syntax != Generic {
			p.skim()
		}
		prevKind, prevStart, prevEnd = p.kind, p.start, p.pos
	}
	return e
}

// skim moves to the last of a run of tokens that clauses would pass over. It is here for speed alone.
func (l *lexer) skim() {
	src := l.src
	for i := l.pos; i < len(src); {
		start, kind := i, class[src[i]]
		i++
		switch {
		case kind == ' ':
			continue
		case kind == tokWord:
			for i < len(src) && inWord[src[i]] {
				i++
			}
			if isWatched(src[start:i]) || i == start+1 && l.at(i) == '\'' {
				return
			}
		case kind == ',' || kind == '?' || kind == '=':
		case kind == '(':
			l.depth++
		case kind == ')' && l.depth > 0:
			l.depth--
		case kind == tokNumber:
			i = l.number(i)
		default:
			return
		}
		l.kind, l.start, l.pos = kind, start, i
	}
}

// word handles a watched word or quoted name. prev is the token before it.
func (p *parser) word(e Effect, in scope, prev string) (Effect, scope) {
	switch {
	case p.is("select"):
		in |= selects
	case p.is("update"):
		in |= updates
	case p.is("into"):
		if in&selects == 0 && p.rules&variables == 0 {
			break
		}
		after := *p
		after.next()
		if after.kind == tokVariable {
			e |= Dirty
		} else if in&selects != 0 && p.syntax != MySQL && p.syntax != SQLite &&
			!strings.EqualFold(prev, "insert") && !strings.EqualFold(prev, "merge") {
			after.accept("global", "local")
			e |= Flushes | when(after.isAny("temp", "temporary") || after.kind == '#', Dirty)
		}
	case p.is("create"):
		if in&explains != 0 {
			after := p.peek()
			after.accept("global", "local")
			e |= Flushes | when(after.isAny("temp", "temporary"), Dirty)
		}
	case p.is("execute"):
		e |= when(in&explains != 0 && p.syntax != MySQL, unknown)
	case strings.EqualFold(p.name(), "pg_settings"):
		e |= when(in&updates != 0, changes)
	default:
		e |= p.call() &^ Lone
	}
	return e, in
}

// batch watches for a second statement with no semicolon before it, which SQL Server allows.
func (p *parser) batch(e Effect, in scope, prev string) Effect {
	if p.depth > 0 {
		return e
	}
	switch {
	case p.isAny("select", "insert", "update", "delete", "merge", "create", "alter", "drop", "truncate"):
		return e &^ Lone
	case p.is("begin"), p.is("use"):
		after := p.peek()
		if p.is("begin") && after.isAny("tran", "transaction") ||
			p.is("use") && after.name() != "" && !after.isAny("index", "key") {
			return e&^Lone | unknown
		}
	case p.isAny("exec", "declare"),
		p.is("set") && in&(updates|defines) == 0 && e&Keepable != 0 && !strings.EqualFold(prev, "character"):
		return e&^Lone | unknown
	}
	return e
}

// call returns the effect of calling the function that the current token names, if it is a call.
func (p *parser) call() Effect {
	var buf [40]byte
	name := lower(buf[:], p.name())
	f, ok := functions[string(name)]
	if !ok || f.syntax != p.syntax && p.syntax != Generic {
		return 0
	}
	l := p.peek()
	if l.kind != '(' {
		// PostgreSQL also reads x.f as f(x). Names without its prefix are more likely columns.
		return when(hasPrefixFold(p.name(), "pg_"), f.effect&^Lone)
	}
	if string(name) != "set_config" {
		return f.effect
	}
	// The last argument says whether the setting ends with the transaction.
	last := l.pos
	for depth := l.depth; l.depth >= depth; l.next() {
		if l.done() || strings.EqualFold(l.name(), "set_config") { // looking ahead again and again would be quadratic
			return changes
		}
		if l.kind == ',' && l.depth == depth {
			last = l.pos
		}
	}
	switch string(lower(buf[:], strings.TrimSpace(p.src[last:l.start]))) {
	case "true", "'true'", "'t'", "'on'":
		return Flushes | when(namesTempSchema(p.src[p.pos:last]), Dirty)
	case "false", "'false'", "'f'", "'off'":
		return f.effect
	}
	return changes
}

// expressions reads a statement after its SELECT or DO. It is Lone if it is nothing but calls that are.
func (p *parser) expressions(e Effect, in scope) Effect {
	again := *p
	e = p.clauses(e, in)
	return e | when(e&Dirty != 0 && again.onlyLoneCalls(), Lone)
}

func (p *parser) onlyLoneCalls() bool {
	for {
		if strings.EqualFold(p.name(), "pg_catalog") {
			p.next()
			p.next()
		}
		if p.call()&Lone == 0 {
			return false
		}
		for p.next(); p.depth > 0 && !p.done(); {
			p.next()
		}
		if p.done() {
			return false
		}
		p.next()
		if p.accept("as"); p.name() != "" {
			p.next()
		}
		if p.kind != ',' {
			return p.done()
		}
		p.next()
	}
}

// mayBeNow reports whether PostgreSQL could take the current string for a time relative to the moment of parsing.
func (p *parser) mayBeNow() bool {
	s := p.text()
	if escaped := s[0]|0x20 == 'e' || p.at(p.start-1) == '&'; escaped && strings.Contains(s, `\`) {
		return true
	}
	for i := 1; i+3 < len(s); i++ {
		if c := s[i] | 0x20; (c == 'n' || c == 't' || c == 'y') && !isLetter(s[i-1]) &&
			(wordAt(s, i, "now") || wordAt(s, i, "today") || wordAt(s, i, "tomorrow") || wordAt(s, i, "yesterday")) {
			return true
		}
	}
	return false
}

// namesTempSchema reports whether a setting mentions pg_temp. With that on the search path, any new table may be temporary.
func namesTempSchema(setting string) bool { return hasWord(setting, "pg_temp") }

func hasWord(s, w string) bool {
	for i := range len(s) {
		if wordAt(s, i, w) {
			return true
		}
	}
	return false
}

// wordAt reports whether s has w at i, in any case, with no letter on either side.
func wordAt(s string, i int, w string) bool {
	end := i + len(w)
	return hasPrefixFold(s[i:], w) && (i == 0 || !isLetter(s[i-1])) && (end == len(s) || !isLetter(s[end]))
}
