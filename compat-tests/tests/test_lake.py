"""The built-in catalog: its folder, its format, backups, and other engines in it."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from harness.client import Client
from harness.lake import Lake, append, jdbc_properties


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def database(server):
    return closing(sqlite3.connect(server.data / "lake/catalog.db"))


def filled(server):
    sql = server.client("lake", "default")
    sql.rows("CREATE TABLE t WITH (partitioning = ARRAY['bucket(k, 2)']) AS SELECT * FROM (VALUES 1, 2, 3, 4) v (k)")
    sql.rows("DELETE FROM t WHERE k = 2")
    sql.rows("CREATE VIEW v AS SELECT sum(k) AS total FROM t")
    return sql


def test_it_is_there_and_makes_no_file_until_it_is_written_to(lakegate):
    server = lakegate()
    sql = server.client("lake", "default")
    assert sql.rows("SHOW SCHEMAS") == [("default",), ("information_schema",)]
    assert sql.rows("SHOW TABLES") == []
    sql.error("SELECT * FROM t", "TABLE_NOT_FOUND")
    sql.rows("CREATE SCHEMA IF NOT EXISTS default")
    assert not server.data.exists()
    sql.rows("DROP SCHEMA default")
    server.stop()
    assert lakegate(folder=server.data.parent).client().rows("SHOW SCHEMAS FROM lake") == [("information_schema",)]


def test_a_file_takes_its_place_and_it_can_be_disabled(lakegate):
    assert lakegate({"lake": {"connector.name": "tpch"}}).client().scalar("SELECT count(*) FROM lake.tiny.region") == 5
    assert lakegate(config={"catalog.disabled-catalogs": "lake"}).client().rows("SHOW CATALOGS LIKE 'lake'") == []


@pytest.mark.parametrize("name", ["../x", "..", ".", "/etc/x", "a b%2f?#ü\\", "n" * 300, "it's"])
def test_no_name_leads_out_of_the_warehouse(server, name):
    sql, warehouse = server.client("lake"), server.data / "lake/warehouse"
    sql.rows(f'CREATE SCHEMA "{name}"')
    sql.rows(f'CREATE TABLE "{name}"."{name}" AS SELECT 1 AS k')
    assert sql.rows(f'SELECT k FROM "{name}"."{name}"') == [(1,)]
    [file] = server.data.parent.rglob("*.parquet")
    assert file.parents[3] == warehouse
    sql.rows(f'DROP SCHEMA "{name}" CASCADE')
    assert list(warehouse.iterdir()) == []


def test_a_newer_format_is_refused_and_left_alone(lakegate):
    server = lakegate()
    sql = filled(server)
    with database(server) as stored:
        assert stored.execute("PRAGMA user_version").fetchone() == (1,)
        stored.execute("PRAGMA user_version = 2")
    before = contents(server.data)
    for statement in ["SELECT * FROM t", "CREATE SCHEMA s", "DROP TABLE t"]:
        sql.error(statement, "NOT_SUPPORTED", "has format version 2")
    assert contents(server.data) == before


def test_a_backup_works_elsewhere_and_never_touches_the_original(lakegate, tmp_path):
    original = lakegate()
    sql = filled(original)
    backup = tmp_path / "data/lake"
    backup.mkdir(parents=True)
    with database(original) as source, closing(sqlite3.connect(backup / "catalog.db")) as target:
        source.backup(target)
    sql.rows("INSERT INTO t VALUES 100")
    shutil.copytree(original.data / "lake/warehouse", backup / "warehouse")
    before = contents(original.data)

    restored = lakegate(folder=tmp_path)
    copy = restored.client("lake", "default")
    assert copy.scalar("SELECT total FROM v") == 8
    copy.rows("UPDATE t SET k = 30 WHERE k = 3")
    copy.rows("ALTER TABLE t EXECUTE optimize")
    copy.rows("CREATE TABLE u AS SELECT * FROM t")
    restored.stop()

    moved = tmp_path / "moved"
    moved.mkdir()
    (tmp_path / "data").rename(moved / "data")
    copy = lakegate(folder=moved).client("lake", "default")
    assert copy.rows("SELECT k FROM t JOIN u USING (k) ORDER BY k") == [(1,), (4,), (30,)]
    copy.rows("DROP SCHEMA default CASCADE")
    assert list(contents(moved / "data")) == [moved / "data/lake/catalog.db"]
    assert not (tmp_path / "data").exists()
    assert contents(original.data) == before
    assert sql.scalar("SELECT total FROM v") == 108


def test_a_copy_that_lacks_a_file_does_not_borrow_the_originals(lakegate, tmp_path):
    original = lakegate()
    filled(original)
    shutil.copytree(original.data, tmp_path / "data", ignore=shutil.ignore_patterns("*.parquet"))
    error = lakegate(folder=tmp_path).client("lake", "default").error("SELECT * FROM t", "ICEBERG_CANNOT_OPEN_SPLIT")
    assert "No such file" in error.message


def test_processes_share_a_folder_from_its_first_moment(lakegate, tmp_path):
    servers = [lakegate(folder=tmp_path) for _ in range(2)]

    def write(number):
        sql = servers[number % 2].client("lake", "default")
        sql.rows(f"CREATE TABLE t{number} AS SELECT {number} AS k")

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(8)))
    for server in servers:
        assert server.client("lake", "default").rows("SHOW TABLES") == [(f"t{number}",) for number in range(8)]


def test_a_commit_that_was_killed_halfway_is_rolled_back(lakegate):
    server = lakegate()
    sql = filled(server)
    # With so small a cache, SQLite writes to the database before it commits.
    half = """import os, sqlite3
