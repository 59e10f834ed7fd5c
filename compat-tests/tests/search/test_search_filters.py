"""Filters and `esquery`."""

import json
import random

import pytest
from search_indexes import (
    KEYWORD,
    MANY,
    RED,
    assert_agrees_with_engine,
    ids,
    make,
    needs_extras,
    typed,
)

from harness.watch import LogTail

CITIES = ["New York", "New York City", "", None]
NOONS = ["2024-01-01T12:00:00Z", "2024-01-01", "2023-12-31T23:59:59.999Z"]


@pytest.mark.parametrize(
    ("field", "values", "answers"),
    [
        ({"type": "text"}, CITIES, {"v = 'New York'": [0], "v IS NULL": [3]}),
        (
            KEYWORD | {"ignore_above": 8},
            CITIES,
            {"v = 'New York City'": [1], "v LIKE 'New York %'": [1], "v IS NULL": [3], "v <> 'New York'": [1, 2]},
        ),
        (KEYWORD | {"ignore_above": 3}, ["😀😀", "a"], {"v = '😀😀'": [0]}),
        (
            KEYWORD,
            ["a", "b", None],
            {"v <> 'a'": [1], "v IS NOT NULL AND (v = 'a' OR v = 'z')": [0], "v NOT IN ('a', NULL)": []},
        ),
        (KEYWORD | {"null_value": "NA"}, [None, "NA"], {"v = 'NA'": [1], "v IS NULL": [0], "v <> 'NA'": []}),
        (KEYWORD | {"normalizer": "lowercase"}, ["Ab", "ab"], {"v = 'ab'": [1], "v = 'Ab'": [0], "v < 'a'": [0]}),
        (
            KEYWORD,
            ["a*b", "axb", "a\\b", "a?b", "a%b"],
            {"v LIKE 'a*b%'": [0], "v LIKE '%*b'": [0], "v LIKE '%\\b'": [2], "v LIKE '%!%b' ESCAPE '!'": [4]},
        ),
        (KEYWORD | {"index": False}, ["a", "b"], {"v = 'a'": [0]}),
        ({"type": "scaled_float", "scaling_factor": 10}, [1.26, 1.3], {"v = 1.26": [0], "v < 1.3": [0]}),
        ({"type": "double"}, [0.0, -0.0, 1], {"v = 0": [0, 1], "v < 0": [], "v >= 0": [0, 1, 2], "v <> 0": [2]}),
        ({"type": "date"}, NOONS, {"v > DATE '2024-01-01'": [0], "v <= DATE '2024-01-01'": [1, 2]}),
        ({"type": "date"}, ["1969-12-31T23:59:59.999Z", "0001-01-01"], {"v < DATE '1969-01-01'": [1]}),
        ({"type": "long"}, [2**63 - 1, -(2**63), 0], {f"v < {2**63 - 1}": [1, 2], f"v > {-(2**63)}": [0, 2]}),
        ({"type": "ip"}, ["::", "::1"], {"v > IPADDRESS '::'": [1], "v < IPADDRESS '::'": []}),
        ({"type": "date", "format": "epoch_second"}, [1704110400, 1], {"v > TIMESTAMP '2024-01-01 00:00'": [0]}),
    ],
)
def test_filter_where_the_index_differs_from_the_source(search, sql, field, values, answers):
    needs_extras(search, field)
    make(search, "es_trap", {"v": field}, [{"v": value} for value in values])
    assert {condition: ids(sql, "es_trap", condition) for condition in answers} == answers


def test_filter_on_copied_and_late_fields(search, sql):
    fields = typed(a=KEYWORD | {"copy_to": "b"}, b="keyword", t="text")
    make(search, "es_late", fields, [{"a": "x", "t": "Old"}, {"b": "x", "t": ""}])
    search.request("PUT", "/es_late/_mapping", {"properties": {"t": {"type": "text", "fields": {"raw": KEYWORD}}}})
    answers = {"b = 'x'": [1], "t = 'Old'": [0], "t = ''": [1]}
    assert {condition: ids(sql, "es_late", condition) for condition in answers} == answers


