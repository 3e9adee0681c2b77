module github.com/goproxool/proxool

go 1.26.0

require (
	github.com/DataDog/go-sqllexer v0.2.7
	github.com/agnivade/levenshtein v1.2.2
	github.com/go-sql-driver/mysql v1.11.0
	github.com/hashicorp/golang-lru/v2 v2.0.7
	github.com/lib/pq v1.12.3
	github.com/robfig/cron/v3 v3.0.1
	gopkg.in/yaml.v3 v3.0.1
)

require filippo.io/edwards25519 v1.2.0 // indirect
