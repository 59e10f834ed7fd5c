"""Paging, and what happens when the server or the way to it fails."""

import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from search_indexes import MANY, RED, ids, make, open_contexts, through, typed

from harness.process import LOOPBACK
from harness.search_proxy import Cut, search_proxy
from harness.services import Elasticsearch
from harness.watch import LogTail, eventually
from harness.wire import Session

SCAN = "SELECT sum(n + 0 * length(k)) FROM es_many"
GROUPS = "SELECT count(*) FROM (SELECT DISTINCT n FROM es_many)"
STEP = "POST /_search/scroll"


def test_every_document_is_read_once(search, sql, many):
    log = LogTail(search.statement_log)
    totals = sql.rows("SELECT count(*), count(DISTINCT n + 1), sum(n), count(DISTINCT k) FROM es_many")
    assert totals == [(MANY, MANY, sum(range(MANY)), 25)]
    log.wait_for("slice")
    assert sql.scalar("SELECT count(*) FROM es_many") == MANY
    assert len(set(sql.rows("SELECT n FROM es_many LIMIT 12345"))) == 12345
    eventually(lambda: open_contexts(search) == 0)


def test_cancel_releases_the_scroll(search, gateway, many):
    session = Session(gateway.url, "paged", "default")
    page = next(page for page in session.pages("SELECT * FROM es_many") if page.get("data"))
    assert open_contexts(search) > 0
    requests.delete(page["nextUri"], headers={"X-Trino-User": "conform"}, timeout=60)
    eventually(lambda: open_contexts(search) == 0)


def test_failed_shard_is_an_error(search, sql):
    make(search, "es_half_1", typed(v="keyword"), [{"v": "x"}])
    make(search, "es_half_2", typed(v="long"), [{"v": 1}])
    for selected in ("_id", "count(*)"):
        statement = f"""SELECT {selected} FROM "es_half_*" WHERE esquery(_id, '{{"term": {{"v": "x"}}}}')"""
        sql.error(statement, containing='For input string: "x"')


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda page: page.update(timed_out=True), "timed out"),
        (lambda page: page["_shards"].update(failed=1, failures=[{"reason": {"reason": "disk"}}]), "failed: disk"),
        (lambda page: page["hits"].update(hits=[]), "the scroll ended after"),
    ],
)
def test_bad_later_page_is_an_error(lakegate, search, many, damage, cause):
    with search_proxy(
        search.url, edit=lambda request, page: request == "POST /_search/scroll" and damage(page)
    ) as port:
        through(lakegate, search, port).error(SCAN, containing=cause)
        eventually(lambda: open_contexts(search) == 0)


def test_stalled_server_times_out(lakegate, search, many):
    resume = threading.Event()
    with search_proxy(search.url, edit=lambda request, _: request == "POST /_search/scroll" and resume.wait()) as port:
        sql = through(lakegate, search, port, **{"request-timeout": "3s", "scroll-size": "2"})
        try:
            sql.error("SELECT n FROM es_many LIMIT 10", "OPENSEARCH_CONNECTION_ERROR", "opensearch.request-timeout")
        finally:
            resume.set()
        eventually(lambda: open_contexts(search) == 0)


def test_dead_server(lakegate, search):
    with socket.socket() as reserved:
        reserved.bind((LOOPBACK, 0))
        error = through(lakegate, search, reserved.getsockname()[1]).error("SHOW TABLES", containing="refused")
    assert "'far'" in error.message


def test_next_host_is_tried(lakegate, search, notes):
    with search_proxy(search.url) as port, socket.socket() as reserved:
        reserved.bind(("127.0.0.2", port))
        assert ids(through(lakegate, search, port, host=f"127.0.0.2, {LOOPBACK}"), "es_notes", RED) == [0, 2]


def test_stalled_host_is_passed_over(lakegate, search, notes):
    with search_proxy(search.url) as port, socket.create_server(("127.0.0.2", port)):
        sql = through(lakegate, search, port, host=f"127.0.0.2, {LOOPBACK}", **{"request-timeout": "3s"})
        assert ids(sql, "es_notes", RED) == [0, 2]


def test_dropped_step_is_an_error_and_is_not_sent_again(lakegate, search, many):
    steps = []

    def cut(request, _):
        if request == STEP:
            steps.append(request)
            raise Cut

    with search_proxy(search.url, edit=cut) as port:
        sql = through(lakegate, search, port, host=f"{LOOPBACK}, localhost")
        sql.error("SELECT n FROM es_many LIMIT 20000", "OPENSEARCH_CONNECTION_ERROR", "failed")
        assert steps == [STEP]
        eventually(lambda: open_contexts(search) == 0)


