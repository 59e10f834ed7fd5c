"""The plan's rewrites keep a query's meaning: seeded queries give the answers that DuckDB gives."""

from collections import Counter

import duckdb
import pytest
from trino.exceptions import TrinoUserError

from harness.random_queries import QueryGenerator


@pytest.fixture(scope="module", params=["true", "false"], ids=["optimized", "unoptimized"])
def sql(server, request):
    return server.client("tpch", "tiny", session_properties={"optimizer_enabled": request.param})


@pytest.fixture(scope="module")
def reference(sql):
    database = duckdb.connect()
    for table, columns in {"nation": "nationkey, regionkey", "region": "regionkey"}.items():
        rows = ", ".join(f"({', '.join(map(str, row))})" for row in sql.rows(f"SELECT {columns} FROM {table}"))
        database.execute(f"CREATE TABLE {table} AS SELECT * FROM (VALUES {rows}) t({columns})")
    return database


@pytest.mark.parametrize("seeds", [range(300), pytest.param(range(300, 3000), marks=pytest.mark.slow)], ids=str)
def test_random_queries(sql, reference, seeds):
    compared = 0
    for seed in seeds:
        query = QueryGenerator(seed).statement()
        try:
            expected = reference.execute(query).fetchall()
            actual = sql.rows(query)
        except duckdb.Error:
            continue
        except TrinoUserError as error:
            assert "repeat a nondeterministic step" in error.message, f"seed {seed}: {query}"
            continue
        assert Counter(actual) == Counter(expected), f"seed {seed}: {query}"
        compared += 1
    assert compared > 0.85 * len(seeds)


PERIODS = ["date(t)", "CAST(z AS date)", "date_trunc('month', d)", "date_trunc('week', t)", "t", "d"]
BOUNDS = ["DATE '2024-04-01'", "DATE '2024-03-31'", "TIMESTAMP '2024-04-01 00:00:00.5'"]
INSTANTS = ["TIMESTAMP '2024-03-31 01:10 UTC'", "TIMESTAMP '2024-03-26 01:00 Asia/Tokyo'"]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_ranges_stand_for_tests_of_periods_and_instants(server, zone):
    moments = """SELECT t, date(t) AS d, with_timezone(t, if(n % 2 = 0, '+14:00', '-12:00')) AS z
        FROM (SELECT n, date_add('minute', 30 * nullif(n, 0), TIMESTAMP '2024-03-20 00:00:00') AS t
            FROM UNNEST(sequence(0, 1000)) u(n))"""
    pairs = [(period, bound) for period in PERIODS for bound in BOUNDS + INSTANTS] + [
        ("year(z)", 2024),
        ("year(d)", 2025),
    ]
    tests = [f"{left} {op} {right}" for left, right in pairs for op in ("=", "<", "<=", ">", ">=")]
    query = f"SELECT {', '.join(f'count_if({test}), count({test})' for test in tests)} FROM ({moments})"
    plain = server.client(timezone=zone, session_properties={"optimizer_enabled": "false"})
    assert server.client(timezone=zone).rows(query) == plain.rows(query)


@pytest.fixture(scope="module")
def both(server):
    """The rows of a query, which are the same without the optimizer, and its plan."""
    optimized = server.client("tpch", "tiny")
    plain = server.client("tpch", "tiny", session_properties={"optimizer_enabled": "false"})

    def compare(query):
        rows = optimized.rows(query)
        assert Counter(rows) == Counter(plain.rows(query))
        return rows, optimized.explain(query)

    return compare


SUPPLIED = "FROM lineitem l JOIN supplier s ON l.suppkey = s.suppkey"
SOME = "nullif(linenumber, 3)"
RICH = "acctbal > 5000"
TWICE = "SELECT suppkey FROM lineitem UNION ALL SELECT suppkey FROM partsupp"


