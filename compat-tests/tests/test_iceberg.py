"""Iceberg tables' types, evolution and history, on local files through SQLite and on S3 through a REST catalog."""

import gzip
import json
import re
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from iceberg_shared import SCALARS, only_local, only_s3, schema_of, trino_in
from pyiceberg import types as t
from pyiceberg.conversions import to_json
from pyiceberg.transforms import IdentityTransform
from pyiceberg.typedef import Record

from harness.lake import add_file, append, data_files, parquet, read, with_field_ids, write


def stored(value):
    return value.bytes if isinstance(value, uuid.UUID) else value


def test_every_scalar_type(lake, sql):
    table = lake.create("scalars", schema_of(n=t.IntegerType(), **{name: c[0] for name, c in SCALARS.items()}))
    append(table, n=[0, 1, 2], **{name: [stored(c[2]), stored(c[3]), None] for name, c in SCALARS.items()})
    assert [row[:2] for row in sql.rows("DESCRIBE scalars")[1:]] == [(name, c[1]) for name, c in SCALARS.items()]
    assert sql.rows(f"SELECT {', '.join(SCALARS)} FROM scalars ORDER BY n") == [
        tuple(column[2] for column in SCALARS.values()),
        tuple(column[3] for column in SCALARS.values()),
        (None,) * len(SCALARS),
    ]
    for name, (*_, high) in SCALARS.items():
        for test, expected in [(f"= {high}", 1), (f"< {high}", 0), ("IS NULL", 2)]:
            assert sql.rows(f"SELECT n FROM scalars WHERE {name} {test}") == [(expected,)], f"{name} {test}"


@only_local
@pytest.mark.parametrize("name", SCALARS)
def test_identity_partition_of_every_type(lake, sql, name):
    ty, _, low, high, literal = SCALARS[name]
    table = lake.create(f"by_{name}", schema_of(n=t.IntegerType(), x=ty))
    with table.update_spec() as spec:
        spec.add_identity("x")
    if name == "id":
        # pyiceberg cannot group rows by a UUID.
        for n, value in enumerate([low.bytes, high.bytes, None]):
            add_file(table, parquet(with_field_ids(table, pa.table({"n": [n]}))), 1, partition=Record(value))
    else:
        append(table, n=[0, 1, 2], x=[low, high, None])
    assert sql.rows(f"SELECT x FROM by_{name} ORDER BY n") == [(low,), (high,), (None,)]
    assert sql.rows(f"SELECT n FROM by_{name} WHERE x = {literal}") == [(1,)]
    assert sql.rows(f"SELECT n FROM by_{name} WHERE x IS NULL") == [(2,)]


@only_local
@pytest.mark.parametrize(("number", "name"), list(enumerate(["order date", "1st", "a-b", "größe"])))
def test_partition_whose_name_avro_escapes(lake, sql, number, name):
    table = lake.create(f"escaped_{number}", schema_of(**{"n": t.IntegerType(), name: t.StringType()}))
    with table.update_spec() as spec:
        spec.add_identity(name)
    append(table, **{"n": [1, 2], name: ["a", "b"]})
    assert sql.rows(f"""SELECT * FROM escaped_{number} WHERE "{name}" = 'b'""") == [(2, "b")]


def test_nested_types(lake, sql):
    point = pa.struct([("X", pa.decimal128(5, 1)), ("tags", pa.list_(pa.string()))])
    lake.create_with(
        "nested",
        n=[1, 2, 3],
        grid=[[[1, None], [], None], [], None],
        counts=pa.array([[(1, None)], [], None], pa.map_(pa.int32(), pa.int64())),
        point=pa.array([{"X": Decimal("1.5"), "tags": ["a"]}, {}, None], point),
        places=pa.array([[("k", {"X": None, "tags": []}), ("none", None)], [], []], pa.map_(pa.string(), point)),
    )
    assert sql.rows("SELECT grid, point, places FROM nested ORDER BY n") == [
        ([[1, None], [], None], (Decimal("1.5"), ["a"]), {"k": (None, []), "none": None}),
        ([], (None, None), {}),
        (None, None, {}),
    ]
    assert sql.rows("SELECT counts FROM nested ORDER BY n") == [({1: None},), ({},), (None,)]
    assert sql.rows("SELECT grid, point.tags FROM nested WHERE point.x > 1") == [([[1, None], [], None], ["a"])]


