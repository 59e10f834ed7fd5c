"""Iceberg writes that race with one another, with clean-up, with `kill -9` and with a full disk."""

import itertools
import os
import random
import resource
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from iceberg_shared import EXPIRE, NO_RETENTION, REMOVE_ORPHANS, only_local
from trino.exceptions import TrinoConnectionError, TrinoQueryError

from harness.lakegate import Lakegate
from harness.watch import eventually

CLEAN_UP = [EXPIRE, REMOVE_ORPHANS]
GATE_LOCK = 50_505
# Its one row is 0, and reading it waits for the lock.
GATE = "gate.public.gate"
OPEN = f"(SELECT zero FROM {GATE}) = 0"
numbers = itertools.count()


@pytest.fixture(scope="module")
def connect(lakegate, lake, postgresql):
    postgresql.recreate_database("iceberg_gate")
    gate = f"CREATE VIEW gate AS SELECT 0 AS zero FROM pg_advisory_xact_lock_shared({GATE_LOCK})"
    postgresql.execute(gate, "iceberg_gate")
    server = lakegate({"iceberg": lake.properties | NO_RETENTION, "gate": postgresql.catalog("iceberg_gate")})
    return lambda: server.client("iceberg", lake.namespace)


@pytest.fixture
def race(connect, lake, postgresql):
    """Starts `slow` on a new table, runs `others` while it waits at the gate, and gives its error and the rows."""

    def run(slow, others, properties="format_version = 2"):
        sql, table = connect(), f"t{next(numbers)}"
        rows = "VALUES (1, 'a', 10), (2, 'a', 20), (3, 'b', 30), (4, 'b', 40)"
        sql.rows(f"CREATE TABLE {table} (k, p, v) WITH ({properties}, partitioning = ARRAY['p']) AS {rows}")
        first = lake.writer.load_table((lake.namespace, table)).current_snapshot().snapshot_id
        sql.rows(f"INSERT INTO {table} VALUES (5, 'c', 50)")
        with ThreadPoolExecutor(1) as pool:
            with postgresql.connect("iceberg_gate") as gate:
                gate.execute(f"SELECT pg_advisory_lock({GATE_LOCK})")
                outcome = pool.submit(connect().rows, slow.format(t=table))
                waiting = f"SELECT 1 FROM pg_locks WHERE objid = {GATE_LOCK} AND NOT granted"
                eventually(lambda: outcome.done() or gate.execute(waiting).fetchall())
                assert not outcome.done(), outcome.result()
                for other in others:
                    sql.rows(other.format(t=table, first=first))
            error = outcome.exception()
        assert dict(sql.rows(f"ALTER TABLE {table} EXECUTE {REMOVE_ORPHANS}"))["deleted_files_count"] == 0
        return error and error.error_name, dict(sql.rows(f"SELECT k, v FROM {table}"))

    return run


START = {1: 10, 2: 20, 3: 30, 4: 40, 5: 50}
UPDATE_1 = f"UPDATE {{t}} SET v = v + 1 WHERE k = 1 AND {OPEN}"
INSERT_9 = f"INSERT INTO {{t}} (k, p, v) SELECT 9, 'a', 90 + zero FROM {GATE}"
MERGE = f"MERGE INTO {{t}} t USING (VALUES 2, 3, 4, 9) s (k) ON t.k = s.k WHEN NOT MATCHED AND {OPEN}"
INSERT_ABSENT = f"{MERGE} THEN INSERT VALUES (s.k, 'a', 90)"
UPSERT = f"{INSERT_ABSENT} WHEN MATCHED THEN UPDATE SET v = t.v"
OPTIMIZE_A = ["INSERT INTO {t} VALUES (6, 'a', 60)", "ALTER TABLE {t} EXECUTE optimize"]
ROLL_BACK = "ALTER TABLE {t} EXECUTE rollback_to_snapshot({first})"
REPLACE = "CREATE OR REPLACE TABLE {t} (k, p, v) AS VALUES (1, 'a', 7)"