def test_busy_server_is_asked_again(lakegate, search, many):
    turns = itertools.count()
    with search_proxy(search.url, refuse=lambda request, body: 429 if next(turns) % 2 else None) as port:
        assert through(lakegate, search, port, **{"backoff-init-delay": "1ms"}).scalar(SCAN) == sum(range(MANY))
        eventually(lambda: open_contexts(search) == 0)
    with search_proxy(search.url, refuse=lambda request, body: 429) as port:
        sql = through(lakegate, search, port, **{"backoff-init-delay": "10ms", "max-retry-time": "100ms"})
        sql.error(SCAN, "OPENSEARCH_CONNECTION_ERROR", "max-retry-time")


def test_connections_are_bounded(lakegate, search, notes):
    busy, counts = set(), []

    def hold(request, body):
        busy.add(threading.get_ident())
        time.sleep(0.05)
        counts.append(len(busy))
        busy.remove(threading.get_ident())

    with search_proxy(search.url, refuse=hold) as port, ThreadPoolExecutor(6) as pool:
        sql = through(lakegate, search, port, **{"max-http-connections": "2"})
        assert list(pool.map(lambda _: ids(sql, "es_notes", RED), range(6))) == [[0, 2]] * 6
    assert max(counts) <= 2


@pytest.mark.parametrize("selected", ["n FROM es_lost", "count(*) FROM es_lost", "n FROM es_lost ORDER BY n LIMIT 1"])
def test_unassigned_shard_is_an_error(search, sql, selected):
    settings = {"number_of_shards": 2, "number_of_replicas": 0, "routing.allocation.total_shards_per_node": 1}
    index = {"settings": settings, "mappings": {"properties": typed(n="long")}}
    search.request("PUT", "/es_lost?wait_for_active_shards=0", index)
    try:
        sql.error(f"SELECT {selected}", "ELASTICSEARCH_CONNECTION_ERROR", "shard")
    finally:
        search.request("DELETE", "/es_lost")


def test_index_that_goes_during_a_scroll_is_an_error(lakegate, search):
    for index in ("es_going_1", "es_going_2"):
        make(search, index, typed(n="long"), [{"n": n} for n in range(10)])

    def delete(request, body):
        if request == STEP:
            search.request("DELETE", "/es_going_2?ignore_unavailable=true")

    with search_proxy(search.url, refuse=delete) as port:
        sql = through(lakegate, search, port, **{"scroll-size": "2"})
        sql.error('SELECT n FROM "es_going_*"', "OPENSEARCH_CONNECTION_ERROR")


@pytest.mark.slow
def test_restart_is_an_error_and_the_next_query_works(lakegate, private_stack):
    search = private_stack.get(Elasticsearch)
    make(search, "es_restarted", typed(n="long"), [{"n": n} for n in range(10)])
    restarts = itertools.count()

    def restart(request, body):
        if request == STEP and next(restarts) == 0:
            private_stack.stop(search)
            private_stack.start(search)

    with search_proxy(search.url, refuse=restart) as port:
        sql = through(lakegate, search, port, **{"scroll-size": "2", "request-timeout": "10m"})
        sql.error("SELECT n FROM es_restarted", "OPENSEARCH_CONNECTION_ERROR")
        search.request("GET", "/_cluster/health/es_restarted?wait_for_status=green")
        assert len(sql.rows("SELECT n FROM es_restarted")) == 10


def has_points_in_time(search):
    if isinstance(search, Elasticsearch):
        pytest.skip("This build has no points in time")


def test_lost_groups_are_an_error(lakegate, search, many):
    has_points_in_time(search)

    def shorten(request, page):
        if "pit_id" in page and "aggregations" in page:
            del page["aggregations"]["groups"]["buckets"][:1]

    with search_proxy(search.url, edit=shorten) as port:
        through(lakegate, search, port).error(GROUPS, "OPENSEARCH_INVALID_RESPONSE", f"of {MANY} documents")
        eventually(lambda: open_contexts(search) == 0)


def test_cancel_releases_the_point_in_time(lakegate, search, many):
    has_points_in_time(search)
    paging, resume = threading.Event(), threading.Event()

    def hold(request, body):
        if '"after"' in body:
            paging.set()
            resume.wait()

    with search_proxy(search.url, refuse=hold) as port:
        sql = through(lakegate, search, port, **{"request-timeout": "10m"})
        try:
            pages = Session(f"http://{LOOPBACK}:{sql.port}", "far", "default").pages(GROUPS)
            page = next(page for page in pages if paging.is_set())
            assert open_contexts(search) > 0
            requests.delete(page["nextUri"], headers={"X-Trino-User": "conform"}, timeout=60)
            eventually(lambda: open_contexts(search) == 0)
        finally:
            resume.set()
