"""Each level of pruning is shown by destroying what it must skip, and checked against a plain filter."""

import io
import math
import random
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from iceberg_shared import keep_only, only_local
from pyiceberg import transforms

from harness.client import Client
from harness.lake import add_file, append, data_files, parquet, with_field_ids

NO_BOUNDS = {"write.metadata.metrics.default": "none"}


def test_manifests_are_pruned(lake, sql):
    table = lake.create("manifests", pa.schema({"n": pa.int64(), "day": pa.date32()}))
    with table.update_spec() as spec:
        spec.add_field("day", transforms.MonthTransform())
    append(table, n=[1], day=[date(2024, 1, 31)])
    [january] = table.current_snapshot().manifests(table.io)
    append(table, n=[2], day=[date(2024, 2, 1)])
    table.io.delete(january.manifest_path)
    query = "SELECT n FROM manifests WHERE day > DATE '2024-01-31'"
    assert sql.rows(query) == [(2,)]
    assert "prunes by partition: month(day)" in sql.explain(query)
    sql.error("SELECT n FROM manifests", "ICEBERG_FILESYSTEM_ERROR", january.manifest_path)


MIDNIGHT = datetime(2024, 1, 1)
TICK = timedelta(microseconds=1)
MOMENTS = [MIDNIGHT - TICK, MIDNIGHT, datetime(2025, 1, 1), None]
INSTANTS = [moment and moment.replace(tzinfo=UTC) for moment in MOMENTS]
DAYS = [moment and moment.date() for moment in MOMENTS]
EARLY = [datetime(1968, 12, 31, 23, 59, 59), datetime(1969, 1, 1), datetime(1971, 1, 1), None]
PRICES = [Decimal("-0.01"), Decimal("1.28"), Decimal("99.99"), None]
IN_2024 = "x > TIMESTAMP '2023-12-31 23:59:59.999999' AND x < TIMESTAMP '2025-01-01 00:00:00'"

# In each, only the second row passes.
PARTITIONS = {
    "identity": ("identity", ["a", "b", "c", None], "x > 'a' AND x < 'c'"),
    "year": ("year", MOMENTS, IN_2024),
    "month": ("month", MOMENTS, IN_2024),
    "day": ("day", MOMENTS, IN_2024),
    "hour": ("hour", MOMENTS, IN_2024),
    "day_of_moment": ("day", MOMENTS, "date(x) = DATE '2024-01-01'"),
    "year_of_moment": ("month", MOMENTS, "year(x) = 2024"),
    "truncated_moment": ("hour", MOMENTS, "date_trunc('month', x) BETWEEN DATE '2023-12-15' AND DATE '2024-12-15'"),
    "year_of_instant": (
        "day",
        [INSTANTS[1] - timedelta(2), INSTANTS[1], INSTANTS[2] + timedelta(2), None],
        "year(x) = 2024",
    ),
    "moment_as_instant": ("day", MOMENTS, "x = CAST(TIMESTAMP '2024-01-01 00:00:00' AS timestamp with time zone)"),
    "zoned_day": ("day", INSTANTS, "x = TIMESTAMP '2023-12-31 19:00:00 America/New_York'"),
    "date_year": ("year", DAYS, "x BETWEEN DATE '2024-01-01' AND DATE '2024-12-31'"),
    "early_month": ("month", EARLY, "x = TIMESTAMP '1969-01-01 00:00:00'"),
    "truncate": ("truncate[10]", [-11, -10, 0, None], "x > -11 AND x < 0"),
    "truncate_decimal": ("truncate[50]", PRICES, "x BETWEEN 0 AND 2"),
    "truncate_text": ("truncate[2]", ["éa1", "éb1", "éc1", None], "x >= 'éb0' AND x <= 'éb9'"),
    "bucket": ("bucket[64]", [1, 2, 3, None], "x IN (2, 1000)"),
    "bucket_text": ("bucket[64]", ["a", "é", "c", None], "x = 'é'"),
    "bucket_decimal": ("bucket[64]", PRICES, "x = 1.28"),
    "bucket_date": ("bucket[64]", DAYS, "x = DATE '2024-01-01'"),
    "bucket_instant": ("bucket[64]", INSTANTS, "x = TIMESTAMP '2024-01-01 01:00:00 +01:00'"),
    "bucket_bytes": ("bucket[64]", [b"a", b"\xff", b"c", None], "x = X'ff'"),
    "bucket_moment": ("bucket[64]", MOMENTS, "x = TIMESTAMP '2024-01-01 00:00:00'"),
    "truncate_bytes": ("truncate[1]", [b"a1", b"\xff1", b"c1", None], "x > X'f0'"),
    "bucket_null": ("bucket[64]", [1, None, 2, 3], "x IS NULL"),
}


