{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key=['id', 'customer_id']) }}
SELECT id, customer_id, status FROM {{ ref('orders') }}
