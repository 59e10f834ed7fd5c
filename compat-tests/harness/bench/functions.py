"""One query for each function family, over TPC-H's `lineitem`. At scale factor 2, that has 12 million rows.

The queries are in Trino's dialect, which DuckDB does not read.
"""

from harness.bench.suite import Suite

MOMENT = "date_add('second', l_orderkey % 86400, CAST(l_shipdate AS timestamp(3)))"
DOCUMENT = (
    """'{"order": {"line": ' || CAST(l_linenumber AS varchar) || ', "mode": "' || l_shipmode || '"}, "n": [1]}'"""
)
NUMBERS = "ARRAY[l_orderkey, l_partkey, l_suppkey, l_linenumber]"
PAIRS = "map(ARRAY['part', 'supplier'], ARRAY[l_partkey, l_suppkey])"
QUANTITY = "CAST(l_quantity AS double)"

TOTALS = {
    "arithmetic": "sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), sum(l_orderkey * 3 % 7 + l_partkey / 5)",
    "math": f"sum(sqrt({QUANTITY}) + ln({QUANTITY})), sum(power({QUANTITY}, 1.5e0)), sum(round(l_extendedprice, 1))",
    "bitwise": "sum(bitwise_and(l_orderkey, l_partkey)), sum(bit_count(l_orderkey, 64))",
    "conditionals": (
        "sum(CASE WHEN l_discount > 0.05 THEN l_partkey WHEN l_shipmode IN ('AIR', 'RAIL') THEN 1 ELSE 0 END), "
        "sum(coalesce(nullif(l_linenumber, 1), 9)), max(greatest(l_partkey, l_suppkey))"
    ),
    "casts": (
        "sum(CAST(CAST(l_orderkey AS varchar) AS bigint)), max(CAST(l_shipdate AS varchar)), "
        "sum(CAST(l_extendedprice AS integer))"
    ),
    "strings": (
        "max(upper(l_comment)), sum(strpos(l_comment, 'the')), sum(length(replace(trim(l_comment), 'e', 'ee'))), "
        "max(split_part(l_comment, ' ', 2)), count_if(l_comment LIKE '%quick%ideas%')"
    ),
    "formatting": "max(format('%s-%05d', l_shipmode, l_suppkey))",
    "regexp": (
        r"count_if(regexp_like(l_comment, 'fu\w+ly [a-f]')), max(regexp_extract(l_comment, '(\w+) ideas', 1)), "
        "sum(length(regexp_replace(l_shipinstruct, '[AEIOU]+', '_')))"
    ),
    "binary": (
        "max(to_hex(md5(to_utf8(l_comment)))), max(xxhash64(to_utf8(l_comment))), max(to_base64(to_utf8(l_comment)))"
    ),
    "url": (
        "max(url_extract_parameter('https://example.com/a?flag=' || l_returnflag, 'flag')), max(url_encode(l_comment))"
    ),
    "dates": (
        "sum(year(l_shipdate) + day_of_week(l_shipdate)), max(date_trunc('month', l_shipdate)), "
        f"sum(date_diff('day', l_shipdate, l_receiptdate)), sum(hour(with_timezone({MOMENT}, 'Asia/Tokyo')))"
    ),
    "date-text": (
        f"max(date_format({MOMENT}, '%Y-%m-%d %H:%i')), max(format_datetime({MOMENT}, 'yyyy/MM/dd HH')), "
        "max(date_parse(CAST(l_shipdate AS varchar), '%Y-%m-%d'))"
    ),
    "json": f"max(json_extract_scalar({DOCUMENT}, '$.order.mode')), max(json_format(json_parse({DOCUMENT})))",
    "sql-json": f"max(json_value({DOCUMENT}, 'lax $.order.line' RETURNING integer))",
    "arrays": (
        f"sum(array_sort({NUMBERS})[2]), count_if(contains({NUMBERS}, 7)), "
        f"sum(cardinality(array_distinct({NUMBERS}))), sum(cardinality(split(l_comment, ' ')))"
    ),
    "maps": f"sum({PAIRS}['part']), sum(cardinality(map_concat({PAIRS}, map(ARRAY[l_shipmode], ARRAY[l_orderkey]))))",
    "lambdas": (
        f"sum(reduce(transform({NUMBERS}, n -> n % 10), BIGINT '0', (total, n) -> total + n, total -> total)), "
        f"sum(cardinality(filter({NUMBERS}, n -> n > l_suppkey)))"
    ),
    "sketches": (
        "approx_distinct(l_partkey) > 0, cardinality(approx_set(l_comment)) > 0, approx_percentile(l_partkey, 0.5) > 0"
    ),
}
QUERIES = {name: f"SELECT {totals} FROM lineitem" for name, totals in TOTALS.items()} | {
    "aggregates": (
        f"SELECT l_shipmode, avg(l_tax), stddev({QUANTITY}), max_by(l_orderkey, l_orderkey * 8 + l_linenumber), "
        "count(DISTINCT l_suppkey), cardinality(histogram(l_linenumber)) FROM lineitem GROUP BY l_shipmode"
    ),
    "windows": (
        "SELECT sum(place), sum(before), sum(recent) FROM (SELECT rank() OVER w AS place, "
        "lag(l_partkey) OVER w AS before, "
        "sum(l_partkey) OVER (w ROWS 3 PRECEDING) AS recent FROM lineitem "
        "WINDOW w AS (PARTITION BY l_suppkey ORDER BY l_orderkey, l_linenumber))"
    ),
    "row-patterns": (
        "SELECT sum(steps) FROM lineitem MATCH_RECOGNIZE (PARTITION BY l_orderkey ORDER BY l_linenumber "
        "MEASURES count(*) AS steps PATTERN (start up+) DEFINE up AS l_quantity > prev(l_quantity))"
    ),
}

FUNCTIONS = Suite("tpch", lambda _scale: QUERIES)