@only_local
@pytest.mark.parametrize("name", PARTITIONS)
def test_partitions_are_pruned(lake, sql, name):
    transform, values, test = PARTITIONS[name]
    rows = pa.table({"n": range(4), "x": values})
    table = lake.create(f"by_{name}", rows.schema, properties=NO_BOUNDS)
    with table.update_spec() as spec:
        spec.add_field("x", transforms.parse_transform(transform))
    table.append(rows)
    assert sql.rows(f"SELECT n FROM by_{name} WHERE NOT ({test}) OR ({test}) IS NULL ORDER BY n") == [(0,), (2,), (3,)]
    keep_only(table, [1])
    assert sql.rows(f"SELECT n FROM by_{name} WHERE {test}") == [(1,)]
    sql.error(f"SELECT n FROM by_{name}", "ICEBERG_CANNOT_OPEN_SPLIT")


def test_files_are_pruned_by_bounds(lake, sql):
    long = "a" * 40
    table = lake.create_with("bounds", n=[1, 2], s=["A", "B"], x=[1.0, 2.0])
    append(table, n=[3, 4], s=[f"{long}1", None], x=[math.nan, 5.0])
    append(table, n=[5], s=["é"], x=[9.0])
    keep_only(table, [3])
    for test in ["n IN (3, 7)", f"s = '{long}1'", "s IS NOT NULL AND n BETWEEN 3 AND 4"]:
        assert sql.rows(f"SELECT n FROM bounds WHERE {test}") == [(3,)]
    for test in ["s IS NULL", "x > 2 AND x < 9"]:
        assert sql.rows(f"SELECT n FROM bounds WHERE {test}") == [(4,)]
    assert sql.scalar("SELECT count(*) FROM bounds") == 5
    sql.error("SELECT n FROM bounds", "ICEBERG_CANNOT_OPEN_SPLIT")


@only_local
def test_bounds_leave_out_nan_and_signs_of_zero(lake, sql):
    table = lake.create_with("floats", n=[1, 2], x=[5.0, math.nan])
    append(table, n=[3], x=[-0.0])
    expected = {"x <> 5": [2, 3], "x >= 5": [1], "NOT (x < 9)": [2], "x = 0": [3], "x IS NOT NULL": [1, 2, 3]}
    for test, rows in expected.items():
        assert [n for (n,) in sql.rows(f"SELECT n FROM floats WHERE {test} ORDER BY n")] == rows, test


def numbered(count):
    return pa.table({"n": range(count), "s": [f"é{n:07}" for n in range(count)], "twice": range(0, 2 * count, 2)})


def destroy(content, start, length):
    return content[:start] + b"\xff" * length + content[start + length :]


def chunks(content):
    """Each column chunk's row group, column, start and length."""
    footer = pq.read_metadata(io.BytesIO(content))
    for group in range(footer.num_row_groups):
        for column in range(footer.num_columns):
            chunk = footer.row_group(group).column(column)
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            yield group, chunk.path_in_schema, start, chunk.total_compressed_size


def test_row_groups_are_pruned(lake, sql):
    rows = numbered(60_000)
    table = lake.create("row_groups", rows.schema)
    content = parquet(with_field_ids(table, rows), row_group_size=20_000)
    for group, _, start, length in chunks(content):
        content = content if group == 1 else destroy(content, start, length)
    add_file(table, content, len(rows))
    assert sql.rows("SELECT s FROM row_groups WHERE n IN (20000, 39999) ORDER BY n") == [("é0020000",), ("é0039999",)]
    assert sql.scalar("SELECT n FROM row_groups WHERE s = 'é0025000'") == 25_000
    # The bounds alone show that every row of the first group passes.
    assert sql.scalar("SELECT count(*) FROM row_groups WHERE n < 20005") == 20_005
    sql.error("SELECT s FROM row_groups WHERE n = 19999", "ICEBERG_BAD_DATA")


