"""Analysis rules that no recorded case can hold: Trino's newest syntax, and Lakegate's own limits."""

import pytest


@pytest.fixture(scope="module")
def sql(server):
    return server.client("tpch", "tiny")


def over(values, expression):
    return f"SELECT {expression} FROM (VALUES {values}) t(x) ORDER BY x"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (over("false, true, NULL", "x IS TRUE"), [False, True, False]),
        (over("false, true, NULL", "x IS NOT FALSE"), [False, True, True]),
        (over("false, true, NULL", "x IS UNKNOWN"), [False, False, True]),
        (over("1, 3, 5, NULL", "x + 0 BETWEEN SYMMETRIC 4 AND 2"), [False, True, False, None]),
        (
            over("1, 3, 5, NULL", "CASE x + 0 WHEN 1 THEN 'a' WHEN > 4 THEN 'b' WHEN IS NULL THEN 'c' END"),
            ["a", None, "b", "c"],
        ),
        (over("1, 9", "CASE x + 1 WHEN IN (SELECT regionkey FROM region) THEN 'in' END"), ["in", None]),
        (
            over("1, 2, 9", "UNIQUE (SELECT regionkey FROM nation WHERE regionkey = x AND nationkey < 9)"),
            [False, True, True],
        ),
        ("SELECT UNIQUE (VALUES (1, NULL), (1, NULL))", [True]),
        (over("1, 2, NULL", "(x, 7) MATCH SIMPLE (VALUES (1, 8), (2, 7))"), [False, True, True]),
        (over("1, 2, NULL", "(x, 7) MATCH FULL (VALUES (1, 8), (2, 7))"), [False, True, False]),
        (over("7, 9", "(NULL, x) MATCH PARTIAL (VALUES (1, 8), (2, 7))"), [True, False]),
        (over("1, 2, 3", "ROW(x) MATCH UNIQUE (VALUES 1, 1, 2)"), [False, True, False]),
        (over("'ab', 'c'", "x.upper()"), ["AB", "C"]),
        ("SELECT ('a' || 'b').length()", [2]),
        ("SELECT varchar::chr(65)", ["A"]),
        ("SELECT ROW(1 AS a, 2 AS b).b", [2]),
        ("SELECT CAST(TIMESTAMP '2020-01-01 00:00:00 UTC' AT LOCAL AS varchar) LIKE '%' || current_timezone()", [True]),
    ],
)
def test_newest_syntax(sql, query, expected):
    assert [value for (value,) in sql.rows(query)] == expected


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("DATE '2020-01-15', DATE '2020-03-01'", True),
        ("DATE '2020-03-01', DATE '2020-01-15'", True),
        ("DATE '2020-01-20', DATE '2020-03-01'", False),
        ("DATE '2020-01-10', DATE '2020-01-10'", True),
        ("DATE '2020-01-15', CAST(NULL AS date)", True),
        ("DATE '2020-01-01', CAST(NULL AS date)", None),
    ],
)
def test_overlaps(sql, period, expected):
    assert sql.scalar(f"SELECT (DATE '2020-01-10', DATE '2020-01-20') OVERLAPS ({period})") is expected


def test_overlaps_with_intervals(sql):
    query = over("1, 2", "(DATE '2020-01-01', x * INTERVAL '1' DAY) OVERLAPS (DATE '2020-01-02', INTERVAL '1' DAY)")
    assert sql.rows(query) == [(False,), (True,)]


def test_values_columns_have_the_names_of_row_fields(sql):
    assert sql.query('VALUES ROW(1 AS a, 2 AS "b", 3)').columns == [
        ("A", "integer"),
        ("b", "integer"),
        ("_col2", "integer"),
    ]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count_if((r < 0.5) <> (s = 'low')) FROM "
        "(SELECT transform(ARRAY[random()], r -> (r, if(r < 0.5, 'low', 'high')))[1].* AS (r, s) FROM orders)",
        "SELECT count_if(nullif(random(2), 0) = 0) FROM orders",
        "SELECT count_if(CASE random(2) WHEN 0 THEN false WHEN 1 THEN false ELSE true END) FROM orders",
        "SELECT count_if(random() BETWEEN 0.6 AND 0.4) FROM orders",
    ],
)
def test_an_operand_is_evaluated_once(sql, query):
    assert sql.scalar(query) == 0


def chained(count, step):
    queries = ", ".join(f"t{n + 1} AS ({step.format(f't{n}')})" for n in range(count))
    return f"WITH t0 AS (SELECT 1 AS a), {queries} SELECT sum(a) FROM t{count}"


def test_with_queries_expand_up_to_a_limit(sql):
    doubling = "SELECT a FROM {0} UNION ALL SELECT a FROM {0}"
    assert sql.scalar(chained(6, doubling)) == 64
    sql.error(chained(25, doubling), "QUERY_HAS_TOO_MANY_STAGES", containing="5000 copies")


def test_with_queries_nest_up_to_a_limit(sql):
    step = "SELECT a + 1 AS a FROM {0}"
    assert sql.scalar(chained(200, step)) == 201
    sql.error(chained(2000, step), "QUERY_HAS_TOO_MANY_STAGES", containing="1000 deep")


def test_operands_that_multiply_are_refused(sql):
    key = "1"
    for _ in range(30):
        key = f"(SELECT count(*) OVER (ORDER BY {key} RANGE 1 PRECEDING))"
    sql.error(f"SELECT {key}", "NOT_SUPPORTED", containing="RANGE frame")


def test_lambdas_widen_up_to_a_limit(sql):
    def nested(depth):
        total = "1"
        for _ in range(depth):
            total = f"reduce(ARRAY[BIGINT '1'], 0, (s, x) -> s + x + {total}, s -> s)"
        return f"SELECT {total}"

    assert sql.scalar(nested(5)) == 6
    sql.error(nested(30), "QUERY_HAS_TOO_MANY_STAGES", containing="initial state")