def test_columns_resolve_by_id(lake, sql):
    table = lake.create_with("renamed", a=[1], b=[10], c=[100])
    with table.update_schema() as schema:
        schema.rename_column("a", "swap")
        schema.delete_column("c")
    with table.update_schema() as schema:
        schema.rename_column("b", "a")
        schema.add_column("c", t.LongType())
    with table.update_schema() as schema:
        schema.rename_column("swap", "b")
    append(table, b=[2], a=[20], c=[200])
    assert sql.rows("SELECT a, b, c FROM renamed ORDER BY b") == [(10, 1, None), (20, 2, 200)]
    assert sql.rows("SELECT b FROM renamed WHERE a = 10") == [(1,)]
    assert sql.rows("SELECT b FROM renamed WHERE c = 100") == []
    assert sql.rows("SELECT b FROM renamed WHERE c IS NULL") == [(1,)]


def test_nested_fields_resolve_by_id(lake, sql):
    items = [[{"a": 1, "b": "x", "c": 2.5}], []]
    table = lake.create_with("inner_change", n=[1, 2], items=items, whole=[{"old": 1}, None])
    with table.update_schema() as schema:
        schema.delete_column("items.a")
        schema.rename_column("items.b", "a")
        schema.add_column(("whole", "new"), t.LongType())
        schema.delete_column("whole.old")
    with table.update_schema() as schema:
        schema.add_column(("items", "b"), t.StringType())
        schema.move_first("items.c")
    assert sql.rows("SELECT items, whole FROM inner_change ORDER BY n") == [([(2.5, "x", None)], (None,)), ([], None)]


def test_promoted_types(lake, sql):
    table = lake.create("promoted", schema_of(x=t.IntegerType(), f=t.FloatType(), d=t.DecimalType(9, 2)))
    with table.update_spec() as spec:
        spec.add_identity("x")
    append(table, x=[2**31 - 1], f=[0.5], d=[Decimal("-1.25")])
    with table.update_schema() as schema:
        schema.update_column("x", t.LongType())
        schema.update_column("f", t.DoubleType())
        schema.update_column("d", t.DecimalType(30, 2))
    append(table, x=[2**31], f=[0.1], d=[Decimal(10**25)])
    old, new = (2**31 - 1, 0.5, Decimal("-1.25")), (2**31, 0.1, Decimal(10**25))
    assert sql.rows("SELECT * FROM promoted ORDER BY x") == [old, new]
    for test in ["x < 2147483648", "f = 5e-1", "d < 0"]:
        assert sql.rows(f"SELECT * FROM promoted WHERE {test}") == [old]


def test_partition_field_added_and_dropped(lake, sql):
    table = lake.create_with("repartitioned", n=[1, 2], kind=["a", "b"])
    with table.update_spec() as spec:
        spec.add_field("kind", IdentityTransform())
    append(table, n=[3, 4], kind=["a", "b"])
    with table.update_spec() as spec:
        spec.remove_field("kind")
    append(table, n=[5, 6], kind=["a", "b"])
    assert sql.rows("SELECT n FROM repartitioned WHERE kind = 'a' ORDER BY n") == [(1,), (3,), (5,)]
    assert sql.scalar("SELECT count(*) FROM repartitioned WHERE kind = 'b'") == 3
    with table.update_schema() as schema:
        schema.delete_column("kind")
    assert sql.scalar("SELECT sum(n) FROM repartitioned") == 21


