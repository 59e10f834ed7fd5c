"""Inputs on which MySQL's (M) or PostgreSQL's (P) own answer is not Trino's."""

import itertools
from dataclasses import dataclass

import pytest
from sql_sources import MYSQL_KINDS, Source

from harness.client import Client
from harness.pushdown_queries import NO_PUSHDOWN
from harness.services import PostgreSql
from harness.watch import LogTail

DATABASE = "pushdown_traps"
NUMBERS = itertools.count()
OVERFLOW = "NUMERIC_VALUE_OUT_OF_RANGE"
BAD_VALUE = "JDBC_ERROR"
LETTERS = ["a", "A", "á", "B", "a "]
LONG = "x" * 2000
LONGER = "x" * 9000
GREATEST = 2**63 - 1


def trap(name, declaration, values, *checks):
    """A check is a query over the column `x` of `{t}`, its rows or its error, and what the source must be sent."""
    return pytest.param(declaration, values, checks, id=name)


def where(condition, ids, sent=" WHERE "):
    return f"SELECT id FROM {{t}} WHERE {condition} ORDER BY id", [(id,) for id in ids], sent


def one(selected, value, sent):
    return f"SELECT {selected} FROM {{t}}", [value if isinstance(value, tuple) else (value,)], sent


def first(order, value, sent=" ORDER BY "):
    return f"SELECT x FROM {{t}} ORDER BY {order} LIMIT 1", [(value,)], sent


def fails(query, error, sent="SELECT "):
    return query, error, sent


def joined(count, sent=" JOIN "):
    return "SELECT count(*) FROM {t} a JOIN {t} b ON a.x = b.x", [(count,)], sent


LOCAL = "SELECT "
BACKSLASH = [["a\\b", "ab"], where("x LIKE '%\\b'", [0], " LIKE "), where("x NOT LIKE '%\\b'", [1], " LIKE ")]

# Each declaration is valid in both.
SHARED = [
    trap(
        "P12",
        "bigint",
        [GREATEST, 1],
        fails("SELECT sum(x) FROM {t}", OVERFLOW, "SUM("),
        fails("SELECT count(*) FROM {t} GROUP BY id < 9 HAVING sum(x) < 0", OVERFLOW, "SUM("),
        fails("SELECT sum(x) FROM {t} GROUP BY id < 9 ORDER BY 1 LIMIT 1", OVERFLOW, " ORDER BY "),
        fails("SELECT max(x + 1) FROM {t}", OVERFLOW, "MAX("),
        fails("SELECT id FROM {t} WHERE x + 1 < 0", OVERFLOW, " WHERE "),
        one("max(CASE WHEN id = 1 THEN x + 1 END)", 2, "MAX("),
        one("avg(x)", 2.0**62, "SUM("),
    ),
    trap(
        "wide sums",
        "decimal(38,2)",
        ["9" * 36 + ".99"] * 2,
        fails("SELECT sum(x) FROM {t}", OVERFLOW, "SUM("),
        one("avg(x)", "9" * 36 + ".99", "SUM("),
    ),
    trap("halves", "decimal(5,2)", ["-0.01", "-0.02"], one("avg(x), avg(-x)", ("-0.02", "0.02"), "SUM(")),
    trap(
        "infinite sums",
        "double precision",
        [1.7e308, 1.7e308, 5e-324],
        one("sum(x), sum(-x), avg(x)", ("Infinity", "-Infinity", "Infinity"), "SUM("),
        one("sum(x) FILTER (WHERE id = 2)", 5e-324, "SUM("),
    ),
    trap(
        "bound values",
        "int",
        [1, 5],
        where("x % 3 BETWEEN 2 AND 4", [1], " % 3"),
        one("max(nullif(x / 2, 2))", 0, "MAX("),
    ),
    trap("no rows", "int", [None], one("count(x), sum(x), avg(x), min(x), bool_or(x > 0)", (0, *[None] * 4), "SUM(")),
]

