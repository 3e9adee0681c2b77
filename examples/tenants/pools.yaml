budgets:
  shard: 4 # connections, for all tenants together

pools:
  tenant-*: # tenant-7 is registered when it is first used
    url: sqlite:${TENANTS_DIR}/${match}.db?_pragma=busy_timeout(10000)&_pragma=synchronous(off)
    budget: shard
    maxActive: 2 # below the budget, so that no tenant can hold all of it
