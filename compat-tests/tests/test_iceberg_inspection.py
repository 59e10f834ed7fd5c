"""The metadata tables, and tables that only Trino writes."""

import json
from datetime import date

import pyarrow as pa
import pytest
from iceberg_shared import SCALARS, only_local, only_s3, trino_in
from pyiceberg import transforms

from harness.client import Client
from harness.lake import append, data_files

SUFFIXES = "snapshots history metadata_log_entries manifests all_manifests files entries all_entries partitions refs"


@only_local
def test_metadata_tables(lake, sql):
    table = lake.create("t", pa.schema({"n": pa.int64(), "day": pa.date32()}))
    rows = {suffix: sql.scalar(f'SELECT count(*) FROM "t${suffix}"') for suffix in SUFFIXES.split()}
    assert rows == dict.fromkeys(rows, 0) | {"metadata_log_entries": 1}
    with table.update_spec() as spec:
        spec.add_field("day", transforms.MonthTransform())
    append(table, n=[1, None, 3], day=[date(1970, 2, 1), date(1970, 2, 2), date(1970, 3, 1)])
    table.delete("n = 3")
    first, second = (snapshot.snapshot_id for snapshot in table.snapshots())
    table.manage_snapshots().create_tag(first, "tag", max_ref_age_ms=5).commit()
    [file] = data_files(table)

    def select(columns, suffix):
        return sql.rows(f'SELECT {columns} FROM "t${suffix}" ORDER BY 1')

    assert select("operation, snapshot_id, parent_id, summary['total-records']", "snapshots") == [
        ("append", first, None, "3"),
        ("delete", second, first, "2"),
    ]
    zoned = Client(sql.port, "iceberg", lake.namespace, timezone="Asia/Tokyo")
    assert zoned.rows('SELECT DISTINCT timezone_hour(made_current_at), is_current_ancestor FROM "t$history"') == [
        (9, True)
    ]
    assert select("file, latest_snapshot_id", "metadata_log_entries")[-1] == (table.metadata_location, second)
    assert select("*", "refs") == [("main", "BRANCH", second, None, None, None), ("tag", "TAG", first, 5, None, None)]
    assert ("current-snapshot-id", str(second)) in select("*", "properties")
    assert select("existing_rows_count, partition_summaries[1].lower_bound", "manifests") == [
        (0, "1970-03"),
        (2, "1970-02"),
    ]
    assert select("added_data_files_count, reference_snapshot_id", "all_manifests") == [
        (0, second),
        (0, second),
        (2, first),
    ]
    columns = 'file_path, partition.day_month, upper_bounds."2", null_value_counts[1], data_sequence_number'
    assert select(columns, "files") == [(file.file_path, 1, date(1970, 2, 2), 1, 1)]
    assert json.loads(select("json_format(readable_metrics)", "files")[0][0])["day"]["lower_bound"] == "1970-02-01"
    assert select("status, data_file.lower_bounds[2]", "entries") == [(0, "1970-02-01"), (2, "1970-03-01")]
    assert select("status", "all_entries") == [(0,), (1,), (1,), (2,)]
    data = ((1, 1, 1, None), (date(1970, 2, 1), date(1970, 2, 2), 0, None))
    assert select("*", "partitions") == [((1,), 2, 1, file.file_size_in_bytes, data)]
    sql.error('SELECT * FROM "nope$files"', "TABLE_NOT_FOUND")
    sql.error('DELETE FROM "t$files"', "NOT_SUPPORTED")


EXTREMES = {
    "timestamp(6)": ["0001-01-01 00:00:00.000001", "1969-12-31 23:59:58.000001", "9999-12-31 23:59:59.999999"],
    "timestamp(6) with time zone": ["0001-01-01 00:00:00.5 UTC", "1969-12-31 23:59:59 UTC", "2015-01-01 00:00:00 UTC"],
    "decimal(38,10)": ["-" + "9" * 28 + "." + "9" * 10, "0.0000000001", "9" * 28 + "." + "9" * 10],
    "decimal(18,0)": ["-" + "9" * 18, "0", "9" * 18],
    "bigint": [-(2**63), 2**63 - 1, 0],
    "integer": [2**31 - 1, -(2**31), 0],
    "double": ["NaN", "-Infinity", "-0.0"],
    "date": ["0001-01-01", "1582-10-10", "9999-12-31"],
    "uuid": [
        "ffffffff-ffff-ffff-ffff-ffffffffffff",
        "00000000-0000-0000-0000-000000000000",
        f"{'8' * 8}-{'0000-' * 3}{'0' * 12}",
    ],
    "time(6)": ["00:00:00", "23:59:59.999999", "12:00:00.1"],
}


def sorted_rows(client, query):
    return sorted(client.rows(query), key=lambda row: json.dumps(row, sort_keys=True))


