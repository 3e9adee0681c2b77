package libraries

import (
	"context"
	"testing"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/schema"
)

func TestBun(t *testing.T) {
	type Book struct {
		ID    int64  `bun:",pk,autoincrement"`
		Title string `bun:",unique"`
		Tags  map[string]int
	}
	eachDriver(t, func(t *testing.T, s site) {
		var dialect schema.Dialect = pgdialect.New()
		if s.driver == "mysql" {
			dialect = mysqldialect.New()
		}
		ctx, db := t.Context(), bun.NewDB(s.db, dialect)
		check(t, db.ResetModel(ctx, (*Book)(nil)))

		// bun writes values into the SQL, where they must not be taken for statements.
		books := []Book{{Title: `a'; SET x = 1; -- \`, Tags: map[string]int{"n": 1}}, {Title: "b"}}
		_, err := db.NewInsert().Model(&books).Exec(ctx)
		check(t, err)
		_, err = db.NewInsert().Model(&Book{Title: "b"}).Exec(ctx)
		wantDuplicate(t, err)

		check(t, db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			equal(t, "the nested transaction", tx.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
				_, err := tx.NewDelete().Model(&books[0]).WherePK().Exec(ctx)
				check(t, err)
				return errUndo
			}), errUndo)
			_, err := tx.NewUpdate().Model(&books[1]).Set("title = ?", "c").WherePK().Exec(ctx)
			return err
		}))

		var found []Book
		count, err := db.NewSelect().Model(&found).Order("id").Limit(5).ScanAndCount(ctx) // two queries at once
		check(t, err)
		if count != 2 || len(found) != 2 || found[0].Title != books[0].Title || found[0].Tags["n"] != 1 || found[1].Title != "c" {
			t.Errorf("got %d, %v", count, found)
		}

		stmt, err := db.PrepareContext(ctx, s.SQL("DELETE FROM books WHERE id = ?"))
		check(t, err)
		defer stmt.Close()
		_, err = stmt.ExecContext(ctx, books[0].ID)
		check(t, err)
		equal(t, "books", s.Int(t, "SELECT count(*) FROM books"), 1)
		equal(t, "dials", s.snapshot(t).Totals.Dials, 1)
	})
}
