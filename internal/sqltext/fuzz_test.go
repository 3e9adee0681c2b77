package sqltext

import (
	"strings"
	"testing"
	"unicode/utf8"
)

var repetitions = []string{
	"set_config(", "(1).set_config ", "get_lock(1),", "into ", "$a$ $b ", "/*", "/*!", "/*M!", `\`, `\'`, "''", "(", "VALUES (1),",
	";FLUSH read", ";SET STATEMENT a FOR ", ";CREATE TRIGGER BEGIN END", ";SET LOCAL a",
}

func FuzzText(f *testing.F) {
	for _, v := range verdicts {
		for _, sql := range v.texts {
			f.Add(uint8(v.syntaxes[0]), sql)
		}
	}
	for _, m := range masks {
		f.Add(uint8(m.syntax), m.sql)
	}
	for _, unit := range repetitions {
		f.Add(uint8(Generic), "SELECT "+strings.Repeat(unit, 20))
	}
	f.Fuzz(func(t *testing.T, n uint8, sql string) {
		s := every[int(n)%len(every)]
		text := Of(s, sql)
		switch e := text.Effect; {
		case text.SQL != sql || e != classify(s, sql):
			t.Errorf("the cache gave %q, %v", text.SQL, e)
		case text.Has(Keepable) && e&^Copy != Keepable|Single,
			text.Has(TxControl) && !text.Has(OpensTx),
			text.Has(Deallocates) && !text.Has(Flushes),
			text.Has(Lone) && !text.Has(Dirty|TxControl):
			t.Errorf("%v contradicts itself", e)
		}
		if m := text.Masked(); len(m) > maxMasked || !utf8.ValidString(m) {
			t.Errorf("masked as %q", m)
		}

		// Whatever comes first, complete or not, a later statement is not missed.
		if e := classify(s, sql+"\n; SET x=1"); e&Dirty == 0 && !text.Has(Dirty) {
			t.Errorf("followed by SET, it is %v", e)
		}
		if e := classify(s, sql+"\n; BEGIN"); e&OpensTx == 0 && !text.Has(Dirty) {
			t.Errorf("followed by BEGIN, it is %v", e)
		}
		if e := classify(s, "SELECT 1;"+sql); e&Lone != 0 || text.Effect&unknown&^e != 0 {
			t.Errorf("alone it is %v, after a query %v", text.Effect, e)
		}

		if !strings.Contains(sql, "hunter2") {
			quoted := "'" + strings.ReplaceAll(sql, "'", "''") + " hunter2'"
			for _, with := range []string{"SELECT " + quoted, "SELECT " + quoted + ", 'hunter2'", sql + "\n'hunter2'"} {
				if m := mask(s, with); strings.Contains(m, "hunter2") && !text.Has(Dirty) {
					t.Errorf("%q is masked as %q", with, m)
				}
			}
		}
	})
}
