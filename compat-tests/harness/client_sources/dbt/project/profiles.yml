shop:
  target: lakegate
  outputs:
    lakegate:
      type: trino
      method: none
      user: dbt
      host: 127.0.0.1
      port: "{{ env_var('LAKEGATE_PORT') | int }}"
      database: lake
      schema: shop
      timezone: UTC
      threads: 4
