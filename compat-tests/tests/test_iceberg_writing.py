"""Tables that Lakegate wrote and changed, as it, pyiceberg and Trino read them: in `lake`, and on S3 through REST."""

import json
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import types as t
from pyiceberg.schema import Schema
from pyiceberg.transforms import IdentityTransform

from harness.client import Client
from harness.lake import Lake, data_files, read


@dataclass(frozen=True)
class Readers:
    sql: Client
    trino: Client
    lake: Lake

    def table(self, name):
        return self.lake.writer.load_table((self.lake.namespace, name))

    def assert_rows(self, name, rows, *, trino=True):
        """`rows` are sorted, and start with a key `k`."""
        for client in [self.sql, self.trino] if trino else [self.sql]:
            assert client.rows(f"SELECT * FROM {name} ORDER BY k") == rows
        assert sorted(tuple(row.values()) for row in self.table(name).scan().to_arrow().to_pylist()) == rows

    def assert_totals(self, name):
        """The summary's totals are those of the files."""
        table = self.table(name)
        snapshot = table.current_snapshot()
        files = [
            entry.data_file for file in snapshot.manifests(table.io) for entry in file.fetch_manifest_entry(table.io)
        ]
        data, deletes = ([file for file in files if file.content == content] for content in (0, 1))
        totals = ["records", "data-files", "position-deletes", "delete-files"]
        assert [int(snapshot.summary[f"total-{total}"]) for total in totals] == [
            sum(file.record_count for file in data),
            len(data),
            sum(file.record_count for file in deletes),
            len(deletes),
        ]
        return len(data), len(deletes)


@pytest.fixture(scope="module", params=["lake", "s3"])
def readers(request, lakegate, trino, tmp_path_factory):
    if request.param == "lake":
        server, catalog = lakegate(), "lake"
        # The first change creates the catalog's database.
        server.client().rows("CREATE SCHEMA lake.first")
        lake = Lake.on_sqlite(server.data / "lake", "written")
        for_trino = {"iceberg.jdbc-catalog.driver-class": "org.sqlite.JDBC", "fs.hadoop.enabled": "true"}
    else:
        lake = Lake.on_s3(request.getfixturevalue("iceberg_rest"), request.getfixturevalue("minio"), "iceberg_written")
        server, catalog, for_trino = lakegate({"iceberg": lake.properties}), "iceberg", {}
    name = f"written_{server.port}"
    trino.add_catalog(name, lake.properties | for_trino)
    yield Readers(server.client(catalog, lake.namespace), Client(trino.port, name, lake.namespace), lake)
    trino.client().rows(f"DROP CATALOG {name}")


only_lake = pytest.mark.parametrize("readers", ["lake"], indirect=True)

# Each column's low and high value, and the transforms that it takes beside identity.
SCALARS = {
    "flag": ("false", "true", []),
    "small": ("-2147483647", "7", ["bucket({}, 5)", "truncate({}, 1)"]),
    "large": ("BIGINT '-11'", "9223372036854775807", ["bucket({}, 5)", "truncate({}, 10)"]),
    "single": ("REAL '-0.25'", "REAL '1.5'", []),
    "twice": ("-1e300", "1e-1", []),
    "tiny": ("-9.99", "1.28", ["bucket({}, 5)"]),
    "short": ("-1999999999.9999", "7.5", ["truncate({}, 50)"]),
    "wide": (f"DECIMAL '{1 - 10**38}'", f"DECIMAL '{10**30}'", ["bucket({}, 5)"]),
    "date": ("DATE '1969-12-31'", "DATE '2024-02-29'", ["year({})", "bucket({}, 5)"]),
    "date2": ("DATE '1969-12-31'", "DATE '2024-02-29'", ["month({})"]),
    "clock": ("TIME '00:00:00'", "TIME '23:59:59.999999'", ["bucket({}, 5)"]),
    "moment": ("TIMESTAMP '1969-12-31 23:59:59.999999'", "TIMESTAMP '2024-01-01 01:02:03'", ["hour({})"]),
    "instant": ("TIMESTAMP '1900-01-01 00:00:00 UTC'", "TIMESTAMP '2024-01-02 04:00:00.000001 +08:00'", ["day({})"]),
    "words": ("''", "'é a/b+c%2F 😀 past sixteen'", ["bucket({}, 5)", "truncate({}, 3)"]),
    "bytes": ("X'00'", "X'ffffffffffffffffffffffffffffffffff'", ["bucket({}, 5)"]),
    "id": (
        "UUID '00000000-0000-0000-0000-000000000001'",
        "UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7'",
        ["bucket({}, 5)"],
    ),
}
PARTITIONINGS = {
    "none": [],
    "identity": list(SCALARS),
    "transforms": [form.format(name) for name, (_, _, forms) in SCALARS.items() for form in forms],
}