def without(*keys):
    return {k: v for k, v in START.items() if k not in keys}


@pytest.mark.parametrize(
    ("slow", "others", "rows"),
    [
        (INSERT_9, ["TRUNCATE TABLE {t}"], {9: 90}),
        (INSERT_9, ["ALTER TABLE {t} ADD COLUMN w int", "ALTER TABLE {t} DROP COLUMN w"], START | {9: 90}),
        (INSERT_9, ["ALTER TABLE {t} ALTER COLUMN v SET DATA TYPE bigint"], START | {9: 90}),
        (INSERT_9, ["ALTER TABLE {t} SET PROPERTIES partitioning = ARRAY['k']"], START | {9: 90}),
        (UPDATE_1, ["UPDATE {t} SET v = 0 WHERE k = 2"], START | {1: 11, 2: 0}),
        (
            UPDATE_1,
            ["DELETE FROM {t} WHERE p = 'b'", "INSERT INTO {t} VALUES (7, 'a', 0)"],
            without(3, 4) | {1: 11, 7: 0},
        ),
        (UPDATE_1, ["INSERT INTO {t} VALUES (0, 'b', 0)", "ALTER TABLE {t} EXECUTE optimize"], START | {0: 0, 1: 11}),
        (UPDATE_1, [ROLL_BACK], without(5) | {1: 11}),
        (
            UPDATE_1,
            ["DELETE FROM {t} WHERE k = 5", *(f"ALTER TABLE {{t}} EXECUTE {c}" for c in CLEAN_UP)],
            without(5) | {1: 11},
        ),
        (f"DELETE FROM {{t}} WHERE k = 1 AND {OPEN}", ["DELETE FROM {t} WHERE k = 2"], without(1, 2)),
        (UPSERT, ["INSERT INTO {t} VALUES (8, 'a', 80)"], START | {8: 80, 9: 90}),
        (UPSERT, ["UPDATE {t} SET v = 0 WHERE k = 1"], START | {1: 0, 9: 90}),
    ],
)
@only_local
def test_writes_that_commute_both_succeed(race, slow, others, rows):
    assert race(slow, others) == (None, rows)


@pytest.mark.parametrize(
    ("slow", "others", "rows"),
    [
        (UPDATE_1, ["UPDATE {t} SET v = 0 WHERE k = 1"], START | {1: 0}),
        (UPDATE_1, ["DELETE FROM {t} WHERE k = 1"], without(1)),
        (UPDATE_1, ["TRUNCATE TABLE {t}"], {}),
        (UPDATE_1, OPTIMIZE_A, START | {6: 60}),
        (UPDATE_1, [REPLACE], {1: 7}),
        (UPDATE_1, ["DROP TABLE {t}", REPLACE], {1: 7}),
        (INSERT_9, ["DROP TABLE {t}", REPLACE], {1: 7}),
        (INSERT_9, ["CREATE OR REPLACE TABLE {t} (k, v) AS VALUES (1, 'x')"], {1: "x"}),
        (f"UPDATE {{t}} SET v = 0 WHERE k >= 4 AND {OPEN}", [ROLL_BACK], without(5)),
        (UPSERT, ["INSERT INTO {t} VALUES (9, 'z', 1)"], START | {9: 1}),
        (INSERT_ABSENT, ["DELETE FROM {t} WHERE k IN (2, 9)"], without(2)),
        # Write skew: each would leave the other's row.
        (
            f"DELETE FROM {{t}} WHERE k = 1 AND (SELECT count(*) FROM {{t}}) = 5 AND {OPEN}",
            ["DELETE FROM {t} WHERE k = 3"],
            without(3),
        ),
    ],
)
@only_local
def test_a_write_that_missed_a_change_fails_and_changes_nothing(race, slow, others, rows):
    error, found = race(slow, others)
    # A statement whose table is dropped may fail as it reads.
    assert error == "ICEBERG_COMMIT_ERROR" or (error and others[0].startswith("DROP"))
    assert found == rows


