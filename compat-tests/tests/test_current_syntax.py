"""Syntax that is newer than the newest Trino from which cases can be recorded, and the limits on routines."""

import random

import pytest

SALES = """(VALUES ('n', 1, 'a', 10), ('n', 1, 'b', 20), ('n', 2, 'a', 30), ('s', 2, 'a', 40), ('s', NULL, 'b', 50))
    sales(region, month, kind, amount)"""
TRADES = "(VALUES ('a', 5), ('a', 10), ('a', 10), ('b', 1), ('c', 7), ('a', NULL)) t(symbol, at)"
QUOTES = "(VALUES ('a', 1, 100), ('a', 10, 101), ('a', 12, 102), ('b', 3, 200), ('a', NULL, 9)) q(symbol, at, price)"
MINUS = "WITH FUNCTION minus(a integer, b integer) RETURNS integer RETURN a - b "
ENDLESS = "WITH FUNCTION f(n bigint) RETURNS bigint BEGIN WHILE n <> 0 DO SET n = n + 1; END WHILE; RETURN n; END "


@pytest.fixture(scope="module")
def sql(server):
    return server.client("tpch", "tiny")


def test_named_arguments(sql):
    assert sql.rows(MINUS + "SELECT minus(b => 1, a => 10), minus(10, b => 3), minus(a => 1, b => 2)") == [(9, 7, -1)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("minus(a => 1, 2)", "Positional arguments cannot follow"),
        ("minus(a => 1, a => 2)", "Duplicate named argument"),
        ("minus(1, a => 2)", "already supplied positionally"),
        ("minus(1, B => 2)", "No argument named B"),
        ("minus(b => 2)", "No overload"),
        ("abs(x => 1)", "No argument named x"),
        ("('a').lpad(size => 1)", "No argument named size"),
    ],
)
def test_wrong_named_arguments(sql, call, message):
    sql.error(f"{MINUS} SELECT {call}", "INVALID_FUNCTION_ARGUMENT", containing=message)


def test_static_methods_need_a_type(sql):
    sql.error("SELECT nothing::chr(65)", "TYPE_NOT_FOUND")
    sql.error("SELECT bigint::chr(65)", "FUNCTION_NOT_FOUND")


def test_pivot(sql):
    result = sql.query(f"SELECT * FROM {SALES} PIVOT (sum(amount) FOR month IN (1 AS jan, 2, NULL) GROUP BY region)")
    assert [name for name, _ in result.columns] == ["REGION", "JAN", "2", "NULL"]
    assert sorted(map(tuple, result.rows)) == [("n", 30, 30, None), ("s", None, 40, None)]


def test_pivot_of_several_aggregates_and_columns(sql):
    result = sql.query(f"""SELECT p.* FROM {SALES} PIVOT (
        count(*) AS n, max(amount) FILTER (WHERE region = 'n') + 1 AS "top"
        FOR (month, sales.kind) IN ((2, 'a') AS x, (1.0, 'z'))) p""")
    assert [name for name, _ in result.columns][:2] == ["X_N", "X_top"]
    assert [tuple(row) for row in result.rows] == [(2, 31, 0, None)]


def test_pivot_with_grouping_sets(sql):
    pivot = f"{SALES} PIVOT (sum(amount) FOR kind IN ('a' AS a, 'b' AS b) GROUP BY ROLLUP (region))"
    assert sql.rows(f"SELECT region, a - b FROM {pivot} ORDER BY 1") == [("n", 20), ("s", -10), (None, 10)]


