package sqltext

import "strings"

const (
	unknown   = Dirty | Flushes | Defines | OpensTx
	changes   = Dirty | Flushes
	txControl = OpensTx | TxControl
	shape     = Lone | Keepable | Single
)

// classify reads sql the usual way, then in each other way that splits it differently, and returns the worst case.
func classify(s Syntax, sql string) Effect {
	usual := parser{lexer: lexer{src: sql, rules: readings[s][0]}, syntax: s}
	e := usual.script()
	readable := !usual.broken
	for _, r := range readings[s][1:] {
		if usual.differs(r) {
			other := parser{lexer: lexer{src: sql, rules: r}, syntax: s, unusual: true}
			if more := other.script() &^ shape &^ e; more != 0 {
				e = e&^shape | more
			}
			readable = readable || !other.broken
		}
	}
	if !readable {
		e |= unknown
	}
	if s == Postgres && startsWithCopy(sql) {
		e |= Copy
	}
	return e
}

// A parser knows just enough grammar to tell the effects of each statement.
type parser struct {
	lexer
	syntax   Syntax
	unusual  bool // the rules are not the usual ones
	nonsense bool // the statement starts with a word that starts none we have heard of
}

// script returns the effects of the whole text. Read by unusual rules, the inside of an everyday string can look like
// anything; so then it stops, as a server would, at the first statement that cannot be SQL.
func (p *parser) script() Effect {
	var some Effect
	all, count := shape, 0
	for p.next(); p.kind != tokEnd; p.next() {
		if p.kind == ';' {
			continue
		}
		e := p.statement()
		p.broken = p.broken || p.depth != 0 || p.unusual && p.nonsense
		if p.broken && p.unusual {
			break
		}
		some, all, count = some|e, all&(e|Single), count+1
	}
	if count != 1 {
		all &^= Keepable | Single
	}
	if count == 0 || p.broken {
		all &^= Keepable | Lone
	}
	if some&changes != 0 {
		all &^= Keepable
	}
	if p.murky() {
		return some&^shape | unknown
	}
	return some&^shape | all
}

// statement reads from the first token of a statement to its end.
func (p *parser) statement() Effect {
	if p.kind == '(' {
		return p.clauses(Keepable, plain)
	}
	var buf [len("deallocate")]byte
	var verb []byte
	if p.kind == tokWord {
		verb = lower(buf[:], p.text())
	}
	first := p.kind
	p.next()
	pg, my := p.syntax == Postgres, p.syntax == MySQL
	e, how := unknown, plain
	switch string(verb) {
	case "select":
		return p.expressions(Keepable, selects)
	case "update":
		e, how = Keepable, updates
	case "insert", "delete", "replace", "merge", "with", "values":
		e = Keepable
	case "show", "describe", "desc", "table", "upsert", "release", "unlock", "help", "kill", "notify", "copy",
		"fetch", "move", "close", "analyze", "analyse", "vacuum", "reindex", "cluster", "refresh", "checkpoint",
		"optimize", "repair", "check", "checksum":
		e = 0
	case "explain":
		e, how = 0, explains
	case "create", "alter":
		return p.define()
	case "drop":
		// A MySQL session that drops its own database is left with none.
		e = Flushes | Defines | when(my && p.isAny("database", "schema", "prepare"), Dirty)
	case "truncate", "rename", "comment", "grant", "revoke", "reassign", "security", "import":
		e = Flushes | Defines
	case "set":
		return p.set()
	case "use":
		e = changes | when(my || p.syntax == Generic, Lone)
	case "reset", "pragma", "attach", "detach":
		e = changes
	case "discard":
		e = changes | when(pg && p.is("all"), Deallocates)
	case "deallocate":
		e = changes | when(pg, Deallocates)
	case "listen", "unlisten", "handler":
		e = Dirty
	case "begin":
		// Followed by anything else, it opens a block of code.
		if pg || p.syntax == SQLite || p.done() ||
			p.isAny("work", "transaction", "tran", "isolation", "read", "deferred", "immediate", "exclusive") {
			e = txControl | Lone
		}
	case "start":
		if p.is("transaction") {
			e = txControl | Lone
		}
	case "commit", "rollback", "end", "abort":
		p.accept("work", "transaction")
		e = when(!p.is("to"), txControl) | when(p.is("release"), Dirty)
	case "savepoint":
		e = when(!pg && !my, OpensTx)
	case "xa":
		e = when(!p.is("recover"), Dirty|txControl) | when(p.isAny("start", "begin"), Lone)
	case "prepare":
		if e = Dirty; p.accept("transaction") && p.kind == tokString {
			e = txControl
		}
	case "lock":
		// PostgreSQL's table locks end with the transaction.
		e = when(!pg, Dirty) | when(my && p.isAny("table", "tables") || !pg && p.is("tables"), Lone)
	case "call":
		e, how = OpensTx, assigns
	case "do":
		if my {
			return p.expressions(0, plain)
		}
	case "load":
		if my && p.isAny("data", "xml") {
			e, how = 0, assigns
		}
	case "flush":
		e = when(p.contains("read", "lock") || p.contains("for", "export"), Dirty)
	case "declare":
		if pg {
			e = when(p.contains("with", "hold"), Dirty)
		}
	case "execute", "exec", "get", "backup", "binlog", "if", "case", "loop", "while", "repeat", "for",
		"cache", "change", "clone", "install", "uninstall", "purge", "restart", "shutdown", "stop", "signal":
		// Real statements, but not on the allow-list.
	default:
		p.nonsense = first != '{' // an ODBC call
	}
	return p.clauses(e, how)
}

