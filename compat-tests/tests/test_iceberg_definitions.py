"""Schemas, tables, views and procedures in each kind of Iceberg catalog."""

import itertools
import re

import pytest

from harness.client import Client
from harness.lake import Lake

numbers = itertools.count()
only_sqlite = pytest.mark.parametrize("lake", ["sqlite"], indirect=True)
with_trino = pytest.mark.parametrize("lake", ["sqlite", "rest"], indirect=True)


@pytest.fixture(scope="module", params=["sqlite", "postgresql", "rest"])
def lake(request, tmp_path_factory):
    return Lake.of_kind(request.param, request.getfixturevalue, tmp_path_factory.mktemp("lake"), "iceberg_definitions")


@pytest.fixture(scope="module")
def sql(lakegate, lake):
    settings = {
        "read_only": {"iceberg.security": "READ_ONLY"},
        "tuned": {
            "iceberg.format-version": "1",
            "iceberg.max-commit-retry": "7",
            "iceberg.unique-table-location": "false",
            "iceberg.allowed-extra-properties": "a.b, c",
            "iceberg.register-table-procedure.enabled": "false",
        },
    }
    catalogs = {name: lake.properties | extra for name, extra in settings.items()}
    return lakegate(catalogs | {"iceberg": lake.properties}).client("iceberg", lake.namespace)


@pytest.fixture
def t():
    return f"t{next(numbers)}"


@pytest.fixture(scope="module")
def theirs(trino, lake):
    """Trino, on the same catalog."""
    is_jdbc = lake.properties["iceberg.catalog.type"] == "jdbc"
    extras = {"iceberg.jdbc-catalog.driver-class": "org.sqlite.JDBC", "fs.hadoop.enabled": "true"} if is_jdbc else {}
    trino.add_catalog("iceberg_definitions", lake.properties | extras)
    yield Client(trino.port, "iceberg_definitions", lake.namespace)
    trino.client().rows("DROP CATALOG iceberg_definitions")


def load(lake, name):
    return lake.writer.load_table((lake.namespace, name))


def properties(sql, table):
    return dict(re.findall(r"^   (\w+) = (.*?),?$", sql.scalar(f"SHOW CREATE TABLE {table}"), re.MULTILINE))


def types(sql, table):
    return [row[:2] for row in sql.rows(f"DESCRIBE {table}")]


def exists(table, location):
    return table.io.new_input(location).exists()


