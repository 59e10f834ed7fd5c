{{ config(materialized='incremental', incremental_strategy='append') }}
SELECT id, status FROM {{ ref('orders') }}
