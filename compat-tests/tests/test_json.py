"""JSON behaviour that is new in Trino 483, whose expected values follow its source, and Lakegate's own limits."""

from decimal import Decimal

import pytest


@pytest.fixture(scope="module")
def sql(server):
    return server.client()


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("1.50", "1.50"),
        ("0.1234567890123456789012345", "0.1234567890123456789012345"),
        ("1e2", "1E+2"),
        ("1e400", "1E+400"),
        ("12.5e1", "125"),
        ("-0.0", "0.0"),
        ("0.000001", "0.000001"),
        ("0.0000001", "1E-7"),
    ],
)
def test_parsing_keeps_a_numbers_digits(sql, written, canonical):
    assert sql.scalar(f"SELECT json_format(json_parse('{written}'))") == canonical


@pytest.mark.parametrize(
    ("accessor", "expected"),
    [
        ("j.a", "[1,2]"),
        ("j.a[0]", "[1]"),
        ("j.a[*]", "[1,2]"),
        ("t.j.B", '["x"]'),
        ("j.b", None),
        ("j.c.*", "[1.25]"),
        ("t.j.*", '["x",[1,2],{"d":1.25}]'),
        ("j.a[1].integer()", 2),
        ("j.B.string()", "x"),
        ("j.B.bigint()", None),
        ("j.c.d.decimal(4, 1)", Decimal("1.3")),
    ],
)
def test_simplified_accessor(sql, accessor, expected):
    document = '{"a": [1, 2], "B": "x", "c": {"d": 1.25}}'
    assert sql.scalar(f"SELECT {accessor} FROM (VALUES JSON '{document}') t(j)") == expected


def test_like_regex(sql):
    path = 'lax $[*] ? (@ like_regex "^a." flag "i")'
    assert sql.scalar(f"""SELECT json_query('["ab", "AC", "ba", 1]', '{path}' WITH WRAPPER)""") == '["ab","AC"]'


@pytest.mark.parametrize(
    ("text", "template", "expected"),
    [
        ("2020-01-02", "", "2020-01-02"),
        ("2020-01-02 03:04:05.12 UTC", "", "2020-01-02 03:04:05.12 UTC"),
        ("03:04:05+01:00", "", "03:04:05+01:00"),
        ("2/1/20", '"DD/MM/RR"', "2020-01-02"),
        ("2020060 01:02 p.m. -5", '"YYYYDDD HH:MI A.M. TZH"', "2020-02-29 13:02:00 -05:00"),
        ("3723.5", '"SSSSS.FF3"', "01:02:03.500"),
        ("2021-02-30", '"YYYY-MM-DD"', None),
    ],
)
def test_datetime_method(sql, text, template, expected):
    assert sql.scalar(f"""SELECT json_value('"{text}"', 'lax $.datetime({template})')""") == expected


@pytest.mark.parametrize(
    "path",
    [
        '$ ? (@ like_regex "(?=a)")',
        '$ ? (@ like_regex "(")',
        '$ ? (@ like_regex "a" flag "q")',
        '$.datetime("HH")',
        "(" * 5000 + "1" + ")" * 5000,
        "$" + ".a" * 5000,
    ],
    ids=lambda path: path[:40],
)
def test_bad_path_is_refused_without_rows(sql, path):
    sql.error(f"SELECT json_exists('1', 'lax {path}') WHERE false", "INVALID_PATH")


def test_failing_default_falls_to_on_error(sql):
    value = "json_value('1', 'lax $.a' RETURNING integer DEFAULT 1 / x ON EMPTY DEFAULT 9 ON ERROR)"
    assert sql.rows(f"SELECT {value} FROM (VALUES 0, 1, NULL) t(x) ORDER BY x") == [(9,), (1,), (None,)]


@pytest.mark.parametrize(
    "call", ["json_format(json_parse({}))", "json_format(json_extract({}, '$'))", "json_query({}, 'lax $')"]
)
def test_depth_limit(sql, call):
    deepest = "[" * 1024 + "]" * 1024
    assert sql.scalar("SELECT " + call.format(f"'{deepest}'")) == deepest
    sql.error("SELECT " + call.format(f"'[{deepest}]'"), "INVALID_FUNCTION_ARGUMENT", containing="1024 levels")


def test_path_that_multiplies_items_is_stopped(sql):
    path = "lax $" + "[0, 0, 0, 0, 0, 0, 0, 0]" * 20
    sql.error(f"SELECT json_exists('1', '{path}')", "EXCEEDED_FUNCTION_MEMORY_LIMIT")


def test_rows_that_would_lose_their_type_are_refused(sql):
    table = "JSON_TABLE('1', 'lax $ + 0.5' COLUMNS (x varchar PATH 'lax $'))"
    sql.error(f"SELECT * FROM {table}", "NOT_SUPPORTED", containing="decimal")
