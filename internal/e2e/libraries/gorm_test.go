package libraries

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"
)

type Customer struct {
	ID        uint
	Email     string `gorm:"size:80;uniqueIndex"`
	CreatedAt time.Time
	DeletedAt gorm.DeletedAt
	Purchases []Purchase
}

type Purchase struct {
	ID         uint
	CustomerID uint
	Cents      int64
}

// notedPurchase is Purchase in a later release of the program.
type notedPurchase struct {
	Purchase
	Note string `gorm:"size:40"`
}

func (notedPurchase) TableName() string { return "purchases" }

func openGORM(t *testing.T, s site, config gorm.Config) *gorm.DB {
	dialector := postgres.New(postgres.Config{Conn: s.db, DriverName: s.driver})
	if s.driver == "mysql" {
		dialector = mysql.New(mysql.Config{Conn: s.db})
	}
	config.Logger = logger.Discard
	orm, err := gorm.Open(dialector, &config)
	check(t, err)
	return orm
}

func TestGORM(t *testing.T) {
	eachDriver(t, func(t *testing.T, s site) {
		orm := openGORM(t, s, gorm.Config{})
		for range 2 {
			check(t, orm.AutoMigrate(&Customer{}, &Purchase{}))
		}
		for range 2 { // the migrator's SELECT * now has another column
			check(t, orm.AutoMigrate(&notedPurchase{}))
		}
		for _, prepare := range []bool{false, true} {
			t.Run(fmt.Sprint("PrepareStmt=", prepare), func(t *testing.T) {
				s.Exec(t, "DELETE FROM purchases", "DELETE FROM customers")
				workWithGORM(t, s, openGORM(t, s, gorm.Config{PrepareStmt: prepare}))
			})
		}

		err := openGORM(t, s, gorm.Config{TranslateError: true}).Create(&Purchase{CustomerID: 1 << 20}).Error
		if !errors.Is(err, gorm.ErrForeignKeyViolated) {
			t.Errorf("got %v, want %v", err, gorm.ErrForeignKeyViolated)
		}
		check(t, orm.Migrator().DropTable(&Customer{})) // on MySQL, under SET FOREIGN_KEY_CHECKS
		equal(t, "the table exists", orm.Migrator().HasTable(&Customer{}), false)
	})
}

func workWithGORM(t *testing.T, s site, orm *gorm.DB) {
	first := Customer{Email: "a@example.com", Purchases: []Purchase{{Cents: 100}, {Cents: 250}}}
	check(t, orm.Create(&first).Error)
	wantDuplicate(t, orm.Create(&Customer{Email: first.Email}).Error)
	for range 10 {
		var found Customer
		check(t, orm.Preload("Purchases").First(&found, "email = ?", first.Email).Error)
		equal(t, "id", found.ID, first.ID)
		equal(t, "purchases", len(found.Purchases), 2)
	}

	check(t, orm.Transaction(func(tx *gorm.DB) error {
		var p Purchase
		check(t, tx.Clauses(clause.Locking{Strength: "UPDATE"}).First(&p, "cents = ?", 100).Error)
		equal(t, "the nested transaction", tx.Transaction(func(tx *gorm.DB) error {
			check(t, tx.Delete(&p).Error)
			return errUndo
		}), errUndo)
		return tx.Model(&p).Update("cents", gorm.Expr("cents + ?", 1)).Error
	}))
	equal(t, "the sum", s.Int(t, "SELECT sum(cents) FROM purchases"), 351)

	untyped := map[string]any{}
	check(t, orm.Table("purchases").Order("cents").Take(&untyped).Error)
	equal(t, "an untyped scan", untyped["cents"], any(int64(101)))

	check(t, orm.Delete(&first).Error)
	equal(t, "a deleted row", orm.First(&Customer{}, first.ID).Error, gorm.ErrRecordNotFound)
}
