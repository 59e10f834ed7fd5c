"""ALTER TABLE EXECUTE on Iceberg tables, on local files and on S3."""

import pyarrow.fs
import pytest
from iceberg_shared import EXPIRE, NO_RETENTION, REMOVE_ORPHANS, only_local, schema_of
from pyiceberg import types as t

from harness.iceberg_java import Script, run_scripts
from harness.lake import Lake, append, data_files, write


@pytest.fixture(scope="module")
def sql(lakegate, lake):
    catalogs = {"iceberg": lake.properties | NO_RETENTION, "careful": lake.properties}
    return lakegate(catalogs).client("iceberg", lake.namespace)


@pytest.fixture
def stored(lake, request):
    """The names of the files under a table's location, but for the metadata's own."""

    def names(table):
        scheme, path = table.location().split("://")
        system = request.getfixturevalue("minio").files() if scheme == "s3" else pyarrow.fs.LocalFileSystem()
        files = system.get_file_info(pyarrow.fs.FileSelector(path, recursive=True))
        return {file.base_name for file in files if file.is_file and not file.path.endswith(".metadata.json")}

    return names


def needed(table):
    table.refresh()
    manifests = [manifest for snapshot in table.snapshots() for manifest in snapshot.manifests(table.io)]
    paths = [
        *(snapshot.manifest_list for snapshot in table.snapshots()),
        *(manifest.manifest_path for manifest in manifests),
        *(entry.data_file.file_path for manifest in manifests for entry in manifest.fetch_manifest_entry(table.io)),
        *(file.statistics_path for file in table.metadata.statistics),
    ]
    return {path.rsplit("/", 1)[1] for path in paths}


def create(sql, lake, name, *batches, properties="format_version = 2"):
    sql.rows(f"CREATE TABLE {name} (k bigint, p varchar) WITH ({properties})")
    for batch in batches:
        sql.rows(f"INSERT INTO {name} VALUES {batch}")
    return lake.writer.load_table((lake.namespace, name))


def execute(sql, table, *procedures):
    for procedure in procedures:
        sql.rows(f"ALTER TABLE {table.name()[-1]} EXECUTE {procedure}")
    table.refresh()


def keys(sql, table, version=""):
    return [k for (k,) in sql.rows(f"SELECT k FROM {table.name()[-1]} {version} ORDER BY k")]


def test_optimize_compacts_the_chosen_files_and_applies_their_deletes(sql, lake):
    batches = "(1, 'a'), (2, 'a'), (3, 'b')", "(4, 'a'), (5, 'b')", "(6, 'c')"
    table = create(sql, lake, "compacted", *batches, properties="partitioning = ARRAY['p']")
    [alone] = [file.file_path for file in data_files(table) if file.partition[0] == "c"]

    def files():
        return sorted((task.file.partition[0], len(task.delete_files)) for task in table.scan().plan_files())

    snapshot = table.current_snapshot()
    execute(sql, table, "optimize(file_size_threshold => '1B')")
    assert table.current_snapshot() == snapshot
    sql.rows("DELETE FROM compacted WHERE k = 1")
    execute(sql, table, "optimize WHERE p = 'b'")
    assert files() == [("a", 0), ("a", 1), ("b", 0), ("c", 0)]
    execute(sql, table, "optimize")
    assert files() == [("a", 0), ("b", 0), ("c", 0)]
    assert alone in [file.file_path for file in data_files(table)]
    assert table.current_snapshot().summary.operation.value == "replace"
    assert keys(sql, table) == [2, 3, 4, 5, 6]
    sql.error("ALTER TABLE compacted EXECUTE optimize WHERE k % 2 = 0", "NOT_SUPPORTED")


