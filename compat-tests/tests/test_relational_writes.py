"""Tables made and filled on MySQL and PostgreSQL: exact values, and all or nothing."""

import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from sql_sources import KINDS, Source, quoted

from harness.relay import Relay
from harness.services import MariaDb
from harness.watch import eventually

DATABASE = "relational_writes"
NAMES = (f"t{number}" for number in itertools.count())
TEXTS = ["'); DROP TABLE t; --", "\\", "\\'", "\\N", "\\.", "a\tb\r\nc", "NULL", "", " ", "?:a$1", '"{,}', "😀"]
# More than one statement's worth.
MANY = "SELECT n AS id, lpad('', 1000, 'x') AS text FROM UNNEST(sequence(1, 3000)) AS _(n)"

# A value, and the type that it comes back as from MySQL and from PostgreSQL, where that is not its own.
SAME, REFUSED = "same", "refused"
VALUES = [
    ("true", "tinyint", SAME),
    ("TINYINT '-128'", SAME, "smallint"),
    ("SMALLINT '-32768'", SAME, SAME),
    ("2147483647", SAME, SAME),
    ("-9223372036854775808", SAME, SAME),
    ("REAL '1.1'", SAME, SAME),
    ("REAL '3.4028235e38'", SAME, SAME),
    ("0.1e0 + 0.2e0", SAME, SAME),
    ("-1.7976931348623157e308", SAME, SAME),
    ("-0.05", SAME, SAME),
    ("DECIMAL '1234567890123456789012345678.0123456789'", SAME, SAME),
    ("NUMBER '1.5e60'", REFUSED, SAME),
    ("CAST('é' AS char(3))", SAME, SAME),
    ("'a '", "varchar(255)", SAME),
    ("CAST('a' AS varchar(256))", "varchar(65535)", SAME),
    ("CAST('a' AS varchar)", SAME, SAME),
    ("X'00275cff'", SAME, SAME),
    ("""JSON '{"a":[1,"\\\\"]}'""", SAME, SAME),
    ("UUID 'f0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", REFUSED, SAME),
    ("DATE '0001-01-01'", SAME, SAME),
    ("DATE '1582-10-10'", SAME, SAME),
    ("TIME '23:59:59.999'", SAME, SAME),
    ("TIME '23:59:59.9999999'", "time(6)", "time(6)"),
    ("TIME '01:02:03+05:30'", REFUSED, SAME),
    ("TIMESTAMP '1969-12-31 23:59:59.999999'", SAME, SAME),
    ("TIMESTAMP '2024-02-29 23:59:59.999999500'", "timestamp(6)", "timestamp(6)"),
    ("TIMESTAMP '2024-01-01 00:00:00.123 Asia/Shanghai'", SAME, SAME),
    ("ARRAY[ARRAY[1, 2], ARRAY[3, 4]]", REFUSED, SAME),
    ("ARRAY[X'5c', X'']", REFUSED, SAME),
    ("ARRAY[DATE '-0043-03-15', DATE '+12345-01-01']", REFUSED, SAME),
    ("CAST(ROW(1) AS row(a integer))", REFUSED, REFUSED),
    ("INTERVAL '1' DAY", REFUSED, REFUSED),
]


@pytest.fixture(scope="module", params=KINDS)
def source(request, stack):
    return Source.recreated(stack.get(request.param), DATABASE)


@pytest.fixture(scope="module")
def server(lakegate, source):
    single = source.catalog(**{"connection-pool.max-size": "1", "connection-pool.wait-timeout": "20s"})
    lenient = {"insert.non-transactional-insert.enabled": "true", "unsupported-type-handling": "CONVERT_TO_VARCHAR"}
    return lakegate({"db": single, "lenient": single | lenient})


@pytest.fixture(scope="module")
def sql(server):
    return server.client("db", DATABASE, legacy_primitive_types=True)


@pytest.fixture
def table(source):
    def create(definition):
        source.execute(f"CREATE TABLE {(name := next(NAMES))} {definition}")
        return name

    return create