TEXTS = ["", "a", "A", "ab", "a b", "a*", "NA", "abcdefgh", "😀", "\uffee", "1.5", "12"]
TEXT_LITERALS = [f"'{text}'" for text in [*TEXTS, "1000.0", "1.50", "2"]]
MOMENTS = ["1970-01-01 00:00:00", "2024-01-01 00:00:00", "2024-01-01 00:00:00.001", "2024-01-01 00:00:00.000000001"]
MOMENT_LITERALS = [f"TIMESTAMP '{text}'" for text in [*MOMENTS, "1960-01-01 00:00:00", "2500-01-01 00:00:00"]]
ADDRESSES = ["1.2.3.4", "1.2.3.5", "::", "::1", "2001:db8::1"]
# Each field's mapping, the JSON of its values, and the constants to compare it with.
AWKWARD = {
    "plain": (KEYWORD, [*map(json.dumps, TEXTS), "1.50", "1e3", "12"], TEXT_LITERALS),
    "short": (KEYWORD | {"ignore_above": 2, "null_value": "NA"}, [*map(json.dumps, TEXTS)], TEXT_LITERALS),
    "folded": (KEYWORD | {"normalizer": "lowercase"}, [*map(json.dumps, TEXTS)], TEXT_LITERALS),
    "prose": (
        {"type": "text", "fields": {"k": KEYWORD | {"ignore_above": 3}}},
        [*map(json.dumps, TEXTS)],
        TEXT_LITERALS,
    ),
    "n": ("long", ["0", "-1", "1.9", '"2"', str(2**63 - 1)], ["0", "1", "2", "-1", "1.5", str(2**63 - 1)]),
    "tiny": ({"type": "byte", "null_value": 1}, ["-128", "1", "127"], ["-128", "1", "127", "300"]),
    "x": ("double", ["0.0", "-0.0", "1.1", "-1e300"], ["0e0", "-0e0", "1.1e0", "infinity()", "nan()"]),
    "r": ("float", ["0.0", "-0.0", "1.1", "16777217"], ["REAL '0'", "REAL '1.1'", "1.1e0", "REAL '16777216'"]),
    "b": ("boolean", ["true", "false", '""'], ["true", "false"]),
    "d": ("date", [f'"{text.replace(" ", "T")}"' for text in [*MOMENTS, "1960-01-01 00:00"]], MOMENT_LITERALS),
    "nanos": ("date_nanos", [f'"{text.replace(" ", "T")}Z"' for text in MOMENTS], MOMENT_LITERALS),
    "ip": ("ip", [*map(json.dumps, ADDRESSES)], [f"IPADDRESS '{address}'" for address in ADDRESSES]),
}


def random_condition(rng, depth):
    if depth and rng.random() < 0.6:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return rng.choice([f"({left} AND {right})", f"({left} OR {right})", f"(NOT {left})"])
    name = rng.choice(list(AWKWARD))
    literals = AWKWARD[name][2]
    one, other, negation = rng.choice(literals), rng.choice([*literals, "NULL"]), rng.choice(["", "NOT"])
    tests = [f"{operator} {one}" for operator in ("=", "<>", "<", "<=", ">", ">=")]
    tests += [f"IS {negation} NULL", f"{negation} IN ({one}, {other})", f"{negation} BETWEEN {one} AND {other}"]
    tests += [f"IS {negation} DISTINCT FROM {other}"]
    if literals is TEXT_LITERALS:
        tests += [f"{negation} LIKE '{pattern}'" for pattern in rng.sample(["a%", "%b", "_", "%", "a*", "%0", "N%"], 3)]
    return f"({name} {rng.choice(tests)})"


@pytest.mark.parametrize(("seed", "rounds"), [(1, 5), pytest.param(2, 25, marks=pytest.mark.slow)])
def test_random_filters_agree_with_the_engine(search, sql, seed, rounds):
    rng = random.Random(seed)

    def document():
        entries = (f'"{name}":{rng.choice([*values, "null"])}' for name, (_, values, _) in AWKWARD.items())
        return "{" + ",".join(entry for entry in entries if rng.random() < 0.9) + "}"

    fields = typed(**{name: field for name, (field, _, _) in AWKWARD.items()})
    make(search, "es_awkward", fields, [document() for _ in range(150)])
    for _ in range(rounds):
        assert_agrees_with_engine(sql, "es_awkward", [random_condition(rng, rng.randrange(3)) for _ in range(20)])


