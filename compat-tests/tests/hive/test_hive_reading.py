"""Hive tables read as the reference Trino reads them."""

import datetime
import json
import shutil

import pyarrow as pa
import pyarrow.orc
import pytest
from hive_tables import ORC, PARQUET, TEXT, TYPES, same, storage, write_parquet, write_text

INSERT_ONLY = {"transactional": "true", "transactional_properties": "insert_only"}
INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}


@pytest.mark.parametrize(
    "name", ["PARQUET", "ORC", "AVRO", "TEXTFILE", "JSON", "OPENX_JSON", "RCBINARY", "RCTEXT", "SEQUENCEFILE"]
)
def test_every_type_in_each_format(sql, reference, name):
    rows = TYPES.replace("TINYINT", "INTEGER").replace("SMALLINT", "INTEGER") if name == "AVRO" else TYPES
    reference.rows(f"CREATE TABLE types_{name} WITH (format = '{name}') AS {rows}")
    assert len(same(sql, reference, f"SELECT * FROM types_{name} ORDER BY id")) == 2
    assert same(sql, reference, f"SELECT r.b, id FROM types_{name} WHERE r.a = 1 AND padded = 'ab'") == [(["x"], 1)]


def test_options_of_text_formats(sql, reference):
    rows = "SELECT * FROM (VALUES (VARCHAR 'a;b', VARCHAR 'it is'), ('', NULL)) AS t (one, other)"
    for name, options in {
        "csv": "format = 'CSV', csv_separator = ';', csv_quote = '''', skip_header_line_count = 1",
        "delimited": "format = 'TEXTFILE', textfile_field_separator = ';', textfile_field_separator_escape = '~', "
        "null_format = 'none'",
    }.items():
        reference.rows(f"CREATE TABLE {name} WITH ({options}) AS {rows}")
        assert same(sql, reference, f"SELECT * FROM {name} ORDER BY 1")[1] == ("a;b", "it is")
        assert options.split(", ")[1] in sql.scalar(f"SHOW CREATE TABLE {name}")


def test_partition_values(sql, reference):
    reference.rows("""
        CREATE TABLE keyed WITH (partitioned_by = ARRAY['text', 'day', 'n']) AS SELECT * FROM (VALUES
            (1, VARCHAR 'a/b', DATE '2020-02-29', -1), (2, 'a+b', DATE '1900-01-01', 10), (3, NULL, NULL, NULL),
            (4, 'a%2Fb = "c"', DATE '2020-03-01', 2), (5, 'x y', DATE '2020-03-01', 2)) AS t (id, text, day, n)
    """)
    rows = same(sql, reference, 'SELECT id, text, day, n, "$partition" FROM keyed ORDER BY id')
    assert [text for _, text, *_ in rows] == ["a/b", "a+b", None, 'a%2Fb = "c"', "x y"]
    assert len(same(sql, reference, 'SELECT * FROM "keyed$partitions" ORDER BY 1')) == 5
    for condition, ids in {
        "text = 'a/b'": [1],
        "text IN ('a+b', 'x y')": [2, 5],
        "text = 'x y'": [5],
        "text IS NULL": [3],
        "text > 'a+b' OR text IS NULL": [1, 3, 5],
        "text = '__HIVE_DEFAULT_PARTITION__'": [],
        "day = DATE '2020-02-29'": [1],
        "day < DATE '2020-03-01'": [1, 2],
        "n BETWEEN -1 AND 2 AND day > DATE '2020-02-29'": [4, 5],
        "n <> 2": [1, 2],
        "length(text) = 3 AND n > 0": [2, 5],
    }.items():
        assert sql.rows(f"SELECT id FROM keyed WHERE {condition} ORDER BY id") == [(id,) for id in ids], condition


def test_keys_of_other_types(sql, reference):
    reference.rows("""
        CREATE TABLE odd_keys WITH (partitioned_by = ARRAY['flag', 'price', 'ratio', 'at', 'code']) AS
        SELECT 1 AS id, true AS flag, DECIMAL '1.50' AS price, 1e10 AS ratio,
            TIMESTAMP '2020-01-02 03:04:05.600' AS at, CAST('a' AS char(3)) AS code
    """)
    assert len(same(sql, reference, "SELECT * FROM odd_keys WHERE price = 1.5 AND code = 'a'")) == 1