def test_values_come_back_as_written(sql, source):
    kept = {}
    for value, *types in VALUES:
        type = types[0 if source.is_mysql else 1]
        if type == REFUSED:
            sql.error(f"CREATE TABLE refused AS SELECT {value} AS x", "NOT_SUPPORTED", "Unsupported column type")
        elif not (value.startswith("JSON") and isinstance(source.service, MariaDb)):
            kept[value] = value if type == SAME else f"CAST({value} AS {type})"
    columns = [f"c{index}" for index in range(len(kept))]
    assert sql.scalar(f"CREATE TABLE typed ({', '.join(columns)}) AS SELECT {', '.join(kept)}") == 1
    assert sql.scalar(f"INSERT INTO typed VALUES ({', '.join(['NULL'] * len(kept))})") == 1
    checks = (f"typeof({c}) = typeof({v}) AND {c} = {v}" for c, v in zip(columns, kept.values(), strict=True))
    [right] = sql.rows(f"SELECT {', '.join(checks)} FROM typed WHERE c0 IS NOT NULL")
    assert [value for value, passed in zip(kept, right, strict=True) if not passed] == []
    assert sql.rows("SELECT * FROM typed WHERE c0 IS NULL") == [(None,) * len(kept)]


def test_names_comments_and_texts_stay_text(sql, source):
    name = '"t`""; -- \\ ? :a"'
    sql.rows(f"CREATE TABLE {name} (id integer NOT NULL, {name} varchar COMMENT {quoted(TEXTS[2])}) COMMENT '\\'")
    rows = ", ".join(f"({id}, {quoted(text)})" for id, text in enumerate(TEXTS))
    assert sql.scalar(f"INSERT INTO {name} VALUES {rows}") == len(TEXTS)
    assert sql.rows(f"SELECT * FROM {name} ORDER BY id") == list(enumerate(TEXTS))
    assert sql.rows(f"DESCRIBE {name}")[1][3] == TEXTS[2]
    created = sql.scalar(f"SHOW CREATE TABLE {name}")
    assert "id integer NOT NULL" in created and "COMMENT '\\'\n" in created + "\n"
    sql.error(f"INSERT INTO {name} VALUES (NULL, 'a')", "CONSTRAINT_VIOLATION")
    sql.error(f"CREATE TABLE {'x' * 65} AS SELECT 1 AS a", containing="xxx")
    sql.error(f"CREATE TABLE long_column ({'x' * 65} integer)", containing="xxx")
    assert not any(table.startswith(("xx", "long_")) for table in source.tables())


def test_the_source_fills_the_columns_left_out(sql, source, table):
    key = "int AUTO_INCREMENT" if source.is_mysql else "serial"
    name = table(f"(id {key} PRIMARY KEY, {source.quote('Name')} text, n int DEFAULT 7, twice int DEFAULT 1)")
    sql.rows(f"INSERT INTO {name} (twice, name) VALUES (NULL, 'a')")
    sql.rows(f"INSERT INTO {name} (id) VALUES 0")
    assert sql.scalar(f"INSERT INTO {name} (id) SELECT 5 WHERE false") == 0
    assert sql.rows(f"SELECT * FROM {name} ORDER BY id") == [(0, None, 7, 1), (1, "a", 7, None)]


def test_a_statement_reads_its_own_table_over_one_connection(sql):
    assert sql.scalar(f"CREATE TABLE doubled AS {MANY}") == 3000
    assert (
        sql.scalar("INSERT INTO doubled SELECT a.id + 3000, b.text FROM doubled a, doubled b WHERE a.id = b.id") == 3000
    )
    assert sql.scalar("INSERT INTO doubled SELECT id + 6000, text FROM doubled") == 6000
    assert sql.scalar("CREATE TABLE copied AS SELECT * FROM doubled") == 12_000
    assert sql.rows("SELECT count(DISTINCT id), sum(length(text)) FROM copied") == [(12_000, 12_000_000)]