MYSQL = [
    trap("M1", "varchar(9) COLLATE utf8mb4_unicode_ci", LETTERS, where("x = 'a'", [0]), joined(5)),
    trap(
        "M2",
        "varchar(9) COLLATE utf8mb4_unicode_ci",
        LETTERS,
        where("x <> 'a'", [1, 2, 3, 4]),
        where("x < 'a'", [1, 3]),
        one("count(DISTINCT x)", 5, " GROUP BY "),
        one("count(DISTINCT x), min(x), max(x)", (5, "A", "á"), "COUNT(DISTINCT "),
        (
            "SELECT count(*) FROM {t} a WHERE NOT EXISTS (SELECT 1 FROM {t} b WHERE a.x = b.x AND b.id = 0)",
            [(4,)],
            "NOT EXISTS",
        ),
    ),
    trap("M3", "varchar(9) COLLATE utf8mb4_bin", ["a", "a "], where("x = 'a'", [0]), where("x <> 'a'", [1]), joined(2)),
    trap("M4", "varchar(9) CHARACTER SET latin1", ["a", "?"], where("x = '😀'", [])),
    trap("M5", "varchar(9)", *BACKSLASH),
    *(
        trap(
            f"prefixes {collation}",
            f"varchar(5) COLLATE {collation}, INDEX (x)",
            ["aB", "aa", "ac", *(f"ab{end * 3}" for end in ["", "\0", "\t", "z", "ÿ", *rare])],
            where("x LIKE 'ab%'", range(3, 8 + len(rare)), "`x` > "),
        )
        for collation, rare in [
            *((f"utf8mb4_{rules}", "\ufffd\uffff😀\U0010ffff") for rules in ["bin", "general_ci", "unicode_ci"]),
            ("utf8mb4_unicode_520_ci", "\ufffd\uffff😀"),
            ("utf8mb3_general_ci", "\uffff"),
            ("latin1_swedish_ci", ""),
        ]
    ),
    trap("prefixes", "varchar(5), INDEX (x)", ["aB", "ab\ufffd", "ab\uffff"], where("x LIKE 'ab%'", [1, 2], "`x` > ")),
    trap("Czech", "varchar(5) COLLATE utf8mb4_czech_ci, INDEX (x)", ["ch", "cz"], where("x LIKE 'c%'", [0, 1])),
    trap("M6", "int", [2, None, 1], first("x", 1), first("x DESC", 2), first("x DESC NULLS FIRST", None)),
    trap("M7", "enum('z','a')", ["z", "a"], first("x", "a"), one("min(x), max(x)", ("a", "z"), "MIN(")),
    trap("M8", "varchar(2001) COLLATE utf8mb4_bin", [LONG + "b", LONG + "a"], first("x", LONG + "a", LOCAL)),
    trap("M8 pushed", "varchar(1024)", ["😀" * 1023 + end for end in "😂😀😁"], first("x", "😀" * 1024)),
    trap(
        "M8 grouped",
        "text",
        [LONGER + end for end in "bab"],
        one("count(DISTINCT x)", 2, " GROUP BY "),
        one("count(DISTINCT x), min(x)", (2, LONGER + "a"), "COUNT(DISTINCT "),
    ),
    trap(
        "M9",
        "date NOT NULL",
        ["0000-00-00", "1999-01-01"],
        *(fails(f"SELECT {call} FROM {{t}}", BAD_VALUE, "MAX(") for call in ["count(x)", "max(x)", "max(year(x))"]),
        *(
            fails(f"SELECT count(*) FROM {{t}} WHERE {condition}", BAD_VALUE, "COUNT(*)")
            for condition in ["x IS NULL", "x IS NOT NULL", "x < DATE '2000-01-01'"]
        ),
        fails("SELECT id FROM {t} ORDER BY x LIMIT 1", BAD_VALUE, " ORDER BY "),
        fails("SELECT a.id FROM {t} a JOIN {t} b ON a.x = b.x", BAD_VALUE, " JOIN "),
        ("SELECT count(x), min(x) FROM lenient.{t}", [(1, "1999-01-01")], "MIN("),
        ("SELECT x FROM lenient.{t} ORDER BY x LIMIT 1", [("1999-01-01",)], " ORDER BY "),
        ("SELECT count(*) FROM lenient.{t} a JOIN lenient.{t} b ON a.x = b.x", [(1,)], " JOIN "),
    ),
    *(
        trap(f"M9 {kind} {bad}", kind, [*good, bad], fails("SELECT count(x) FROM {t}", BAD_VALUE, "COUNT("))
        for kind, good, bad in [
            ("date", ["1999-01-01", "2030-01-01"], "2020-00-10"),
            ("datetime", ["1999-01-01", "2030-01-01"], "2020-02-30"),
            ("timestamp", ["1999-01-01"], "0"),
            ("year", ["1999"], 0),
        ]
    ),
    trap(
        "M10",
        "timestamp",
        ["2024-01-01 00:00:00"],
        one("max(x), max(hour(x))", ("2024-01-01 00:00:00 UTC", 0), "MAX("),
        where("x = TIMESTAMP '2024-01-01 08:00:00 +08:00'", [0]),
    ),
    trap("M10 datetime", "datetime", ["2024-01-01 00:00:00"], one("max(x)", "2024-01-01 00:00:00", "MAX(")),
    trap(
        "M11",
        "bigint unsigned",
        [0, 2**64 - 1],
        one("max(x), min(x - 1)", (str(2**64 - 1), "-1"), "MIN("),
        where("x - 1 = -1", [0]),
    ),
    trap("M11 int", "int unsigned", [0], one("min(x - 1), min(-x - 1)", (-1, -1), "MIN(")),
    trap("M12", "tinyint(1)", [2, 1], one("max(x), sum(x)", (2, 3), "MAX("), where("x = 2", [0])),
    trap("M13", "float", [1.1, 2], where("x = REAL '1.1'", [0]), joined(2)),
    trap("M14", "float", [1234567], one("max(x), sum(x)", (1234567, 1234567), "MAX("), first("x", 1234567)),
    trap(
        "M15",
        "int",
        [1, 1, 2],
        one("avg(x)", 1.3333333333333333, "SUM("),
        one("round(stddev(x), 12), round(variance(x), 12)", (0.57735026919, 0.333333333333), "STDDEV_SAMP("),
    ),
    trap(
        "M16 numbers",
        "int",
        [7, -7],
        one("max(x / 2), min(x / 2), min(x % 2)", (3, -3, -1), " DIV "),
        fails("SELECT id FROM {t} WHERE x / 0 = 1", "DIVISION_BY_ZERO"),
        fails("SELECT sum(1 / (x - 7)) FROM {t}", "DIVISION_BY_ZERO"),
    ),
    trap(
        "M16 texts",
        "varchar(3)",
        ["é", "12x"],
        where("length(x) = 1", [0], "CHAR_LENGTH("),
        fails("SELECT max(CAST(x AS integer)) FROM {t} WHERE id = 1", "INVALID_CAST_ARGUMENT"),
    ),
    trap(
        "M17",
        "time",
        ["25:00:00", "01:00:00"],
        fails("SELECT min(x) FROM {t}", BAD_VALUE, "MIN("),
        fails("SELECT count(*) FROM {t} GROUP BY x", BAD_VALUE, " GROUP BY "),
    ),
    trap(
        "times",
        "time(3)",
        ["00:00:00", "23:59:59.999", None, None],
        where("x IN (TIME '23:59:59.999', TIME '00:00:00.000')", [0, 1]),
        ("SELECT count(*) FROM {t} GROUP BY x ORDER BY x", [(1,), (1,), (2,)], " GROUP BY "),
    ),
    *(
        trap(
            f"wide {kind}",
            kind,
            [f'["{"x" * 3_000_000}"]', "[]"],
            ("SELECT id, x IS NULL FROM {t} ORDER BY id DESC LIMIT 2", [(1, False), (0, False)], " ORDER BY "),
        )
        for kind in ["json", "mediumtext", "longblob"]
    ),
]

