module github.com/goproxool/proxool/internal/e2e

go 1.26.0

require github.com/goproxool/proxool v0.0.0

require (
	filippo.io/edwards25519 v1.2.0 // indirect
	github.com/go-sql-driver/mysql v1.11.0
	github.com/lib/pq v1.12.3
)

replace github.com/goproxool/proxool => ../..