def test_a_failure_leaves_nothing(sql, source, table):
    name = table("(id int PRIMARY KEY, text text)")
    source.insert(name, [(3000, "there")])
    before = source.tables()
    sql.error(f"INSERT INTO {name} {MANY}", "JDBC_ERROR", "duplicate")
    failing = MANY.replace("n AS id", "n + 0 / (n - 3000) AS id")
    sql.error(f"INSERT INTO {name} {failing}", "DIVISION_BY_ZERO")
    sql.error(f"CREATE TABLE never AS {failing}", "DIVISION_BY_ZERO")
    unfit = "TIMESTAMP '1900-01-01 00:00:00 UTC'" if source.is_mysql else "DATE '-9999-01-01'"
    sql.error(f"CREATE TABLE never AS SELECT *, IF(id = 3000, {unfit}) AS x FROM ({MANY})", "JDBC_ERROR")
    assert source.tables() == before
    assert sql.rows(f"SELECT * FROM {name}") == [(3000, "there")]


@pytest.mark.parametrize("ending", ["cancel", "cut", "kill"])
@pytest.mark.parametrize("creates", [False, True])
def test_an_interrupted_write_leaves_nothing(lakegate, source, table, ending, creates):
    name = next(NAMES) if creates else table("(id int, text text)")
    before = source.tables()
    statement = f"CREATE TABLE {name} AS {MANY}" if creates else f"INSERT INTO {name} {MANY}"
    with Relay(source.service.port) as relay, lakegate({"db": source.catalog(port=relay.port)}) as server:
        cursor = server.client("db", DATABASE, max_attempts=1).connection.cursor()
        relay.stall_after(2_500_000)
        with ThreadPoolExecutor() as background:
            outcome = background.submit(cursor.execute, statement)
            eventually(lambda: relay.stalled)
            assert source.tables() == before
            if ending == "cancel":
                running = "SELECT min(query_id) FROM system.runtime.queries"
                server.client().rows(f"CALL system.runtime.kill_query('{server.client().scalar(running)}', 'Enough')")
            elif ending == "cut":
                relay.cut()
            else:
                os.kill(server.daemon.pid, signal.SIGKILL)
            assert outcome.exception(60)
        relay.resume()
        # These wait until the source has ended the write, and fail if it left a table.
        if creates:
            source.execute(f"CREATE TABLE {name} (id int)")
        source.execute(f"ALTER TABLE {name} ADD extra int")
    assert source.execute(f"SELECT count(*) FROM {name}") == [(0,)]
    assert source.tables() == before | {name}


def test_a_commit_that_fails_says_what_is_known(lakegate, postgresql):
    source = Source.recreated(postgresql, f"{DATABASE}_commit")
    source.execute(
        """
        CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED);
        CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON t INITIALLY DEFERRED
            FOR EACH ROW WHEN (new.id = 0) EXECUTE FUNCTION hang_up()
        """
    )
    sql = lakegate({"db": source.catalog(), "frozen": source.catalog("?readOnly=true")}).client("db", source.database)
    assert "either" not in sql.error("INSERT INTO t VALUES 1, 1", "JDBC_ERROR", "duplicate").message
    sql.error("INSERT INTO t VALUES 0", "JDBC_ERROR", "either all of the change or none")
    sql.error(f"INSERT INTO frozen.{source.database}.t VALUES 1", "JDBC_ERROR", "read-only")
    assert sql.rows("SELECT * FROM t") == []


def test_no_value_is_silently_changed(sql, source, table):
    cases = {
        ("int unsigned", "-1"): "out of range",
        ("tinytext", "lpad('', 200, 'é')"): "for column",
        ("varchar(3) CHARSET latin1", "'😀'"): "incorrect string",
        ("enum('a', 'b')", "'c'"): "truncated",
        ("decimal(50, 1)", "NUMBER '0.25'"): "inexactly",
        ("year", "DATE '2024-03-01'"): "cannot hold",
        ("double", "nan()"): "cannot hold",
        ("date", "DATE '-0001-01-01'"): "cannot hold",
    }
    if not source.is_mysql:
        cases = {
            ("text", "U&'a\\0000'"): "cannot hold",
            ("int[][]", "ARRAY[ARRAY[1], ARRAY[2, 3]]"): "malformed array",
            ("int[][]", "ARRAY[CAST(NULL AS array(integer))]"): "cannot hold",
            ("int GENERATED ALWAYS AS IDENTITY", "5"): "non-DEFAULT",
        }
    for (declaration, value), cause in cases.items():
        name = table(f"(x {declaration})")
        sql.error(f"INSERT INTO {name} SELECT {value}", "JDBC_ERROR", cause)
        assert sql.rows(f"SELECT * FROM {name}") == []