def test_hidden_columns_and_buckets(sql, reference):
    reference.rows("""
        CREATE TABLE bucketed WITH (bucketed_by = ARRAY['nationkey'], bucket_count = 4)
        AS SELECT nationkey, name FROM tpch.tiny.nation
    """)
    hidden = '"$path", "$bucket", "$file_size", "$file_modified_time"'
    assert len(same(sql, reference, f"SELECT nationkey, {hidden} FROM bucketed ORDER BY 1")) == 25
    assert sql.rows("SELECT name FROM bucketed WHERE nationkey = 7") == [("GERMANY",)]
    assert "bucket_count = 4" in sql.scalar("SHOW CREATE TABLE bucketed")
    sql.error("INSERT INTO bucketed VALUES (30, 'x')", "NOT_SUPPORTED", "bucketed")


def test_partitions_with_their_own_location_format_and_columns(sql, reference, hive):
    columns, folder = {"id": "bigint", "name": "string", "added": "int"}, hive.folder
    hive.register("mixed", storage(columns, folder / "mixed", PARQUET), {"p": "int"})
    (folder / "orc").mkdir()
    pyarrow.orc.write_table(pa.table({"_col0": pa.array([3], pa.int16()), "_col1": ["orc"]}), folder / "orc/data")
    write_text(folder / "text/nested", "8|nested")
    write_text(folder / "text", "9|hidden", name="_SUCCESS")
    write_text(folder / "text", name="empty")
    partitions = {
        "01": storage(columns, write_parquet(folder / "parquet", NAME=["parquet"], id=[1], added=[7]), PARQUET),
        "2": storage({"n": "int", "name": "int"}, write_text(folder / "text", "2|05"), TEXT, **{"field.delim": "|"}),
        "3": storage({"id": "smallint", "name": "string"}, folder / "orc", ORC),
    }
    hive.add_partitions("mixed", partitions)
    expected = [(1, "parquet", 7, 1), (2, "5", None, 2), (3, "orc", None, 3)]
    assert same(sql, reference, "SELECT * FROM mixed ORDER BY id") == expected
    assert sql.rows("SELECT id FROM mixed WHERE p = 1") == [(1,)]
    recursive = hive.lakegate({"hive.recursive-directories": "true", "hive.ignore-absent-partitions": "true"})
    shutil.rmtree(folder / "orc")
    assert recursive.rows("SELECT id FROM mixed ORDER BY id") == [(1,), (2,), (8,)]
    sql.error("SELECT * FROM mixed", "HIVE_FILE_NOT_FOUND", "orc")
    hive.add_partitions("mixed", {"4": storage({"id": "date"}, write_text(folder / "bad", "2020-01-01"))})
    sql.error("SELECT id FROM mixed WHERE p = 4", "HIVE_PARTITION_SCHEMA_MISMATCH", "date")


WORDS = "ARRAY['12', '-300', '1.5', 'NaN', 'no', '0', '', 'x', '3000000000', '2020-01-02 03:04:05.6789']"
COERCIONS = [
    *((WORDS, "varchar", to) for to in ("tinyint", "int", "bigint", "boolean", "double", "float", "timestamp")),
    (WORDS, "varchar", "varchar(2)"),
    (WORDS, "varchar", "char(2)"),
    ("ARRAY['2020-02-29']", "varchar", "date"),
    *(("ARRAY[1, -32000]", "smallint", to) for to in ("bigint", "double", "decimal(4,1)", "string")),
    *(("ARRAY[1.55, -300.99]", "decimal(5,2)", to) for to in ("tinyint", "double", "float", "string", "decimal(4,1)")),
    *(("ARRAY[0.1e0, 1e10]", "double", to) for to in ("float", "decimal(20,2)", "string")),
    ("ARRAY[0.1e0, nan()]", "real", "string"),
    ("ARRAY[true, false]", "boolean", "string"),
    ("ARRAY[X'61ff']", "varbinary", "string"),
    ("ARRAY['2020-02-29']", "date", "string"),
    *(("ARRAY['1969-12-31 23:59:58.120', '2020-01-01']", "timestamp(3)", to) for to in ("string", "date")),
]


