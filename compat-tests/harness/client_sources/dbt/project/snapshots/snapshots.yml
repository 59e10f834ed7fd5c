snapshots:
  - name: customers_by_time
    relation: ref('customers')
    config: {unique_key: id, strategy: timestamp, updated_at: changed}
  - name: orders_by_status
    relation: ref('orders')
    config: {unique_key: id, strategy: check, check_cols: [status], hard_deletes: invalidate}