def test_time_travel_uses_the_snapshots_schema(lake, sql):
    table = lake.create_with("history", n=[1, 2], gone=["a", "b"])
    first = table.current_snapshot()
    table.manage_snapshots().create_tag(first.snapshot_id, "First").create_branch(first.snapshot_id, "side").commit()
    table.append(pa.table({"n": [7], "gone": ["b"]}), branch="side")
    with table.update_schema() as schema:
        schema.delete_column("gone")
    append(table, n=[3])

    def at(milliseconds):
        return f"TIMESTAMP AS OF TIMESTAMP '{datetime.fromtimestamp(milliseconds / 1000, UTC):%F %T.%f} UTC'"

    for version in [f"VERSION AS OF {first.snapshot_id}", "VERSION AS OF 'First'", at(first.timestamp_ms)]:
        assert sql.rows(f"SELECT * FROM history FOR {version} WHERE gone = 'b'") == [(2, "b")]
    assert sql.scalar("SELECT sum(n) FROM history FOR VERSION AS OF 'side' WHERE gone = 'b'") == 9
    assert sql.scalar(f"SELECT sum(n) FROM history FOR {at(table.current_snapshot().timestamp_ms - 1)}") == 3
    assert sql.rows("SELECT * FROM history ORDER BY n") == [(1,), (2,), (3,)]
    sql.error("SELECT * FROM history FOR VERSION AS OF 5", "INVALID_ARGUMENTS", "snapshot ID")
    sql.error("SELECT * FROM history FOR VERSION AS OF 'nope'", "INVALID_ARGUMENTS", "nope")
    sql.error(f"SELECT * FROM history FOR {at(first.timestamp_ms - 1)}", "INVALID_ARGUMENTS", "at or before")


def test_each_query_sees_the_latest_commit(lake, sql):
    table = lake.create("fresh", schema_of(n=t.LongType()))
    assert sql.rows("SELECT count(*), sum(n) FROM fresh") == [(0, None)]
    append(table, n=[1, 2])
    assert sql.rows("SELECT count(*), sum(n) FROM fresh") == [(2, 3)]
    table.delete("n = 1")
    assert sql.rows("SELECT count(*), sum(n) FROM fresh") == [(1, 2)]
    lake.writer.drop_table(table.name())
    sql.error("SELECT * FROM fresh", "TABLE_NOT_FOUND")
    lake.create_with("fresh", other=["x"])
    assert sql.rows("SELECT * FROM fresh") == [("x",)]


def test_format_version_1_and_its_upgrade(lake, sql):
    table = lake.create("first_format", schema_of(n=t.LongType()), properties={"format-version": "1"})
    append(table, n=[1])
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "tag").commit()
    assert sql.scalar("SELECT sum(n) FROM first_format FOR VERSION AS OF 'tag'") == 1
    with table.transaction() as transaction:
        transaction.upgrade_table_version(2)
    assert sql.scalar("SELECT sum(n) FROM first_format") == 1
    append(table, n=[2])
    assert sql.scalar("SELECT sum(n) FROM first_format") == 3


def test_mixed_case_names(lake, sql):
    lake.create_with("MixedCase", UserId=[1])
    assert ("mixedcase",) in sql.rows("SHOW TABLES")
    assert sql.query("SELECT * FROM mixedcase WHERE userid = 1").columns == [("userid", "bigint")]
    lake.create_with("MIXEDCASE", n=[1])
    sql.error("SELECT * FROM mixedcase", "AMBIGUOUS_NAME", "MixedCase")
    sql.error('SELECT * FROM "../tables/MixedCase?"', "TABLE_NOT_FOUND")