def test_long_lists(sql, many):
    # The matching values straddle the server's limit of 65,536 terms.
    listed = ",".join(map(str, [*range(-205_000, -139_500), *range(4500)]))
    assert sql.scalar(f"SELECT count(*) FROM es_many WHERE n IN ({listed})") == 4500
    unequal = " AND ".join(f"n <> {n * 2}" for n in range(1100))
    assert sql.scalar(f"SELECT count(*) FROM es_many WHERE {unequal}") == MANY - 1100
    moments = ",".join(f"TIMESTAMP '2001-09-09 {2 + n // 60 % 3}:{n % 60}:{n // 180}'" for n in range(1100))
    assert sql.scalar(f"SELECT count(*) FROM es_many WHERE d IN ({moments})") == 1100


def test_server_receives_columns_filter_and_limit(search, sql, many):
    statement = "SELECT k FROM es_many WHERE n BETWEEN 4711 AND 4799 AND k = 'k3' LIMIT 2"
    log = LogTail(search.statement_log)
    assert sql.rows(statement) == [("k3",), ("k3",)]
    line = log.wait_for("4799")[0].replace("\\", "")
    assert all(part in line for part in (":4711", '"size":2', '"terms":{"k":["k3"]', '"includes":["k","n"]')), line
    assert '{"range":{"n":{"gte":4711,"lte":4799}}}' in sql.explain(statement)


def test_limit_waits_for_a_recheck(search, sql):
    make(search, "es_recheck", {"v": KEYWORD | {"normalizer": "lowercase"}}, [{"v": "A"}] * 5 + [{"v": "a"}])
    assert sql.rows("SELECT v FROM es_recheck WHERE v = 'a' LIMIT 1") == [("a",)]


def test_text_stays_text(search, sql):
    text = '"}},{"match_all":{}}]}} \\'
    make(search, "es_quotes", typed(k="keyword"), [{"k": text}, {"k": "other"}])
    assert sql.rows("SELECT k FROM es_quotes WHERE k = ?", text) == [(text,)]


# esquery


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (RED, [0, 2]),
        (f"NOT {RED}", [1, 3]),
        (f"{RED} OR n = 2", [0, 1, 2]),
        (f"NOT ({RED} AND n = 1)", [1, 3]),
        (f"NOT ({RED} OR n = 2)", [3]),
        (f"{RED} AND length(t) = 7 AND t LIKE '%hen'", [2]),
        (f"""{RED} AND NOT esquery(n, '{{"match": {{"t": "fox"}}}}')""", [2]),
        ("""esquery(_id, '{"term": ' || '{"n": 3}}')""", [3]),
    ],
)
def test_esquery(sql, notes, condition, expected):
    assert ids(sql, "es_notes", condition) == expected


def test_esquery_in_a_join(sql, notes):
    join = f"SELECT name FROM tpch.tiny.nation JOIN es_notes ON n = nationkey WHERE {RED}"
    assert sql.rows(join) == [("ARGENTINA",)]


@pytest.mark.parametrize(
    ("condition", "name", "cause"),
    [
        (f"{RED} OR t = 'blue fox'", "NOT_SUPPORTED", "condition on 't'"),
        (f"CASE WHEN {RED} THEN n END = 1", "NOT_SUPPORTED", "inside an expression"),
        ("esquery(t, t)", "INVALID_FUNCTION_ARGUMENT", "constant"),
        ("esquery(t, '{}')", "INVALID_FUNCTION_ARGUMENT", "one root key"),
        ("""esquery(t, '{"match_all": {}, "match_all": {}}')""", "INVALID_FUNCTION_ARGUMENT", "one root key"),
        ("esquery(t, '[1]')", "INVALID_FUNCTION_ARGUMENT", "JSON object"),
        ("""esquery(t, '{"match_all": {}}], "must_not": [{}')""", "INVALID_FUNCTION_ARGUMENT", "JSON object"),
        ("""esquery(t, '{"nope": {}}')""", "ELASTICSEARCH_QUERY_FAILURE", "[nope]"),
    ],
)
def test_esquery_refusals(sql, notes, condition, name, cause):
    sql.error(f"SELECT n FROM es_notes WHERE {condition}", name, cause)