@pytest.mark.parametrize("partitioning", PARTITIONINGS)
def test_scalars_keep_their_values_and_are_found_by_bounds_and_partitions(readers, partitioning):
    name, columns = f"scalars_{partitioning}", ", ".join(SCALARS)
    lows, highs = (", ".join(values[end] for values in SCALARS.values()) for end in (0, 1))
    nulls = ", ".join(["NULL"] * len(SCALARS))
    values = f"VALUES (0, {lows}), (1, {highs}), (2, {nulls}), (3, {highs})"
    fields = ", ".join(f"'{field}'" for field in PARTITIONINGS[partitioning])
    readers.sql.rows(f"CREATE TABLE {name} (k, {columns}) WITH (partitioning = ARRAY[{fields}]) AS {values}")
    readers.sql.rows(f"DELETE FROM {name} WHERE k = 3")
    readers.assert_rows(name, readers.trino.rows(values)[:3])
    for k in 0, 1:
        matches = " AND ".join(f"{column} = {ends[k]}" for column, ends in SCALARS.items())
        for client in readers.sql, readers.trino:
            assert client.rows(f"SELECT k FROM {name} WHERE {matches}") == [(k,)]
    readers.assert_totals(name)


def test_nested_values_keep_their_shape(readers):
    row = "CAST(ROW(1, ARRAY['x', NULL]) AS row(a int, b array(varchar)))"
    values = f"VALUES (0, {row}, MAP(ARRAY['k'], ARRAY[{row}])), (1, NULL, NULL)"
    readers.sql.rows(f"""CREATE TABLE nested (k, r, m) WITH (partitioning = ARRAY['"r.a"']) AS {values}""")
    for client in readers.sql, readers.trino:
        assert client.rows("SELECT * FROM nested ORDER BY k") == readers.trino.rows(values)
        assert client.rows("SELECT k FROM nested WHERE r.a = 1") == [(0,)]
    fields = {"a": 1, "b": ["x", None]}
    assert readers.table("nested").scan("k = 0").to_arrow().to_pylist() == [{"k": 0, "r": fields, "m": [("k", fields)]}]


@only_lake
def test_fixed_lengths_and_unordered_numbers(readers):
    schema = Schema(t.NestedField(1, "f", t.FixedType(2)), t.NestedField(2, "x", t.DoubleType()))
    readers.lake.create("odd", schema).update_spec().add_identity("f").add_identity("x").commit()
    readers.sql.rows("INSERT INTO odd VALUES (X'00ff', nan()), (X'ff00', -0e0), (X'0001', 1)")
    readers.sql.error("INSERT INTO odd VALUES (X'00', 1)")
    for client in readers.sql, readers.trino:
        assert client.rows("SELECT f FROM odd WHERE is_nan(x)") == [(b"\x00\xff",)]
        assert client.rows("SELECT x FROM odd WHERE f = X'ff00'") == [(0,)]
    assert readers.table("odd").scan("x = 1").to_arrow()["f"].to_pylist() == [b"\x00\x01"]


@only_lake
def test_partition_names_that_avro_escapes(readers):
    names = ['"1st"', '"a b-c"', '"né"']
    fields = ", ".join(f"'{name}'" for name in names)
    create = f"CREATE TABLE escaped (k, {', '.join(names)}) WITH (partitioning = ARRAY[{fields}])"
    readers.sql.rows(f"{create} AS VALUES (1, 'a', 'b', 'c'), (2, 'a', 'b', 'c'), (3, 'x', 'y', 'z')")
    readers.sql.rows("DELETE FROM escaped WHERE k = 2")
    readers.assert_rows("escaped", [(1, "a", "b", "c"), (3, "x", "y", "z")])
    assert readers.trino.rows("""SELECT k FROM escaped WHERE "né" = 'z' AND "a b-c" = 'y' AND "1st" = 'x'""") == [(3,)]


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_merge_into_one_file_which_goes_with_the_last_row(readers, version):
    name, sql = f"changed_{version}", readers.sql
    # This Trino is older than its support for format 3.
    trino = version == 2
    rows = "VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'b'), (5, 'b')"
    sql.rows(f"CREATE TABLE {name} (k, p) WITH (format_version = {version}, partitioning = ARRAY['p']) AS {rows}")
    sql.rows(f"DELETE FROM {name} WHERE k IN (1, 4)")
    sql.rows(f"UPDATE {name} SET p = 'c' WHERE k = 2")
    readers.assert_rows(name, [(2, "c"), (3, "a"), (5, "b")], trino=trino)
    assert readers.assert_totals(name) == (3, 2)
    sql.rows(f"""MERGE INTO {name} t USING (VALUES 3, 6) s (k) ON t.k = s.k
        WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.k, 'b')""")
    readers.assert_rows(name, [(2, "c"), (5, "b"), (6, "b")], trino=trino)
    assert readers.assert_totals(name) == (3, 1)
    sql.rows(f"DELETE FROM {name} WHERE k = 0")
    sql.rows(f"TRUNCATE TABLE {name}")
    readers.assert_rows(name, [], trino=trino)
    assert readers.assert_totals(name) == (0, 0)
    snapshots = sorted(readers.table(name).snapshots(), key=lambda snapshot: snapshot.sequence_number)
    assert [s.summary.operation.value for s in snapshots] == ["append", "delete", "overwrite", "overwrite", "delete"]


