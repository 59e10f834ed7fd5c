"""The 99 TPC-DS queries at scale factor 1, against a real Trino's answers over the same Iceberg tables."""

from contextlib import closing

import pytest

from harness.bench.suite import CATALOG, SCHEMA, warehouse
from harness.bench.tpcds import NAMES, TPCDS
from harness.conform.compare import difference
from harness.lakegate import Lakegate
from harness.services import Stack
from harness.services.trino import SAME_DIALECT
from harness.wire import Session

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def urls(release_binary, tmp_path_factory):
    tables = warehouse(TPCDS, 1, analyzed=True)
    catalogs = {CATALOG: tables.catalog()}
    with Stack() as stack, Lakegate(release_binary, tmp_path_factory.mktemp("tpcds"), catalogs, SAME_DIALECT) as server:
        trino = tables.trino(stack, heap_gb=6)
        stack.start(trino)
        yield server.url, trino.url


def answer(url, sql):
    with closing(Session(url, CATALOG, SCHEMA, timeout_s=600)) as session:
        return session.run(sql)


@pytest.mark.parametrize("name", NAMES)
def test_answer(urls, name):
    sql = TPCDS.queries(1)[name]
    got, want = (answer(url, sql) for url in urls)
    assert "error" not in want
    # Some of the queries leave the order of ties open.
    assert difference(want | {"ordered": False}, got) is None
