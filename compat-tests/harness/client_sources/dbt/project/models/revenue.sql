{{ config(materialized='table', properties={'partitioning': "ARRAY['nation']"}) }}
WITH customers AS (SELECT * FROM {{ ref('customer_nations') }})
SELECT c.nation, sum(o.total) AS total
FROM {{ ref('orders') }} o JOIN customers c ON c.id = o.customer_id
GROUP BY 1
