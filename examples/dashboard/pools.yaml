defaults:
  maxWait: 1s
  sqlStatistics: true
  slowQuery: 500ms
  leakThreshold: 3s
budgets:
  shard-1: 8
pools:
  orders:
    url: sqlite:${DASHBOARD_DIR}/orders.db
    maxActive: 5
  catalogue:
    url: sqlite:${DASHBOARD_DIR}/catalogue.db
    minIdle: 2
  tenant-*:
    url: sqlite:${DASHBOARD_DIR}/tenant-${match}.db
    maxActive: 3
    budget: shard-1
