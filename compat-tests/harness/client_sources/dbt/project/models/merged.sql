{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id') }}
SELECT * FROM {{ ref('orders') }}
{% if is_incremental() %} WHERE changed > (SELECT max(changed) FROM {{ this }}) {% endif %}
