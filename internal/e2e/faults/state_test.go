package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/internal/e2e/testbed"
)

func transactionLeftOpen(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	bed.Exec(t, "CREATE TABLE t (n integer)")
	const abandoned = "INSERT INTO t VALUES (-1)"
	ways := append([][]string{{"BEGIN", abandoned}, {"start transaction", abandoned}}, pick(bed,
		[][]string{{"BEGIN; " + abandoned}, {"BEGIN", abandoned, "SELECT 1/0"}, {"BEGIN", "COMMIT AND CHAIN", abandoned}},
		[][]string{{"SET autocommit = 0", abandoned}, {"XA START '" + bed.Name + "'", abandoned}, {"BEGIN", "COMMIT AND CHAIN", abandoned}})...)
	ctx, lost := t.Context(), 0
	for i, statements := range ways {
		c := s.open(t, bed)
		if err := borrow(ctx, c, statements...); err != nil && code(err) != "22012" {
			t.Fatal(err)
		}
		if c.exec(ctx, bed.SQL("INSERT INTO t VALUES (?)"), i) != nil || bed.Int(t, "SELECT count(*) FROM t WHERE n = ?", i) != 1 {
			lost++
		}
		_ = borrow(ctx, c, "BEGIN", "COMMIT") // which would commit whatever is still open
	}
	v.measure(lost == 0, "%d of %d next inserts lost", lost, len(ways))
	kept := bed.Int(t, "SELECT count(*) FROM t WHERE n = -1")
	v.require(kept == 0, "%d abandoned inserts committed", kept)
	return v
}

// A trace is something that a borrower can leave, and a query that shows it.
type trace struct {
	name  string
	leave string
	show  string
}

func traces(t *testing.T, bed *testbed.Database) []trace {
	role := "r" + bed.Name
	asRoot(t, bed, "CREATE ROLE "+role, "GRANT "+role+" TO "+bed.User)
	if bed.Kind == testbed.Postgres {
		bed.Exec(t, "CREATE SCHEMA other")
		return []trace{
			{"schema", "SET search_path = other", "SELECT current_schema()::text"},
			{"role", "SET ROLE " + role, "SELECT current_user::text"},
			{"time zone", "SET TIME ZONE 'Asia/Tokyo'", "SHOW timezone"},
			{"temporary table", "CREATE TEMP TABLE scratch (n integer)", "SELECT count(*) FROM scratch"},
			{"variable", "SELECT 1, set_config('app.tenant', '7', false)", "SELECT coalesce(current_setting('app.tenant', true), '')"},
		}
	}
	return []trace{
		{"database", "USE " + bed.Sibling(t, "_other").Name, "SELECT DATABASE()"},
		{"role", "SET ROLE " + role, "SELECT CURRENT_ROLE()"},
		{"time zone", "SET time_zone = '+09:00'", "SELECT @@time_zone"},
		{"temporary table", "CREATE TEMPORARY TABLE scratch (n integer)", "SELECT count(*) FROM scratch"},
		{"variable", "SELECT @tenant := 7", "SELECT @tenant"},
	}
}

// look returns what a trace's query shows, which may be an error.
func (tr trace) look(ctx context.Context, q querier) string {
	got, err := q.row(ctx, tr.show)
	if err != nil {
		return "error " + code(err)
	}
	return got
}

func stateLeft(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	ctx, all := t.Context(), traces(t, bed)
	var seen []string
	for _, tr := range all {
		c := s.open(t, bed)
		fresh := tr.look(ctx, c)
		check(t, c.pin(ctx, func(q querier) error {
			if err := q.exec(ctx, tr.leave); err != nil || tr.look(ctx, q) == fresh {
				return errors.Join(fmt.Errorf("%s had no effect", tr.leave), err)
			}
			return nil
		}))
		if tr.look(ctx, c) != fresh {
			seen = append(seen, tr.name)
		}
	}
	if len(seen) > 0 {
		t.Log("the next borrower sees:", strings.Join(seen, ", "))
	}
	v.measure(len(seen) == 0, "%d of %d kinds seen", len(seen), len(all))

	// Nobody borrows again, so only the return can free the lock.
	name := "'" + bed.Name + "'"
	check(t, borrow(ctx, s.open(t, bed), pick(bed, "SELECT pg_advisory_lock(1)", "SELECT GET_LOCK("+name+", 0)")))
	v.require(becomes(allow(100*time.Millisecond), func() bool {
		return bed.Int(t, pick(bed, "SELECT pg_try_advisory_lock(1)::int", "SELECT IS_FREE_LOCK("+name+")")) == 1
	}), "locks kept")
	return v
}

// Each call is repeated until any cache has kept it, and then another client alters its table.
func alteredTable(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	instant := time.Date(2020, 6, 1, 12, 30, 0, 0, time.FixedZone("", 9*3600))
	retype := func(to string) string { return pick(bed, "ALTER v TYPE ", "MODIFY v ") + to }
	changes := []struct {
		column, alter string
		before, after any    // the value to store
		isRight       string // of the stored value
		row           string // what SELECT * then gives, where all drivers print it alike
	}{
		{"integer", "ADD w integer DEFAULT 9", 1, 2, "v = 2", "0,2,9"},
		{"integer", retype("bigint"), 1, int64(1) << 40, "v = 1099511627776", "0,1099511627776"},
		{"integer", retype("varchar(9)"), 1, "007", "v = '007'", "0,007"},
		{"integer", retype("decimal(9,2)"), 1, 1.5, "v = 1.5", ""},
		{"date", retype(pick(bed, "timestamptz", "datetime")), instant, instant, "v = '2020-06-01 03:30:00'", ""},
	}
	ctx, c := t.Context(), s.open(t, bed)
	var errs []error
	wrong := 0
	for mode, run := range []func(func(querier) error) error{
		func(f func(querier) error) error { return f(c) },
		func(f func(querier) error) error { return c.tx(ctx, false, f) },
	} {
		for i, change := range changes {
			name := fmt.Sprintf("t%d_%d", mode, i)
			bed.Exec(t, "CREATE TABLE "+name+" (id integer, v "+change.column+")", "INSERT INTO "+name+" (id) VALUES (0)")
			var row string
			storeAndRead := func(value any) error {
				return run(func(q querier) (err error) {
					if err = q.exec(ctx, bed.SQL("UPDATE "+name+" SET v = ? WHERE id = ?"), value, 0); err == nil {
						row, err = q.row(ctx, bed.SQL("SELECT * FROM "+name+" WHERE id = ?"), 0)
					}
					return err
				})
			}
			for range 10 {
				check(t, storeAndRead(change.before))
			}
			bed.Exec(t, "ALTER TABLE "+name+" "+change.alter)
			for range 3 {
				if err := storeAndRead(change.after); err != nil {
					errs = append(errs, err)
				} else if bed.Int(t, "SELECT count(*) FROM "+name+" WHERE "+change.isRight) != 1 || change.row != "" && row != change.row {
					wrong++
				}
			}
		}
	}
	v.errors(t, errs, 0, "failed")
	v.measure(wrong == 0, "%d wrong values", wrong)
	return v
}