def test_deletion_vectors_of_one_file_are_merged_across_writers(race):
    deleted = race(
        f"DELETE FROM {{t}} WHERE k = 1 AND {OPEN}", ["UPDATE {t} SET v = 0 WHERE k = 2"], "format_version = 3"
    )
    assert deleted == (None, without(1) | {2: 0})


def until_committed(sql, statement):
    while True:
        try:
            return sql.rows(statement)
        except TrinoQueryError as error:
            if error.error_name != "ICEBERG_COMMIT_ERROR":
                raise


@pytest.mark.parametrize("lake", ["local", pytest.param("s3", marks=pytest.mark.slow)], indirect=True)
def test_eight_writers_lose_nothing_beside_compaction_and_clean_up(connect):
    sql, writers, rounds = connect(), range(8), range(2)
    sql.rows("CREATE TABLE busy (writer, k, n) AS VALUES (-1, 0, 0)")

    def write(writer):
        sql = connect()
        for k in rounds:
            sql.rows(f"INSERT INTO busy VALUES ({writer}, {k}, 0), ({writer}, {k}, 1)")
            until_committed(sql, f"DELETE FROM busy WHERE writer = {writer} AND k = {k} AND n = 0")
        until_committed(sql, "UPDATE busy SET n = n + 1 WHERE writer = -1")

    with ThreadPoolExecutor(len(writers)) as pool:
        running = [pool.submit(write, writer) for writer in writers]
        while not all(writer.done() for writer in running):
            for procedure in ["optimize", *CLEAN_UP]:
                try:
                    sql.rows(f"ALTER TABLE busy EXECUTE {procedure}")
                except TrinoQueryError as error:
                    assert error.error_name == "ICEBERG_COMMIT_ERROR"
        for writer in running:
            writer.result()
    expected = [(-1, 0, len(writers)), *((writer, k, 1) for writer in writers for k in rounds)]
    assert sql.rows("SELECT * FROM busy ORDER BY 1, 2") == expected


BATCH_ROWS = 50


class Writer:
    """Inserts, updates and deletes whole batches of rows, and knows what each batch may be after a crash."""

    def __init__(self, number):
        self.random = random.Random(number)
        self.batches = itertools.count(number * 1_000_000)
        # Each batch's possible versions, where None is absent.
        self.states = {}
        self.acknowledged = 0

    def step(self, sql):
        live = [batch for batch, states in self.states.items() if None not in states]
        action = self.random.choice(["insert", "insert", "update", "delete"]) if live else "insert"
        batch = next(self.batches) if action == "insert" else self.random.choice(live)
        [before] = self.states.setdefault(batch, {None})
        after, statement = {
            "insert": (0, f"INSERT INTO t SELECT {batch}, n, n % 3, 0 FROM UNNEST(sequence(1, {BATCH_ROWS})) AS s(n)"),
            "update": ((before or 0) + 1, f"UPDATE t SET version = version + 1 WHERE batch = {batch}"),
            "delete": (None, f"DELETE FROM t WHERE batch = {batch}"),
        }[action]
        self.states[batch].add(after)
        until_committed(sql, statement)
        self.states[batch] = {after}
        self.acknowledged += 1

    def check(self, found):
        for batch, states in self.states.items():
            version = found.pop(batch, None)
            assert version in states, f"batch {batch}"
            self.states[batch] = {version}