def test_lakegate_and_trino_take_turns(readers):
    readers.trino.rows("CREATE TABLE turns (k, v) AS SELECT n, 0 FROM UNNEST(sequence(1, 6)) AS s(n)")
    for k, client in enumerate([readers.trino, readers.trino, readers.sql, readers.trino], 1):
        client.rows(f"UPDATE turns SET v = {k} WHERE k = {k}")
    readers.sql.rows("ALTER TABLE turns EXECUTE optimize")
    readers.assert_rows("turns", [(1, 1), (2, 2), (3, 3), (4, 4), (5, 0), (6, 0)])
    assert readers.assert_totals("turns") == (1, 0)


@only_lake
def test_format_1_takes_appends_and_deletes_of_whole_files(readers):
    sql = readers.sql
    create = "CREATE TABLE old (k, p) WITH (format_version = 1, partitioning = ARRAY['p'])"
    sql.rows(f"{create} AS VALUES (1, 'a'), (2, 'a'), (3, 'b')")
    sql.rows("ALTER TABLE old SET PROPERTIES partitioning = ARRAY[]")
    sql.rows("INSERT INTO old VALUES (4, 'a')")
    sql.rows("DELETE FROM old WHERE p = 'b'")
    sql.error("DELETE FROM old WHERE k = 1", "NOT_SUPPORTED", "format version")
    sql.rows("ALTER TABLE old EXECUTE optimize")
    readers.assert_rows("old", [(1, "a"), (2, "a"), (4, "a")])
    sql.rows("ALTER TABLE old SET PROPERTIES format_version = 2")
    sql.rows("DELETE FROM old WHERE k = 1")
    readers.assert_rows("old", [(2, "a"), (4, "a")])
    sql.rows("ALTER TABLE old SET PROPERTIES format_version = 3")
    sql.rows("DELETE FROM old WHERE k = 2")
    readers.assert_rows("old", [(4, "a")], trino=False)
    assert readers.assert_totals("old") == (1, 1)


@only_lake
def test_rows_of_format_3_keep_their_ids(readers):
    sql, lineage = readers.sql, 'SELECT k, "$row_id", "$last_updated_sequence_number" FROM lineage ORDER BY k'
    sql.rows("CREATE TABLE lineage (k) WITH (format_version = 3) AS VALUES 1, 2, 3")
    sql.rows("INSERT INTO lineage VALUES 4, 5")
    sql.rows("DELETE FROM lineage WHERE k = 2")
    expected = [(1, 0, 1), (3, 2, 1), (4, 3, 2), (5, 4, 2)]
    for procedure in "optimize_manifests", "optimize":
        sql.rows(f"ALTER TABLE lineage EXECUTE {procedure}")
        assert sql.rows(lineage) == expected
    assert readers.assert_totals("lineage") == (1, 0)
    sql.rows("INSERT INTO lineage VALUES 6")
    assert sql.rows(lineage)[-1][1] > 4
    readers.assert_rows("lineage", [(1,), (3,), (4,), (5,), (6,)], trino=False)