@pytest.mark.parametrize(
    ("clause", "error"),
    [
        ("sum(amount) FOR (month, kind) IN (1)", "INVALID_ARGUMENTS"),
        ("sum(amount), count(*) AS n FOR month IN (1)", "MISSING_COLUMN_ALIASES"),
        ("sum(amount) FOR month IN ('a')", "TYPE_MISMATCH"),
        ("sum(amount) FOR month IN (amount)", "EXPRESSION_NOT_CONSTANT"),
        ("sum(amount) FOR month IN (random(3))", "EXPRESSION_NOT_CONSTANT"),
        ("sum(amount) FOR month IN ((SELECT 1))", "EXPRESSION_NOT_CONSTANT"),
        ("amount FOR month IN (1)", "EXPRESSION_NOT_AGGREGATE"),
        ("sum(amount) + month FOR month IN (1)", "EXPRESSION_NOT_AGGREGATE"),
        ("sum(amount) OVER () FOR month IN (1)", "NESTED_WINDOW"),
        ("sum(amount) FOR nothing IN (1)", "COLUMN_NOT_FOUND"),
    ],
)
def test_wrong_pivots(sql, clause, error):
    sql.error(f"SELECT * FROM {SALES} PIVOT ({clause})", error)


@pytest.mark.parametrize(
    ("match", "prices"),
    [
        ("q.at <= t.at", [100, 101, 101, None, None, None]),
        ("t.at > q.at", [100, 100, 100, None, None, None]),
        ("q.at >= t.at", [101, 101, 101, None, 200, None]),
        ("q.at - 1 > t.at", [101, 102, 102, None, 200, None]),
    ],
)
def test_nearest(sql, match, prices):
    nearest = f"NEAREST (FROM {QUOTES} WHERE q.symbol = t.symbol MATCH {match})"
    order = "ORDER BY t.symbol, t.at"
    assert sql.rows(f"SELECT price FROM {TRADES} LEFT JOIN {nearest} ON TRUE {order}") == [(one,) for one in prices]
    assert sql.rows(f"SELECT n.z FROM {TRADES}, {nearest} n(x, y, z) {order}") == [(one,) for one in prices if one]


def test_nearest_takes_all_columns_from_one_of_the_tied_rows(sql):
    assert sql.rows("""
        SELECT count(*), count_if(EXISTS (SELECT 1 FROM orders x
            WHERE (x.orderkey, x.comment, x.totalprice) = (o.orderkey, o.comment, o.totalprice)))
        FROM nation n CROSS JOIN NEAREST (FROM orders o MATCH o.shippriority <= n.nationkey)""") == [(25, 25)]


@pytest.mark.parametrize(
    ("relation", "error"),
    [
        ("NEAREST (FROM {q} MATCH q.at < 1)", "NOT_SUPPORTED"),
        ("{t}, NEAREST (FROM {q} MATCH q.at = t.at)", "NOT_SUPPORTED"),
        ("{t}, NEAREST (FROM {q} MATCH q.at < q.price)", "NOT_SUPPORTED"),
        ("{t}, NEAREST (FROM {q} MATCH q.at - t.at < 1)", "NOT_SUPPORTED"),
        ("{t}, NEAREST (FROM {q} MATCH q.at BETWEEN 1 AND t.at)", "NOT_SUPPORTED"),
        ("{t} RIGHT JOIN NEAREST (FROM {q} MATCH q.at < t.at) ON TRUE", "NOT_SUPPORTED"),
        ("{t} JOIN NEAREST (FROM {q} MATCH q.at < t.at) ON price > 1", "NOT_SUPPORTED"),
        ("{t}, NEAREST (FROM {q} WHERE 1 MATCH q.at < t.at)", "TYPE_MISMATCH"),
        ("{t}, NEAREST (FROM (SELECT t.at AS x) MATCH x < t.at)", "COLUMN_NOT_FOUND"),
    ],
)
def test_wrong_nearest(sql, relation, error):
    sql.error("SELECT * FROM " + relation.format(t=TRADES, q=QUOTES), error)


def test_sequence_of_all_bigints_streams(sql):
    numbers = "TABLE(sequence(-9223372036854775808, 9223372036854775807))"
    assert sql.scalar(f"SELECT count(DISTINCT sequential_number) FROM (SELECT * FROM {numbers} LIMIT 20000)") == 20000


def test_endless_loop_is_refused(sql):
    sql.error(ENDLESS + "SELECT max(try(f(orderkey))) FROM orders", "EXCEEDED_TIME_LIMIT", containing="iterations")
    assert sql.scalar(ENDLESS + "SELECT max(f(-regionkey)) FROM region") == 0


