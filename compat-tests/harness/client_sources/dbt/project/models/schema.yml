sources:
  - name: tpch
    database: tpch
    schema: tiny
    tables:
      - name: nation
models:
  - name: customer_nations
    description: Each customer's nation
    columns:
      - name: id
        data_tests: [unique, not_null]
      - name: nation
        description: From another catalog
  - name: revenue
    description: Revenue by nation
    columns:
      - name: total
        description: With tax; it's "gross"
  - name: daily
    config:
      contract: {enforced: true}
    columns:
      - {name: day, data_type: date, constraints: [{type: not_null}]}
      - {name: orders, data_type: bigint}
  - name: merged
    columns:
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: "ref('customers_by_time')", field: id}
      - name: status
        data_tests:
          - accepted_values:
              arguments: {values: [open, paid]}