def test_schemas_and_renames(sql, lake, t):
    schema, warehouse = f"{lake.namespace}_other", lake.properties.get("iceberg.jdbc-catalog.default-warehouse-dir")
    location = f"{warehouse or 's3://warehouse'}/elsewhere"
    sql.rows(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
    sql.rows(f"CREATE SCHEMA {schema} WITH (location = '{location}/')")
    assert f"location = '{location}'" in sql.scalar(f"SHOW CREATE SCHEMA {schema}")
    sql.rows(f"CREATE TABLE {schema}.{t} AS SELECT 1 AS k")
    assert re.fullmatch(f"'{location}/{t}-[0-9a-f]{{32}}'", properties(sql, f"{schema}.{t}")["location"])
    sql.error(f"DROP SCHEMA {schema}", "SCHEMA_NOT_EMPTY")
    sql.error(f"ALTER SCHEMA {schema} RENAME TO another", "NOT_SUPPORTED")
    sql.rows(f"ALTER TABLE {schema}.{t} RENAME TO {lake.namespace}.{t}")
    sql.rows(f"DROP SCHEMA {schema}")
    assert (schema,) not in sql.rows("SHOW SCHEMAS")
    assert sql.rows(f"SELECT k FROM {t}") == [(1,)]


@with_trino
def test_types_and_properties_are_trinos(sql, theirs, t):
    definition = """(
        a tinyint NOT NULL COMMENT 'first', b char(3), c varchar(5), d time(3), e timestamp(9), "e_day" real,
        f timestamp(0) with time zone, g array(smallint), h map(varchar, row(x decimal(5, 2), "Y" uuid)),
        "i j" row(k date)
    ) COMMENT 'all' WITH (
        partitioning = ARRAY['a', 'DAY(e)', 'bucket(b, 4)', 'truncate("c", 2)', 'year("i j.k")'], max_commit_retry = 9,
        sorted_by = ARRAY['d DESC', '"e_day" NULLS LAST'], parquet_bloom_filter_columns = ARRAY['E_DAY']
    )"""
    sql.rows(f"CREATE TABLE {t} {definition}")
    theirs.rows(f"CREATE TABLE {t}_theirs {definition}")

    def shown(client, name):
        return re.sub(r"^CREATE TABLE \S+|location = .*", "", client.scalar(f"SHOW CREATE TABLE {name}"))

    assert shown(theirs, t) == shown(theirs, f"{t}_theirs")
    assert shown(sql, t) == shown(theirs, t)
    partitions = [theirs.query(f'SELECT partition FROM "{name}$partitions"').columns for name in (t, f"{t}_theirs")]
    assert partitions[0] == partitions[1]


@only_sqlite
@pytest.mark.parametrize(
    ("definition", "name", "cause"),
    [
        ("(k json)", "NOT_SUPPORTED", "Type not supported for Iceberg: json"),
        ("(k row(integer))", "NOT_SUPPORTED", "does not have a name"),
        ("(k row(a integer, A real))", "DUPLICATE_COLUMN_NAME", "'a'"),
        ("(k real) WITH (format = 'orc')", "NOT_SUPPORTED", "ORC"),
        ("(k real) WITH (format = 'csv')", "INVALID_TABLE_PROPERTY", "csv"),
        ("(k real) WITH (format_version = 4)", "INVALID_TABLE_PROPERTY", "between 1 and 3"),
        ("(k real) WITH (compression_codec = 'LZ4')", "NOT_SUPPORTED", "LZ4"),
        ("(k real) WITH (max_commit_retry = -1)", "INVALID_TABLE_PROPERTY", "max_commit_retry"),
        ("(k real) WITH (location = 'relative')", "INVALID_TABLE_PROPERTY", "absolute"),
        ("(k real) WITH (location = 'file://relative')", "INVALID_TABLE_PROPERTY", "absolute"),
        ("(k real) WITH (location = 'hdfs://host/t')", "NOT_SUPPORTED", "hdfs"),
        ("(k real) WITH (partitioning = ARRAY['x'])", "INVALID_TABLE_PROPERTY", "Cannot find source column: x"),
        ("(k real) WITH (partitioning = ARRAY['day(k)'])", "INVALID_TABLE_PROPERTY", "partitioning"),
        ("(k date) WITH (partitioning = ARRAY['bucket(k, 0)'])", "INVALID_TABLE_PROPERTY", "bucket(k, 0)"),
        ("(k date) WITH (partitioning = ARRAY['day(k)', 'year(k)'])", "INVALID_TABLE_PROPERTY", "partitioning"),
        ("(k date) WITH (partitioning = ARRAY['k', 'k'])", "INVALID_TABLE_PROPERTY", "partitioning"),
        ("(k array(date)) WITH (partitioning = ARRAY['\"k.element\"'])", "INVALID_TABLE_PROPERTY", "Cannot partition"),
        ("(k real) WITH (sorted_by = ARRAY['k UP'])", "INVALID_TABLE_PROPERTY", "[k UP]"),
        ("(k date) WITH (parquet_bloom_filter_columns = ARRAY['k'])", "INVALID_TABLE_PROPERTY", "unsupported type"),
        ("(k real) WITH (extra_properties = MAP(ARRAY['a.b'], ARRAY['1']))", "INVALID_TABLE_PROPERTY", "[a.b]"),
    ],
)
def test_bad_definitions_are_refused(sql, t, definition, name, cause):
    sql.error(f"CREATE TABLE {t} {definition}", name, cause)
    sql.error(f"SELECT * FROM {t}", "TABLE_NOT_FOUND")


def test_a_plus_in_a_name_is_no_space(sql, t):
    sql.rows(f'CREATE TABLE "{t} x" AS SELECT 1 AS k')
    sql.rows(f'CREATE TABLE "{t}+x" AS SELECT 2 AS k')
    assert sql.rows(f'SELECT * FROM "{t} x", "{t}+x"') == [(1, 2)]


def test_columns_keep_their_ids(sql, lake, t):
    sql.rows(f"CREATE TABLE {t} (k integer NOT NULL, gone varchar, r row(a real, b integer), l array(row(x integer)))")
    sql.rows(f"INSERT INTO {t} VALUES (1, 'old', ROW(0.5, 2), ARRAY[ROW(3)])")
    for alteration in [
        "DROP COLUMN gone",
        "ADD COLUMN gone smallint COMMENT 'again' FIRST",
        "RENAME COLUMN k TO id",
        "ALTER COLUMN id SET DATA TYPE bigint",
        "ALTER COLUMN id DROP NOT NULL",
        "ALTER COLUMN r SET DATA TYPE row(c date, a double)",
        "ADD COLUMN r.b integer",
        "ADD COLUMN l.element.y varchar",
        "RENAME COLUMN l.element.x TO z",
        "ADD COLUMN middle date AFTER id",
    ]:
        sql.rows(f"ALTER TABLE {t} {alteration}")
    sql.rows(f"COMMENT ON COLUMN {t}.id IS 'the key'")
    sql.rows(f"COMMENT ON TABLE {t} IS 'changed'")
    sql.rows(f"INSERT INTO {t} (gone) VALUES 7")
    assert sql.rows(f"SELECT * FROM {t} ORDER BY id") == [
        (None, 1, None, (None, 0.5, None), [(3, None)]),
        (7, None, None, None, None),
    ]
    table = load(lake, t)
    described = [(field.name, field.field_id, field.doc) for field in table.schema().fields]
    assert described[:3] == [("gone", 9, "again"), ("id", 1, "the key"), ("middle", 13, None)]
    assert table.properties["comment"] == "changed"


@only_sqlite
def test_harmful_alterations_are_refused(sql, t):
    layout = "partitioning = ARRAY['old'], sorted_by = ARRAY['s']"
    sql.rows(f"CREATE TABLE {t} (old date, r row(p date, q date), s bigint, m map(integer, date)) WITH ({layout})")
    sql.rows(f"ALTER TABLE {t} SET PROPERTIES partitioning = ARRAY['\"r.p\"']")
    before = sql.scalar(f"SHOW CREATE TABLE {t}")
    for alteration, name, cause in [
        ("DROP COLUMN r", "NOT_SUPPORTED", "Cannot drop partition field: r.p"),
        ("ALTER COLUMN r SET DATA TYPE row(q date)", "NOT_SUPPORTED", "Cannot drop partition field: r.p"),
        ("DROP COLUMN s", "NOT_SUPPORTED", "Cannot drop sort field: s"),
        ("DROP COLUMN old", "NOT_SUPPORTED", "old partition spec: old"),
        ("ADD COLUMN n date NOT NULL", "NOT_SUPPORTED", "not null"),
        ("ALTER COLUMN s SET DATA TYPE integer", "ICEBERG_COMMIT_ERROR", "long -> int"),
        ("ALTER COLUMN m SET DATA TYPE map(bigint, date)", "ICEBERG_COMMIT_ERROR", "map keys"),
        ("SET PROPERTIES format_version = 1", "ICEBERG_COMMIT_ERROR", "downgrade"),
        ("SET PROPERTIES location = '/elsewhere'", "NOT_SUPPORTED", "cannot be updated: location"),
    ]:
        sql.error(f"ALTER TABLE {t} {alteration}", name, cause)
    assert sql.scalar(f"SHOW CREATE TABLE {t}") == before


@with_trino
@pytest.mark.parametrize("version", [1, 2])
def test_partitioning_evolves(sql, theirs, lake, t, version):
    sql.rows(f"CREATE TABLE {t} (k integer, s varchar) WITH (format_version = {version})")
    steps = ["'bucket(k, 2)'", "'s', 'truncate(s, 1)'", "'s'", "'bucket(k, 2)', 's'"]
    for number, step in enumerate(steps):
        sql.rows(f"ALTER TABLE {t} SET PROPERTIES partitioning = ARRAY[{step}], sorted_by = ARRAY['k DESC']")
        sql.rows(f"INSERT INTO {t} VALUES ({number}, 's{number}')")
    for client in (sql, theirs):
        assert client.rows(f"SELECT k FROM {t} WHERE k IN (0, 1) OR s > 's1' ORDER BY k") == [(0,), (1,), (2,), (3,)]
    assert theirs.scalar(f'SELECT sum(record_count) FROM "{t}$partitions"') == 4
    live = [field.field_id for field in load(lake, t).spec().fields if str(field.transform) != "void"]
    assert live == {1: [1001, 1003], 2: [1001, 1000]}[version]
    assert properties(sql, t)["sorted_by"] == "ARRAY['k DESC NULLS LAST']"


def test_replacing_keeps_the_history(sql, lake, t):
    sql.rows(f"CREATE TABLE {t} COMMENT 'old' WITH (partitioning = ARRAY['p']) AS SELECT 1 AS k, 2 AS p, 3 AS v")
    old = load(lake, t)
    sql.error(f"CREATE OR REPLACE TABLE {t} AS SELECT k / (k - 1) AS k FROM {t}", "DIVISION_BY_ZERO")
    sql.rows(f"CREATE OR REPLACE TABLE {t} WITH (partitioning = ARRAY['v']) AS SELECT 'x' AS v, k + 1 AS k FROM {t}")
    assert sql.rows(f"SELECT * FROM {t}") == [("x", 2)]
    assert sql.rows(f"SELECT * FROM {t} FOR VERSION AS OF {old.current_snapshot().snapshot_id}") == [(1, 2, 3)]
    new = load(lake, t)
    assert (new.metadata.table_uuid, new.location()) == (old.metadata.table_uuid, old.location())
    assert "comment" not in new.properties
    assert new.scan().to_arrow().to_pylist() == [{"v": "x", "k": 2}]
    for _ in range(2):
        sql.rows(f"CREATE OR REPLACE TABLE {t} AS SELECT k + 1 AS k FROM {t}")
        sql.rows(f"ALTER TABLE {t} SET PROPERTIES sorted_by = ARRAY['k']")
        sql.rows(f"ALTER TABLE {t} RENAME COLUMN k TO other")
        sql.rows(f"ALTER TABLE {t} RENAME COLUMN other TO k")
    assert sql.rows(f"SELECT * FROM {t}") == [(4,)]
    sql.error(f"CREATE OR REPLACE TABLE {t} (k date) WITH (location = '/other')", "INVALID_TABLE_PROPERTY", "match")


@with_trino
def test_a_partition_column_may_change_its_type_and_come_back(sql, theirs, t):
    sql.rows(f"CREATE TABLE {t} WITH (partitioning = ARRAY['p']) AS SELECT 1 AS p")
    first = sql.scalar(f'SELECT snapshot_id FROM "{t}$snapshots"')
    for column, value, literal in [("p", "a", "'a'"), ("q", 2, "2"), ("p", True, "true")]:
        sql.rows(f"CREATE OR REPLACE TABLE {t} WITH (partitioning = ARRAY['{column}']) AS SELECT {literal} AS {column}")
        for client in (sql, theirs):
            assert client.rows(f"SELECT * FROM {t} WHERE {column} = {literal}") == [(value,)]
        assert sql.rows(f"SELECT * FROM {t} FOR VERSION AS OF {first} WHERE p = 1") == [(1,)]
    sql.error(f"ALTER TABLE {t} ADD COLUMN q date", "ICEBERG_COMMIT_ERROR", "a partition is or was called")


@only_sqlite
def test_a_table_whose_metadata_is_lost_can_be_dropped(sql, lake, t):
    sql.rows(f"CREATE TABLE {t} AS SELECT 1 AS k")
    table = load(lake, t)
    table.io.delete(table.metadata_location)
    sql.error(f"SELECT * FROM {t}", "ICEBERG_FILESYSTEM_ERROR")
    sql.rows(f"DROP TABLE {t}")
    sql.error(f"SELECT * FROM {t}", "TABLE_NOT_FOUND")


def test_registering_and_dropping(sql, lake, t):
    sql.rows(f"CREATE TABLE {t} AS SELECT 1 AS k")
    first = load(lake, t)
    sql.rows(f"INSERT INTO {t} VALUES 2")
    sql.rows(f"CALL system.unregister_table('{lake.namespace}', '{t}')")
    sql.error(f"SELECT * FROM {t}", "TABLE_NOT_FOUND")
    register = f"CALL system.register_table('{lake.namespace}', '{t}', '{first.location()}"
    sql.error(f"{register}/data')", "ICEBERG_INVALID_METADATA", "No versioned metadata file")
    sql.error(f"{register}', '../x')", "INVALID_PROCEDURE_ARGUMENT")
    sql.rows(f"{register}/')")
    sql.error(f"{register}')", "TABLE_ALREADY_EXISTS")
    assert sql.scalar(f"SELECT sum(k) FROM {t}") == 3
    sql.rows(f"CALL system.rollback_to_snapshot('{lake.namespace}', '{t}', {first.current_snapshot().snapshot_id})")
    assert sql.scalar(f"SELECT sum(k) FROM {t}") == 1
    files = [first.metadata_location, *(task.file.file_path for task in first.scan().plan_files())]
    sql.rows(f"DROP TABLE {t}")
    assert [exists(first, file) for file in files] == [False, False]


@only_sqlite
def test_a_drop_removes_no_other_file(sql, lake, t, tmp_path):
    sql.rows(f"CREATE TABLE {t} WITH (location = '{tmp_path}') AS SELECT 1 AS k")
    sql.error(f"CREATE TABLE {t}_same (k date) WITH (location = '{tmp_path}')", "ICEBERG_FILESYSTEM_ERROR", "non-empty")
    sql.rows(f"CREATE TABLE {t}_inner WITH (location = 'file://{tmp_path}/data/inner') AS SELECT 2 AS k")
    sql.rows(f"CALL system.register_table('{lake.namespace}', '{t}_twin', 'file://{tmp_path}')")
    (tmp_path / "notes.txt").touch()
    sql.rows(f"DROP TABLE {t}")
    assert sql.rows(f"SELECT k FROM {t}_twin") == [(1,)]
    sql.rows(f"DROP TABLE {t}_twin")
    assert sql.rows(f"SELECT k FROM {t}_inner") == [(2,)]
    sql.rows(f"DROP TABLE {t}_inner")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["notes.txt"]


def test_views(sql, t):
    sql.rows(f"CREATE TABLE {t} AS SELECT 1 AS k")
    sql.rows(
        f"CREATE VIEW {t}_v COMMENT 'first' AS SELECT k, 'ab' AS s, TIMESTAMP '2020-01-01 00:00:00' AS at FROM {t}"
    )
    assert types(sql, f"{t}_v") == [("k", "integer"), ("s", "varchar"), ("at", "timestamp(6)")]
    for step in [1, 1, 5, 1]:
        sql.rows(f"CREATE OR REPLACE VIEW {t}_v AS SELECT k + {step} AS n FROM {t}")
        assert sql.scalar(f"SELECT n FROM {t}_v") == 1 + step
    sql.rows(f"COMMENT ON COLUMN {t}_v.n IS 'next'")
    sql.rows(f"ALTER VIEW {t}_v RENAME TO {t}_w")
    assert sql.rows(f"SELECT * FROM {t}_w") == [(2,)]
    assert sql.rows(f"DESCRIBE {t}_w") == [("n", "integer", "", "next")]
    assert "first" not in sql.scalar(f"SHOW CREATE VIEW {t}_w")
    assert sql.rows(f"SHOW TABLES LIKE '{t}!_%' ESCAPE '!'") == [(f"{t}_w",)]
    sql.error(f"CREATE TABLE {t}_w (k date)", "TABLE_ALREADY_EXISTS")
    sql.rows(f"DROP VIEW {t}_w")
    sql.error(f"SELECT * FROM {t}_w", "TABLE_NOT_FOUND")


@with_trino
def test_views_are_shared_with_trino(lakegate, lake, theirs, t):
    sql = lakegate({"iceberg_definitions": lake.properties}).client("iceberg_definitions", lake.namespace)
    sql.rows(f"CREATE TABLE {t} AS SELECT 1 AS k")
    for first, second in [(sql, theirs), (theirs, sql)]:
        first.rows(f"CREATE VIEW {t}_v COMMENT 'shared' SECURITY INVOKER AS SELECT k, ARRAY['a'] AS l FROM {t}")
        assert second.rows(f"SELECT * FROM {t}_v") == [(1, ["a"])]
        assert second.scalar(f"SHOW CREATE VIEW {t}_v") == first.scalar(f"SHOW CREATE VIEW {t}_v")
        second.rows(f"CREATE OR REPLACE VIEW {t}_v AS SELECT k + 1 AS n FROM {t}")
        assert first.rows(f"SELECT n FROM {t}_v") == [(2,)]
        second.rows(f"DROP VIEW {t}_v")


@only_sqlite
def test_catalog_properties_apply(sql, lake, t):
    sql.rows(f"CREATE TABLE tuned.{lake.namespace}.{t} (k date) WITH (extra_properties = MAP(ARRAY['C'], ARRAY['1']))")
    table = load(lake, t)
    assert (table.format_version, table.properties["commit.retry.num-retries"], table.properties["c"]) == (1, "7", "1")
    assert table.location().endswith(f"/{t}")
    sql.error(f"CALL tuned.system.register_table('{lake.namespace}', 'x', '{table.location()}')", "PERMISSION_DENIED")


@only_sqlite
def test_a_read_only_catalog_refuses_every_write(sql, lake, t):
    sql.rows(f"CREATE TABLE {t} AS SELECT 1 AS k")
    before, name = load(lake, t).metadata_location, f"read_only.{lake.namespace}.{t}"
    procedures = ["optimize", "expire_snapshots", "remove_orphan_files", "optimize_manifests"]
    for statement in [
        "CREATE SCHEMA read_only.s",
        f"CREATE OR REPLACE TABLE {name} AS SELECT 2 AS k",
        f"CREATE VIEW {name}_v AS SELECT 2 AS k",
        f"INSERT INTO {name} VALUES 2",
        f"UPDATE {name} SET k = 2",
        f"DELETE FROM {name}",
        f"TRUNCATE TABLE {name}",
        f"ANALYZE {name}",
        f"COMMENT ON TABLE {name} IS 'x'",
        f"DROP TABLE {name}",
        f"CALL read_only.system.unregister_table('{lake.namespace}', '{t}')",
        *(f"ALTER TABLE {name} EXECUTE {procedure}" for procedure in procedures),
    ]:
        sql.error(statement, "PERMISSION_DENIED", "READ_ONLY")
    assert load(lake, t).metadata_location == before
    assert sql.rows(f"SELECT k FROM {name}") == [(1,)]