@only_lake
def test_small_manifests_are_merged_across_changes_of_type_and_partitioning(readers):
    schema = Schema(t.NestedField(1, "k", t.IntegerType()))
    table = readers.lake.create("merged", schema, properties={"commit.manifest.min-count-to-merge": "4"})
    table.update_spec().add_field("k", IdentityTransform(), "k").commit()
    for k in range(12):
        if k == 2:
            readers.sql.rows("ALTER TABLE merged ALTER COLUMN k SET DATA TYPE bigint")
        if k == 6:
            readers.sql.rows("ALTER TABLE merged SET PROPERTIES partitioning = ARRAY['bucket(k, 2)']")
        readers.sql.rows(f"INSERT INTO merged VALUES {k}")
    readers.assert_rows("merged", [(k,) for k in range(12)])
    assert readers.trino.rows("SELECT k FROM merged WHERE k IN (1, 7) ORDER BY k") == [(1,), (7,)]
    table = readers.table("merged")
    manifests = table.current_snapshot().manifests(table.io)
    assert len(manifests) <= 4
    entries = [entry for manifest in manifests for entry in manifest.fetch_manifest_entry(table.io)]
    assert sorted(entry.sequence_number for entry in entries) == list(range(1, 13))


@only_lake
def test_write_properties_are_honoured(readers, tmp_path):
    properties = {
        "write.parquet.compression-codec": "snappy",
        "write.target-file-size-bytes": "20000",
        "write.data.path": f"file://{tmp_path}",
        "write.metadata.metrics.default": "truncate(2)",
        "write.metadata.metrics.column.k": "counts",
        "write.metadata.metrics.column.secret": "none",
    }
    schema = pa.schema({"k": pa.int64(), "text": pa.string(), "secret": pa.string()})
    readers.lake.create("tuned", schema, properties=properties)
    readers.sql.rows(
        "INSERT INTO tuned SELECT n, 'abc', to_hex(md5(to_big_endian_64(n))) FROM TABLE(sequence(1, 40000)) s(n)"
    )
    table = readers.table("tuned")
    files = data_files(table)
    assert len(files) > 1
    for file in files:
        assert file.file_path.startswith(f"file://{tmp_path}/")
        assert (
            pq.read_metadata(pa.py_buffer(read(table, file.file_path))).row_group(0).column(0).compression == "SNAPPY"
        )
        assert (dict(file.lower_bounds), dict(file.upper_bounds)) == ({2: b"ab"}, {2: b"ac"})
        assert dict(file.value_counts) == {1: file.record_count, 2: file.record_count}


@only_lake
def test_tables_that_cannot_be_kept_right_are_refused(readers):
    for table, name in {"provided": "write.location-provider.impl", "encrypted": "encryption.key-id"}.items():
        readers.lake.create(table, pa.schema({"k": pa.int64()}), properties={name: "x"})
        readers.sql.error(f"INSERT INTO {table} VALUES 1", "NOT_SUPPORTED", name)


def distinct_counts(client, table):
    return {row[0]: row[2] for row in client.rows(f"SHOW STATS FOR {table}") if row[0]}


def test_distinct_counts_are_written_merged_and_shared_with_trino(readers):
    sql, trino = readers.sql, readers.trino

    def assert_counts(**counts):
        assert distinct_counts(trino, "counted") == distinct_counts(sql, "counted") == counts

    def rows(first, last):
        values = "n, CAST(n % 7 AS varchar), CAST(n % 50 AS decimal(9, 2))"
        return f"SELECT {values} FROM UNNEST(sequence({first}, {last})) s(n)"

    sql.rows(f"CREATE TABLE counted (k, s, d) AS {rows(1, 100)}")
    assert_counts(k=100, s=7, d=50)
    trino.rows(f"INSERT INTO counted {rows(51, 150)}")
    sql.rows(f"INSERT INTO counted {rows(101, 200)}")
    assert_counts(k=200, s=7, d=50)
    sql.rows("DELETE FROM counted WHERE k > 5")
    sql.rows("ANALYZE counted WITH (columns = ARRAY['k'])")
    assert distinct_counts(trino, "counted")["k"] == 5
    sql.rows("ALTER TABLE counted EXECUTE drop_extended_stats")
    sql.rows(f"INSERT INTO counted {rows(6, 6)}")
    assert_counts(k=None, s=None, d=None)
    sql.rows("ANALYZE counted")
    assert_counts(k=6, s=6, d=6)
    for columns in "ARRAY['nope']", "ARRAY[]":
        sql.error(f"ANALYZE counted WITH (columns = {columns})", "INVALID_ANALYZE_PROPERTY")


@only_lake
def test_a_long_history_lists_only_the_latest_sketches(readers):
    readers.sql.rows("CREATE TABLE many (k int)")
    for k in range(20):
        readers.sql.rows(f"INSERT INTO many VALUES {k}")
    table = readers.table("many")
    statistics = json.loads(read(table, table.metadata_location))["statistics"]
    assert (len(statistics), sum(bool(file["blob-metadata"]) for file in statistics)) == (20, 16)
    assert distinct_counts(readers.trino, "many") == {"k": 20}