def test_pages_are_pruned(lake, sql):
    rows = numbered(400_000)
    table = lake.create("pages", rows.schema)
    layout = {"write_page_index": True, "use_dictionary": False, "compression": "none", "data_page_size": 8192}
    content = parquet(with_field_ids(table, rows), **layout)
    for _, _, start, length in chunks(content):
        content = destroy(destroy(content, start, length // 4), start + length // 2, length // 4)
    add_file(table, content, len(rows))
    query = "SELECT n, s, twice FROM pages WHERE n IN (150000, 399999) ORDER BY n"
    assert sql.rows(query) == [(150_000, "é0150000", 300_000), (399_999, "é0399999", 799_998)]
    assert sql.scalar("SELECT sum(twice - n) FROM pages WHERE s >= 'é0399998'") == 799_997
    sql.error("SELECT s FROM pages WHERE n = 5", "ICEBERG_BAD_DATA")


def test_only_the_needed_fields_of_rows_are_read(lake, sql):
    points = [None if n % 100 == 1 else {"a": n, "inner": {"b": 2 * n, "c": "x"}, "unread": n} for n in range(3000)]
    rows = pa.table({"s": points})
    table = lake.create("fields", rows.schema)
    with table.transaction() as transaction:
        transaction.set_properties({"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()})
    content = parquet(rows, row_group_size=1000)
    for group, column, start, length in chunks(content):
        content = content if group == 2 and column in ("s.a", "s.inner.b") else destroy(content, start, length)
    add_file(table, content, len(rows))
    assert sql.rows('SELECT s.a FROM fields WHERE s."inner".b > 5996') == [(2999,)]
    renamed = 'SELECT s."inner" AS i, s AS whole FROM fields'
    joined = f"SELECT count(*), max(whole.a) FROM ({renamed}) JOIN (VALUES 4002, 4004) v(x) ON i.b = x WHERE i.b > 3999"
    assert sql.rows(joined) == [(1, 2002)]
    sql.error("SELECT s.unread FROM fields WHERE s.a > 2500", "ICEBERG_BAD_DATA")


def test_fields_of_rows_prune_partitions(lake, sql):
    table = lake.create_with("by_field", n=[1, 2], s=[{"a": 1, "kind": "x"}, None])
    append(table, n=[3], s=[{"a": 7, "kind": "y"}])
    assert sql.rows("SELECT n FROM by_field WHERE s.a IS NULL") == [(2,)]
    union = "SELECT s.a, s FROM by_field UNION ALL SELECT r.a, r FROM (SELECT s AS r FROM by_field LIMIT 9)"
    assert sql.rows(f"SELECT DISTINCT * FROM ({union}) ORDER BY 1") == [(1, (1, "x")), (7, (7, "y")), (None, None)]
    with table.update_spec() as spec:
        spec.add_field("s.kind", transforms.IdentityTransform(), "kind")
    append(table, n=[4, 5], s=[{"a": 1, "kind": "x"}, {"a": 2, "kind": "y"}])
    keep_only(table, [1, 3, 5])
    query = "SELECT n, s.a FROM by_field WHERE s.kind = 'y' ORDER BY n"
    assert sql.rows(query) == [(3, 7), (5, 2)]
    assert "prunes by partition: identity(s.kind)" in sql.explain(query)


@only_local
def test_reading_fields_alone_changes_no_answer(lake, sql):
    inner = [{"b": 1, "list": [1, 2]}, None, {"b": None, "list": None}]
    lake.create_with(
        "r", n=[1, 2, 3, 4], s=[*({"a": a, "i": i} for a, i in zip([2, 2, None], inner, strict=True)), None]
    )
    whole_rows = Client(
        sql.port, "iceberg", lake.namespace, session_properties={"allow_pushdown_into_connectors": "false"}
    )
    for query in [
        "SELECT x.n, y.s.a, y.s.i.b, y.s.i IS NULL FROM r x LEFT JOIN r y ON x.n = y.s.a",
        "SELECT x.s.a, y.s.a FROM r x FULL JOIN r y ON x.s.i.b = y.n",
        "SELECT n, s.i.b FROM r x WHERE EXISTS (SELECT 1 FROM r WHERE s.a = x.n) OR s.a NOT IN (SELECT s.i.b FROM r)",
        "SELECT n, (SELECT count(y.s.a) FROM r y WHERE y.s.a > x.s.i.b) FROM r x",
        "SELECT s.a, e, sum(s.i.b) OVER (PARTITION BY s.a) FROM r LEFT JOIN UNNEST(s.i.list) u(e) ON true",
        "SELECT s.a, count(s.i.b), arbitrary(s).a FROM r GROUP BY s.a",
        "SELECT s.a FROM (SELECT s FROM r GROUP BY ROLLUP (s))",
        "SELECT t.b, transform(t.list, e -> e + t.b) FROM (SELECT s.i AS t FROM r ORDER BY s.a, n LIMIT 2)",
        "SELECT s.a FROM (SELECT s FROM r WHERE s.a > 1 EXCEPT SELECT s FROM r WHERE s.i.b = 1)",
        "SELECT * FROM (SELECT * FROM r WHERE s.a = 2) MATCH_RECOGNIZE (ORDER BY n ALL ROWS PER MATCH PATTERN (X Y) "
        "DEFINE Y AS n > PREV(n))",
    ]:
        assert sorted(sql.rows(query), key=repr) == sorted(whole_rows.rows(query), key=repr) != [], query


def test_hidden_columns_describe_and_prune_files(lake, sql):
    table = lake.create("hidden", pa.schema({"n": pa.int64(), "kind": pa.string(), "at": pa.timestamp("us")}))
    with table.update_spec() as spec:
        spec.add_identity("kind").add_field("at", transforms.HourTransform())
    append(table, n=[1, 2], kind=["a/b c", None], at=[MIDNIGHT - TICK, None])
    paths = {file.partition[0]: file.file_path for file in data_files(table)}
    assert sql.query("SELECT * FROM hidden").columns == [("n", "bigint"), ("kind", "varchar"), ("at", "timestamp(6)")]
    assert sql.rows('SELECT "$path", "$partition" FROM hidden ORDER BY n') == [
        (paths["a/b c"], "kind=a%2Fb+c/at_hour=2023-12-31-23"),
        (paths[None], "kind=null/at_hour=null"),
    ]
    recent = """SELECT count(*) FROM hidden WHERE "$file_modified_time" > now() - INTERVAL '1' HOUR"""
    assert (sql.scalar(recent), sql.scalar(recent.replace("-", "+"))) == (2, 0)
    keep_only(table, [2])
    assert sql.rows(f"""SELECT n FROM hidden WHERE "$path" = '{paths[None]}'""") == [(2,)]
    assert sql.rows("""SELECT n FROM hidden WHERE "$partition" = 'kind=null/at_hour=null'""") == [(2,)]


@only_local
def test_aggregates_come_from_manifests_when_exact(lake, sql):
    long = "a" * 40
    columns = {"n": [1, 5, None], "x": [1.5, math.nan, None], "s": [f"{long}1", f"{long}2", None], "at": MOMENTS[:3]}
    table = lake.create("totals", pa.table(columns).schema)
    with table.update_spec() as spec:
        spec.add_field("at", transforms.DayTransform())
    append(table, **columns)
    append(table, n=[7, 8], x=[2.5, math.nan], s=["a", "a"], at=[MIDNIGHT, MIDNIGHT + TICK])
    inexact = "SELECT max(s), min(x), max(x), count(*) FILTER (WHERE n > 1) FROM totals"
    assert sql.rows(inexact) == [(f"{long}2", 1.5, 2.5, 3)]
    assert sql.rows("SELECT count(*), min(n) FROM totals WHERE n > 7") == [(1, 8)]
    keep_only(table, [])
    query = "SELECT count(*), count(s), min(n), max(n), max(at) FROM totals"
    assert sql.rows(query) == [(5, 4, 1, 8, MOMENTS[2])]
    assert sql.rows(f"{query} WHERE {IN_2024.replace('x', 'at')}") == [(3, 3, 5, 8, MIDNIGHT + TICK)]
    assert sql.rows(f"{query} WHERE n > 100") == [(0, 0, None, None, None)]
    assert "from the manifests of 4 files" in sql.explain(query)


@only_local
def test_a_warm_query_reads_no_metadata_file(lake, sql):
    table = lake.create_with("warm", n=[1, 2])
    assert sql.rows("SELECT n FROM warm WHERE n = 2") == [(2,)]
    for file in Path(table.location().removeprefix("file://"), "metadata").iterdir():
        file.unlink()
    assert sql.rows("SELECT n FROM warm WHERE n = 1") == [(1,)]


def test_columns_are_decoded_only_for_rows_that_pass(lake, sql):
    rows = numbered(30_000)
    table = lake.create("late", rows.schema)
    content = parquet(with_field_ids(table, rows), row_group_size=10_000)
    for group, column, start, length in chunks(content):
        content = content if group == 2 or column == "n" else destroy(content, start, length)
    add_file(table, content, len(rows))
    assert sql.rows("SELECT s FROM late WHERE n % 25000 = 24999 AND twice % 2 = 0") == [("é0024999",)]
    sql.error("SELECT s FROM late WHERE n % 25000 = 1", "ICEBERG_BAD_DATA")


def test_a_filter_guards_those_after_it(lake, sql):
    lake.create_with("guarded", x=[0, 2, 20], y=[1, 0, 1])
    assert sql.rows("SELECT x FROM guarded WHERE x <> 0 AND 10 / x > 1") == [(2,)]
    assert sql.rows("SELECT x FROM guarded WHERE y <> 0 AND x / y > 1") == [(20,)]
    sql.error("SELECT x FROM guarded WHERE x / y > 1", "DIVISION_BY_ZERO")


def test_random_filters_agree_with_duckdb(lake, sql):
    chance = random.Random(2)
    count = 200_000

    def sometimes(value):
        return None if chance.random() < 0.1 else value

    rows = pa.table(
        {
            "n": range(count),
            "run": [None if n // 3000 % 7 == 0 else n // 3000 for n in range(count)],
            "any": [sometimes(chance.randrange(1000)) for _ in range(count)],
            "word": [sometimes(f"a rather long word {chance.randrange(50)}") for _ in range(count)],
            "list": [sometimes([n] * (n % 3)) for n in range(count)],
        }
    )
    table = lake.create("mixed", rows.schema)
    with table.transaction() as transaction:
        transaction.set_properties({"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()})
    add_file(table, parquet(rows[:30_000], row_group_size=7000), 30_000)
    add_file(table, parquet(rows[30_000:], write_page_index=True, data_page_size=2000), count - 30_000)

    def test():
        n, run, small = chance.randrange(count), chance.randrange(66), chance.randrange(1000)
        tests = [f"n < {n}", f"n >= {n}", f"n % 997 = {small}", "n % 9000 < 500", f"run <> {run}", "run IS NULL"]
        tests += [f"run IN ({run}, 20, 60)", f'"any" > {small}', f'"any" = {small}', '"any" < run', "word LIKE '%7'"]
        return chance.choice([*tests, "word IS NOT NULL", f"run > {run}"])

    peer = duckdb.connect()
    peer.register("mixed", rows)
    for _ in range(30):
        sums = ["sum(n)", "sum(n * run)", 'sum(n * "any")', "sum(n * length(word))", "count(list)"]
        outputs = ", ".join(["count(*)", *chance.sample(sums, chance.randrange(4))])
        query = f"SELECT {outputs} FROM mixed WHERE {' AND '.join(test() for _ in range(chance.randint(1, 4)))}"
        assert sql.rows(query) == peer.execute(query).fetchall(), query
    query = 'SELECT n, list FROM mixed WHERE "any" = 7 ORDER BY n'
    assert sql.rows(query) == peer.execute(query).fetchall()


def test_large_row_group_and_many_small_files(lake, sql):
    rows = numbered(700_000)
    table = lake.create("sizes", rows.schema)
    add_file(table, parquet(with_field_ids(table, rows), compression="none"), len(rows))
    with table.update_spec() as spec:
        spec.add_field("n", transforms.TruncateTransform(10))
    table.append(rows[:400])
    query = "SELECT count(*), sum(n), sum(CAST(substr(s, 2) AS bigint)), sum(twice) / 2 FROM sizes"
    total = sum(range(700_000)) + sum(range(400))
    assert sql.rows(query) == [(700_400, total, total, total)]
    assert len(sql.rows("SELECT * FROM sizes LIMIT 25")) == 25


@only_local
def test_statistics_decide_which_side_of_a_join_is_built(lake, sql):
    lake.create_with("many", n=range(10_000))
    lake.create_with("few", n=range(100))

    def order(query):
        return re.findall(r"pruning\.(many|few)", sql.explain(query))

    assert order("SELECT * FROM few, many WHERE few.n = many.n") == ["many", "few"]
    assert order("SELECT * FROM many, few WHERE few.n = many.n") == ["many", "few"]
    assert order("SELECT * FROM many, few WHERE few.n = many.n % 7 AND many.n < 5") == ["few", "many"]