POSTGRESQL = [
    trap(
        "P1",
        'text COLLATE "en-US-x-icu"',
        ["a", "B"],
        where("x < 'a'", [1]),
        one("min(x)", "B", "MIN("),
        first("x", "B"),
    ),
    trap(
        "P2",
        "text COLLATE any_case",
        ["a", "A"],
        where("x = 'a'", [0]),
        one("count(DISTINCT x)", 2, " GROUP BY "),
        joined(2),
    ),
    trap("P3", "int", [2, None, 1], first("x DESC", 2), first("x", 1), first("x NULLS FIRST", None)),
    trap(
        "P4",
        "float8",
        ["1", "NaN"],
        where("x > 5", []),
        one("max(x), min(x), sum(x)", (1, 1, "NaN"), "MIN("),
        first("x DESC", "NaN"),
        first("x NULLS FIRST", "NaN"),
        joined(1, LOCAL),
    ),
    trap(
        "P5",
        "numeric",
        ["1.5", "1.23456", "1e40"],
        one("CAST(sum(x) AS varchar), CAST(min(x) AS varchar)", (f"1{'0' * 39}2.73456", "1.23456"), "SUM("),
    ),
    trap("P5 long sums", "numeric", ["1e150", "1e-150"], one("sum(x) = NUMBER '1e150'", True, "SUM(")),
    *(
        trap(
            f"P6 {kind}",
            kind,
            values,
            *(fails(f"SELECT {call}(x) FROM {{t}}", BAD_VALUE, f"{call}(") for call in ["COUNT", "MIN", "MAX"]),
        )
        for kind, values in [
            ("numeric(5,2)", ["NaN", "1"]),
            ("date", ["infinity", "2024-01-01"]),
            ("timestamptz", ["-infinity", "2024-01-01"]),
        ]
    ),
    trap("P7", "mood", ["z", "a"], where("x = 'nope'", []), first("x", "a"), one("max(x)", "z", "MAX(")),
    trap("P8", "char(3)", ["a"], one("max(length(x))", 3, LOCAL), ("SELECT DISTINCT x FROM {t}", [("a  ",)], "GROUP")),
    trap("P9", "text", *BACKSLASH),
    trap(
        "P10",
        "timestamptz",
        ["2024-01-01 20:00Z"],
        one("max(CAST(x AS date)), max(day(x))", ("2024-01-01", 1), "MAX("),
        where("CAST(x AS date) = DATE '2024-01-01'", [0]),
    ),
    trap("P11 greatest", "int", [None], where("greatest(1, x) IS NULL", [0], LOCAL)),
    trap(
        "P11 texts",
        "text",
        ["abc", None],
        where("concat('a', x) IS NULL", [1], " || "),
        where("substr(x, -1) = 'c'", [0], LOCAL),
        where("substr(x, 2, 1) = 'b'", [0], "SUBSTRING("),
    ),
    trap("P11 round", "float8", ["2.5"], where("round(x) = 3", [0], LOCAL)),
    trap("P11 division", "numeric(3,1)", ["2"], one("max(x / 3.0)", "0.666667", LOCAL)),
    trap(
        "P13",
        "time",
        ["24:00:00", "23:59:59.999999"],
        one("max(x), count(DISTINCT x)", ("23:59:59.999999", 1), "MAX("),
        joined(4),
    ),
    trap("year 0", "date", ["0001-06-01 BC", "0002-06-01 BC"], one("max(year(x)), min(year(x))", (0, -1), "EXTRACT(")),
]


