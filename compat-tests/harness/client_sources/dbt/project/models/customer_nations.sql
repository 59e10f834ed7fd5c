{{ config(materialized='view') }}
SELECT c.id, c.name, n.name AS nation
FROM {{ ref('customers') }} c JOIN {{ source('tpch', 'nation') }} n USING (nationkey)
