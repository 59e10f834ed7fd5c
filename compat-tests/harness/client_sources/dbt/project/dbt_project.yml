name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
models:
  +persist_docs: {relation: true, columns: true}
seeds:
  shop:
    orders:
      +column_types: {total: "decimal(10, 2)"}
data_tests:
  +store_failures: true
