"""What INSERT, CREATE TABLE AS, DELETE, UPDATE and MERGE mean. Under `--all`, Trino passes the same tests."""

import itertools
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import pytest

from harness.client import Client

MULTIPLE_MATCHES = "MERGE_TARGET_ROW_MULTIPLE_MATCHES"
OLD = [(1, "a"), (2, "b"), (3, None)]
NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=["lakegate", pytest.param("trino", marks=pytest.mark.slow)])
def sql(request):
    if request.param == "lakegate":
        client = request.getfixturevalue("server").client("lake", "modifications")
        client.rows("CREATE SCHEMA modifications")
        return client
    trino, catalog, minio = map(request.getfixturevalue, ["trino", "iceberg_rest", "minio"])
    catalog.recreate_namespace(minio, "modifications")
    trino.client().rows("DROP CATALOG IF EXISTS modified")
    trino.add_catalog("modified", catalog.catalog(minio))
    return Client(trino.port, "modified", "modifications")


@pytest.fixture
def t(sql):
    name = f"t{next(NUMBERS)}"
    assert sql.scalar(f"CREATE TABLE {name} (k, v) AS VALUES (1, 'a'), (2, 'b'), (3, NULL)") == 3
    return name


def holds(sql, table, rows):
    assert Counter(sql.rows(f"SELECT * FROM {table}")) == Counter(rows)


# A statement about the table `{t}`, its count, and the rows that it leaves.
CHANGES = [
    ("INSERT INTO {t} (V, k) VALUES ('d', 4)", 1, [*OLD, (4, "d")]),
    ("INSERT INTO {t} (v) (SELECT 'd' UNION SELECT NULL)", 2, [*OLD, (None, "d"), (None, None)]),
    ("INSERT INTO {t} (k) VALUES 4.5, -4.5, DECIMAL '6'", 3, [*OLD, (5, None), (-5, None), (6, None)]),
    ("INSERT INTO {t} SELECT k + (SELECT count(*) FROM {t}), v FROM {t} ORDER BY k LIMIT 1", 1, [*OLD, (4, "a")]),
    ("INSERT INTO {t} WITH FUNCTION f(x int) RETURNS int RETURN x + 1 SELECT f(3), 'd'", 1, [*OLD, (4, "d")]),
    ("INSERT INTO {t} SELECT * FROM {t} WHERE false", 0, OLD),
    ("DELETE FROM {t}", 3, []),
    ("DELETE FROM {t} WHERE v <> 'a'", 1, [OLD[0], OLD[2]]),
    ("DELETE FROM {t} WHERE NULL", 0, OLD),
    ("DELETE FROM {t} WHERE v NOT IN (SELECT v FROM {t} WHERE k > 1)", 0, OLD),
    ("DELETE FROM {t} WHERE k < (SELECT max(k) FROM {t})", 2, OLD[2:]),
    ("DELETE FROM {t} WHERE EXISTS (SELECT 1 FROM {t} o WHERE o.k > {t}.k) OR v = 'z'", 2, OLD[2:]),
    ("DELETE FROM {t} WHERE k = 1 AND \"$path\" LIKE '%.parquet'", 1, OLD[1:]),
    ("UPDATE {t} SET k = k + 1, v = CAST(k AS varchar)", 3, [(2, "1"), (3, "2"), (4, "3")]),
    ("UPDATE {t} SET k = 6 / (k - 1) WHERE k > 1", 2, [(1, "a"), (6, "b"), (3, None)]),
    (
        "UPDATE {t} SET k = 7.5, v = NULL WHERE k IN (SELECT regionkey * 2 FROM tpch.tiny.region)",
        1,
        [*OLD[::2], (8, None)],
    ),
    ("UPDATE {t} SET v = (SELECT max(o.v) FROM {t} o WHERE o.k = {t}.k - 1)", 3, [(1, None), (2, "a"), (3, "b")]),
    (
        """MERGE INTO {t} AS old USING (VALUES (1, 'x'), (2, 'y'), (3, 'z'), (4, 'p'), (5, 'q'), (6, 'r')) new (k, v)
        ON old.k = new.k
        WHEN NOT MATCHED AND new.k = 4 THEN INSERT (k) VALUES (new.k)
        WHEN MATCHED AND old.v = 'a' THEN DELETE
        WHEN MATCHED AND old.v <> '' THEN UPDATE SET v = old.v || new.v
        WHEN MATCHED AND old.k < 3 THEN UPDATE SET k = 0
        WHEN NOT MATCHED AND new.k < 6 THEN INSERT VALUES (-new.k, new.v)""",
        4,
        [(2, "by"), (3, None), (4, None), (-5, "q")],
    ),
    (
        """MERGE INTO {t} USING (VALUES (1, 0), (2, 2), (4, 1)) s (n, d) ON k = n
        WHEN MATCHED AND d = 0 THEN DELETE
        WHEN MATCHED AND 2 / d = 1 THEN UPDATE SET k = 10 / d
        WHEN NOT MATCHED THEN INSERT VALUES (8 / (n - 2), v)""",
        3,
        [(5, "b"), (3, None), (4, None)],
    ),
    (
        """MERGE INTO {t} USING (VALUES 1, 2, NULL) s (n) ON k = n AND k > 1 AND n < 9
        WHEN MATCHED THEN UPDATE SET v = 'x' WHEN NOT MATCHED THEN INSERT VALUES (n, 'y')""",
        3,
        [(1, "a"), (2, "x"), (3, None), (1, "y"), (None, "y")],
    ),
    (
        """MERGE INTO {t} a USING {t} b JOIN tpch.tiny.region r ON b.k = r.regionkey ON a.k = b.k + 1
        WHEN MATCHED AND a.k IN (SELECT 2) THEN UPDATE SET v = r.name
        WHEN NOT MATCHED THEN INSERT VALUES ((SELECT count(*) FROM {t} c WHERE c.k <= b.k), 'n')""",
        2,
        [(1, "a"), (2, "AMERICA"), (3, None), (3, "n")],
    ),
    ("MERGE INTO {t} USING (VALUES 1) s (n) ON k > n WHEN MATCHED THEN DELETE", 2, OLD[:1]),
    (
        "MERGE INTO {t} USING (VALUES 1, 4, 4) s (n) ON k = n WHEN NOT MATCHED THEN INSERT (k) VALUES (n)",
        2,
        [*OLD, *[(4, None)] * 2],
    ),
    # A row may match twice, if each match reaches another clause, or one of them none.
    ("MERGE INTO {t} USING (VALUES 1, 2) s (n) ON k = 1 WHEN MATCHED AND n = 1 THEN DELETE", 1, OLD[1:]),
    (
        """MERGE INTO {t} USING (VALUES 1, 2) s (n) ON k = 1
        WHEN MATCHED AND n = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET v = 'x'""",
        2,
        [(1, "x"), *OLD[1:]],
    ),
    ("CREATE OR REPLACE TABLE {t} AS SELECT k * 2 AS n FROM {t} WHERE k < 3", 2, [(2,), (4,)]),
    ("CREATE OR REPLACE TABLE {t} AS SELECT k / 0 AS n FROM {t} WITH NO DATA", 0, []),
    ("CREATE TABLE IF NOT EXISTS {t} AS SELECT nothing", 0, OLD),
]