@pytest.mark.parametrize("name", ["ORC", "RCBINARY"])
def test_coercions(sql, reference, hive, name):
    arrays = (f"CAST({values} AS array({old})) AS c{n}" for n, (values, old, _) in enumerate(COERCIONS))
    reference.rows(f"CREATE TABLE old_{name} WITH (format = '{name}') AS SELECT {', '.join(arrays)}")
    old = hive.record(f"old_{name}".lower()).sd
    columns = {f"c{n}": f"array<{new}>" for n, (*_, new) in enumerate(COERCIONS)}
    classes = (old.serdeInfo.serializationLib, old.inputFormat)
    hive.register(f"new_{name}", storage(columns, hive.folder / name, classes), {"p": "string"})
    hive.add_partitions(f"new_{name}", {"old": old})
    [ours], [theirs] = (client.rows(f"SELECT * FROM new_{name}") for client in (sql, reference))
    assert list(zip(COERCIONS, ours, strict=False)) == list(zip(COERCIONS, theirs, strict=False))


def test_timestamps(sql, reference, hive):
    times = ["2021-01-15 12:00:00.123456", "2021-07-15 12:00:00.000500", "9999-12-31 00:00:00"]
    stored = pa.array(map(datetime.datetime.fromisoformat, times), pa.timestamp("us"))
    folder = write_parquet(hive.folder / "times", INT96, at=stored, day=[datetime.date(2021, 7, 15)] * 3)
    hive.register("times", storage({"at": "timestamp", "day": "date"}, folder, PARQUET))
    rounded = ["2021-01-15 12:00:00.123", "2021-07-15 12:00:00.001", "9999-12-31 00:00:00.000"]
    assert [at for (at,) in same(sql, reference, "SELECT at FROM times")] == rounded

    settings = {"hive.parquet.time-zone": "America/New_York", "hive.timestamp-precision": "MICROSECONDS"}
    zoned = hive.lakegate(settings), hive.trino(settings)
    assert same(*zoned, "SELECT * FROM times WHERE year(at) = 2021") == [
        ("2021-01-15 07:00:00.123456", "2021-07-15"),
        ("2021-07-15 08:00:00.000500", "2021-07-15"),
    ]
    assert zoned[0].scalar("SELECT count(*) FROM times WHERE at < TIMESTAMP '2021-01-15 08:00:00'") == 1


def test_an_avro_schema_overrides_the_columns(sql, reference, hive):
    reference.rows("CREATE TABLE avro_old WITH (format = 'AVRO') AS SELECT 1 AS id, VARCHAR 'a' AS name")
    schema = [
        {"name": "id", "type": ["null", "long"]},
        {"name": "title", "type": ["null", "string"], "aliases": ["name"]},
        {"name": "added", "type": "string", "default": "none"},
    ]
    (hive.folder / "schema.avsc").write_text(json.dumps({"type": "record", "name": "avro_old", "fields": schema}))
    location = hive.record("avro_old").sd.location
    options = f"format = 'AVRO', external_location = '{location}', avro_schema_url = 'file:{hive.folder}/schema.avsc'"
    sql.rows(f"CREATE TABLE avro_new (dummy integer) WITH ({options})")
    result = sql.query("SELECT * FROM avro_new")
    assert result.columns == [("id", "bigint"), ("title", "varchar"), ("added", "varchar")]
    assert result.rows == [(1, "a", "none")]


def test_statistics(sql, reference):
    reference.rows("CREATE TABLE counted AS SELECT nationkey, regionkey FROM tpch.tiny.nation")
    reference.rows("CREATE TABLE parted WITH (partitioned_by = ARRAY['regionkey']) AS SELECT * FROM counted")
    for table in ("counted", "parted"):
        shown = {name: rest for name, _, *rest in sql.rows(f"SHOW STATS FOR {table}")}
        assert shown["regionkey"] == [5, 0, None, "0", "4"]
        assert shown["nationkey"][3:] == ["0", "24"]
        assert shown[None][2] == 25
        for greatest, region in ((99, 9), (120, 4)):
            reference.rows(f"INSERT INTO {table} VALUES ({greatest}, {region})")
            assert sql.rows(f"SHOW STATS FOR {table}")[0][-2:] == ("0", str(greatest))


