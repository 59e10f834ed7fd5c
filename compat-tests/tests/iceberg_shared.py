"""What the tests of reading Iceberg tables share."""

import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from pyiceberg import types as t
from pyiceberg.schema import Schema

from harness.client import Client
from harness.lake import data_files

only_local = pytest.mark.parametrize("lake", ["local"], indirect=True)
only_s3 = pytest.mark.parametrize("lake", ["s3"], indirect=True)

NO_RETENTION = {"iceberg.expire-snapshots.min-retention": "0s", "iceberg.remove-orphan-files.min-retention": "0s"}
EXPIRE = "expire_snapshots(retention_threshold => '0s')"
REMOVE_ORPHANS = "remove_orphan_files(retention_threshold => '0s')"


def schema_of(**types):
    return Schema(*(t.NestedField(number, name, ty) for number, (name, ty) in enumerate(types.items(), 1)))


ID = uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
LOW_ID = uuid.UUID(int=1)

# Each column's Iceberg type, Trino type, a low and a high value, and the high one in SQL.
SCALARS = {
    "flag": (t.BooleanType(), "boolean", False, True, "true"),
    "small": (t.IntegerType(), "integer", -(2**31), 2**31 - 1, "2147483647"),
    "large": (t.LongType(), "bigint", -(2**63), 2**63 - 1, "9223372036854775807"),
    "single": (t.FloatType(), "real", -0.25, 1.5, "REAL '1.5'"),
    "twice": (t.DoubleType(), "double", -1e300, 0.1, "1e-1"),
    "tiny": (t.DecimalType(5, 2), "decimal(5,2)", Decimal("-999.99"), Decimal("1.28"), "1.28"),
    "short": (t.DecimalType(18, 4), "decimal(18,4)", Decimal("-99999999999999.9999"), Decimal("7.5000"), "7.5"),
    "wide": (t.DecimalType(38, 0), "decimal(38,0)", Decimal(1 - 10**38), Decimal(10**30), f"DECIMAL '{10**30}'"),
    "day": (t.DateType(), "date", date(1, 1, 1), date(9999, 12, 31), "DATE '9999-12-31'"),
    "clock": (t.TimeType(), "time(6)", time(0), time(23, 59, 59, 999999), "TIME '23:59:59.999999'"),
    "moment": (
        t.TimestampType(),
        "timestamp(6)",
        datetime(1969, 12, 31, 23, 59, 59, 999999),
        datetime(9999, 12, 31, 1, 2, 3, 4),
        "TIMESTAMP '9999-12-31 01:02:03.000004'",
    ),
    "instant": (
        t.TimestamptzType(),
        "timestamp(6) with time zone",
        datetime(1600, 1, 1, tzinfo=UTC),
        datetime(2024, 1, 1, 20, 0, 0, 1, tzinfo=UTC),
        "TIMESTAMP '2024-01-02 04:00:00.000001 +08:00'",
    ),
    "words": (t.StringType(), "varchar", "", "é a/b+c%2F 😀 past sixteen", "'é a/b+c%2F 😀 past sixteen'"),
    "id": (t.UUIDType(), "uuid", LOW_ID, ID, f"UUID '{ID}'"),
    "fixed": (t.FixedType(3), "varbinary", b"\x00\x01\x02", b"\xff\xfe\x00", "X'fffe00'"),
    "blob": (t.BinaryType(), "varbinary", b"\x01", b"\x80\xff", "X'80ff'"),
}


def trino_in(lake, trino, **options):
    catalog = f"writer_{uuid.uuid4().hex}"
    trino.add_catalog(catalog, lake.properties)
    return Client(trino.port, catalog, lake.namespace, **options)


def keep_only(table, kept):
    """Removes the data files that hold none of the rows whose `n` is in `kept`."""
    for file in data_files(table):
        with table.io.new_input(file.file_path).open() as stream:
            needed = set(kept) & set(pq.read_table(stream)["n"].to_pylist())
        if not needed:
            table.io.delete(file.file_path)