@dataclass
class Bench:
    source: Source
    sql: Client

    def check(self, declaration, values, checks):
        name = f"trap{next(NUMBERS)}x"
        with self.source.service.connect(DATABASE) as connection:
            cursor = connection.cursor()
            cursor.execute("SET sql_mode = 'ALLOW_INVALID_DATES'" if self.source.is_mysql else "SELECT 1")
            cursor.execute(f"CREATE TABLE {name} (id int, x {declaration})")
            cursor.executemany(f"INSERT INTO {name} VALUES (%s, %s)", list(enumerate(values)))
        for template, expected, sent in checks:
            query = template.replace("{t}", f"{DATABASE}.{name}")
            log = LogTail(self.source.service.statement_log)
            self.expect(query, expected)
            assert any(sent in line for line in log.wait_for(f".{self.source.quote(name)}")), query
            self.expect(f"WITH SESSION {NO_PUSHDOWN} {query}", expected)

    def expect(self, query, expected):
        if isinstance(expected, str):
            self.sql.error(query, expected)
        else:
            assert self.sql.rows(query) == expected, query


def bench(lakegate, source):
    eager = {"join-pushdown.strategy": "EAGER"}
    catalogs = {"db": source.catalog(**eager)}
    if source.is_mysql:
        catalogs["lenient"] = source.catalog("?zeroDateTimeBehavior=CONVERT_TO_NULL", **eager)
    return Bench(source, lakegate(catalogs).client("db", legacy_primitive_types=True, timezone="Asia/Shanghai"))


@pytest.fixture(scope="module", params=MYSQL_KINDS)
def on_mysql(request, lakegate, stack):
    return bench(lakegate, Source.recreated(stack.get(request.param), DATABASE))


@pytest.fixture(scope="module")
def on_postgresql(lakegate, stack):
    source = Source.recreated(stack.get(PostgreSql), DATABASE)
    source.execute(
        f"ALTER DATABASE {DATABASE} SET timezone = 'Asia/Shanghai'; CREATE TYPE mood AS ENUM ('z', 'a');"
        "CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    )
    return bench(lakegate, source)


@pytest.mark.parametrize(("declaration", "values", "checks"), MYSQL + SHARED)
def test_mysql(on_mysql, declaration, values, checks):
    on_mysql.check(declaration, values, checks)


@pytest.mark.parametrize(("declaration", "values", "checks"), POSTGRESQL + SHARED)
def test_postgresql(on_postgresql, declaration, values, checks):
    on_postgresql.check(declaration, values, checks)
