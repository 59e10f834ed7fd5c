"""Queries that prune a table of 100,000 files, at scale factor 1, down to one file."""

import argparse
import random
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.conversions import to_bytes
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import Table
from pyiceberg.typedef import Record
from pyiceberg.types import LongType

from harness.bench import engines, report
from harness.bench.measure import measure, problems
from harness.bench.suite import SCHEMA, Warehouse
from harness.cache import cached
from harness.lakegate import binary

DATA_VERSION = 1
FILE_ROWS = 100
MANIFEST_FILES = 1000
COLUMNS = ["part", "ordered", "scattered", "amount"]


def main(arguments: argparse.Namespace) -> int:
    files = max(round(100_000 * arguments.scale), 1)
    wanted = files * 2 // 3
    places = random.Random(1).sample(range(files), files)
    tables = Warehouse(cached(f"planning-{files}", DATA_VERSION, lambda folder: _build(folder, places, wanted)))
    tests = {
        "partition": f"part = {wanted}",
        "bounds": f"ordered = {wanted * FILE_ROWS}",
        "scattered bounds": f"scattered = {places[wanted] * FILE_ROWS}",
    }
    queries = {name: f"SELECT count(*), sum(amount) FROM many_files WHERE {test}" for name, test in tests.items()}
    measurements = []
    if "lakegate" in arguments.engines:
        with engines.lakegate(tables, (arguments.binary or binary("release")).resolve()) as engine:
            measurements.append(measure("Lakegate", engine, queries, arguments.warm_ups, arguments.runs))
    if "trino" in arguments.engines:
        with engines.trino(tables, arguments.trino_heap_gb) as engine:
            measurements.append(measure("Trino", engine, queries, arguments.warm_ups, arguments.runs))

    print(f"Whole queries that read one of {files:,} files, on {report.hardware()}.")
    print(f"Each time is the median of {arguments.runs} runs, after {arguments.warm_ups} passes to warm up.\n")
    print(report.table(measurements, list(queries)))
    found = problems(measurements)
    print("".join(f"\n- {problem}" for problem in found))
    return int(bool(found))


def _build(folder: Path, places: list[int], wanted: int) -> None:
    """Each file is a partition. `ordered` grows from file to file, and `scattered` has each file's range at its place.

    Only the wanted file is written, so an engine that prunes too little fails.
    """
    writer = Warehouse(folder).writer()
    writer.create_namespace(SCHEMA)
    table = writer.create_table((SCHEMA, "many_files"), pa.schema(dict.fromkeys(COLUMNS, pa.int64())))
    with table.update_spec() as spec:
        spec.add_identity("part")

    def ranges(number: int) -> list[range]:
        starts = [number * FILE_ROWS, places[number] * FILE_ROWS, 0]
        return [range(number, number + 1), *(range(start, start + FILE_ROWS) for start in starts)]

    rows = [[wanted] * FILE_ROWS, *ranges(wanted)[1:]]
    path = folder / "wanted.parquet"
    pq.write_table(pa.table(rows, schema=table.schema().as_arrow()), path)
    for first in range(0, len(places), MANIFEST_FILES):
        with table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
            for number in range(first, min(first + MANIFEST_FILES, len(places))):
                location = path if number == wanted else folder / f"{uuid.uuid4()}.parquet"
                snapshot.append_data_file(_entry(table, f"file://{location}", path.stat().st_size, ranges(number)))


def _entry(table: Table, location: str, size: int, columns: list[range]) -> DataFile:
    by_id = dict(enumerate(columns, 1))
    file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=location,
        file_format=FileFormat.PARQUET,
        partition=Record(columns[0].start),
        record_count=FILE_ROWS,
        file_size_in_bytes=size,
        value_counts=dict.fromkeys(by_id, FILE_ROWS),
        null_value_counts=dict.fromkeys(by_id, 0),
        lower_bounds={id: to_bytes(LongType(), values[0]) for id, values in by_id.items()},
        upper_bounds={id: to_bytes(LongType(), values[-1]) for id, values in by_id.items()},
    )
    file.spec_id = table.metadata.default_spec_id
    return file