@only_local
def test_optimize_chooses_files_by_path_and_time(sql, lake):
    table = create(sql, lake, "chosen", "(1, 'a')", "(2, 'a')", "(3, 'a')")
    path = sql.scalar('SELECT "$path" FROM chosen WHERE k = 1')
    execute(sql, table, """optimize WHERE "$file_modified_time" < TIMESTAMP '2001-01-01 00:00:00 UTC'""")
    assert len(data_files(table)) == 3
    execute(sql, table, f"""optimize WHERE "$path" <> '{path}' AND "$file_modified_time" > DATE '2001-01-01'""")
    assert sorted((file.record_count, file.file_path == path) for file in data_files(table)) == [(1, True), (2, False)]


@only_local
def test_changes_and_compaction_respect_the_deletes_of_the_java_library(sql, lake):
    def file(name, *keys, format="parquet", **more):
        return {"name": name, "format": format, "rows": [{"k": k} for k in keys]} | more

    gone = {"a": [0], "b": [0]}
    deletes = {
        "keys": file("gone", 1, 4, keys=["k"]),
        **{format: file("gone", format=format, positions=gone) for format in ["parquet", "orc", "puffin"]},
    }
    scripts = [
        Script(f"java_{name}", schema_of(k=t.LongType()), **{"format-version": "3" if name == "puffin" else "2"})
        .files(file("a", 1, 2, 3), file("b", 4, 5, 6))
        .files(gone)
        for name, gone in deletes.items()
    ]
    run_scripts(lake, scripts)
    for script in scripts:
        table = lake.writer.load_table((lake.namespace, script.table))
        sql.rows(f"DELETE FROM {script.table} WHERE k IN (2, 3)")
        sql.rows(f"UPDATE {script.table} SET k = 1 WHERE k = 5")
        assert keys(sql, table) == [1, 6]
        execute(sql, table, "optimize")
        assert keys(sql, table) == sorted(table.scan().to_arrow()["k"].to_pylist()) == [1, 6]
        assert table.current_snapshot().summary["total-delete-files"] == "0"


def test_expiry_keeps_exactly_what_references_need(sql, lake, stored):
    table = create(sql, lake, "expired", "(1, 'a'), (2, 'a')")
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()
    sql.rows("INSERT INTO expired VALUES (3, 'a')")
    table.refresh().manage_snapshots().create_branch(table.current_snapshot().snapshot_id, "side").commit()
    sql.rows("INSERT INTO expired VALUES (4, 'a'), (5, 'a')")
    sql.rows("DELETE FROM expired WHERE k IN (1, 4)")
    execute(sql, table, "optimize", "expire_snapshots")
    assert len(table.snapshots()) == 6
    execute(sql, table, "expire_snapshots(retention_threshold => '0s', retain_last => 2)")
    assert len(table.snapshots()) == 4
    execute(sql, table, EXPIRE)
    assert len(table.snapshots()) == 3
    assert stored(table) == needed(table)
    assert keys(sql, table) == [2, 3, 5]
    assert keys(sql, table, "FOR VERSION AS OF 'first'") == [1, 2]
    assert keys(sql, table, "FOR VERSION AS OF 'side'") == [1, 2, 3]


@only_local
def test_distinct_counts_outlive_their_snapshot(sql, lake):
    table = create(sql, lake, "counted", "(1, 'a'), (2, 'a'), (3, 'b')")
    sql.rows("UPDATE counted SET p = 'b' WHERE k = 1")
    execute(sql, table, EXPIRE, REMOVE_ORPHANS)
    sql.rows("INSERT INTO counted VALUES (3, 'c')")
    assert [row[2] for row in sql.rows("SHOW STATS FOR counted")] == [3, 3, None]


def test_only_orphans_are_removed(sql, lake, stored):
    table = create(sql, lake, "orphans", "(1, 'a'), (2, 'a')")
    sql.rows("DELETE FROM orphans WHERE k = 1")
    for path in "data/p=x/lost.parquet", "metadata/lost.avro":
        write(table, f"{table.location()}/{path}", b"lost")
    execute(sql, table, "remove_orphan_files")
    assert stored(table) == needed(table) | {"lost.parquet", "lost.avro"}
    execute(sql, table, REMOVE_ORPHANS)
    assert stored(table) == needed(table)
    assert keys(sql, table) == [2]


