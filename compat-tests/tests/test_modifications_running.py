"""How statements that write are run: the protocol, ending early, what they read, and text that does not fit."""

import itertools
import json
import subprocess
import threading
from pathlib import Path

import pytest
from exact_requests import Wire

from harness import java
from harness.java_clients import cli_command, run_jdbc
from harness.watch import eventually

ENDLESS = "SELECT orderkey k, comment v FROM tpch.sf1000.lineitem WHERE orderkey % 10 = 0"
SESSION = {"catalog": "lake", "schema": "running"}
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def server(lakegate, postgresql):
    postgresql.recreate_database("modifications")
    return lakegate({"crm": postgresql.catalog("modifications")}, {"query.client.timeout": "3s"})


@pytest.fixture(scope="module")
def sql(server):
    server.client().rows("CREATE SCHEMA lake.running")
    return server.client("lake", "running")


@pytest.fixture
def wire(server):
    return Wire(server)


@pytest.fixture
def t(sql):
    name = f"t{next(NUMBERS)}"
    sql.rows(f"CREATE TABLE {name} (k bigint, v varchar)")
    return name


def data_files(server):
    return set(server.data.rglob("*.parquet"))


def test_the_count_comes_with_its_row_and_stays_to_the_last_page(wire, t):
    for statement, update_type, count in [
        (f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')", "INSERT", 2),
        (f"UPDATE {t} SET v = 'c' WHERE k = 3", "UPDATE", 0),
        (f"MERGE INTO {t} USING (VALUES 1) s (n) ON k = n WHEN MATCHED THEN DELETE", "MERGE", 1),
        (f"CREATE TABLE {t}_copy AS TABLE {t}", "CREATE TABLE", 1),
        (f"DELETE FROM {t}", "DELETE", 1),
        (f"ANALYZE {t}_copy", "ANALYZE", None),
    ]:
        pages = [response.json() for response in wire.follow(wire.post(statement, **SESSION))]
        assert {page.get("updateType") for page in pages if "columns" in page} == {update_type}
        assert [(page["data"], page.get("updateCount")) for page in pages if "data" in page] == [([[count]], count)]
        assert (pages[-1]["updateType"], pages[-1].get("updateCount")) == (update_type, count)
    assert "updateCount" not in wire.last("SELECT count(*)").json()


def test_python_client(sql, t):
    cursor = sql.connection.cursor()
    cursor.execute(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    assert (cursor.update_type, cursor.rowcount) == ("INSERT", 2)
    cursor.executemany(f"INSERT INTO {t} VALUES (?, ?)", [(3, "c"), (4, None)])
    cursor.close()
    assert sql.scalar(f"SELECT sum(k) FROM {t}") == 10


def test_cli(server, t):
    script = f"USE lake.running; INSERT INTO {t} VALUES (1, 'a'), (2, 'b'); DELETE FROM {t} WHERE k = 1; TABLE {t}"
    done = subprocess.run(cli_command(server.port, "--execute", script), capture_output=True, text=True, check=True)
    assert done.stdout.strip() == '"2","b"'
    assert "INSERT: 2 rows\nDELETE: 1 row\n" in done.stderr


def test_jdbc(server, sql):
    printed = run_jdbc(java.SOURCES / "JdbcUpdate.java", server.port, "lake.running.by_jdbc")
    assert printed.splitlines() == ["0", "2", "[1, 1]", "false 3", "4"]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("INSERT INTO {t} " + ENDLESS, "USER_CANCELED"),
        ("CREATE TABLE {t}_new AS " + ENDLESS, "EXCEEDED_TIME_LIMIT"),
        ("CREATE OR REPLACE TABLE {t} AS " + ENDLESS, "ABANDONED_QUERY"),
    ],
)
def test_a_write_that_ends_early_leaves_nothing(server, sql, wire, t, statement, error):
    before = data_files(server), sql.rows("SHOW TABLES")
    limit = "query_max_run_time=2s" if error == "EXCEEDED_TIME_LIMIT" else None
    page = wire.start(statement.format(t=t), session=limit, **SESSION)
    if error == "USER_CANCELED":
        while not page["stats"]["processedRows"]:
            page = wire.http.get(page["nextUri"]).json()
        wire.http.delete(page["nextUri"])
    eventually(lambda: wire.info(page)["state"] == "FAILED")
    assert wire.outcome(page)["error"]["errorName"] == error
    eventually(lambda: (data_files(server), sql.rows("SHOW TABLES")) == before)
    assert sql.rows(f"TABLE {t}") == []


def test_a_cancel_at_any_moment_is_reported_truly(server, sql, wire, t):
    acknowledged, canceller = [], Wire(server)
    for key in range(40):
        page = wire.post(f"INSERT INTO {t} VALUES ({key}, 'a')", **SESSION).json()
        cancel = threading.Timer(key**2 / 10_000, canceller.http.delete, [page["nextUri"]])
        cancel.start()
        if "error" not in wire.outcome(page):
            acknowledged.append((key,))
        cancel.join()
    assert sql.rows(f"SELECT k FROM {t} ORDER BY k") == acknowledged
    files = sql.rows(f'SELECT "$path" FROM {t}')
    eventually(lambda: len([path for path in data_files(server) if f"/{t}-" in str(path)]) == len(files))


