"""A slow reader of a large result holds the query back, instead of filling the server's memory."""

import time
from contextlib import closing

import pytest

from harness.bench.suite import CATALOG, SCHEMA, warehouse
from harness.bench.tpch import TPCH
from harness.lakegate import Lakegate
from harness.watch import peak_memory_mb
from harness.wire import Session

pytestmark = pytest.mark.slow

ROWS = 20_000_000
# Long enough for a server without back-pressure to run far ahead.
STALL_S = 15


@pytest.mark.parametrize(
    "source", ["tpch.sf10.lineitem", f"({' UNION ALL '.join(['SELECT * FROM lineitem'] * 4)})"], ids=["tpch", "iceberg"]
)
def test_reading_20_million_rows_slowly_stays_under_300_mb(release_binary, tmp_path, source):
    catalogs = {CATALOG: warehouse(TPCH, 1, analyzed=True).catalog()}
    with (
        Lakegate(release_binary, tmp_path, catalogs) as server,
        closing(Session(server.url, CATALOG, SCHEMA, timeout_s=1800)) as session,
    ):
        received = 0
        for page in session.pages(f"SELECT * FROM {source} LIMIT {ROWS}"):
            assert "error" not in page, page["error"]
            rows = len(page.get("data", []))
            time.sleep(STALL_S if rows and not received else 0.005)
            received += rows
        assert received == ROWS
        assert peak_memory_mb(server.daemon.pid) < 300
