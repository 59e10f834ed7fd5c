"""Large PostgreSQL tables, which several connections read under one snapshot."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from sql_sources import Source

from harness.watch import LogTail, eventually

DATABASE = "postgresql_ranges"
ROWS = 8000
# A row takes a page, and the client gets far more text than any buffer on the way holds.
SCAN = "SELECT id, moved, text FROM sparse"
# No source could take a join of two of these.
SHUFFLED = "SELECT shuffle(ARRAY[id])[1] AS id FROM sparse"


@pytest.fixture(scope="module")
def source(postgresql):
    source = Source.recreated(postgresql, DATABASE)
    source.execute(
        "CREATE UNLOGGED TABLE sparse (id int, moved int, pad text, text text) "
        "WITH (fillfactor = 10, autovacuum_enabled = off);"
        f"INSERT INTO sparse SELECT n, 0, repeat('p', 500), repeat('x', 12000) FROM generate_series(1, {ROWS}) AS n;"
        "ANALYZE sparse"
    )
    return source


@pytest.fixture(scope="module")
def server(lakegate, source):
    return lakegate({f"of{size}": source.catalog(**{"connection-pool.max-size": str(size)}) for size in (1, 2, 20)})


def started(server):
    cursor = server.client("of20", DATABASE).connection.cursor()
    cursor.execute(SCAN)
    return cursor


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="One core reads with one connection")
def test_ranges_see_one_snapshot(server, source):
    log = LogTail(source.service.statement_log)
    cursor = started(server)
    source.execute("UPDATE sparse SET moved = moved + 1 WHERE id % 7 = 0; INSERT INTO sparse VALUES (0, 0, '', '')")
    assert sorted((id, moved) for id, moved, _ in cursor.fetchall()) == [(id, 0) for id in range(1, ROWS + 1)]
    readers = {line.split("[")[1].split("]")[0] for line in log.lines(f'"{DATABASE}"."sparse" WHERE ctid')}
    assert len(readers) > 1
    source.execute("DELETE FROM sparse WHERE id = 0")


def test_a_waiting_change_of_the_table_stops_no_reader(server, source):
    cursor = started(server)
    with ThreadPoolExecutor() as background:
        background.submit(source.execute, "ALTER TABLE sparse ADD extra int")
        eventually(lambda: source.execute("SELECT 1 FROM pg_locks WHERE relation = 'sparse'::regclass AND NOT granted"))
        assert len(cursor.fetchall()) == ROWS


def test_a_lost_reader_fails_the_scan(server, source):
    cursor = started(server)
    readers = f"SELECT pid FROM pg_stat_activity WHERE datname = '{DATABASE}' AND query LIKE '%WHERE ' || 'ctid%'"
    source.execute(f"SELECT pg_terminate_backend(pid) FROM ({readers} ORDER BY xact_start DESC LIMIT 1) AS last")
    with pytest.raises(Exception, match="JDBC_ERROR"):
        cursor.fetchall()
    eventually(lambda: not source.execute(readers))


@pytest.mark.parametrize("size", [1, 2])
def test_a_small_pool_is_enough(server, size):
    query = f"SELECT max_by(a.id, b.id), count(*) FROM ({SHUFFLED}) a JOIN ({SHUFFLED}) b ON a.id = b.id"
    with ThreadPoolExecutor() as clients:
        answers = list(clients.map(lambda _: server.client(f"of{size}", DATABASE).rows(query), range(3)))
    assert answers == [[(ROWS, ROWS)]] * 3