def test_a_write_in_a_transaction_is_refused(sql, wire, t):
    for statement in [
        f"INSERT INTO {t} VALUES (1, 'a')",
        f"ALTER TABLE {t} EXECUTE optimize",
        "CREATE TABLE u (a int)",
    ]:
        started = wire.last("START TRANSACTION", transaction_id="NONE").headers["X-Trino-Started-Transaction-Id"]
        assert wire.error(statement, transaction_id=started, **SESSION) == "AUTOCOMMIT_WRITE_CONFLICT"
    assert sql.rows(f"TABLE {t}") == []


def test_only_the_files_that_can_match_are_read(sql, t):
    for start in (0, 1000):
        sql.rows(f"INSERT INTO {t} SELECT n, 'a' FROM UNNEST(sequence({start}, {start + 999})) u (n)")
    Path(sql.scalar(f'SELECT "$path" FROM {t} WHERE k = 1000').split("://")[-1]).unlink()
    assert sql.scalar(f"DELETE FROM {t} WHERE k = 1") == 1
    assert sql.scalar(f"UPDATE {t} SET v = 'b' WHERE k IN (SELECT regionkey FROM tpch.tiny.region)") == 4
    upsert = f"""MERGE INTO {t} USING (VALUES (1, 'c'), (2, 'c')) s (n, w) ON k = n
        WHEN MATCHED THEN UPDATE SET v = w WHEN NOT MATCHED THEN INSERT VALUES (n, w)"""
    assert sql.scalar(upsert) == 2
    assert sql.rows(f"SELECT * FROM {t} WHERE k < 4 ORDER BY k") == [(0, "b"), (1, "c"), (2, "c"), (3, "b")]


def test_only_the_needed_columns_are_read(sql):
    sql.rows("CREATE TABLE wide (k bigint, unread varchar)")
    for statement, is_read in {
        "DELETE FROM wide WHERE k = 1": False,
        "UPDATE wide SET unread = 'a'": False,
        "UPDATE wide SET k = 1": True,
        "MERGE INTO wide USING (VALUES 1) s (n) ON k = n WHEN MATCHED THEN UPDATE SET unread = 'a'": False,
    }.items():
        [scan] = [line for line in sql.explain(statement).splitlines() if "columns:" in line]
        assert ("unread" in scan) == is_read, scan


def test_ten_thousand_rows_of_parameters(sql, t):
    values = [value for key in range(10_000) for value in (key, f"v{key}")]
    assert sql.scalar(f"INSERT INTO {t} VALUES " + ", ".join(["(?, ?)"] * 10_000), *values) == 10_000
    assert sql.scalar(f"SELECT count(DISTINCT k) FROM {t} WHERE v = 'v' || CAST(k AS varchar)") == 10_000


def test_optimize_takes_a_filter_and_answers_with_metrics(sql):
    sql.rows("CREATE TABLE parts (k bigint, p varchar) WITH (partitioning = ARRAY['p'])")
    for key in (1, 2):
        sql.rows(f"INSERT INTO parts VALUES ({key}, 'a'), ({key}, 'b')")
    sql.error("ALTER TABLE parts EXECUTE optimize WHERE p IN (SELECT p FROM parts)", "NOT_SUPPORTED")
    sql.rows("ALTER TABLE parts EXECUTE optimize WHERE false")
    result = sql.query("ALTER TABLE parts EXECUTE optimize WHERE p = ?", "a")
    assert result.columns == [("metric_name", "varchar"), ("metric_value", "bigint")]
    assert dict(result.rows).items() >= {("rewritten_data_files_count", 2), ("added_data_files_count", 1)}
    assert sql.rows('SELECT p, count(DISTINCT "$path") FROM parts GROUP BY p ORDER BY p') == [("a", 1), ("b", 2)]


def test_only_spaces_are_cut_from_text(sql, postgresql):
    postgresql.execute("CREATE TABLE short (v varchar(2), c char(2), list varchar(2)[])", "modifications")
    sql.rows("INSERT INTO crm.public.short (v, c) VALUES ('é😀  ', CAST('a' AS char(5))), (NULL, NULL)")
    for column, value in [("v", "'abc'"), ("v", "U&'ab\\0009'"), ("c", "'abc'"), ("list", "ARRAY['a', NULL, 'abc']")]:
        statement = f"INSERT INTO crm.public.short ({column}) VALUES {value}"
        sql.error(statement, "INVALID_CAST_ARGUMENT", containing="Cannot truncate non-space characters")
    assert sql.rows("SELECT v, c FROM crm.public.short ORDER BY v") == [("é😀", "a "), (None, None)]


def test_a_column_with_a_default_is_never_left_null(server, sql):
    sql.rows("CREATE TABLE plain (k bigint, v varchar) WITH (format_version = 3)")
    [file] = server.data.glob("lake/warehouse/running/plain-*/metadata/*.metadata.json")
    metadata = json.loads(file.read_text())
    metadata["schemas"][0]["fields"][1]["write-default"] = "a"
    file.with_name("00009-edited.metadata.json").write_text(json.dumps(metadata))
    sql.rows("CALL lake.system.unregister_table('running', 'plain')")
    sql.rows(f"CALL lake.system.register_table('running', 'defaults', '{metadata['location']}')")
    merge = "MERGE INTO defaults USING (VALUES 1) s (n) ON k = n WHEN NOT MATCHED THEN INSERT"
    for statement in ["INSERT INTO defaults (k) VALUES 1", f"{merge} (k) VALUES (n)"]:
        sql.error(statement, "NOT_SUPPORTED", containing="default of column 'v'")
    assert sql.scalar(f"{merge} (v, k) VALUES ('b', n)") == 1
    assert sql.scalar("UPDATE defaults SET k = 2") == 1