@pytest.mark.parametrize(("statement", "count", "rows"), CHANGES)
def test_change(sql, t, statement, count, rows):
    result = sql.query(statement.format(t=t))
    assert (result.columns, result.rows) == ([("rows", "bigint")], [(count,)])
    holds(sql, t, rows)


REFUSALS = {
    "INSERT INTO {t} VALUES 1": "TYPE_MISMATCH",
    "INSERT INTO {t} VALUES ('1', 'a')": "TYPE_MISMATCH",
    "INSERT INTO {t} (k, K) VALUES (1, 2)": "DUPLICATE_COLUMN_NAME",
    "INSERT INTO {t} (\"$path\") VALUES 'a'": "COLUMN_NOT_FOUND",
    "INSERT INTO {t} (k) VALUES 1, 3000000000": "NUMERIC_VALUE_OUT_OF_RANGE",
    "INSERT INTO {t} SELECT 1 / (orderkey - 60000), comment FROM tpch.tiny.orders": "DIVISION_BY_ZERO",
    "INSERT INTO {t} FOR VERSION AS OF 1 VALUES (1, 'a')": "SYNTAX_ERROR",
    "INSERT INTO {t} WITH SESSION query_max_run_time = '1h' SELECT 1, 'a'": "SYNTAX_ERROR",
    "INSERT INTO nowhere.nowhere.t VALUES 1": "TABLE_NOT_FOUND",
    "INSERT INTO tpch.tiny.region SELECT * FROM tpch.tiny.region": "NOT_SUPPORTED",
    "DELETE FROM nowhere.t": "TABLE_NOT_FOUND",
    "DELETE FROM tpch.tiny.region": "NOT_SUPPORTED",
    'DELETE FROM "{t}$snapshots"': "NOT_SUPPORTED",
    "DELETE FROM {t} WHERE k": "TYPE_MISMATCH",
    "DELETE FROM {t} WHERE count(*) > 1": "EXPRESSION_NOT_SCALAR",
    "UPDATE {t} SET nothing = 1": "COLUMN_NOT_FOUND",
    "UPDATE {t} SET k = 'a'": "TYPE_MISMATCH",
    "UPDATE {t} SET k = (SELECT k FROM {t})": "SUBQUERY_MULTIPLE_ROWS",
    "MERGE INTO {t} USING (VALUES 1) s (k) ON k = 1 WHEN MATCHED THEN DELETE": "AMBIGUOUS_NAME",
    "MERGE INTO {t} a USING (VALUES 1) s (n) ON {t}.k = n WHEN MATCHED THEN DELETE": "COLUMN_NOT_FOUND",
    "MERGE INTO {t} USING (VALUES 1) s (n) ON n WHEN MATCHED THEN DELETE": "TYPE_MISMATCH",
    "MERGE INTO {t} USING (VALUES 1) s (n) ON k = n WHEN MATCHED THEN UPDATE SET v = n": "TYPE_MISMATCH",
    "MERGE INTO {t} USING (VALUES 1) s (n) ON k = n WHEN MATCHED THEN UPDATE SET k = 1, k = 2": "DUPLICATE_COLUMN_NAME",
    "MERGE INTO {t} USING (VALUES 1, 1) s (n) ON k = n WHEN MATCHED THEN DELETE": MULTIPLE_MATCHES,
    "MERGE INTO {t} USING (VALUES 1, 1) s (n) ON k = n WHEN NOT MATCHED THEN INSERT (k) VALUES (n)": MULTIPLE_MATCHES,
    "CREATE TABLE {t} AS SELECT 1 a": "TABLE_ALREADY_EXISTS",
    "CREATE TABLE {t} (a int)": "TABLE_ALREADY_EXISTS",
    "CREATE TABLE {t}_view AS SELECT 1 a": "TABLE_ALREADY_EXISTS",
    "CREATE TABLE nowhere.nowhere.t AS SELECT 1 a": "CATALOG_NOT_FOUND",
    "CREATE OR REPLACE TABLE {t} AS SELECT 1": "MISSING_COLUMN_NAME",
    "CREATE OR REPLACE TABLE {t} AS SELECT 1 a, 2 a": "DUPLICATE_COLUMN_NAME",
    "CREATE OR REPLACE TABLE {t} (a, A) AS SELECT 1, 2": "DUPLICATE_COLUMN_NAME",
    "CREATE OR REPLACE TABLE {t} (a) AS SELECT 1, 2": "MISMATCHED_COLUMN_ALIASES",
    "CREATE OR REPLACE TABLE {t} AS SELECT NULL a": "COLUMN_TYPE_UNKNOWN",
    "CREATE OR REPLACE TABLE {t} AS SELECT 1 / (k - 3) a FROM {t}": "DIVISION_BY_ZERO",
    "INSERT INTO {t}_view VALUES (1, 'a')": "NOT_SUPPORTED",
    "DELETE FROM {t}_view": "NOT_SUPPORTED",
    "UPDATE {t}_view SET k = 1": "NOT_SUPPORTED",
    "MERGE INTO {t}_view USING (VALUES 1) s (n) ON k = n WHEN MATCHED THEN DELETE": "NOT_SUPPORTED",
    "ANALYZE {t}_view": "NOT_SUPPORTED",
    "ANALYZE {t} WITH (nothing = 1)": "INVALID_ANALYZE_PROPERTY",
    "ALTER TABLE {t}_view EXECUTE optimize": "NOT_SUPPORTED",
    "ALTER TABLE {t} EXECUTE nothing": "PROCEDURE_NOT_FOUND",
    "ALTER TABLE {t} EXECUTE expire_snapshots WHERE k = 1": "NOT_SUPPORTED",
}


