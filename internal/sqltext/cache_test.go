package sqltext

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const typical = "SELECT id, name, email FROM users WHERE tenant_id = $1 AND active AND id = "

func TestRepeatedTextIsNotAllocated(t *testing.T) {
	for _, size := range []int{0, 1, 256, 257, 1024, 1025, 4096, 4097, maxCached} {
		sql := strings.Repeat(" ", size)
		Of(MySQL, sql)
		if n := testing.AllocsPerRun(10, func() { Of(MySQL, sql) }); n != 0 {
			t.Errorf("%d bytes: %v allocations", size, n)
		}
	}
}

func TestClassifyingDoesNotAllocate(t *testing.T) {
	for _, v := range verdicts {
		for _, sql := range v.texts {
			if n := testing.AllocsPerRun(2, func() { classify(v.syntaxes[0], sql) }); n != 0 {
				t.Errorf("%q: %v allocations", sql, n)
			}
		}
	}
}

func TestOneOffTextsEvictNothing(t *testing.T) {
	Of(Postgres, typical)
	hot := Of(Postgres, typical)
	for i := range 20_000 {
		Of(SQLite, "SELECT "+strconv.Itoa(i))
	}
	if Of(Postgres, typical) != hot {
		t.Error("the hot text was evicted")
	}
}

func TestCacheIsBoundedAndSafeToShare(t *testing.T) {
	var wg sync.WaitGroup
	for _, s := range every {
		wg.Go(func() {
			for i := range 1500 {
				sql := fmt.Sprintf(`SAVEPOINT "a%d%s"`, i, strings.Repeat("x", 120<<(i%9)))
				want := Single | when(s == Generic || s == SQLite, OpensTx)
				for range 2 {
					if got := Of(s, sql); got.SQL != sql || got.Effect != want {
						t.Errorf("syntax %d, text %d: got %.20q, %v", s, i, got.SQL, got.Effect)
						return
					}
				}
			}
		})
	}
	wg.Wait()
	held := 0
	for i := range cache {
		for way := range ways {
			if text := cache[i].texts[way].Load(); text != nil {
				held += len(text.SQL)
			}
		}
	}
	if held == 0 || held > classes<<20 {
		t.Errorf("the cache holds %d bytes", held)
	}
}

func BenchmarkHit(b *testing.B) {
	for b.Loop() {
		Of(Postgres, typical)
	}
}

func BenchmarkMiss(b *testing.B) {
	texts := make([]string, 1<<18) // too many for any to be remembered
	for i := range texts {
		texts[i] = typical + strconv.Itoa(i)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		Of(Postgres, texts[i%len(texts)])
	}
}

func bulkInsert(row string) string {
	return "INSERT INTO t VALUES " + strings.Repeat(row+", ", 1<<20/len(row)) + row
}

func BenchmarkBulkInsert(b *testing.B) {
	for _, c := range []struct {
		name   string
		syntax Syntax
		row    string
	}{
		{"literals", Postgres, "(12345, 'Some name', 'someone@example.com', 19.99, NULL)"},
		{"escapes", MySQL, `(12345, 'Some\'s name', 'someone@example.com', 19.99, NULL)`},
		{"parameters", MySQL, "(?,?,?,?,?)"},
	} {
		b.Run(c.name, func(b *testing.B) {
			sql := bulkInsert(c.row)
			b.SetBytes(int64(len(sql)))
			for b.Loop() {
				Of(c.syntax, sql)
			}
		})
	}
}

func BenchmarkMask(b *testing.B) {
	for name, sql := range map[string]string{"short": typical + "1", "bulk": bulkInsert("(12345, 'Some name', NULL)")} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				mask(Postgres, sql)
			}
		})
	}
}

// BenchmarkRepetition shows that time is linear: each text is 1 MB of something that makes the parser look ahead.
func BenchmarkRepetition(b *testing.B) {
	for _, unit := range repetitions {
		b.Run(unit, func(b *testing.B) {
			sql := "SELECT " + strings.Repeat(unit, 1<<20/len(unit))
			b.SetBytes(int64(len(sql) * len(every)))
			for b.Loop() {
				for _, s := range every {
					Of(s, sql).Masked()
				}
			}
		})
	}
}