def test_files_without_field_ids_use_the_name_mapping(lake, sql):
    rows = pa.table({"n": [1], "inner": [{"a": "x", "b": 2}]})
    table = lake.create("imported", rows.schema)
    add_file(table, parquet(rows), 1)
    sql.error("SELECT n FROM imported", "ICEBERG_BAD_DATA", "no name mapping")
    with table.transaction() as transaction:
        transaction.set_properties({"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()})
    with table.update_schema() as schema:
        schema.rename_column("n", "m")
        schema.rename_column("inner.a", "c")
        schema.add_column("added", t.LongType())
    assert sql.rows('SELECT m, "inner".c, "inner".b, added FROM imported') == [(1, "x", 2, None)]


def test_partition_column_that_files_do_not_store(lake, sql):
    table = lake.create("from_hive", schema_of(n=t.LongType(), region=t.StringType()))
    with table.update_spec() as spec:
        spec.add_identity("region")
    add_file(table, parquet(with_field_ids(table, pa.table({"n": [1, 2]}))), 2, partition=Record("east"))
    assert sql.rows("SELECT * FROM from_hive WHERE region LIKE '%st' AND n > 1") == [(2, "east")]
    assert sql.rows("SELECT region, count(*) FROM from_hive GROUP BY 1") == [("east", 2)]


def test_other_writers_encodings(lake, sql):
    table = lake.create("encodings", schema_of(at=t.TimestampType(), n=t.LongType(), d=t.DecimalType(12, 2)))
    far, near = datetime(9999, 12, 31), datetime(1969, 12, 31, 23, 59, 59, 999000)
    layouts = [
        (far, "us", pa.int8(), {"use_deprecated_int96_timestamps": True}),
        (near, "ms", pa.uint32(), {"store_decimal_as_integer": True, "compression": "gzip"}),
        (near, "ns", pa.int16(), {"data_page_version": "2.0", "use_dictionary": False, "compression": "lz4"}),
    ]
    for n, (moment, unit, integer, options) in enumerate(layouts):
        rows = {"at": pa.array([moment], pa.timestamp(unit)), "n": pa.array([n], integer), "d": [Decimal("-1.50")]}
        add_file(table, parquet(with_field_ids(table, pa.table(rows)), **options), 1)
    expected = [(moment, n, Decimal("-1.50")) for n, (moment, *_) in enumerate(layouts)]
    assert sql.rows("SELECT * FROM encodings WHERE d = -1.5 ORDER BY n") == expected
    assert sql.rows("SELECT n FROM encodings WHERE at > TIMESTAMP '9000-01-01 00:00:00'") == [(0,)]
    assert sql.scalar("SELECT count(*) FROM encodings WHERE at = TIMESTAMP '1969-12-31 23:59:59.999'") == 2


@only_local
def test_footer_with_zero_for_its_row_count_and_dictionary_offset(lake, sql):
    table = lake.create("zeros", schema_of(n=t.LongType()))
    content = parquet(with_field_ids(table, pa.table({"n": [7] * 21})), compression="none")
    # In Thrift's compact form: the file's row count before its row groups, and the chunk's two offsets.
    edits = {rb"\x16\x2a(?=\x19\x1c\x19)": b"\x16\x00", rb"\x26.\x26\x08(?=\x1c)": b"\x26\x08\x26\x00"}
    for pattern, replacement in edits.items():
        content, count = re.subn(pattern, replacement, content, flags=re.DOTALL)
        assert count == 1
    add_file(table, content, 21)
    assert sql.scalar("SELECT sum(n) FROM zeros") == 147


@only_local
def test_compressed_metadata(lake, sql):
    table = lake.create_with("compressed", n=[1])
    write(table, table.metadata_location, gzip.compress(read(table, table.metadata_location)))
    assert sql.rows("SELECT n FROM compressed") == [(1,)]


def edit_metadata(table, version, *fields):
    """Changes what pyiceberg cannot write: the format version, and columns of newer kinds."""
    metadata = json.loads(read(table, table.metadata_location))
    metadata["schemas"][0]["fields"] += [{"id": 100 + n, "required": False} | field for n, field in enumerate(fields)]
    changes = {"format-version": version, "next-row-id": 0, "last-column-id": 200}
    write(table, table.metadata_location, json.dumps(metadata | changes).encode())


@only_local
def test_format_version_3_defaults_and_nanoseconds(lake, sql):
    table = lake.create("third_format", schema_of(n=t.LongType()))
    nanoseconds = pa.field("at", pa.timestamp("ns"), metadata={"PARQUET:field_id": "101"})
    rows = with_field_ids(table, pa.table({"n": [1]})).append_column(nanoseconds, pa.array([-1], nanoseconds.type))
    add_file(table, parquet(rows), 1)
    default = {"name": "kind", "type": "string", "initial-default": "plain"}
    edit_metadata(table, 3, default, {"name": "at", "type": "timestamp_ns"})
    query = "SELECT kind, CAST(at AS varchar) FROM third_format WHERE kind = 'plain' AND at < DATE '1970-01-01'"
    assert sql.rows(query) == [("plain", "1969-12-31 23:59:59.999999999")]
    assert sql.rows("SELECT n FROM third_format WHERE kind IS NULL") == []


@only_local
def test_default_of_every_type(lake, sql):
    fields = [
        {"name": name, "type": json.loads(ty.model_dump_json()), "initial-default": to_json(ty, high)}
        for name, (ty, _, _, high, _) in SCALARS.items()
    ]
    edit_metadata(lake.create_with("defaults", n=[1]), 3, *fields)
    assert sql.rows(f"SELECT {', '.join(SCALARS)} FROM defaults") == [tuple(column[3] for column in SCALARS.values())]


@only_local
@pytest.mark.parametrize("ty", ["variant", "geometry", "geography", "unknown"])
def test_unknown_types_are_refused(lake, sql, ty):
    edit_metadata(lake.create_with(f"has_{ty}", n=[1]), 3, {"name": "x", "type": ty})
    sql.error(f"SELECT * FROM has_{ty}", "NOT_SUPPORTED", f"type {ty}")


@only_local
def test_later_format_versions_are_refused(lake, sql):
    edit_metadata(lake.create_with("fourth_format", n=[1]), 4)
    sql.error("SELECT * FROM fourth_format", "NOT_SUPPORTED", "format version 4")


@only_local
def test_encrypted_files_are_refused(lake, sql):
    table = lake.create_with("encrypted", n=[1])
    before = table.current_snapshot().snapshot_id
    add_file(table, b"never read", 1, key_metadata=b"key")
    sql.error("SELECT n FROM encrypted WHERE n = 1", "NOT_SUPPORTED", "encrypted Iceberg")
    assert sql.rows(f"SELECT n FROM encrypted FOR VERSION AS OF {before}") == [(1,)]


def test_missing_and_damaged_files_are_named(lake, sql):
    table = lake.create_with("damaged", n=list(range(1000)))
    [file] = data_files(table)
    content = read(table, file.file_path)
    table.io.delete(file.file_path)
    sql.error("SELECT sum(n) FROM damaged", "ICEBERG_CANNOT_OPEN_SPLIT", file.file_path)
    for damaged in [b"\xff" * len(content), content[:-20], content[:4] + b"\xff" * 100 + content[104:]]:
        write(table, file.file_path, damaged)
        sql.error("SELECT sum(n) FROM damaged", "ICEBERG_BAD_DATA", file.file_path)
    write(table, file.file_path, content)
    assert sql.scalar("SELECT sum(n) FROM damaged") == 499500

    table = lake.create_with("damaged_manifest", n=[1])
    [manifest] = table.current_snapshot().manifests(table.io)
    write(table, manifest.manifest_path, b"not Avro")
    sql.error("SELECT * FROM damaged_manifest", "ICEBERG_INVALID_METADATA", manifest.manifest_path)


@only_local
def test_column_of_another_type_is_refused(lake, sql):
    table = lake.create("mistyped", schema_of(n=t.IntegerType(), s=t.StringType(), d=t.DateType()))
    add_file(table, parquet(with_field_ids(table, pa.table({"n": [2**40], "s": [b"\xff"], "d": [1.5]}))), 1)
    for column in "nsd":
        sql.error(f"SELECT {column} FROM mistyped", "ICEBERG_BAD_DATA", f"column '{column}'")


@pytest.mark.slow
@only_s3
def test_tables_that_trino_wrote(lake, sql, trino):
    reference = trino_in(lake, trino)
    values = [f'CAST({high} AS {ty}) AS "{name} x"' for name, (_, ty, *_, high) in SCALARS.items()]
    partitions = [[f"'\"{name} x\"'" for name in SCALARS], ["'bucket(\"id x\", 4)'", "'hour(\"instant x\")'"], []]
    for number, fields in enumerate(partitions):
        name = f"by_trino_{number}"
        layout = f"WITH (partitioning = ARRAY[{', '.join(fields)}])" if fields else ""
        reference.rows(f"CREATE TABLE {name} {layout} AS SELECT {', '.join(values)}, n FROM (VALUES 1, 2) t(n)")
        assert sql.query(f"SELECT * FROM {name} ORDER BY n") == reference.query(f"SELECT * FROM {name} ORDER BY n")
        tests = " AND ".join(f'"{column} x" = {high}' for column, (*_, high) in SCALARS.items())
        assert sql.scalar(f"SELECT sum(n) FROM {name} WHERE {tests}") == 3
        ours, theirs = ([row[1] for row in it.rows(f"SHOW STATS FOR {name}")] for it in (sql, reference))
        assert any(ours)
        assert ours == pytest.approx(theirs, abs=1)
    reference.rows("DELETE FROM by_trino_2 WHERE n = 1")
    assert sql.rows("SELECT count(*), min(n) FROM by_trino_2") == [(1, 2)]
    for number in range(len(partitions)):
        hidden = f'SELECT n, "$path", "$partition", "$file_modified_time" FROM by_trino_{number} ORDER BY n'
        assert sql.query(hidden) == reference.query(hidden)
