//go:build go1.27

package libraries

import (
	"errors"
	"slices"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

func TestPgxScansColumnsItself(t *testing.T) {
	db := database(t, "pgx")
	s := newSite(t, db, definition.Pool{Driver: "pgx", URL: db.URL()})
	rows, err := s.db.Query("SELECT ARRAY['a', 'b,c']")
	check(t, err)
	defer rows.Close()
	rows.Next()
	var tags []string
	if check(t, rows.Scan(&tags)); !slices.Equal(tags, []string{"a", "b,c"}) {
		t.Errorf("the tags are %q", tags)
	}

	check(t, s.m.EvictAll(testbed.Alias, facade.Now))
	if err := rows.Scan(&tags); !errors.Is(err, facade.ErrReclaimed) {
		t.Errorf("got %v, want %v", err, facade.ErrReclaimed)
	}
}
