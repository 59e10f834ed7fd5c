"""CREATE TABLE AS of TPC-H's lineitem, from Iceberg to Iceberg on local files."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median

import pyarrow.parquet

from harness.bench import engines, report
from harness.bench.suite import SCHEMA, Suite, Warehouse, warehouse
from harness.lakegate import binary
from harness.watch import peak_memory_mb

LINEITEM = Suite("tpch", lambda _: {}, only_table="lineitem")
# Reads every column, so that a copy with a wrong value differs from its source.
FINGERPRINT = """
    SELECT count(*), sum(l_orderkey + l_partkey + l_suppkey + l_linenumber),
        sum(l_quantity + l_extendedprice + l_discount + l_tax),
        sum(day_of_year(l_shipdate) + day_of_year(l_commitdate) + day_of_year(l_receiptdate)),
        sum(crc32(to_utf8(l_returnflag || l_linestatus || l_shipinstruct || l_shipmode || l_comment)))
    FROM {}"""


def main(arguments: argparse.Namespace) -> int:
    source = warehouse(LINEITEM, arguments.scale, analyzed=False)
    starters: dict[str, Callable[[Warehouse], AbstractContextManager[engines.Engine]]] = {
        "lakegate": lambda tables: engines.lakegate(tables, (arguments.binary or binary("release")).resolve()),
        "trino": lambda tables: engines.trino(tables, arguments.trino_heap_gb),
    }
    lines = []
    for name in (name for name in arguments.engines if name in starters):
        # A copy of the catalog, so that the cached one gains no table.
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(source.folder / "catalog.db", folder)
            with starters[name](Warehouse(Path(folder))) as engine:
                cells = _measure(engine, Path(folder) / "copy", arguments.warm_ups, arguments.runs)
            lines.append(f"| {name.title()} {engine.version} | {' | '.join(cells)} |")
    print(f"CREATE TABLE AS of lineitem at scale factor {arguments.scale:g}, on {report.hardware()}.")
    print(f"Each time is the median of {arguments.runs} runs, after {arguments.warm_ups} to warm up.\n")
    print("| Engine | Seconds | Codec | Data files | Bytes | Peak memory (MB) |\n|---|--:|---|--:|--:|--:|")
    print("\n".join(lines))
    return 0


def _measure(engine: engines.Engine, location: Path, warm_ups: int, runs: int) -> list[str]:
    """Both engines' default codec is Zstandard. The report names what the files have."""
    create = f"CREATE TABLE {SCHEMA}.copy WITH (location = 'file://{location}') AS SELECT * FROM lineitem"
    seconds = []
    for _ in range(warm_ups + runs):
        engine.run("DROP TABLE IF EXISTS copy")
        shutil.rmtree(location, ignore_errors=True)
        seconds.append(engine.run(create).seconds)
    memory = peak_memory_mb(engine.pid)
    if engine.run(FINGERPRINT.format("copy")).rows != engine.run(FINGERPRINT.format("lineitem")).rows:
        sys.exit("The copy differs from lineitem.")
    files = list(location.glob("data/*.parquet"))
    codecs = {pyarrow.parquet.read_metadata(file).row_group(0).column(0).compression for file in files}
    size = sum(file.stat().st_size for file in files)
    return [f"{median(seconds[warm_ups:]):.2f}", ", ".join(codecs), str(len(files)), f"{size:,}", f"{memory:,.0f}"]
