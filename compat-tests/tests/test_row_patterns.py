"""Row patterns where no recorded case can serve: Trino's newest rules, long partitions, and Lakegate's own limits."""

import pytest

LINEITEMS = 60175


@pytest.fixture(scope="module")
def sql(server):
    return server.client("tpch", "tiny")


def over_lineitem(pattern, define):
    """Counts the matches, and their rows, in one long partition."""
    return f"""SELECT count(*), sum(n) FROM lineitem
        MATCH_RECOGNIZE (ORDER BY orderkey, linenumber MEASURES count(*) AS n PATTERN ({pattern}) DEFINE {define})"""


def test_running_first_stops_at_the_current_row(sql):
    assert sql.rows(
        """SELECT second, first_b, final_b FROM (VALUES 1, 2, 3) t(i) MATCH_RECOGNIZE (
            ORDER BY i MEASURES FIRST(i, 1) AS second, FIRST(b.i) AS first_b, FINAL FIRST(b.i) AS final_b
            ALL ROWS PER MATCH PATTERN (a a b) DEFINE a AS true) ORDER BY i"""
    ) == [(None, None, 3), (2, None, 3), (2, 3, 3)]


# A quadratic or exponential search of these would outlast any client.
@pytest.mark.parametrize(
    ("pattern", "define", "expected"),
    [
        ("a+ b", "b AS quantity < 0", (0, None)),
        ("(a* | c+)* b", "b AS quantity < prev(quantity) - 100", (0, None)),
        ("a+ b | a", "b AS quantity < 0", (LINEITEMS, LINEITEMS)),
        ("a+ b", "b AS orderkey < a.orderkey", (0, None)),
        ("(a | c)+ b", "b AS prev(classifier()) = 'B'", (0, None)),
        ("a+", "a AS sum(quantity) > 0", (1, LINEITEMS)),
        ("a+? b", "b AS count(quantity) = 20000", (3, 60000)),
    ],
)
def test_long_partition(sql, pattern, define, expected):
    assert sql.rows(over_lineitem(pattern, define)) == [expected]


def test_seek_without_a_match_in_a_long_partition(sql):
    assert sql.rows(
        """SELECT count(*), sum(n) FROM (SELECT count(*) OVER (
            ORDER BY orderkey ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
            SEEK PATTERN (a+ b) DEFINE b AS quantity < prev(quantity) - 100) AS n FROM lineitem)"""
    ) == [(LINEITEMS, 0)]


@pytest.mark.parametrize(
    "pattern", ["a{2000000}", "(a{2000}){2000}", "a (){2147483647}", "PERMUTE(a" + ", b" * 20 + ")"]
)
def test_large_pattern_is_refused(sql, pattern):
    sql.error(over_lineitem(pattern, "a AS true"), "NOT_SUPPORTED", containing="too large")


def test_exponential_search_is_refused(sql):
    query = """SELECT * FROM nation MATCH_RECOGNIZE (
        ORDER BY nationkey MEASURES count(*) AS n PATTERN ((a | b | c)+ $ z) DEFINE z AS sum(a.nationkey) < 0)"""
    sql.error(query, "GENERIC_INSUFFICIENT_RESOURCES", containing="too costly")


def test_correlated_input(sql):
    assert sql.rows(
        """SELECT (SELECT n FROM (SELECT * FROM nation WHERE nationkey <= r.regionkey)
            MATCH_RECOGNIZE (ORDER BY nationkey MEASURES count(*) AS n PATTERN (a{2,}) DEFINE a AS true))
        FROM region r ORDER BY regionkey"""
    ) == [(None,), (2,), (3,), (4,), (5,)]


def test_filter_on_a_partition_key_reaches_the_scan(sql):
    plan = sql.explain(
        """SELECT n FROM nation MATCH_RECOGNIZE (PARTITION BY regionkey ORDER BY name MEASURES count(b.*) AS n
            PATTERN (a b+?) DEFINE b AS nationkey > prev(a.nationkey)) WHERE regionkey = 1"""
    )
    assert "pattern: (A B{1,}?)" in plan
    assert "regionkey = " in plan.split("TableScan")[1]