def test_sizes_of_text_and_bytes(sql, reference):
    columns = "if(nationkey > 4, name) AS name, to_utf8(comment) AS raw, regionkey"
    reference.rows(f"CREATE TABLE sized AS SELECT {columns} FROM tpch.tiny.nation")
    [lengths] = sql.rows("SELECT sum(length(name)), sum(length(raw)) FROM sized")
    assert [row[1] for row in sql.rows("SHOW STATS FOR sized")] == [*lengths, None, None]
    assert [row[1] for row in reference.rows("SHOW STATS FOR sized")] == [*lengths, None, None]


def test_views(sql, reference):
    query = 'SELECT 1.5 AS "Price", CAST(ROW(1) AS row("a b" integer)) AS r, TIMESTAMP \'2020-01-01 00:00 UTC\' AS at'
    reference.rows(f"CREATE VIEW theirs COMMENT 'from Trino' AS {query}")
    sql.rows(f"CREATE VIEW ours SECURITY INVOKER AS {query}")
    assert same(sql, reference, "SELECT * FROM theirs") == reference.rows("SELECT * FROM ours")
    assert "from Trino" in sql.scalar("SHOW CREATE VIEW theirs")
    assert "SECURITY INVOKER" in reference.scalar("SHOW CREATE VIEW ours")
    sql.rows("CREATE OR REPLACE VIEW theirs AS SELECT 2 AS n")
    sql.rows("ALTER VIEW theirs RENAME TO renamed")
    assert reference.rows("SELECT * FROM renamed") == [(2,)]
    sql.rows("DROP VIEW renamed")
    reference.error("SELECT * FROM renamed", "TABLE_NOT_FOUND")


@pytest.mark.parametrize(
    ("name", "options", "error", "cause"),
    [
        ("acid", {"parameters": INSERT_ONLY, "kind": "MANAGED_TABLE"}, "NOT_SUPPORTED", "transactional"),
        ("delta", {"parameters": {"spark.sql.sources.provider": "DELTA"}}, "UNSUPPORTED_TABLE_TYPE", "Delta Lake"),
        ("iceberg", {"parameters": {"table_type": "ICEBERG"}}, "UNSUPPORTED_TABLE_TYPE", "Iceberg"),
        ("projected", {"parameters": {"projection.enabled": "true"}}, "NOT_SUPPORTED", "projection"),
        ("offline", {"parameters": {"presto_offline": "moved"}}, "HIVE_TABLE_OFFLINE", "moved"),
        ("hiveql", {"kind": "VIRTUAL_VIEW", "viewOriginalText": "SELECT 1"}, "NOT_SUPPORTED", "Hive views"),
    ],
)
def test_refusals(sql, hive, name, options, error, cause):
    descriptor = storage({"a": "int"}, "", ORC)
    descriptor.location = None
    hive.register(name, descriptor, **options)
    sql.error(f"SELECT * FROM {name}", error, cause)
    assert (name,) in sql.rows("SHOW TABLES")


def test_listings_pass_over_what_cannot_be_read(sql, hive):
    regex = ("org.apache.hadoop.hive.serde2.RegexSerDe", TEXT[1])
    hive.register("regex", storage({"a": "string", "b": "void", "c": "int"}, hive.folder / "regex", regex))
    hive.register("foreign", storage({"a": "int"}, hive.folder / "foreign"), parameters={"table_type": "ICEBERG"})
    hive.register("native", storage({"a": "int"}, ""), kind="VIRTUAL_VIEW", viewOriginalText="SELECT 1")
    sql.error("SELECT * FROM regex", "HIVE_UNSUPPORTED_FORMAT", "RegexSerDe")
    columns = sql.rows(
        "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'hive_reading'"
    )
    assert [row for row in columns if row[0] in ("regex", "foreign", "native")] == [("regex", "a"), ("regex", "c")]
    for name in ("hive_*", "hive.reading", "@hive#hive_reading", "("):
        assert sql.rows(f"SELECT * FROM information_schema.tables WHERE table_schema = '{name}'") == []
        sql.error(f'SELECT * FROM "{name}".regex', "SCHEMA_NOT_FOUND")
