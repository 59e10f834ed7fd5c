"""Generated queries over awkward data give the same answers whether or not a SQL source runs them."""

import os
import random

import pytest
from sql_sources import KINDS, Source

from harness.pushdown_queries import Column, PushdownQueries, compare

SEED = int(os.environ.get("LAKEGATE_PUSHDOWN_SEED", "1"))
DATABASE = f"pushdown_generated_{SEED}"
TEXTS = ["a", "A", "á", "a ", "B", "", "ß", "ss", "😀", "😁", "\uffee", "a\\b", "a%", "a_b", "a!", "a\t"]
INSTANTS = ["1970-01-01 00:00:01.000", "2024-02-29 20:00:00.001", "2024-12-31 23:59:59.999"]

# Each column's declaration in MySQL and in PostgreSQL, its Trino type, and its values.
SHARED = {
    "i": ("int", "int", "integer", [-2147483648, -1, 0, 1, 2, 2147483647]),
    "j": ("int", "int", "integer", [-7, -1, 1, 2, 3]),
    "h": ("tinyint unsigned", "smallint", "smallint", [0, 1, 2, 255]),
    "b": ("bigint", "bigint", "bigint", [9007199254740992, 9007199254740993, 0, 1, -3, 2**62]),
    "u": ("bigint unsigned", "numeric(20)", "decimal(20,0)", [0, 1, 2, 2**63, 2**64 - 1]),
    "n": ("decimal(5,2)", "numeric(5,2)", "decimal(5,2)", ["-0.01", "0", "0.02", "1", "2.55", "-999.99"]),
    "m": ("decimal(38,6)", "numeric(38,6)", "decimal(38,6)", ["-0.000001", "0", "1", "9007199254740993.01", 10**31]),
    "r": ("float", "real", "real", ["1.1", "-1.5", "0", "1234567"]),
    "f": ("double", "float8", "double", ["0.1", "1.7e308", "1e300", "-1e-300", "0", "-0e0", "2"]),
    "o": ("bit(1)", "boolean", "boolean", [True, False]),
    "d": ("date", "date", "date", ["0001-01-01", "1582-10-10", "1970-01-01", "2024-02-29", "9999-12-31"]),
    "t": ("datetime(6)", "timestamp(6)", "timestamp(6)", ["1969-12-31 23:59:59.999999", "2024-02-29 00:00:00.000001"]),
    "z": ("timestamp(3) NULL", "timestamptz(3)", "timestamp(3) with time zone", INSTANTS),
    "w": ("time(3)", "time(3)", "time(3)", ["00:00:00", "12:00:00.5", "23:59:59.999"]),
    "y": ("varbinary(4)", "bytea", "varbinary", ["a", "A", "a ", "", "é"]),
    "c": ("char(3)", "char(3)", "char(3)", ["a", "A", "a b", "", "á", "a\t"]),
    "s": ("varchar(9) COLLATE utf8mb4_unicode_ci", 'varchar(9) COLLATE "en-US-x-icu"', "varchar(9)", TEXTS),
    "v": ("varchar(12) COLLATE utf8mb4_bin", "varchar(12) COLLATE any_case", "varchar(12)", TEXTS),
    "l": ("varchar(9) COLLATE latin1_swedish_ci", "citext", "varchar(9)", TEXTS[:8]),
    "x": ("text", "text", "varchar", [*TEXTS[:5], "x" * 5000 + "b", "x" * 5000 + "a"]),
    "e": ("enum('z','a','B')", "mood", "varchar(1)", ["z", "a", "B"]),
}
POSTGRESQL_ONLY = {
    "g": ("", "float8", "double", ["NaN", "Infinity", "-Infinity", "1", "-0e0", "0"]),
    "k": ("", "numeric", "number", ["NaN", "1.5", "1.50", "1e40", "-0.000001", "Infinity"]),
}


@pytest.fixture(scope="module", params=KINDS)
def source(request, stack):
    source, rng = Source.recreated(stack.get(request.param), DATABASE), random.Random(SEED)
    if not source.is_mysql:
        source.execute(
            "CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('z', 'a', 'B');"
            "CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    columns = described(source)
    declarations = ", ".join(f"{name} {column[0 if source.is_mysql else 1]}" for name, column in columns.items())
    for table, count in [("indexed", 60), ("plain", 14)]:
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, {declarations})")
        source.insert(table, [(id, *(rng.choice([*c[3], None]) for c in columns.values())) for id in range(count)])
    source.execute(";".join(f"CREATE INDEX by_{name} ON indexed ({name})" for name in columns if name != "x"))
    return source


def described(source):
    return SHARED if source.is_mysql else SHARED | POSTGRESQL_ONLY


@pytest.fixture(scope="module")
def sql(lakegate, source):
    server = lakegate({"db": source.catalog(**{"join-pushdown.strategy": "EAGER", "metadata.cache-ttl": "1h"})})
    return server.client("db", DATABASE)


LONG_RUN = pytest.param(
    SEED + 1000, int(os.environ.get("LAKEGATE_PUSHDOWN_QUERIES", "400")), marks=pytest.mark.slow, id="long"
)


@pytest.mark.parametrize(("seed", "count"), [pytest.param(SEED, 150, id="sample"), LONG_RUN])
def test_pushdown_changes_no_answer(sql, source, seed, count):
    columns = [Column(name, type, values) for name, (_, _, type, values) in described(source).items()]
    queries = PushdownQueries(seed, ["indexed", "plain"], columns)
    tally = compare(sql, queries, count, {"filter": " WHERE ", "top-N": " ORDER BY "})
    print(tally)
    assert len(tally.differences) == 0, "\n".join(sorted(tally.differences, key=len)[:20])
    assert all(tally.pushed[kind] > run / 3 for kind, run in tally.run.items()), str(tally)