def test_refusals_change_nothing(sql, t):
    sql.rows(f"CREATE VIEW {t}_view AS TABLE {t}")
    assert {statement: sql.error(statement.format(t=t)).error_name for statement in REFUSALS} == REFUSALS
    holds(sql, t, OLD)


def test_values_are_rounded_to_their_columns(sql):
    sql.rows(
        """CREATE TABLE rounded (n bigint, d decimal(3, 1), r real, day date, at timestamp(6),
        list array(integer), pairs map(varchar, double), pair row(a bigint, b varchar))"""
    )
    sql.rows(
        """INSERT INTO rounded VALUES (2.5e0, 1.25, 0.5e0, TIMESTAMP '2020-01-01 23:59:59',
        TIMESTAMP '2020-01-01 00:00:00.0000005', ARRAY[1.5, NULL], MAP(ARRAY['a'], ARRAY[1]), ROW(1, 'b'))"""
    )
    at = datetime(2020, 1, 1, microsecond=1)
    assert sql.rows("TABLE rounded") == [(3, Decimal("1.3"), 0.5, date(2020, 1, 1), at, [2, None], {"a": 1}, (1, "b"))]
    sql.error("INSERT INTO rounded (d) VALUES 100.0", containing="decimal(3")
    sql.error("INSERT INTO rounded (list) VALUES ARRAY['1']", "TYPE_MISMATCH")


