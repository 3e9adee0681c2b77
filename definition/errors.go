package definition

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ErrInvalid is matched by every error about the content of a definition.
var ErrInvalid = errors.New("invalid definition")

// One mistake may be repeated in thousands of pools.
const (
	maxShown    = 50
	maxProblems = 1000 // past which reading stops
)

// problem is one fault in a definition.
type problem struct {
	line    int // zero if it is not from a file
	subject subject
	key     string
	text    string
}

// subject is the pool, budget or group that a problem is about.
type subject struct{ kind, name string }

// problems is the error for all the faults of a definition.
type problems struct {
	file string
	list []problem

	timings map[[2]string]timing // by cron expression and zone
}

func (ps *problems) add(of subject, key, format string, args ...any) {
	ps.list = append(ps.list, problem{subject: of, key: key, text: fmt.Sprintf(format, args...)})
}

func (ps *problems) err() error {
	if len(ps.list) == 0 {
		return nil
	}
	return ps
}

func (ps *problems) Unwrap() error { return ErrInvalid }

// Error gives a line to each problem, in the form that compilers use and editors follow.
func (ps *problems) Error() string {
	var lines []string
	for _, p := range ps.list[:min(len(ps.list), maxShown)] {
		var parts []string
		if p.line > 0 {
			parts = append(parts, ps.file+":"+strconv.Itoa(p.line))
		} else if ps.file != "" {
			parts = append(parts, ps.file)
		}
		switch p.subject.kind {
		case "":
		case "defaults":
			parts = append(parts, p.subject.kind)
		default:
			parts = append(parts, p.subject.kind+" "+quoteAlias(p.subject.name))
		}
		if p.key != "" {
			parts = append(parts, p.key)
		}
		lines = append(lines, strings.Join(append(parts, p.text), ": "))
	}
	if more := len(ps.list) - maxShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and at least %d more problems", more))
	}
	return strings.Join(lines, "\n")
}

var harmless = regexp.MustCompile(`^[\pL\pN_.,+/ -]{0,40}$`)

// quote shows a value in a message, unless it could be a URL or a line that a typing slip has joined to it.
func quote(value string) string {
	if !harmless.MatchString(value) {
		return "the value"
	}
	return strconv.Quote(value)
}
