"""PostgreSQL's types, and the filters that it would answer differently from Trino."""

import itertools

import pytest

from harness.pushdown import is_exact, matching, remote_query

DATABASE = "postgresql_connector"
LATIN_DATABASE = "postgresql_connector_latin"
NUMBERS = itertools.count()
UUID = "f0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.fixture(scope="module")
def server(lakegate, postgresql):
    postgresql.recreate_database(DATABASE)
    postgresql.execute(
        f"""
        ALTER DATABASE {DATABASE} SET timezone = 'Asia/Shanghai';
        CREATE EXTENSION hstore; CREATE EXTENSION citext;
        CREATE TYPE mood AS ENUM ('z', 'a'); CREATE TYPE pair AS (a int, b int);
        CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN prices AS price[];
        CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)
        """,
        DATABASE,
    )
    lenient = {
        "unsupported-type-handling": "CONVERT_TO_VARCHAR",
        "jdbc-types-mapped-to-varchar": "numeric, timestamptz",
        "postgresql.array-mapping": "AS_JSON",
    }
    catalog = postgresql.catalog(DATABASE)
    return lakegate({"pg": catalog, "lenient": catalog | lenient, "latin": postgresql.catalog(LATIN_DATABASE)})


@pytest.fixture(scope="module")
def sql(server):
    return server.client("pg", "public", legacy_primitive_types=True)


@pytest.fixture(scope="module")
def lenient(server):
    return server.client("lenient", "public", legacy_primitive_types=True)


@pytest.fixture(scope="module")
def table(server, postgresql):
    """Makes a table with these texts, or NULLs, as the values of `x`, numbered from 0 in `id`."""

    def create(declaration, *values):
        name = f"t{next(NUMBERS)}"
        rows = ", ".join(f"({id}, {'NULL' if text is None else f'$${text}$$'})" for id, text in enumerate(values))
        postgresql.execute(f"CREATE TABLE {name} (id int, x {declaration}); INSERT INTO {name} VALUES {rows}", DATABASE)
        return name

    return create


@pytest.mark.parametrize(
    ("declaration", "stored", "type", "value"),
    [
        ("boolean", "t", "boolean", True),
        ("bit", "1", "boolean", True),
        ("smallint", "-32768", "smallint", -32768),
        ("integer", "-2147483648", "integer", -2147483648),
        ("bigint", "9223372036854775807", "bigint", 2**63 - 1),
        ("oid", "4294967295", "bigint", 4294967295),
        ("real", "1.1", "real", 1.1),
        ("float8", "-Infinity", "double", "-Infinity"),
        ("numeric(5,2)", "-0.05", "decimal(5,2)", "-0.05"),
        ("numeric(38,0)", "9" * 38, "decimal(38,0)", "9" * 38),
        ("numeric(38,37)", "1." + "0" * 36 + "1", "decimal(38,37)", "1." + "0" * 36 + "1"),
        ("numeric(2,-5)", "1200000", "decimal(7,0)", "1200000"),
        ("numeric(2,5)", "0.00012", "decimal(5,5)", "0.00012"),
        ("numeric", "1.23456", "number", "1.23456"),
        ("numeric", "1e40", "number", "1E+40"),
        ("numeric", "-1e-21", "number", "-1E-21"),
        ("numeric", "0.000", "number", "0"),
        ("numeric", "-Infinity", "number", "-Infinity"),
        ("numeric(50,2)", "NaN", "number", "NaN"),
        ("numeric[]", "{10000.0001}", "array(number)", ["10000.0001"]),
        ("price", "1.5", "decimal(6,2)", "1.50"),
        ("money", "1.5", "varchar", "$1.50"),
        ("char(3)", "é", "char(3)", "é  "),
        ("varchar(4)", "😀 ", "varchar(4)", "😀 "),
        ("varchar", "a", "varchar", "a"),
        ("text", "", "varchar", ""),
        ("name", "a", "varchar", "a"),
        ("citext", "Ab", "varchar", "Ab"),
        ("mood", "z", "varchar", "z"),
        ("bytea", "\\x00ff", "varbinary", "AP8="),
        ("uuid", UUID, "uuid", UUID),
        ("json", ' {"b": [1, null], "aa": "\\u00e9"}', "json", '{"aa":"é","b":[1,null]}'),
        ("jsonb", '{"b": 12345678901234567890, "aa": {}}', "json", '{"aa":{},"b":12345678901234567890}'),
        ("json", '{"😀": 1e2, "a": 1, "a": 1.50}', "json", '{"a":1.50,"\\uD83D\\uDE00":1E+2}'),
        ("date", "0001-01-01 BC", "date", "0000-01-01"),
        ("time", "24:00:00", "time(6)", "23:59:59.999999"),
        ("time(0)", "24:00:00", "time(0)", "23:59:59"),
        ("timetz(3)", "01:02:03.4+05:30", "time(3) with time zone", "01:02:03.400+05:30"),
        ("timestamp", "1969-12-31 23:59:59.999999", "timestamp(6)", "1969-12-31 23:59:59.999999"),
        ("timestamp(0)", "9999-12-31 23:59:59", "timestamp(0)", "9999-12-31 23:59:59"),
        ("timestamptz(3)", "2024-01-02 04:00+08", "timestamp(3) with time zone", "2024-01-01 20:00:00.000 UTC"),
        ("hstore", "a=>1, b=>NULL", "map(varchar, varchar)", {"a": "1", "b": None}),
        ("int[]", "[0:2]={1,NULL,3}", "array(integer)", [1, None, 3]),
        ("int[][]", "{{1,2},{3,4},{5,6}}", "array(array(integer))", [[1, 2], [3, 4], [5, 6]]),
        ("text[]", "{}", "array(varchar)", []),
        ("char(2)[]", "{a,bc}", "array(char(2))", ["a ", "bc"]),
        ("mood[]", "{a,z}", "array(varchar)", ["a", "z"]),
        ("prices", "{1.5}", "array(decimal(6,2))", ["1.50"]),
        ("date[]", "{2024-02-29}", "array(date)", ["2024-02-29"]),
    ],
)
def test_types(sql, table, declaration, stored, type, value):
    name = table(declaration, stored, None)
    assert sql.rows(f"SELECT typeof(x), x FROM {name} ORDER BY id") == [(type, value), (type, None)]
    assert matching(sql, name, "x IS NULL") == [1]
    assert sql.rows(f"SELECT typeof(x), x FROM TABLE(system.query('TABLE {name}')) WHERE id = 0") == [(type, value)]