def test_branches_in_sequence_do_not_multiply(sql):
    branches = "".join(f"IF n % {k} = 0 THEN SET c = c + 1; END IF; " for k in range(1, 501))
    routine = f"WITH FUNCTION f(n bigint) RETURNS bigint BEGIN DECLARE c bigint DEFAULT 0; {branches} RETURN c; END"
    assert sql.rows(f"{routine} SELECT f(n) FROM (VALUES 360, 499) t(n) ORDER BY n") == [(24,), (2,)]


def test_oversized_routines_are_refused(sql):
    doubling = "".join(f", FUNCTION f{k + 1}(n bigint) RETURNS bigint RETURN f{k}(f{k}(n))" for k in range(40))
    sql.error(
        f"WITH FUNCTION f0(n bigint) RETURNS bigint RETURN n + 1 {doubling} SELECT 1", "QUERY_HAS_TOO_MANY_STAGES"
    )
    long = f"WITH FUNCTION f(n bigint) RETURNS bigint BEGIN {'SET n = n + 1; ' * 5000} RETURN n; END SELECT 1"
    sql.error(long, "QUERY_HAS_TOO_MANY_STAGES")


class Jump(Exception):
    pass


def random_statements(rng, labels, depth):
    """Statements on the variables a, b and fuel, as SQL and as a Python function of those variables."""
    parts = [random_statement(rng, labels, depth) for _ in range(rng.randint(1, 3))]

    def run(variables):
        for _, step in parts:
            step(variables)

    return " ".join(text for text, _ in parts), run


def random_statement(rng, labels, depth):
    kind = rng.choice(["set", "set", "jump"] + ["if", "if", "if", "loop"] * (depth > 0))
    name, number = rng.choice("ab"), rng.randint(2, 5)
    if kind == "set":
        text = f"SET {name} = (a * {number} + b + 1) % 1009;"
        return text, lambda v: v.update({name: (v["a"] * number + v["b"] + 1) % 1009})
    if kind == "jump":
        jump = rng.choice([f"RETURN {name}"] + [f"{verb} {one}" for one in labels for verb in ("LEAVE", "ITERATE")])

        def leave(_):
            raise Jump(jump)

        return f"{jump};", leave
    if kind == "if":
        (then, run_then), (otherwise, run_otherwise) = (random_statements(rng, labels, depth - 1) for _ in range(2))
        text = f"IF {name} % {number} = 0 THEN {then} ELSE {otherwise} END IF;"
        return text, lambda v: (run_then if v[name] % number == 0 else run_otherwise)(v)
    label = f"l{depth}"
    body, run_body = random_statements(rng, [*labels, label], depth - 1)

    def loop(v):
        while v["fuel"] > 0 and v[name] % number != 0:
            v["fuel"] -= 1
            try:
                run_body(v)
            except Jump as jump:
                if str(jump) == f"LEAVE {label}":
                    return
                if str(jump) != f"ITERATE {label}":
                    raise

    return f"{label}: WHILE fuel > 0 AND {name} % {number} <> 0 DO SET fuel = fuel - 1; {body} END WHILE;", loop


def test_random_routines_agree_with_python(sql):
    rng = random.Random(483)
    for _ in range(150):
        text, run = random_statements(rng, [], 4)
        expected = []
        for start in range(40):
            variables = {"a": start, "b": 7 * start, "fuel": 20}
            try:
                run(variables)
                expected.append((variables["a"] * 1009 + variables["b"],))
            except Jump as jump:
                expected.append((variables[str(jump)[-1]],))
        assert expected == sql.rows(f"""
            WITH FUNCTION f(a bigint, b bigint, fuel bigint) RETURNS bigint BEGIN {text} RETURN a * 1009 + b; END
            SELECT f(n, 7 * n, 20) FROM TABLE(sequence(0, 39)) t(n) ORDER BY n"""), text
