package session

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"

	"github.com/goproxool/proxool/internal/dialect"
	"github.com/goproxool/proxool/internal/sqltext"
)

// Convert turns arguments into what the driver takes, in place, as database/sql
// would have if it had known the driver.
func (s *Session) Convert(args []driver.NamedValue) ([]driver.NamedValue, error) {
	// lib/pq and go-sql-driver take the standard types as they are, and are slow to say so.
	trusted := s.checker == nil || s.link.Fragile || s.link.Syntax == sqltext.MySQL
	n := 0
	for i := range args {
		arg := &args[n]
		if n != i {
			*arg = args[i]
			arg.Ordinal = n + 1
		}
		if trusted && isStandard(arg.Value) {
			n++
			continue
		}
		err := driver.ErrSkip
		if s.checker != nil {
			err = s.checker.CheckNamedValue(arg)
		}
		if dialect.Skipped(err) {
			arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
		}
		switch {
		case err == nil:
			n++
		case !errors.Is(err, driver.ErrRemoveArgument):
			which := "$" + strconv.Itoa(arg.Ordinal)
			if arg.Name != "" {
				which = fmt.Sprintf("with name %q", arg.Name)
			}
			return nil, fmt.Errorf("sql: converting argument %s type: %w", which, err)
		}
	}
	return args[:n], nil
}

func isStandard(value any) bool {
	switch value.(type) {
	case nil, int64, string, bool, float64, []byte:
		return true
	}
	return false
}

func checkCount(want int, args []driver.NamedValue) error {
	if want >= 0 && want != len(args) {
		return fmt.Errorf("sql: expected %d arguments, got %d", want, len(args))
	}
	return nil
}
