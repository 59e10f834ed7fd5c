"""The commit path: busy writers, metadata files, and commits whose answer is lost."""

import gzip
import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
from pyarrow.fs import FileSelector
from trino.exceptions import TrinoExternalError

from harness.http_server import Response, forward, serving
from harness.lake import Lake, append
from harness.process import LOOPBACK
from harness.relay import Relay

numbers = itertools.count()


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "rest"])
def test_eight_writers_in_two_processes_all_succeed(request, lakegate, tmp_path, kind):
    lake = Lake.of_kind(kind, request.getfixturevalue, tmp_path, "iceberg_commits")
    servers = [lakegate({"iceberg": lake.properties}) for _ in range(2)]
    clients = [servers[number % 2].client("iceberg", lake.namespace) for number in range(8)]
    clients[0].rows("CREATE TABLE busy (k integer)")

    def write(number):
        for step in range(2):
            clients[number].rows(f"INSERT INTO busy (k) VALUES {number * 2 + step}")
        clients[number].rows(f"ALTER TABLE busy ADD COLUMN c{number} integer")

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(8)))
    table = lake.writer.load_table((lake.namespace, "busy"))
    assert sorted(table.scan().to_arrow()["k"].to_pylist()) == list(range(16))
    assert sorted(field.field_id for field in table.schema().fields) == list(range(1, 10))
    assert [snapshot.sequence_number for snapshot in table.snapshots()] == list(range(1, 18))


def metadata_files(server, table):
    return sorted(server.data.glob(f"lake/warehouse/default/{table}-*/metadata/*.metadata.json"))


def test_metadata_files_are_numbered_and_their_log_is_bounded(server):
    sql = server.client("lake", "default")
    sql.rows("CREATE TABLE logged (k integer) WITH (max_previous_versions = 2, delete_after_commit_enabled = false)")
    for number in range(3):
        sql.rows(f"INSERT INTO logged VALUES {number}")
    files = metadata_files(server, "logged")
    assert [re.fullmatch(r"(\d{5})-[-0-9a-f]{36}\.metadata\.json", file.name)[1] for file in files] == [
        f"{number:05}" for number in range(4)
    ]
    log = json.loads(files[-1].read_text())["metadata-log"]
    assert [entry["metadata-file"] for entry in log] == [f"file://{file}" for file in files[1:3]]

    compressed = "extra_properties = MAP(ARRAY['write.metadata.compression-codec'], ARRAY['gzip'])"
    sql.rows(f"ALTER TABLE logged SET PROPERTIES delete_after_commit_enabled = true, {compressed}")
    *kept, latest = metadata_files(server, "logged")
    assert kept == [files[0], *files[2:]]
    assert latest.name.endswith(".gz.metadata.json")
    assert json.loads(gzip.decompress(latest.read_bytes()))["format-version"] == 2
    assert sql.scalar("SELECT count(*) FROM logged") == 3


def test_tags_of_the_first_format_survive_commits(lakegate, tmp_path):
    lake = Lake.on_sqlite(tmp_path, "sales")
    sql = lakegate({"iceberg": lake.properties}).client("iceberg", "sales")
    sql.rows("CREATE TABLE t WITH (format_version = 1) AS SELECT 1 AS k")
    table = lake.writer.load_table("sales.t")
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()
    for statement in [
        "INSERT INTO t VALUES 2",
        "ALTER TABLE t SET PROPERTIES format_version = 2",
        "INSERT INTO t VALUES 3",
    ]:
        sql.rows(statement)
        assert set(table.refresh().refs()) == {"main", "first"}
        assert sql.rows("SELECT k FROM t FOR VERSION AS OF 'first'") == [(1,)]


def test_postgresql_connections_that_break_at_any_point(lakegate, postgresql, tmp_path):
    lake = Lake.on_postgresql(postgresql, "iceberg_broken_commits", tmp_path, "sales")
    with Relay(postgresql.port) as relay:
        url = f"jdbc:postgresql://{LOOPBACK}:{relay.port}/iceberg_broken_commits?sslmode=disable"
        sql = lakegate({"iceberg": lake.properties | {"iceberg.jdbc-catalog.connection-url": url}}).client(
            "iceberg", "sales"
        )
        sql.rows("CREATE TABLE t (k integer)")
        acknowledged, cuts = [], range(100, 5000, 150)
        for size in cuts:
            relay.cut_after(size)
            with suppress(TrinoExternalError):
                sql.rows(f"INSERT INTO t VALUES {size}")
                acknowledged.append(size)
    # The database itself stays up, so each outcome can be found out.
    assert sorted(lake.writer.load_table("sales.t").scan().to_arrow()["k"].to_pylist()) == acknowledged
    assert 0 < len(acknowledged) == len(list(tmp_path.rglob("*.parquet"))) < len(cuts)