func when(cond bool, e Effect) Effect {
	if cond {
		return e
	}
	return 0
}

// contains reports whether the rest of the statement has the keyword a followed by b.
func (p *parser) contains(a, b string) bool {
	for l := p.lexer; !l.done(); {
		if !l.accept(a) {
			l.next()
		} else if l.is(b) {
			return true
		}
	}
	return false
}

// set reads a statement after its SET.
func (p *parser) set() Effect {
	switch p.syntax {
	case SQLite:
		return p.clauses(unknown, plain)
	case Postgres:
		// SET local.x is a session setting like any other.
		if after := p.peek(); after.kind == '.' || !p.isAny("local", "transaction", "constraints") {
			return p.clauses(changes|Lone, plain)
		}
		start := p.start
		e := p.clauses(when(p.is("local"), Flushes), plain)
		return e | when(namesTempSchema(p.src[start:p.start]), Dirty)
	case MySQL:
		if p.is("statement") {
			return p.setStatement()
		}
	case Generic:
		if p.isAny("local", "transaction", "constraints", "statement", "cluster") {
			return p.clauses(unknown, plain) // how long these last depends on the database
		}
	}
	e := Lone
	for l, first := p.lexer, true; !l.done(); l.next() {
		switch {
		case !first:
			e |= when(l.is("autocommit") || l.kind == tokSetting && hasWord(l.text(), "autocommit"), OpensTx)
		case l.kind == tokVariable:
			e |= Dirty
		case l.isAny("global", "persist", "persist_only", "password", "default"),
			hasPrefixFold(l.text(), "@@global."), hasPrefixFold(l.text(), "@@persist"):
			e = e&^Lone | when(p.syntax == Generic, changes)
		default:
			e |= changes | when(hasWord(l.text(), "autocommit"), OpensTx)
		}
		first = l.kind == ',' && l.depth == 0
	}
	return p.clauses(e&^when(e&Dirty == 0, Lone), plain)
}

// setStatement reads MariaDB's SET STATEMENT … FOR, whose settings last for the statement that follows.
func (p *parser) setStatement() Effect {
	var e Effect
	for ; !p.done() && (p.depth > 0 || !p.is("for")); p.next() {
		e |= when(p.kind == tokVariable || p.kind == '(', unknown)
	}
	if !p.accept("for") || p.done() || p.is("set") {
		return p.clauses(unknown, plain)
	}
	return e | p.statement()&^shape
}

// temporary moves past the words that may come before a kind of object, and reports whether they make it temporary.
func (p *parser) temporary() bool {
	for p.isAny("or", "replace", "alter", "global", "local", "private", "multiset") {
		p.next()
	}
	return p.accept("temp", "temporary", "volatile")
}

// define reads a statement after its CREATE or ALTER.
func (p *parser) define() Effect {
	e := Flushes | Defines
	if p.temporary() || p.is("session") {
		e = changes
	}
	if p.accept("definer") {
		for !p.done() && !p.isAny("view", "trigger", "function", "procedure", "event") {
			p.next()
		}
	}
	p.accept("aggregate")
	if p.isAny("trigger", "function", "procedure", "event") {
		return e | p.routine()
	}
	return p.clauses(e, defines)
}

// routine reads the definition of stored code, which does not run now and may hold semicolons. If blocks are
// miscounted, either the rest of the body is judged as statements or a block stays open: both err towards Dirty.
func (p *parser) routine() Effect {
	var e Effect
	blocks, ifs, inIf := 0, 0, false // an IF counts only outside any block, where it can be the whole body
	for prev := p.lexer; p.kind != tokEnd && (p.kind != ';' || blocks+ifs > 0); {
		switch {
		case p.syntax == Postgres:
			e |= when(p.kind == '.' && hasPrefixFold(prev.name(), "pg_temp"), Dirty)
			if p.is("atomic") && prev.is("begin") && p.depth == 0 {
				blocks = 1
			}
		case p.depth > 0 || prev.kind == '.':
		case p.is("begin") && (blocks == 0 || p.syntax != SQLite):
			blocks++
		case p.isAny("if", "elseif", "when"):
			inIf = p.is("if") && !prev.is("end") && blocks == 0 && p.syntax != SQLite
		case p.is("then") && inIf:
			ifs, inIf = ifs+1, false
		}
		// The END of a CASE expression, or a column of that name, never starts a statement.
		if p.is("end") && (prev.kind == ';' || prev.isAny("begin", "atomic")) {
			switch after := p.peek(); {
			case after.is("if") && blocks == 0 && ifs > 0:
				ifs--
			case blocks > 0 && !after.isAny("if", "case", "loop", "while", "repeat", "for"):
				blocks--
			}
		}
		prev = p.lexer
		p.next()
	}
	return e | when(blocks+ifs > 0, unknown)
}

// startsWithCopy agrees with lib/pq, which knows no nested comments, lets "/*/" be a whole one, and looks at only four letters.
func startsWithCopy(sql string) bool {
	for sql != "" {
		switch {
		case sql[0] == ' ' || sql[0] == '\t' || sql[0] == '\r' || sql[0] == '\n':
			sql = sql[1:]
		case strings.HasPrefix(sql, "--"):
			_, sql, _ = strings.Cut(sql, "\n")
		case strings.HasPrefix(sql, "/*"):
			_, sql, _ = strings.Cut(sql[1:], "*/")
		default:
			return hasPrefixFold(sql, "copy")
		}
	}
	return false
}