@only_local
def test_clean_up_spares_other_tables_in_the_same_place(sql, lake, tmp_path):
    table = create(sql, lake, "host", "(1, 'a')")
    location, schema = table.location(), table.schema()
    elsewhere = Lake.on_sqlite(tmp_path, "elsewhere")
    neighbours = [
        lake.create("nested", schema, location=f"{location}/data/inner"),
        lake.create("sharing", schema, location=location.replace("file://", "file:")),
        elsewhere.create("nested", schema, location=f"{location}/other"),
        elsewhere.create("sharing", schema, location=location),
    ]
    for neighbour in neighbours:
        append(neighbour, k=[7], p=["x"])
    twin = lake.writer.register_table((lake.namespace, "twin"), table.metadata_location)
    append(twin, k=[2], p=["b"])
    sql.rows("TRUNCATE TABLE host")
    execute(sql, table, EXPIRE, REMOVE_ORPHANS)
    assert keys(sql, twin) == [1, 2]
    for neighbour in neighbours:
        assert neighbour.refresh().scan().to_arrow()["k"].to_pylist() == [7]


@only_local
def test_rollback_moves_to_any_snapshot(sql, lake):
    table = create(sql, lake, "rolled", "(1, 'a')", "(2, 'a')")
    last = table.current_snapshot()
    execute(sql, table, f"rollback_to_snapshot({last.parent_snapshot_id})")
    sql.rows("INSERT INTO rolled VALUES (3, 'a')")
    assert keys(sql, table) == [1, 3]
    execute(sql, table, f"rollback_to_snapshot(snapshot_id => {last.snapshot_id})")
    assert keys(sql, table) == [1, 2]
    sql.error("ALTER TABLE rolled EXECUTE rollback_to_snapshot(1)", containing="unknown snapshot id: 1")


@only_local
def test_manifests_are_rewritten_into_one(sql, lake):
    table = create(sql, lake, "listed", "(1, 'a'), (2, 'a')", "(3, 'b')", properties="partitioning = ARRAY['p']")
    sql.rows("DELETE FROM listed WHERE k = 1")
    execute(sql, table, "optimize_manifests")
    assert sorted(manifest.content for manifest in table.current_snapshot().manifests(table.io)) == [0, 1]
    assert keys(sql, table) == [2, 3]


@only_local
def test_short_retention_and_bad_arguments_are_refused(sql, lake):
    table = create(sql, lake, "guarded")
    for procedure in EXPIRE, REMOVE_ORPHANS:
        statement = f"ALTER TABLE careful.{lake.namespace}.guarded EXECUTE {procedure}"
        sql.error(
            statement,
            "INVALID_PROCEDURE_ARGUMENT",
            "shorter than the minimum retention configured in the system (7.00d)",
        )
    for procedure in [
        "optimize(file_size_threshold => '1')",
        "expire_snapshots('soon')",
        "expire_snapshots(retain_last => 0)",
    ]:
        sql.error(f"ALTER TABLE guarded EXECUTE {procedure}", "INVALID_PROCEDURE_ARGUMENT")
    sql.rows("SET SESSION careful.expire_snapshots_min_retention = '0s'")
    sql.rows(f"ALTER TABLE careful.{lake.namespace}.guarded EXECUTE {EXPIRE}")
    sql.error(f"ALTER TABLE guarded EXECUTE {EXPIRE} WHERE k = 1", "NOT_SUPPORTED", "WHERE")
    table.transaction().set_properties({"gc.enabled": "false"}).commit_transaction()
    sql.error(f"ALTER TABLE guarded EXECUTE {EXPIRE}", "NOT_SUPPORTED", "gc.enabled")
