package faithful

import (
	"context"
	"database/sql"
)

// run is the whole program: steps on the DB, and Conns and transactions with steps of their own.
func (p *program) run(steps int) {
	p.favourites = []template{pick(p.rng, reads), pick(p.rng, writes), pick(p.rng, p.queries)}
	db := &scope{querier: p.db, name: "db"}
	for _, query := range p.schema {
		p.exec(db, query)
	}
	for range steps {
		switch n := p.rng.IntN(100); {
		case n < 12:
			p.transaction(p.db, db, db)
		case n < 20:
			p.conn(db)
		case n < 22:
			p.ok("ping", p.db.Ping())
		case n < 23:
			p.alter()
		default:
			p.step(db)
		}
	}
	p.query(db, "SELECT * FROM item ORDER BY id")
	p.ok("close", p.db.Close())
	p.ok("close again", p.db.Close())
	p.step(db)
}

// alter adds a column, or takes it away again.
func (p *program) alter() {
	conn, err := p.db.Conn(context.Background())
	check(p.t, err)
	defer conn.Close()
	s, change := &scope{querier: conn, name: "conn"}, "DROP COLUMN extra"
	if p.widened = !p.widened; p.widened {
		change = "ADD COLUMN extra integer"
	}
	p.query(s, "SELECT count(*) FROM item") // or SQLite may go by a schema that this connection read earlier
	p.exec(s, "ALTER TABLE item "+change)
}

func (p *program) conn(db *scope) {
	conn, err := p.db.Conn(context.Background())
	if !p.ok("conn", err) {
		return
	}
	s, changed := &scope{querier: conn, name: "conn"}, p.oneIn(4)
	if changed {
		p.exec(s, p.setUp)
	}
	for i := p.rng.IntN(10); i > 0 && !s.spoilt; i-- {
		switch p.rng.IntN(12) {
		case 0:
			p.transaction(conn, s, db)
		case 1:
			p.ok("ping", conn.PingContext(context.Background()))
		case 2:
			p.query(s, p.probe)
		case 3:
			p.exec(s, "BEGIN")
			p.exec(s, "UPDATE item SET ratio = 9")
			p.exec(s, pick(p.rng, []string{"COMMIT", "ROLLBACK"}))
		default:
			p.step(s)
		}
	}
	if s.spoilt {
		if changed {
			_, _ = conn.ExecContext(context.Background(), p.undo)
		}
		_ = conn.Close()
		p.settle(0)
		return
	}
	if changed {
		p.exec(s, p.undo)
	}
	p.ok("close conn", conn.Close())
	if p.oneIn(4) {
		p.ok("close conn again", conn.Close())
		p.step(s)
	}
	for _, st := range s.stmts {
		p.close(st)
	}
}

var txOptions = []*sql.TxOptions{
	nil, nil, nil, nil, {ReadOnly: true}, {Isolation: sql.LevelSerializable}, {Isolation: sql.LevelReadCommitted}, {Isolation: sql.LevelLinearizable},
}

type beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

func (p *program) transaction(on beginner, outer, db *scope) {
	ctx, cancel := p.context()
	defer cancel()
	options := pick(p.rng, txOptions)
	p.log("%s, begin %v", outer.name, options)
	tx, err := on.BeginTx(ctx, options)
	if !p.ok("begin", err) {
		return
	}
	s := &scope{querier: tx, name: "tx"}
	p.failedInTx, p.inReadOnlyTx = new(false), options != nil && options.ReadOnly
	for i := p.rng.IntN(8); i > 0 && !s.spoilt; i-- {
		switch n := p.rng.IntN(12); {
		case n < 2 && len(outer.stmts) > 0 && !p.mayBeAborted():
			if st := pick(p.rng, outer.stmts); !p.mayNotPrepare(st.template) {
				p.adopt(tx, s, st)
			}
		case n == 2 && (options == nil || options.Isolation != sql.LevelSerializable):
			aside := *db
			aside.readOnly = true
			p.rows(context.Background(), &aside)
		case n == 3:
			p.exec(s, "SAVEPOINT here")
			if p.step(s); !s.spoilt {
				p.exec(s, "ROLLBACK TO SAVEPOINT here")
			}
		case n == 4 && p.driver == "postgres":
			p.copyIn(tx)
		default:
			p.step(s)
		}
	}
	p.failedInTx, p.inReadOnlyTx = nil, false
	switch n := p.rng.IntN(10); {
	case s.spoilt:
		_ = tx.Rollback()
	case n == 0 && ctx.Done() != nil && outer.isDB():
		p.log("tx, cancelled")
		cancel()
		s.spoilt = true
	case n < 4:
		p.ok("rollback", tx.Rollback())
	default:
		p.ok("commit", tx.Commit())
	}
	if outer.spoilt = s.spoilt && !outer.isDB(); s.spoilt && outer.isDB() {
		p.settle(0)
	}
	if p.oneIn(4) {
		p.ok("commit again", tx.Commit())
		p.ok("rollback again", tx.Rollback())
		if s.spoilt {
			s.stmts = nil // database/sql closes them or not, by the driver's answer to the rollback
		}
		p.step(s)
	}
}

// adopt brings a statement into a transaction, and runs it.
func (p *program) adopt(tx *sql.Tx, s *scope, st statement) {
	p.log("tx, adopt %q", st.sql)
	st.Stmt, st.adopted = tx.Stmt(st.Stmt), true
	s.stmts = append(s.stmts, st)
	args := p.args(st.template)
	p.log("tx, prepared %q %s", st.sql, show(args))
	_, err := st.Exec(args...)
	p.ok("exec", err)
}

func (p *program) copyIn(tx *sql.Tx) {
	stmt, err := tx.Prepare("COPY item (id, name) FROM STDIN")
	if !p.ok("copy", err) {
		return
	}
	// A row's error comes with whichever call follows the server's answer, so only the last row may have one.
	_, err = stmt.Exec(pick(p.rng, values['k']), pick(p.rng, values['s']))
	p.ok("copy a row", err)
	if p.oneIn(2) {
		if result, err := stmt.Exec(); p.ok("end the copy", err) {
			p.result(result)
		}
	}
	p.ok("close the copy", stmt.Close())
}
