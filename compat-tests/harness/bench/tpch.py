"""TPC-H, with data from tpcgen and the query texts that Trino's `tpch` library ships (both Apache-2.0).

TPC-H is a trademark of the Transaction Processing Performance Council. These are not audited results.
"""

import re
import zipfile
from pathlib import Path

from harness import java
from harness.bench.suite import Suite

LIBRARY_VERSION = "1.4"
NAMES = [f"q{number}" for number in range(1, 23)]


def install() -> Path:
    return java.artifacts("tpch-queries", f"io.trino.tpch:tpch:{LIBRARY_VERSION}") / f"tpch-{LIBRARY_VERSION}.jar"


def _queries(scale: float) -> dict[str, str]:
    with zipfile.ZipFile(install()) as jar:
        queries = {name: jar.read(f"io/trino/tpch/queries/{name}.sql").decode() for name in NAMES}
    # The specification divides this fraction by the scale factor. Below 1, that would leave no rows.
    queries["q11"] = queries["q11"].replace("0.0001", f"{0.0001 / max(scale, 1):.12f}".rstrip("0"))
    # The specification's variant with a WITH clause, which needs no write access.
    queries["q15"] = re.sub(r"(?s)CREATE OR REPLACE VIEW (\w+) AS(.*?);", r"WITH \1 AS (\2)", queries["q15"])
    return {name: sql.strip().removesuffix(";") for name, sql in queries.items()}


TPCH = Suite("tpch", _queries)
