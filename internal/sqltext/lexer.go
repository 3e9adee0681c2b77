package sqltext

import "strings"

// rules are the points on which servers, or modes of one server, split a text differently.
type rules uint16

const (
	escapeSingle rules = 1 << iota // a backslash escapes in '…'
	escapeDouble                   // and in "…"
	pgStrings                      // $tag$…$tag$ and E'…'
	pgComments                     // /* */ nests, and a carriage return ends --
	myComments                     // # is a comment, -- needs a space, /*! … */ is code
	skipGated                      // /*!80000 … */ and /*M! … */ are meant for another server
	backticks                      // `name`
	brackets                       // [name]
	variables                      // @name

	pgRules   = pgStrings | pgComments
	myNoSlash = myComments | backticks | variables // sql_mode NO_BACKSLASH_ESCAPES
	myANSI    = myNoSlash | escapeSingle           // sql_mode ANSI_QUOTES
	myRules   = myANSI | escapeDouble
)

// readings lists the ways a server may read a text, the usual one first.
var readings = [...][]rules{
	Generic:  {pgRules | backticks | variables, myRules, backticks | variables},
	Postgres: {pgRules, pgRules | escapeSingle},
	MySQL:    {myRules, myANSI, myNoSlash, myRules | skipGated, myANSI | skipGated, myNoSlash | skipGated},
	SQLite:   {backticks | brackets},
}

// Kinds of token. Any other token is one punctuation byte, which is its own kind.
const (
	tokEnd      = 0 // of the text
	tokWord     = 'w'
	tokQuoted   = 'q' // "name", `name` or [name]; the first may also be a string
	tokString   = 's'
	tokNumber   = 'n' // or a parameter such as $1
	tokVariable = 'v' // @name
	tokSetting  = 'g' // @@name
)

// class maps a token's first byte to tokWord, tokNumber, ' ' for white space, or itself.
var class = func() (c [256]byte) {
	for i := range c {
		switch b := byte(i); {
		case b <= ' ':
			c[i] = ' '
		case isLetter(b) || b == '_' || b >= 0x80:
			c[i] = tokWord
		case isDigit(b):
			c[i] = tokNumber
		default:
			c[i] = b
		}
	}
	return c
}()

var inWord = func() (w [256]bool) {
	for i, c := range class {
		w[i] = c == tokWord || c == tokNumber || c == '$'
	}
	return w
}()

func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }
func isDigit(b byte) bool  { return b-'0' < 10 }

// A lexer walks a text without allocating. Copy it to look ahead.
type lexer struct {
	src        string
	start, pos int // the current token is src[start:pos]
	depth      int // of parentheses
	gateEnd    int // where an open gated comment ends if skipped; -1 if servers disagree
	kind       byte
	rules      rules
	met        rules // those that have mattered so far
	inCode     bool  // inside /*! … */
	broken     bool  // a server that reads by these rules finds a syntax error
}

// uses reports whether a rule is in force, and notes that it mattered.
func (l *lexer) uses(r rules) bool {
	l.met |= r
	return l.rules&r != 0
}

// differs reports whether what has been read so far might be split otherwise under r.
func (l *lexer) differs(r rules) bool { return (l.rules^r)&l.met != 0 }

// murky reports, at the end of the text, whether a gated comment ends in one place if run and another if skipped.
// A server decides for each such comment separately, which makes too many readings to try.
func (l *lexer) murky() bool { return l.gateEnd != 0 }

func (l *lexer) at(i int) byte {
	if uint(i) < uint(len(l.src)) {
		return l.src[i]
	}
	return 0
}

func (l *lexer) text() string { return l.src[l.start:l.pos] }

// name returns the current word or quoted name without its quotes, and "" for any other token.
func (l *lexer) name() string {
	switch l.kind {
	case tokWord:
		return l.text()
	case tokQuoted:
		return l.src[l.start+1 : l.pos-1]
	}
	return ""
}

// is reports whether the current token is the keyword w, given in lower case.
func (l *lexer) is(w string) bool {
	return l.pos-l.start == len(w) && hasPrefixFold(l.src[l.start:], w)
}

func (l *lexer) isAny(words ...string) bool {
	for _, w := range words {
		if l.is(w) {
			return true
		}
	}
	return false
}

// accept moves past the current token if it is one of the keywords.
func (l *lexer) accept(words ...string) bool {
	ok := l.isAny(words...)
	if ok {
		l.next()
	}
	return ok
}

// done reports whether the current token ends a statement.
func (l *lexer) done() bool { return l.kind == tokEnd || l.kind == ';' }

func (l *lexer) peek() lexer {
	ahead := *l
	ahead.next()
	return ahead
}

// next moves to the next token, past white space and comments.
func (l *lexer) next() {
	src, i := l.src, l.pos
	for i < len(src) {
		kind := class[src[i]]
		if kind == ' ' {
			i++
			continue
		}
		l.start = i
		i++
		switch kind {
		case tokWord:
			for i < len(src) && inWord[src[i]] {
				i++
			}
			if i == l.start+1 && l.at(i) == '\'' && src[i-1]|0x20 == 'e' && l.uses(pgStrings) {
				kind, i = l.quoted(tokString, i+1, '\'', pgStrings)
			}
		case tokNumber:
			i = l.number(i)
		case '(':
			l.depth++
		case ')':
			l.depth--
			l.broken = l.broken || l.depth < 0
		case '\'':
			kind, i = l.quoted(tokString, i, '\'', escapeSingle)
		case '"':
			kind, i = l.quoted(tokQuoted, i, '"', escapeDouble)
		case '`', '[', '$', '@', '\\':
			kind, i = l.special(kind, i)
		case '-', '/', '#', '*':
			if end := l.comment(l.start); end > l.start {
				i = end
				continue
			}
		}
		l.kind, l.pos = kind, i
		return
	}
	l.kind, l.start, l.pos = tokEnd, len(src), len(src)
	l.broken = l.broken || l.depth != 0
}

