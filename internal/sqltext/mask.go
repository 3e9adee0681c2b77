package sqltext

import (
	"bytes"
	"strings"

	"github.com/DataDog/go-sqllexer"
)

const (
	maxMasked = 2048
	ellipsis  = "…"
)

var (
	obfuscator = sqllexer.NewObfuscator(sqllexer.WithReplaceBoolean(true))
	normalizer = sqllexer.NewNormalizer(
		sqllexer.WithKeepSQLAlias(true),
		sqllexer.WithKeepIdentifierQuotation(true),
		sqllexer.WithRemoveSpaceBetweenParentheses(true),
	)
)

func mask(s Syntax, sql string) string {
	text, cut := redact(s, sql)
	// Of the library's dialects, only MySQL has backticks, and only the others have "names".
	dbms := sqllexer.DBMSPostgres
	if s != Postgres && strings.Contains(text, "`") && !strings.Contains(text, `"`) {
		dbms = sqllexer.DBMSMySQL
	}
	if tidy, _, err := sqllexer.ObfuscateAndNormalize(text, obfuscator, normalizer, sqllexer.WithDBMS(dbms)); err == nil {
		text = tidy
	}
	if limit := maxMasked - len(ellipsis); len(text) > limit {
		text, cut = text[:limit], true
	}
	if text = strings.ToValidUTF8(text, ""); cut {
		text += ellipsis
	}
	return text
}

// redact takes out literals, comments and repeated values before the library sees the text: its lexer knows neither
// nested comments nor the servers' modes, so it would show some literals, and it is slow on a bulk insert.
func redact(s Syntax, sql string) (text string, cut bool) {
	l := lexer{src: sql, rules: readings[s][0]}
	out := make([]byte, 0, min(len(sql), maxMasked))
	firstString := -1 // the length of out after it
	rows := -1        // the depth of the VALUES being read
	var prev, before lexer
	for l.next(); l.kind != tokEnd; l.next() {
		if cut = len(out) > 2*maxMasked; cut {
			break
		}
		if l.depth == rows && l.kind != ')' {
			l.skipRows()
			rows = -1
		}
		if l.kind == '(' && prev.isAny("values", "value") && before.kind != '=' {
			rows = prev.depth
		}
		inList := prev.kind == '(' || prev.kind == ',' || prev.kind == '['
		token := l.text()
		switch {
		case l.kind == tokString, l.kind == tokQuoted && l.mayBeString(s, &prev), prev.is("by") && before.is("identified"):
			if token = "?"; firstString < 0 {
				firstString = len(out)
			}
		case l.kind == tokNumber, inList && l.isAny("null", "true", "false"):
			token = "?"
			for inWord[l.at(l.pos)] { // 0xCAFE, 1_000
				l.pos++
			}
		case inList && l.kind == '-' && isDigit(l.at(l.pos)):
			continue
		}
		if token == "?" && (bytes.HasSuffix(out, []byte("(?,")) || bytes.HasSuffix(out, []byte("[?,"))) {
			out = out[:len(out)-1]
		} else {
			if (l.start > prev.pos || token == "?" && prev.kind == tokWord) && !inList && l.kind != ',' {
				out = append(out, ' ')
			}
			out = append(out, token[:min(len(token), maxMasked)]...)
		}
		before, prev = prev, l
	}
	if firstString >= 0 && !l.certain(s) {
		return string(out[:min(firstString, len(out))]) + " ?", true
	}
	return string(out), cut
}

// skipRows moves from the comma after a row of VALUES to the token after the last row.
func (l *lexer) skipRows() {
	for depth := l.depth; l.kind == ','; l.next() {
		row := l.peek()
		if row.kind != '(' {
			return
		}
		for *l = row; l.depth > depth && l.kind != tokEnd; {
			l.next()
		}
	}
}

// mayBeString reports whether the current quoted token could be a string. SQLite and others take "x" for either.
func (l *lexer) mayBeString(s Syntax, prev *lexer) bool {
	if l.src[l.start] != '"' || s == Postgres {
		return false
	}
	return s == MySQL || prev.kind != '.' && l.at(l.pos) != '.' && !prev.isAny("from", "join", "into", "update", "table")
}

// certain reads the rest of the text, and reports whether no other reading of it makes sense. If one does, or if this
// one does not, what looks like code after the first quote may be the inside of a string.
func (l *lexer) certain(s Syntax) bool {
	if !l.finish() || l.murky() {
		return false
	}
	for _, r := range readings[s][1:] {
		if other := (lexer{src: l.src, rules: r}); l.differs(r) && other.finish() {
			return false
		}
	}
	return true
}

// finish reads to the end of the text, and reports whether it was well formed.
func (l *lexer) finish() bool {
	for l.next(); l.kind != tokEnd && !l.broken; {
		l.next()
	}
	return !l.broken
}
