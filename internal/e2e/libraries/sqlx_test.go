package libraries

import (
	"database/sql"
	"testing"

	"github.com/jmoiron/sqlx"
)

func TestSqlx(t *testing.T) {
	type city struct {
		Name   string
		People sql.NullInt64 `db:"population"`
	}
	eachDriver(t, func(t *testing.T, s site) {
		db := sqlx.NewDb(s.db, s.driver)
		db.MustExec("CREATE TABLE city (name varchar(40) PRIMARY KEY, population bigint)")
		const insert = "INSERT INTO city (name, population) VALUES (:name, :population)"
		_, err := db.NamedExec(insert, []city{{"Oslo", sql.NullInt64{Int64: 7, Valid: true}}, {Name: "Ur"}})
		check(t, err)

		stmt, err := db.PrepareNamed(insert)
		check(t, err)
		defer stmt.Close()
		_, err = stmt.Exec(city{Name: "Ur"})
		wantDuplicate(t, err)
		for name, end := range map[string]func(*sqlx.Tx) error{"Lima": (*sqlx.Tx).Commit, "Troy": (*sqlx.Tx).Rollback} {
			tx := db.MustBegin()
			tx.NamedStmt(stmt).MustExec(city{Name: name})
			tx.MustExec(tx.Rebind("UPDATE city SET population = ? WHERE name = ?"), 10, name)
			check(t, end(tx))
		}

		query, args, err := sqlx.In("SELECT * FROM city WHERE name IN (?) ORDER BY name", []string{"Lima", "Troy", "Ur"})
		check(t, err)
		var cities []city
		check(t, db.Select(&cities, db.Rebind(query), args...))
		if len(cities) != 2 || cities[0].People.Int64 != 10 || cities[1] != (city{Name: "Ur"}) {
			t.Errorf("got %v", cities)
		}
		db.MustExec(db.Rebind("DELETE FROM city WHERE name = ?"), "Oslo")
		equal(t, "a deleted row", db.Get(&city{}, db.Rebind("SELECT * FROM city WHERE name = ?"), "Oslo"), sql.ErrNoRows)
	})
}