held = sqlite3.connect("catalog.db")
held.executescript(
    "PRAGMA cache_size = 1; BEGIN; DELETE FROM iceberg_tables; CREATE TABLE pad AS SELECT zeroblob(1000000)")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", half], cwd=server.data / "lake", check=True)
    assert (server.data / "lake/catalog.db-journal").exists()
    assert sql.scalar("SELECT total FROM v") == 8


def test_pyiceberg_reads_and_writes_beside_it(lakegate):
    server = lakegate()
    sql, folder = filled(server), server.data / "lake"
    other = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/warehouse")
    table = other.load_table("default.t")
    assert sorted(table.scan().to_arrow()["k"].to_pylist()) == [1, 3, 4]
    append(table, k=[10])
    assert sql.scalar("SELECT total FROM v") == 18


def test_a_database_that_another_engine_began_is_taken_over(lakegate, tmp_path):
    (tmp_path / "data/lake").mkdir(parents=True)
    Lake.on_sqlite(tmp_path / "data/lake", "theirs").create_with("t", k=[1])
    sql = lakegate(folder=tmp_path).client("lake", "theirs")
    assert sql.rows("SELECT k FROM t") == [(1,)]
    sql.rows("CREATE VIEW v AS SELECT k FROM t")
    assert sql.rows("SELECT k FROM v") == [(1,)]


def test_trino_reads_and_writes_beside_it(lakegate, trino):
    server = lakegate()
    sql, folder, name = server.client("lake", "default"), server.data / "lake", f"lake_{server.port}"
    sql.rows("CREATE TABLE t AS SELECT 1 AS k")
    extras = {"iceberg.jdbc-catalog.driver-class": "org.sqlite.JDBC", "fs.hadoop.enabled": "true"}
    trino.add_catalog(name, jdbc_properties(f"jdbc:sqlite:{folder}/catalog.db", folder / "warehouse") | extras)
    theirs = Client(trino.port, name, "default")
    theirs.rows("INSERT INTO t SELECT k + 1 FROM t")
    theirs.rows("CREATE TABLE u AS SELECT * FROM t")
    theirs.rows(f"DROP CATALOG {name}")
    assert sql.rows("SELECT k FROM t JOIN u USING (k) ORDER BY k") == [(1,), (2,)]
