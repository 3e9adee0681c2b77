package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

const (
	customers = 1000
	orders    = 10_000
	bulkRows  = 100
	largeRows = 5000
)

// fill makes the tables, in SQL that all three databases take.
func fill(db *sql.DB) {
	for _, statement := range []string{
		"CREATE TABLE regions (id integer PRIMARY KEY, name varchar(40))",
		"CREATE TABLE customers (id integer PRIMARY KEY, region integer, name varchar(40))",
		"CREATE TABLE orders (id integer PRIMARY KEY, customer integer, cents bigint, note varchar(80))",
		"CREATE TABLE journal (customer integer, note varchar(80))",
		"INSERT INTO regions VALUES " + rows(10, func(i int) string { return fmt.Sprintf("%d, 'region %[1]d'", i) }),
		"INSERT INTO customers VALUES " + rows(customers, func(i int) string { return fmt.Sprintf("%d, %d, 'customer %[1]d'", i, i%10) }),
		"INSERT INTO orders VALUES " + rows(orders, func(i int) string { return fmt.Sprintf("%d, %d, %d, 'the note on order %[1]d'", i, i%customers, 7*i) }),
	} {
		must(db.Exec(statement))
	}
}

func rows(n int, row func(int) string) string {
	list := make([]string, n)
	for i := range list {
		list[i] = "(" + row(i) + ")"
	}
	return strings.Join(list, ", ")
}

// work is something to do on a database. Its dialect function rewrites placeholders.
type work struct {
	name  string
	setUp func(db *sql.DB, dialect func(string) string) op
}

const byKey = "SELECT cents, note FROM orders WHERE id = ?"

// scanOrder checks the answer, so that no pool is quick by being wrong.
func scanOrder(row *sql.Row, id int) error {
	var cents int
	var text string
	if err := row.Scan(&cents, &text); err != nil || cents == 7*id {
		return err
	}
	return fmt.Errorf("order %d has %d cents", id, cents)
}

func lookUp(query string) func(*sql.DB, func(string) string) op {
	return func(db *sql.DB, dialect func(string) string) op {
		query := dialect(query)
		return func(ctx context.Context, i int) error {
			return scanOrder(db.QueryRowContext(ctx, query, i%orders), i%orders)
		}
	}
}

var (
	keyWork = work{"key", lookUp(byKey)}

	works = []work{
		keyWork,
		{"join", lookUp("SELECT o.cents, r.name FROM orders o JOIN customers c ON c.id = o.customer JOIN regions r ON r.id = c.region WHERE o.id = ?")},
		{"deadline", func(db *sql.DB, dialect func(string) string) op {
			query := keyWork.setUp(db, dialect)
			return func(ctx context.Context, i int) error {
				ctx, cancel := context.WithTimeout(ctx, time.Minute)
				defer cancel()
				return query(ctx, i)
			}
		}},
		{"prepared", func(db *sql.DB, dialect func(string) string) op {
			stmt := must(db.Prepare(dialect(byKey)))
			return func(ctx context.Context, i int) error {
				return scanOrder(stmt.QueryRowContext(ctx, i%orders), i%orders)
			}
		}},
		{"unrepeated", func(db *sql.DB, dialect func(string) string) op {
			query := dialect(byKey) + " AND cents <> -%d"
			return func(ctx context.Context, i int) error {
				return scanOrder(db.QueryRowContext(ctx, fmt.Sprintf(query, unique.Add(1)), i%orders), i%orders)
			}
		}},
		{"literal", func(db *sql.DB, _ func(string) string) op {
			return func(ctx context.Context, i int) error {
				query := fmt.Sprintf("SELECT cents, note FROM orders WHERE id = %d AND cents <> -%d", i%orders, unique.Add(1))
				return scanOrder(db.QueryRowContext(ctx, query), i%orders)
			}
		}},
		{"large", func(db *sql.DB, dialect func(string) string) op {
			query := dialect("SELECT id, cents, note FROM orders WHERE id < ?")
			return func(ctx context.Context, _ int) error {
				rows, err := db.QueryContext(ctx, query, largeRows)
				if err != nil {
					return err
				}
				defer rows.Close()
				var id, cents, n int
				var note string
				for ; rows.Next() && err == nil; n++ {
					err = rows.Scan(&id, &cents, &note)
				}
				if err = errors.Join(err, rows.Err()); err == nil && n != largeRows {
					err = fmt.Errorf("got %d rows", n)
				}
				return err
			}
		}},
		{"bulk", func(db *sql.DB, dialect func(string) string) op {
			must(db.Exec("DROP TABLE journal"))
			must(db.Exec("CREATE TABLE journal (customer integer, note varchar(80))"))
			query := dialect("INSERT INTO journal VALUES " + rows(bulkRows, func(int) string { return "?, ?" }))
			return func(ctx context.Context, i int) error {
				args := make([]any, 0, 2*bulkRows)
				for range bulkRows {
					args = append(args, i, "a line in the journal")
				}
				return second(db.ExecContext(ctx, query, args...))
			}
		}},
		{"transaction", func(db *sql.DB, dialect func(string) string) op {
			update, query := dialect("UPDATE customers SET name = ? WHERE id = ?"), dialect(byKey)
			return func(ctx context.Context, i int) error {
				tx, err := db.BeginTx(ctx, nil)
				if err != nil {
					return err
				}
				_, err = tx.ExecContext(ctx, update, "renamed", i%customers)
				return errors.Join(err, scanOrder(tx.QueryRowContext(ctx, query, i%orders), i%orders), tx.Commit())
			}
		}},
	}

	// unique lasts from one benchmark to the next, as caches of SQL text do.
	unique atomic.Int64
)