@pytest.mark.parametrize(("declaration", "text"), [("interval", "1 day"), ("inet", "10.0.0.1"), ("pair", "(,)")])
def test_unsupported_types_are_hidden_or_text(sql, lenient, table, declaration, text):
    name = table(declaration, text, None)
    assert sql.rows(f"SELECT * FROM {name} ORDER BY id") == [(0,), (1,)]
    assert lenient.rows(f"SELECT x FROM {name} ORDER BY id") == [(text,), (None,)]


@pytest.mark.parametrize(
    ("declaration", "stored", "cause", "as_text"),
    [
        ("numeric", "1" * 201, "200 digits", "1" * 201),
        ("numeric(5,2)", "NaN", "NaN", "NaN"),
        ("timestamptz", "infinity", "infinity", "infinity"),
        ("int[]", "{{1},{2}}", "AS_JSON", "[[1],[2]]"),
    ],
)
def test_a_value_that_the_type_lacks_is_an_error(sql, lenient, table, declaration, stored, cause, as_text):
    name = table(declaration, stored)
    sql.error(f"SELECT x FROM {name}", containing=cause)
    assert lenient.scalar(f"SELECT x FROM {name}") == as_text


def test_such_a_value_passes_no_filter(sql, table):
    sql.error(f"SELECT count(*) FROM {table('numeric(5,2)', 'NaN')} WHERE x > 5", "JDBC_ERROR", "NaN")
    sql.error(f"SELECT id FROM {table('date', 'infinity')} WHERE x > DATE '2024-01-01'", "JDBC_ERROR", "infinity")


LETTERS = ["a", "A", "B", "a ", None]
LETTER_FILTERS = {
    "x = 'a'": [0],
    "x <> 'a'": [1, 2, 3],
    "x < 'a'": [1, 2],
    "x IN ('A', 'b')": [1],
    "x LIKE 'a%'": [0, 3],
}


