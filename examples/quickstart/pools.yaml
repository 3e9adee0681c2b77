defaults:
  maxWait: 5s

pools:
  orders:
    url: sqlite:${DATA_DIR}/orders.db
    maxActive: 4
    minIdle: 1
    initSQL: PRAGMA foreign_keys = ON
  audit:
    url: sqlite:${DATA_DIR}/audit.db
    maxActive: 1 # SQLite has one writer, so let writers queue here