@pytest.mark.parametrize("kills", [5, pytest.param(200, marks=pytest.mark.slow)])
def test_kills_lose_no_acknowledged_row_and_show_no_partial_statement(debug_binary, tmp_path, kills):
    moments, writers = random.Random(kills), [Writer(number) for number in range(3)]
    for kill in range(kills + 1):
        with Lakegate(debug_binary, tmp_path) as server:
            sql = server.client("lake", "s")
            sql.rows("CREATE SCHEMA IF NOT EXISTS s")
            columns = "batch bigint, n bigint, part bigint, version bigint"
            sql.rows(f"CREATE TABLE IF NOT EXISTS t ({columns}) WITH (partitioning = ARRAY['part'])")
            groups = sql.rows("SELECT batch, version, count(*), count(DISTINCT n) FROM t GROUP BY 1, 2")
            found = {batch: version for batch, version, _, _ in groups}
            assert len(found) == len(groups)
            assert all(group[2:] == (BATCH_ROWS, BATCH_ROWS) for group in groups)
            for writer in writers:
                writer.check(found)
            assert not found
            if kill < kills:
                steps = [writer.step for writer in writers]
                compact = [lambda sql: until_committed(sql, "ALTER TABLE t EXECUTE optimize")] * (kill % 4 == 3)
                kill_during(server, steps + compact, lambda: sum(w.acknowledged for w in writers), moments.random())
    assert sum(writer.acknowledged for writer in writers) >= kills


def kill_during(server, steps, progress, moment):
    """Kills the server soon after a statement has succeeded, however slow the machine is."""
    killed, before = threading.Event(), progress()

    def repeat(step):
        sql = server.client("lake", "s", max_attempts=1)
        try:
            while True:
                step(sql)
        except (TrinoConnectionError, OSError):
            assert killed.is_set()

    with ThreadPoolExecutor(len(steps)) as pool:
        running = [pool.submit(repeat, step) for step in steps]
        try:
            eventually(lambda: progress() > before)
            time.sleep(moment * 0.1)
        finally:
            killed.set()
            os.kill(server.daemon.pid, signal.SIGKILL)
        for step in running:
            step.result()


@contextmanager
def small_disk(folder):
    """Yields whether `folder` is now a file system of 2 MB, which takes the right to mount one."""
    folder.mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder], capture_output=True)
    try:
        yield mounted.returncode == 0
    finally:
        if mounted.returncode == 0:
            subprocess.run(["umount", folder], check=True)


def test_a_full_disk_fails_the_statement_and_harms_nothing(debug_binary, tmp_path):
    noise = "SELECT n, to_hex(sha512(to_big_endian_64(n))) FROM TABLE(sequence(1, 100000)) AS s(n)"
    with small_disk(tmp_path / "data") as mounted, Lakegate(debug_binary, tmp_path) as server:
        sql = server.client("lake", "s")
        sql.rows("CREATE SCHEMA s")
        sql.rows("CREATE TABLE t (n, text) AS VALUES (BIGINT '1', 'one'), (2, 'two')")
        rows, files = sql.rows("SELECT * FROM t ORDER BY n"), set(server.data.rglob("*.*"))

        def assert_harmless(statement):
            assert sql.error(statement).error_name.startswith("ICEBERG_")
            assert sql.rows("SELECT * FROM t ORDER BY n") == rows
            eventually(lambda: set(server.data.rglob("*.*")) == files)

        if not mounted:
            resource.prlimit(server.daemon.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
        assert_harmless(f"INSERT INTO t {noise}")
        assert_harmless(f"CREATE OR REPLACE TABLE t (n, text) AS {noise}")

        # With a page more each time, the disk fills at each file of the statement in turn.
        update, filler = "UPDATE t SET text = 'new' WHERE n = 2", server.data / "filler"
        for free in range(0, 6 * 4096, 4096) if mounted else []:
            filler.write_bytes(b"")
            disk = os.statvfs(server.data)
            filler.write_bytes(bytes(disk.f_bavail * disk.f_frsize - free))
            assert_harmless(update)
        filler.unlink(missing_ok=True)
        sql.rows(update)
        assert sql.rows("SELECT * FROM t ORDER BY n") == [(1, "one"), (2, "new")]