def test_a_new_table_takes_the_nearest_types(sql):
    sql.rows(
        """CREATE TABLE nearest AS SELECT TINYINT '1' "Small", ARRAY['a'] texts,
        TIMESTAMP '2020-01-01 00:00:00.0000005' at"""
    )
    result = sql.query("TABLE nearest")
    assert result.columns == [("small", "integer"), ("texts", "array(varchar)"), ("at", "timestamp(6)")]
    assert result.rows == [(1, ["a"], datetime(2020, 1, 1, microsecond=1))]


def test_a_new_table_from_a_with_query_in_parentheses(sql):
    sql.rows("CREATE TABLE enclosed AS (WITH a AS (SELECT 1 AS x) SELECT x + 1 AS y FROM a)")
    assert sql.rows("SELECT y FROM enclosed") == [(2,)]


def test_not_null(sql):
    sql.rows("CREATE TABLE required (k integer NOT NULL, v varchar)")
    sql.rows("INSERT INTO required (k) VALUES 1, 2")
    merge = "MERGE INTO required USING (VALUES 1, 3) s (n) ON k = n WHEN"
    for statement in [
        "INSERT INTO required VALUES (3, 'a'), (NULL, 'b')",
        "INSERT INTO required (v) VALUES 'a'",
        f"{merge} MATCHED THEN UPDATE SET k = NULL",
        f"{merge} NOT MATCHED THEN INSERT (v) VALUES ('a')",
    ]:
        sql.error(statement, "CONSTRAINT_VIOLATION", containing="NOT NULL column: k")
    sql.error("UPDATE required SET k = NULL", "INVALID_ARGUMENTS", containing="NOT NULL column: k")
    assert sql.scalar(f"{merge} MATCHED THEN DELETE") == 1
    holds(sql, "required", [(2, None)])


def test_random_values_are_drawn_once_for_each_row(sql):
    sql.rows("CREATE TABLE drawn AS SELECT orderkey k, 0e0 a, 0e0 b FROM tpch.tiny.orders WHERE orderkey <= 4000")
    count = sql.scalar(
        """MERGE INTO drawn USING (SELECT k n, random() + 1 r FROM drawn) ON k = n
        WHEN MATCHED AND random() < 0.5 THEN UPDATE SET a = r, b = r
        WHEN MATCHED AND r < 1.5 THEN UPDATE SET a = -r, b = -r"""
    )
    [(rows, distinct, changed, wrong)] = sql.rows(
        "SELECT count(k), count(DISTINCT a), count_if(a <> 0), count_if(a <> b OR a <= -1.5) FROM drawn"
    )
    assert (rows, distinct, changed, wrong) == (1000, count + 1, count, 0)
    assert 600 < count < 900


def test_parameters(sql, t):
    assert sql.scalar(f"INSERT INTO {t} VALUES (?, ?), (?, ?)", 4, "it's", 5, None) == 2
    assert sql.scalar(f"UPDATE {t} SET v = ? WHERE k < ?", "x", 3) == 2
    assert sql.scalar(f"MERGE INTO {t} USING (VALUES ?) s (n) ON k = n WHEN MATCHED AND k > ? THEN DELETE", 3, 0) == 1
    assert sql.scalar(f"CREATE TABLE {t}_copy AS SELECT * FROM {t} WHERE k <> ?", 1) == 3
    holds(sql, f"{t}_copy", [(2, "x"), (4, "it's"), (5, None)])


def test_describing_and_explaining_change_nothing(sql, t):
    for statement, types in {
        f"INSERT INTO {t} VALUES (?, ?)": ["unknown", "unknown"],
        f"UPDATE {t} SET v = ? WHERE k = ?": ["varchar", "integer"],
        f"DELETE FROM {t} WHERE k <> ?": ["integer"],
        f"MERGE INTO {t} USING (VALUES 1) s (n) ON k = n WHEN MATCHED THEN UPDATE SET k = ?": ["integer"],
        f"CREATE TABLE {t}_copy AS SELECT ? + 1 a": ["integer"],
        f"ANALYZE {t}": [],
    }.items():
        sql.rows(f"PREPARE p FROM {statement}")
        assert sql.rows("DESCRIBE INPUT p") == list(enumerate(types))
        assert sql.rows("DESCRIBE OUTPUT p") == [("rows", "", "", "", "bigint", 8, False)]
        assert sql.explain(statement.replace("?", "NULL"))
    sql.error(f"EXPLAIN (TYPE VALIDATE) INSERT INTO {t} VALUES 1", "TYPE_MISMATCH")
    sql.error(f"TABLE {t}_copy", "TABLE_NOT_FOUND")
    assert sql.scalar(f'SELECT count(*) FROM "{t}$snapshots"') == 1


def test_analyze_counts_no_rows(sql, t):
    assert sql.rows(f"ANALYZE {t} WITH (columns = ARRAY['k'])") == [(None,)]
