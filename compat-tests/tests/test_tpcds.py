"""The 99 TPC-DS queries at scale factor 1, against a real Trino's answers over the same Iceberg tables."""

import pytest

from harness.bench.suite import CATALOG, SCHEMA, warehouse
from harness.bench.tpcds import NAMES, TPCDS
from harness.check import check
from harness.lakegate import Lakegate
from harness.services import Stack
from harness.services.trino import SAME_DIALECT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def urls(release_binary, tmp_path_factory):
    tables = warehouse(TPCDS, 1, analyzed=True)
    catalogs = {CATALOG: tables.catalog()}
    with Stack() as stack, Lakegate(release_binary, tmp_path_factory.mktemp("tpcds"), catalogs, SAME_DIALECT) as server:
        trino = tables.trino(stack, heap_gb=6)
        stack.start(trino)
        yield server.url, trino.url


@pytest.mark.parametrize("name", NAMES)
def test_answer(release_binary, urls, name, tmp_path):
    query = tmp_path / f"{name}.sql"
    query.write_text(TPCDS.queries(1)[name])
    session = ["--catalog", CATALOG, "--schema", SCHEMA, "--timeout=600"]
    checked = check(release_binary, "--server", urls[0], "--reference", urls[1], *session, query)
    assert checked.statuses == ["match"], checked.output