@dataclass
class Network:
    """Stands before the REST catalog. Each commit meets the next of `faults`."""

    catalog: str
    faults: list = field(default_factory=list)
    down: bool = False

    def answer(self, request):
        def deliver():
            return forward(request, self.catalog)

        if self.down:
            return None
        is_commit = request.method == "POST" and "/tables/" in request.path
        return self.faults.pop(0)(deliver) if is_commit and self.faults else deliver()


@pytest.fixture(scope="module")
def proxied(lakegate, iceberg_rest, minio):
    lake, network = Lake.on_s3(iceberg_rest, minio, "iceberg_lost_answers"), Network(iceberg_rest.url)
    with serving(network.answer) as url:
        server = lakegate({"iceberg": lake.properties | {"iceberg.rest-catalog.uri": url}})
        yield lake, network, server.client("iceberg", lake.namespace)


@pytest.fixture
def case(proxied, minio):
    lake, network, sql = proxied
    network.faults, network.down, name = [], False, f"t{next(numbers)}"
    sql.rows(f"CREATE TABLE {name} AS SELECT 1 AS k")
    table = lake.writer.load_table((lake.namespace, name))

    def keys():
        return sorted(table.refresh().scan().to_arrow()["k"].to_pylist())

    def stored_files():
        return len(minio.files().get_file_info(FileSelector(table.location().removeprefix("s3://") + "/data")))

    return SimpleNamespace(network=network, sql=sql, name=name, table=table, keys=keys, stored_files=stored_files)


def reply_lost(deliver):
    deliver()


def request_lost(_):
    return None


def gateway_error(deliver):
    deliver()
    return Response(504)


def delivered_twice(deliver):
    deliver()
    return deliver()


@pytest.mark.parametrize("fault", [reply_lost, request_lost, gateway_error, delivered_twice])
def test_a_lost_answer_is_settled_by_looking(case, fault):
    case.network.faults = [fault]
    case.sql.rows(f"INSERT INTO {case.name} VALUES 2")
    assert case.keys() == [1, 2]
    case.network.faults = [fault]
    case.sql.rows(f"ALTER TABLE {case.name} ADD COLUMN c integer")
    assert case.table.refresh().schema().column_names == ["k", "c"]
    case.network.faults = [fault]
    case.sql.rows(f"CREATE TABLE {case.name}_copy AS SELECT k FROM {case.name}")
    assert case.sql.scalar(f"SELECT sum(k) FROM {case.name}_copy") == 3


def test_a_lost_request_that_another_writer_overtakes_is_made_again(case):
    case.network.faults = [lambda _: append(case.table, k=[3])]
    case.sql.rows(f"INSERT INTO {case.name} VALUES 2")
    assert case.keys() == [1, 2, 3]


def test_an_unknown_outcome_keeps_its_files(case):
    delayed = []

    def outage(deliver):
        case.network.down = True
        delayed.append(deliver)

    case.network.faults = [outage]
    case.sql.error(f"INSERT INTO {case.name} VALUES 2", "ICEBERG_COMMIT_ERROR", "Cannot determine whether")
    assert case.keys() == [1]
    assert delayed[0]().status == 200
    assert case.keys() == [1, 2]


def test_a_refused_commit_removes_its_files(case):
    case.network.faults = [lambda _: Response(403, b'{"error": {"message": "Not yours"}}')]
    case.sql.error(f"INSERT INTO {case.name} VALUES 2", "ICEBERG_CATALOG_ERROR", "Not yours")
    assert (case.keys(), case.stored_files()) == ([1], 1)


def test_a_table_may_limit_its_retries(case):
    case.sql.rows(f"ALTER TABLE {case.name} SET PROPERTIES max_commit_retry = 1")
    case.network.faults = [lambda _: Response(409)] * 3
    case.sql.error(f"INSERT INTO {case.name} VALUES 2", "ICEBERG_COMMIT_ERROR", "other writers")
    assert (len(case.network.faults), case.keys(), case.stored_files()) == (1, [1], 1)


def test_a_replacement_fails_if_its_field_ids_are_taken_meanwhile(case):
    def add_column(deliver):
        case.table.update_schema().add_column("theirs", case.table.schema().find_type("k")).commit()
        return deliver()

    case.network.faults = [add_column]
    case.sql.error(f"CREATE OR REPLACE TABLE {case.name} AS SELECT 'a' AS ours", "ICEBERG_COMMIT_ERROR", "changed")
    assert (case.keys(), case.stored_files()) == ([1], 1)