func (l *lexer) digits(i int) int {
	for isDigit(l.at(i)) {
		i++
	}
	return i
}

// number stops short of any letters, since servers read 1.0INTO as two tokens.
func (l *lexer) number(i int) int {
	if i = l.digits(i); l.at(i) == '.' {
		i = l.digits(i + 1)
	}
	if l.at(i)|0x20 == 'e' {
		if c := l.at(i + 1); isDigit(c) || (c == '+' || c == '-') && isDigit(l.at(i+2)) {
			i = l.digits(i + 2)
		}
	}
	return i
}

// quoted finds the end of a quoted token whose content starts at i. Under the rule escape, a backslash hides a quote.
func (l *lexer) quoted(kind byte, i int, quote byte, escape rules) (byte, int) {
	for {
		n := strings.IndexByte(l.src[i:], quote)
		if n < 0 {
			return l.unterminated()
		}
		i += n + 1
		slashes := 0
		for l.src[i-2-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 1 && l.uses(escape) {
			continue
		}
		if l.at(i) != quote {
			return kind, i
		}
		i++
	}
}

func (l *lexer) unterminated() (byte, int) {
	l.broken = true
	return tokString, len(l.src)
}

// special reads a token that only some servers have. Its first byte is c, and i is just past that.
func (l *lexer) special(c byte, i int) (byte, int) {
	switch {
	case c == '`' && l.uses(backticks):
		return l.quoted(tokQuoted, i, '`', 0)
	case c == '[' && l.uses(brackets):
		return l.quoted(tokQuoted, i, ']', 0)
	case c == '\\':
		l.broken = l.broken || l.at(i) != 'N' // MySQL's NULL
	case c == '$' && isDigit(l.at(i)):
		return tokNumber, l.digits(i)
	case c == '$':
		for inWord[l.at(i)] && l.at(i) != '$' {
			i++
		}
		if l.at(i) != '$' || !l.uses(pgStrings) {
			return tokWord, i
		}
		tag := l.src[l.start : i+1]
		n := strings.Index(l.src[i+1:], tag)
		if n < 0 {
			return l.unterminated()
		}
		return tokString, i + 1 + n + len(tag)
	case c == '@' && l.uses(variables):
		c = tokVariable
		if l.at(i) == '@' {
			c, i = tokSetting, i+1
		}
		for inWord[l.at(i)] || l.at(i) == '.' {
			i++
		}
	}
	return c, i
}

// comment returns the end of the comment, or of the edge of /*! … */, that starts at i. If none does, it returns i.
func (l *lexer) comment(i int) int {
	switch c, d := l.src[i], l.at(i+1); {
	case c == '#' && l.uses(myComments),
		c == '-' && d == '-' && (l.at(i+2) <= ' ' || l.at(i+2) == 0x7f || !l.uses(myComments)):
		for ; i < len(l.src) && l.src[i] != '\n'; i++ {
			if l.src[i] == '\r' && l.at(i+1) != '\n' && l.uses(pgComments) {
				break
			}
		}
	case c == '*' && d == '/' && l.inCode:
		if l.inCode = false; i == l.gateEnd {
			l.gateEnd = 0
		}
		return i + 2
	case c == '/' && d == '*':
		return l.blockComment(i + 2)
	}
	return i
}

func (l *lexer) blockComment(i int) int {
	if maria := l.at(i) == 'M' && l.at(i+1) == '!'; (maria || l.at(i) == '!') && l.uses(myComments) {
		if i++; maria {
			i++
		}
		// Every server in use runs code for versions below 5.7. From there on, MariaDB and MySQL part ways.
		version := l.src[i:l.digits(i)]
		gated := maria || len(version) > 5 || len(version) == 5 && version >= "50700"
		if !gated || !l.uses(skipGated) {
			if gated && l.gateEnd == 0 {
				l.gateEnd = -1
				if body, _, _ := strings.Cut(l.src[i:], "*/"); !strings.Contains(body, "/*") && !strings.HasSuffix(body, "/") {
					l.gateEnd = i + len(body)
				}
			}
			l.inCode = true
			return i + len(version)
		}
	}
	for depth := 1; i+1 < len(l.src); i++ {
		switch pair := l.src[i : i+2]; {
		case pair == "*/":
			if depth--; depth == 0 {
				return i + 2
			}
			i++
		case pair == "/*" && l.uses(pgComments):
			depth++
			i++
		}
	}
	l.broken = true
	return len(l.src)
}

func toLower(b byte) byte {
	if b-'A' < 26 {
		return b | 0x20
	}
	return b
}

// hasPrefixFold is strings.HasPrefix, blind to the ASCII case of s. The prefix is in lower case.
func hasPrefixFold(s, prefix string) bool {
	if len(s) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if toLower(s[i]) != prefix[i] {
			return false
		}
	}
	return true
}

// lower writes s to buf in lower case, for a switch or a map. It returns nothing if s does not fit.
func lower(buf []byte, s string) []byte {
	if len(s) > len(buf) {
		return nil
	}
	for i := range len(s) {
		buf[i] = toLower(s[i])
	}
	return buf[:len(s)]
}
