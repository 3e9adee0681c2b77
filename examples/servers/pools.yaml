defaults:
  maxActive: 8
  initialSync: true # fail at start-up, not at the first query

pools:
  orders:
    url: ${POSTGRES_URL} # postgres://shop:secret@127.0.0.1/orders?sslmode=disable
    initSQL: SET application_name = 'shop'
  legacy:
    url: ${MYSQL_URL} # mysql://shop:secret@127.0.0.1/legacy
    readOnly: true
