{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='id', on_schema_change='sync_all_columns') }}
{% if is_incremental() %}
SELECT id, CAST(customer_id AS bigint) AS customer_id, total FROM {{ ref('orders') }}
{% else %}
SELECT id, customer_id, status FROM {{ ref('orders') }}
{% endif %}