@pytest.mark.slow
@only_s3
@pytest.mark.parametrize("format", ["PARQUET", "ORC", "AVRO"])
def test_each_format_as_trino_writes_and_deletes(lake, sql, trino, format):
    reference = trino_in(lake, trino, legacy_primitive_types=True)
    ours = Client(sql.port, "iceberg", lake.namespace, legacy_primitive_types=True)
    columns = [
        f"CAST(element_at(ARRAY{[str(value) for value in values]}, n % 4 + 1) AS {ty}) AS c{number}"
        for number, (ty, values) in enumerate(EXTREMES.items())
    ]
    fields = ", ".join(f"f{number} {ty}" for number, ty in enumerate(EXTREMES))
    all_of_them = f"CAST(ROW({', '.join(f'c{number}' for number in range(len(EXTREMES)))}) AS ROW({fields}))"
    nested = f"IF(n % 5 > 0, {all_of_them}) AS r, MAP(ARRAY[n], ARRAY[ARRAY[{all_of_them}, NULL]]) AS m"
    rows = f"SELECT n, n % 2 AS p, {', '.join(columns)} FROM UNNEST(sequence(0, 39)) t(n)"
    name = f"by_trino_{format}"
    layout = f"format = '{format}', partitioning = ARRAY['p']"
    reference.rows(f"CREATE TABLE {name} WITH ({layout}) AS SELECT *, {nested} FROM ({rows})")
    reference.rows(f"DELETE FROM {name} WHERE n % 7 = 3")
    reference.rows(f"UPDATE {name} SET n = -n WHERE n > 35")
    for query in ["* FROM {}", "count(*), min(c0), max(c0) FROM {}", "n, r.f2 FROM {} WHERE r.f5 IS NULL AND p = 1"]:
        assert sorted_rows(ours, f"SELECT {query.format(name)}") == sorted_rows(
            reference, f"SELECT {query.format(name)}"
        )


@pytest.mark.slow
@only_s3
def test_each_encoding_of_integers_in_orc(lake, sql, trino):
    """Runs, steps, outliers and noise of every width, at the edges of both integer types."""
    noise = "from_big_endian_64(xxhash64(to_big_endian_64(n)))"
    columns = []
    for ty, bits in [("integer", 31), ("bigint", 63)]:
        low, high = f"BIGINT '{-(2**bits)}'", 2**bits - 1
        any_width = f"bitwise_right_shift_arithmetic(h, CAST({63 - bits} + n / 600 % {bits + 1} AS integer))"
        shapes = [
            any_width,
            f"IF(h % 40 = 0, {any_width}, h % 9)",
            f"IF(h % 40 = 0, {high} - abs(h % 9), {low} + abs(h % 9))",
            f"IF(h % 40 = 0, {high} - abs(h % 9), -100 - abs(h % 9))",
            f"IF(n % 2 = 0, {low}, {high})",
            f"IF(n % 700 = 0, {low}, {high} - 700 + n % 700)",
            f"IF(h % 7 = 0, NULL, (n % 200 - 100) * {high // 100})",
        ]
        columns += [f"CAST({shape} AS {ty})" for shape in shapes]
    pairs = "UNNEST(sequence(0, 199)) x(a), UNNEST(sequence(0, 199)) y(b)"
    rows = f"SELECT n, {noise} AS h FROM (SELECT a * 200 + b AS n FROM {pairs})"
    named = ", ".join(f"{column} AS c{number}" for number, column in enumerate(columns))
    reference = trino_in(lake, trino)
    reference.rows(
        f"CREATE TABLE integers WITH (format = 'ORC', sorted_by = ARRAY['n']) AS SELECT n, {named} FROM ({rows})"
    )
    queries = [f"SELECT sum(CAST(c{number} AS decimal(30)) * (n % 97)) FROM integers" for number in range(len(columns))]
    assert [sql.scalar(query) for query in queries] == [reference.scalar(query) for query in queries]


@pytest.mark.slow
@only_s3
def test_metadata_tables_match_trino(lake, sql, trino):
    reference = trino_in(lake, trino, legacy_primitive_types=True, timezone="Asia/Tokyo")
    ours = Client(sql.port, "iceberg", lake.namespace, legacy_primitive_types=True, timezone="Asia/Tokyo")
    values = ", ".join(f"CAST({high} AS {ty}) AS {name}" for name, (_, ty, *_, high) in SCALARS.items())
    rows = f"SELECT n, {values}, CAST(ROW(n, ARRAY[n]) AS ROW(a int, b ARRAY(int))) AS r FROM (VALUES 1, 2, 3) t(n)"
    layout = "partitioning = ARRAY['day(instant)', 'tiny', 'clock'], sorted_by = ARRAY['n DESC']"
    reference.rows(f"CREATE TABLE inspected WITH ({layout}) AS {rows}")
    reference.rows("ALTER TABLE inspected SET PROPERTIES partitioning = ARRAY['day(instant)', 'tiny', 'clock', 'n']")
    reference.rows(f"INSERT INTO inspected {rows}")
    reference.rows("DELETE FROM inspected WHERE n = 2")
    for suffix in [*SUFFIXES.split(), "properties"]:
        table = f'"inspected${suffix}"'
        theirs, own = (client.query(f"SELECT * FROM {table}").columns for client in (reference, ours))
        # Later releases have added columns, and given `$files` typed bounds.
        shared = [column for column in theirs if not (suffix == "files" and column[0].endswith("_bounds"))]
        assert [column for column in own if column in shared] == shared, suffix
        for name, _ in shared:
            query = f'SELECT "{name}" FROM {table}'
            assert sorted_rows(ours, query) == sorted_rows(reference, query), query
