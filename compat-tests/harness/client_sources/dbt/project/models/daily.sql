{{ config(materialized='table', on_table_exists='replace') }}
SELECT CAST(changed AS date) AS day, count(*) AS orders FROM {{ ref('orders') }} GROUP BY 1