@pytest.mark.parametrize(
    ("query", "groupings"),
    [
        (f"SELECT name, count(*), sum(linenumber), avg(linenumber), min(shipdate) {SUPPLIED} GROUP BY 1", 2),
        (f"SELECT name, linestatus, count(nullif(tax, 0)) {SUPPLIED} GROUP BY ROLLUP (name, linestatus)", 2),
        (f"SELECT count(*), max(l.comment) FILTER (WHERE linenumber > 6) {SUPPLIED} AND s.name || '' <> s.name", 2),
        ("SELECT count(*), sum(linenumber) FROM lineitem JOIN nation ON linenumber = regionkey", 2),
        (f"SELECT name, count(DISTINCT linenumber), count(DISTINCT tax), count(*) {SUPPLIED} GROUP BY 1", 1),
        (f"SELECT name, sum(linenumber), max(nationkey) {SUPPLIED} GROUP BY 1", 1),
        (f"SELECT name, sum(10 / (l.suppkey - 100)) {SUPPLIED} AND s.name <> 'Supplier#000000100' GROUP BY 1", 1),
        (
            f"SELECT sum(if(nationkey = 3, linenumber)), count(if(nationkey > 99, 1)), min(if({RICH}, tax)) {SUPPLIED}",
            2,
        ),
        (f"SELECT nationkey, sum(if({RICH}, 1, 0)), avg(if({RICH}, linenumber, 9)) {SUPPLIED} GROUP BY 1", 2),
        (f"SELECT max(CASE WHEN {RICH} THEN shipmode WHEN nationkey = 3 THEN 'Z' ELSE shipmode END) {SUPPLIED}", 2),
        (f"SELECT name, count(*) FILTER (WHERE {RICH}), max(tax) FILTER (WHERE {RICH}) {SUPPLIED} GROUP BY 1", 2),
        (f"SELECT count(*) FILTER (WHERE nationkey > linenumber) {SUPPLIED}", 1),
        (f"SELECT sum(if(nationkey > linenumber, linenumber)) {SUPPLIED}", 1),
        (f"SELECT max(if({RICH}, nationkey, linenumber)) {SUPPLIED}", 1),
        (f"SELECT count(*), max(if(nationkey > 99, linenumber * 2000000000)) {SUPPLIED}", 1),
        (f"SELECT name, count(*) FROM ({TWICE}) l JOIN supplier s ON l.suppkey = s.suppkey GROUP BY 1", 2),
    ],
)
def test_a_side_is_grouped_before_its_join_only_where_that_is_safe(both, query, groupings):
    rows, plan = both(query)
    assert rows
    assert plan.count("Aggregate[") == groupings


@pytest.mark.parametrize(
    "rest",
    ["", "WHERE orderkey + partkey < 0", "GROUP BY nullif(returnflag, 'A')", "GROUP BY 0e0 * (tax - 0.04), shipmode"],
)
@pytest.mark.parametrize(
    ("calls", "groupings"),
    [
        (f"count(DISTINCT {SOME}), count(*), count({SOME}), avg({SOME}), max(comment)", 2),
        (f"sum(linenumber), avg(DISTINCT {SOME}), count_if(tax > 0), sum(DISTINCT {SOME})", 2),
        (f"cardinality(array_agg(DISTINCT {SOME})), min(shipdate) FILTER (WHERE linenumber > 6)", 2),
        ("count(DISTINCT shipmode), count(*) FILTER (WHERE linenumber > 7), bool_or(linenumber = 7)", 2),
        ("count(DISTINCT shipmode) FILTER (WHERE linenumber > 6), count(*)", 1),
        ("count(DISTINCT shipmode), approx_distinct(linenumber)", 1),
    ],
)
def test_calls_beside_a_distinct_one_are_computed_for_each_of_its_values(both, calls, groupings, rest):
    rows, plan = both(f"SELECT {calls} FROM lineitem {rest}")
    assert rows
    assert plan.count("Aggregate[") == groupings


@pytest.mark.parametrize(("comparison", "outer_joins"), [("=", 0), ("IS NOT DISTINCT FROM", 1)])
def test_a_join_on_a_padded_side_makes_its_outer_join_inner(both, comparison, outer_joins):
    rows, plan = both(
        "SELECT n.name, x FROM nation n LEFT JOIN region r ON n.nationkey = r.regionkey "
        f"JOIN (VALUES 1, NULL) t(x) ON r.regionkey {comparison} x"
    )
    assert len(rows) == 1 + 20 * outer_joins
    assert plan.count("LeftJoin") == outer_joins


CUSTOMERS = f"SELECT custkey, nationkey, 7 AS seven FROM customer WHERE {RICH}"
ORDERED = f"FROM orders LEFT JOIN ({CUSTOMERS}) USING (custkey)"
FEW = "(VALUES 1, 2, 3, 3, 32) t(x)"


@pytest.mark.parametrize(
    ("query", "waits"),
    [
        (f"SELECT x, nationkey, seven {ORDERED} JOIN {FEW} ON orderkey = x", True),
        (f"SELECT x, seven, name {ORDERED} LEFT JOIN nation USING (nationkey) JOIN {FEW} ON orderkey = x", True),
        (
            f"SELECT x FROM (SELECT orderkey AS k, seven AS s {ORDERED}) JOIN {FEW} ON k = x AND coalesce(s, 9) > x",
            False,
        ),
        (f"SELECT x {ORDERED} JOIN {FEW} ON orderkey = x AND coalesce(nationkey, 3) >= x", False),
        (
            "SELECT count(r.name) FROM nation n LEFT JOIN region r USING (regionkey) JOIN customer USING (nationkey)",
            False,
        ),
    ],
)
def test_a_left_join_waits_for_joins_that_drop_rows_and_do_not_read_it(both, query, waits):
    rows, plan = both(query)
    assert rows
    assert (plan.rindex("LeftJoin") < plan.index("InnerJoin")) == waits