def test_the_sources_own_types_take_what_they_give(sql, source, table):
    if source.is_mysql:
        declarations = "a bit, b bigint unsigned, c year, d enum('x', 'y'), e decimal(65, 30), f set('p', 'q')"
        values = "1, 18446744073709551615, 2024, 'y', 1e-30, 'p,q'"
    else:
        source.execute("CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('x'); CREATE DOMAIN word AS varchar(3)")
        declarations = "a bit, b hstore, c mood[], d word, e numeric, f money, g text[], h timestamptz, i float8"
        values = (
            r"""'1', '"\"=>"=>NULL, a=>"\\"', '{x}', 'w', 'NaN', 1.5, '{"NULL",NULL,""}', '0044-03-15 BC', '-inf'"""
        )
    name = table(f"({declarations})")
    source.execute(f"INSERT INTO {name} VALUES ({values})")
    sql.rows(f"INSERT INTO {name} SELECT * FROM {name}")
    original, copy = sql.rows(f"SELECT * FROM {name}")
    assert original == copy and None not in copy


def test_tables_that_need_care(server, sql, source, table):
    lenient = server.client("lenient", DATABASE)
    as_text = table("(x bit(9))")
    lenient.error(f"INSERT INTO {as_text} VALUES '1'", "NOT_SUPPORTED", "mapped to VARCHAR")
    if source.is_mysql:
        name = table("(id int) ENGINE = MyISAM")
        sql.error(f"INSERT INTO {name} VALUES 1", "NOT_SUPPORTED", "a MyISAM table")
        lenient.rows(f"INSERT INTO {name} VALUES 1")
    else:
        name = table("(id int DEFAULT 1, x int)")
        source.execute(f"CREATE VIEW through AS SELECT * FROM {name}")
        sql.rows("INSERT INTO through (x) VALUES 2")
    assert sql.rows(f"SELECT id FROM {name}") == [(1,)]
    sql.error(f"UPDATE {name} SET id = 2", "NOT_SUPPORTED")
    sql.error(f"CREATE OR REPLACE TABLE {name} AS SELECT 1 AS x", "NOT_SUPPORTED")


def test_schemas_and_tables_are_changed(sql, source):
    schema = f"{DATABASE}_made"
    source.execute(f"DROP SCHEMA IF EXISTS {schema}")
    sql.rows(f"CREATE SCHEMA {schema}")
    sql.rows(f"CREATE TABLE {schema}.a AS SELECT 1 AS x, 2 AS y")
    sql.error(f"CREATE TABLE {schema}.a (x integer)", "TABLE_ALREADY_EXISTS")
    sql.error(f"DROP SCHEMA {schema}", "SCHEMA_NOT_EMPTY")
    for change in [
        "RENAME COLUMN x TO z",
        "DROP COLUMN y",
        "ADD COLUMN w date COMMENT 'when'",
        f"RENAME TO {schema}.b",
    ]:
        sql.rows(f"ALTER TABLE {schema}.a {change}")
    sql.rows(f"COMMENT ON TABLE {schema}.b IS 'it''s b'")
    assert sql.rows(f"DESCRIBE {schema}.b") == [("z", "integer", "", ""), ("w", "date", "", "when")]
    assert "'it''s b'" in sql.scalar(f"SHOW CREATE TABLE {schema}.b")
    assert sql.rows(f"SELECT * FROM {schema}.b") == [(1, None)]
    sql.rows(f"TRUNCATE TABLE {schema}.b")
    assert sql.rows(f"SELECT * FROM {schema}.b") == []
    sql.rows(f"DROP TABLE {schema}.b")
    sql.rows(f"DROP SCHEMA {schema}")
    assert (schema,) not in sql.rows("SHOW SCHEMAS")
