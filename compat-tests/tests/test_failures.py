"""A failure gives a Trino error that names its cause, and the next query works."""

import re
import socket
from dataclasses import replace

import pyarrow as pa
import pytest

from harness.process import LOOPBACK
from harness.services import PostgreSql

WRONG_PASSWORD = "not-the-password"
TABLES = {
    "mysql": "failures.t",
    "postgresql": "public.t",
    "opensearch": "default.failures",
    "iceberg": "failures.t",
}


@pytest.fixture(scope="module")
def dead_port():
    """A port that refuses connections, and that nothing else can take."""
    with socket.socket() as reserved:
        reserved.bind((LOOPBACK, 0))
        yield reserved.getsockname()[1]


@pytest.fixture(scope="module")
def sql(lakegate, mysql, postgresql, opensearch, minio, iceberg_rest, dead_port):
    for database in (mysql, postgresql):
        database.recreate_database("failures")
        database.execute("CREATE TABLE t (n int); INSERT INTO t VALUES (7)", "failures")
    opensearch.recreate_index("failures", {"n": {"type": "integer"}}, [{"n": 7}])
    rows = pa.table({"n": [7]})
    iceberg_rest.recreate_namespace(minio, "failures").create_table("failures.t", rows.schema).append(rows)
    catalogs = {
        "good_mysql": mysql.catalog(),
        "good_postgresql": postgresql.catalog("failures"),
        "good_opensearch": opensearch.catalog(),
        "good_iceberg": iceberg_rest.catalog(minio),
        "wrong_mysql": mysql.catalog() | {"connection-password": WRONG_PASSWORD},
        "wrong_postgresql": postgresql.catalog("failures") | {"connection-password": WRONG_PASSWORD},
        "wrong_iceberg": iceberg_rest.catalog(minio) | {"s3.aws-secret-key": WRONG_PASSWORD},
        "dead_mysql": replace(mysql, port=dead_port).catalog(),
        "dead_postgresql": replace(postgresql, port=dead_port).catalog("failures"),
        "dead_opensearch": replace(opensearch, port=dead_port).catalog(),
        "dead_iceberg": replace(iceberg_rest, port=dead_port).catalog(minio),
    }
    return lakegate(catalogs=catalogs).client("tpch", "tiny")


@pytest.mark.parametrize(
    ("statement", "name", "cause", "location"),
    [
        ("SELEC 1", "SYNTAX_ERROR", "SELEC", (1, 1)),
        ("SELECT name,\n  nope FROM nation", "COLUMN_NOT_FOUND", "nope", (2, 3)),
        ("SELECT * FROM nope", "TABLE_NOT_FOUND", "tpch.tiny.nope", (1, 15)),
        ("SELECT nope(1)", "FUNCTION_NOT_FOUND", "nope", (1, 8)),
        ("SELECT 1 / nationkey FROM nation", "DIVISION_BY_ZERO", "zero", None),
    ],
)
def test_bad_sql(sql, statement, name, cause, location):
    assert sql.error(statement, name, containing=cause).error_location == location
    assert sql.scalar("SELECT count(*) FROM nation") == 25


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("mysql", "Access denied for user"),
        ("postgresql", "password authentication failed"),
        ("iceberg", "SignatureDoesNotMatch|Forbidden|denied"),
    ],
)
def test_wrong_password(sql, source, cause):
    message = sql.error(f"SELECT n FROM wrong_{source}.{TABLES[source]}").message
    assert re.search(cause, message), message
    assert WRONG_PASSWORD not in message
    assert sql.scalar(f"SELECT n FROM good_{source}.{TABLES[source]}") == 7


@pytest.mark.parametrize("source", TABLES)
def test_dead_source(sql, source):
    sql.error(f"SELECT n FROM dead_{source}.{TABLES[source]}", containing="refused")
    assert sql.scalar(f"SELECT n FROM good_{source}.{TABLES[source]}") == 7


def test_source_that_dies_and_returns(lakegate, private_stack):
    postgresql = private_stack.get(PostgreSql)
    postgresql.execute("CREATE TABLE t (n int); INSERT INTO t VALUES (7)")
    sql = lakegate(catalogs={"mortal": postgresql.catalog()}).client("mortal", "public")
    assert sql.scalar("SELECT n FROM t") == 7

    private_stack.stop(postgresql)
    sql.error("SELECT n FROM t", containing="refused")
    assert sql.scalar("SELECT count(*) FROM tpch.tiny.nation") == 25

    private_stack.start(postgresql)
    assert sql.scalar("SELECT n FROM t") == 7