@pytest.mark.parametrize(
    ("declaration", "values", "expected"),
    [
        ('text COLLATE "en-US-x-icu"', LETTERS, LETTER_FILTERS),
        ("text COLLATE any_case", LETTERS, LETTER_FILTERS),
        ("citext", LETTERS, LETTER_FILTERS),
        ("text", ["a\\b", "ab"], {"x LIKE '%\\b'": [0], "x NOT LIKE '%\\b'": [1]}),
        ("mood", ["z", "a"], {"x = 'nope'": [], "x < 'b'": [1], "x IN ('z', 'nope')": [0]}),
        ("char(3)", ["a", "ab"], {"x = CAST('a' AS char(3))": [0]}),
        ("float8", ["1", "NaN", "Infinity", "-0", None], {"x > 5": [2], "x <> 1": [1, 2, 3], "NOT (x >= 1)": [1, 3]}),
        ("numeric", ["1.50", "NaN", "1e40"], {"x = NUMBER '1.5'": [0], "x > 5": [2], "NOT (x < 5)": [1, 2]}),
        ("real", ["1.1", "NaN", "-0"], {"x = REAL '1.1'": [0], "NOT (x < REAL '1')": [0, 1], "x = REAL '0'": [2]}),
        ("boolean", ["t", "f", None], {"x": [0], "NOT x": [1], "x IS DISTINCT FROM true": [1, 2]}),
        ("time", ["24:00", "00:00", None], {"x = TIME '23:59:59.999999'": [0], "x < TIME '12:00:00'": [1]}),
        ("time(0)", ["24:00", "00:00"], {"x = TIME '23:59:59'": [0]}),
        ("timestamptz", ["2024-01-01 20:00Z", "2024-01-01 20:00"], {"x = TIMESTAMP '2024-01-02 04:00:00 +08:00'": [0]}),
        ("uuid", [UUID, "0" * 32], {f"x = UUID '{UUID}'": [0], f"x < UUID '{UUID}'": [1]}),
        ("bytea", ["\\xff", "\\x41"], {"x > X'41'": [0]}),
    ],
)
def test_filters_are_exact(sql, table, declaration, values, expected):
    name = table(declaration, *values)
    for condition, ids in expected.items():
        assert matching(sql, name, condition) == ids, condition
        assert is_exact(sql, name, condition), condition


@pytest.mark.parametrize(
    ("declaration", "values", "condition", "ids"),
    [
        ("float8", ["1", "NaN"], "x = nan()", []),
        ("float8", ["NaN"], "x = x", []),
        ("float8", ["2.5"], "round(x) = 3", [0]),
        ("char(3)", ["a"], "length(x) = 3", [0]),
        ("text", ["abc", None], "substr(x, -1) = 'c' OR concat('a', x) = 'a'", [0]),
        ("timestamptz", ["2024-01-01 20:00Z"], "CAST(x AS date) = DATE '2024-01-01'", [0]),
        ("date", ["2024-01-01"], "x > DATE '-9999-01-01'", [0]),
    ],
)
def test_other_filters_keep_trinos_meaning(sql, table, declaration, values, condition, ids):
    assert matching(sql, table(declaration, *values), condition) == ids


@pytest.mark.parametrize("declaration", ['varchar(9) COLLATE "en-US-x-icu"', "text COLLATE any_case", "citext"])
def test_text_equality_uses_the_index(sql, postgresql, table, declaration):
    name = table(declaration, *(f"é{number}" for number in range(2000)))
    remote = remote_query(sql, f"SELECT id FROM {name} WHERE x = 'é7'")
    bound = remote.replace("$1", "'é7'::text").replace("$2", "'é7'::text")
    plan = postgresql.execute(f"CREATE INDEX ON {name} (x); ANALYZE {name}; EXPLAIN {bound}", DATABASE)
    assert "Index Cond" in str(plan)


def test_sessions_are_in_utc(lenient, table):
    assert lenient.scalar(f"SELECT x FROM {table('timestamptz', '2024-01-01 20:00Z')}") == "2024-01-01 20:00:00+00"


def test_a_database_that_is_not_in_utf8(sql, postgresql):
    postgresql.execute(f"DROP DATABASE IF EXISTS {LATIN_DATABASE} WITH (FORCE)")
    postgresql.execute(f"CREATE DATABASE {LATIN_DATABASE} ENCODING 'WIN1252' TEMPLATE template0")
    postgresql.execute("CREATE TABLE t (id int, x text); INSERT INTO t VALUES (0, '€'), (1, 'é')", LATIN_DATABASE)
    for condition, ids in {"x = '😀'": [], "x > 'é'": [0], "x > 'z'": [0, 1]}.items():
        assert matching(sql, "latin.public.t", condition) == ids
    sql.error('SELECT * FROM latin.public."😀"', "TABLE_NOT_FOUND")


def test_columns_that_clash_name_both(sql, postgresql):
    postgresql.execute('CREATE TABLE twins (a int, "A" int)', DATABASE)
    sql.error("SELECT * FROM twins", "AMBIGUOUS_NAME", "'a' and 'A'")


def test_partitioned_tables_views_and_comments(sql, postgresql):
    postgresql.execute(
        """
        CREATE TABLE parted (gone int, id int) PARTITION BY RANGE (id); ALTER TABLE parted DROP gone;
        CREATE TABLE parted_rest PARTITION OF parted DEFAULT; INSERT INTO parted VALUES (1), (2);
        CREATE MATERIALIZED VIEW frozen AS SELECT id, ARRAY[id] AS ids FROM parted;
        COMMENT ON COLUMN parted.id IS 'the key'
        """,
        DATABASE,
    )
    assert sql.rows("DESCRIBE parted") == [("id", "integer", "", "the key")]
    assert sql.rows("SELECT ids FROM parted JOIN frozen USING (id) WHERE id = 2") == [([2],)]
