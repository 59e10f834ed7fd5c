"""MySQL's types, and the filters that it would answer differently from Trino."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from sql_sources import MYSQL_KINDS

from harness.pushdown import is_exact, matching
from harness.services import MariaDb
from harness.watch import eventually

DATABASE = "mysql_connector"
NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=MYSQL_KINDS)
def mysql(request, stack):
    return stack.get(request.param)


@pytest.fixture(scope="module")
def server(lakegate, mysql):
    mysql.recreate_database(DATABASE)
    url = mysql.catalog()["connection-url"]
    catalogs = {
        "mysql": {},
        "maria": {"connector.name": "mariadb", "connection-url": url.replace("mysql", "mariadb")},
        "lenient": {
            "connection-url": f"{url}/{DATABASE}?zeroDateTimeBehavior=convertToNull",
            "unsupported-type-handling": "CONVERT_TO_VARCHAR",
            "jdbc-types-mapped-to-varchar": "TIME",
        },
    }
    return lakegate({name: mysql.catalog() | properties for name, properties in catalogs.items()})


@pytest.fixture(scope="module")
def sql(server):
    return server.client("mysql", DATABASE, legacy_primitive_types=True, timezone="Asia/Shanghai")


@pytest.fixture(scope="module")
def lenient(server):
    return server.client("lenient", DATABASE, legacy_primitive_types=True)


@pytest.fixture(scope="module")
def table(server, mysql):
    """Makes a table with these values in `x`, numbered from 0 in `id`."""

    def create(declaration, *values, index=False):
        name = f"t{next(NUMBERS)}"
        rows = ", ".join(f"({id}, {value})" for id, value in enumerate(values))
        definition = f"id int, x {declaration}" + (", INDEX (x)" if index else "")
        mysql.execute(f"SET sql_mode = ''; CREATE TABLE {name} ({definition}); INSERT {name} VALUES {rows}", DATABASE)
        return name

    return create


@pytest.mark.parametrize(
    ("declaration", "stored", "type", "value"),
    [
        ("bit(1)", "1", "boolean", True),
        ("tinyint(1)", "2", "tinyint", 2),
        ("tinyint", "-128", "tinyint", -128),
        ("tinyint unsigned", "255", "smallint", 255),
        ("smallint", "-32768", "smallint", -32768),
        ("smallint unsigned", "65535", "integer", 65535),
        ("mediumint", "-8388608", "integer", -8388608),
        ("mediumint unsigned", "16777215", "integer", 16777215),
        ("int", "-2147483648", "integer", -2147483648),
        ("int unsigned zerofill", "4294967295", "bigint", 4294967295),
        ("bigint", "-9223372036854775808", "bigint", -(2**63)),
        ("bigint unsigned", "18446744073709551615", "decimal(20,0)", "18446744073709551615"),
        ("float", "1234567", "real", 1234567.0),
        ("double", "1e-300", "double", 1e-300),
        ("double(6,2)", "1.25", "double", 1.25),
        ("decimal(5,2)", "-0.05", "decimal(5,2)", "-0.05"),
        ("decimal(5,2) zerofill", "1.5", "decimal(5,2)", "1.50"),
        ("decimal(38,10)", "9" * 28 + ".0123456789", "decimal(38,10)", "9" * 28 + ".0123456789"),
        ("decimal(65,5)", "-" + "9" * 60 + ".00010", "number", "-" + "9" * 60 + ".0001"),
        ("char(3)", "'é'", "char(3)", "é  "),
        ("varchar(4)", "'😀 '", "varchar(4)", "😀 "),
        ("varchar(4) CHARSET latin1", "'é€'", "varchar(4)", "é€"),
        ("varchar(4) CHARSET utf16", "'😀'", "varchar(4)", "😀"),
        ("tinytext", "'a'", "varchar(255)", "a"),
        ("text", "'a'", "varchar(65535)", "a"),
        ("mediumtext", "''", "varchar(16777215)", ""),
        ("longtext", "'a'", "varchar", "a"),
        ("enum('z','abc')", "'z'", "varchar(3)", "z"),
        ("set('a','bc')", "'bc,a'", "char(4)", "a,bc"),
        ("binary(2)", "0xff", "varbinary", "/wA="),
        ("varbinary(9)", "0x00ff", "varbinary", "AP8="),
        ("longblob", "0x80", "varbinary", "gA=="),
        ("json", """'{"b": [1, null], "aa": "é"}'""", "json", '{"aa":"é","b":[1,null]}'),
        ("date", "'0001-01-01'", "date", "0001-01-01"),
        ("year", "2024", "date", "2024-01-01"),
        ("time", "'23:59:59'", "time(0)", "23:59:59"),
        ("time(6)", "'00:00:00.000001'", "time(6)", "00:00:00.000001"),
        ("datetime", "'9999-12-31 23:59:59'", "timestamp(0)", "9999-12-31 23:59:59"),
        ("datetime(6)", "'1969-12-31 23:59:59.999999'", "timestamp(6)", "1969-12-31 23:59:59.999999"),
        ("timestamp(3)", "'2024-01-01 00:00:00.5'", "timestamp(3) with time zone", "2024-01-01 00:00:00.500 UTC"),
    ],
)
def test_types(sql, mysql, table, declaration, stored, type, value):
    if declaration == "json" and isinstance(mysql, MariaDb):
        type, value = "varchar", stored.strip("'")
    name = table(declaration, stored, "NULL")
    assert sql.rows(f"SELECT typeof(x), x FROM {name} ORDER BY id") == [(type, value), (type, None)]
    assert matching(sql, name, "x IS NULL") == [1]
    passed = f"TABLE(system.query('SELECT * FROM {DATABASE}.{name}'))"
    assert sql.rows(f"SELECT typeof(x), x FROM {passed} WHERE id = 0") == [(type, value)]


def test_unsupported_types_are_hidden_or_text(sql, lenient, table):
    for declaration, stored, text in [("bit(9)", "257", "257"), ("point", "POINT(1, 2)", "POINT(1 2)")]:
        name = table(declaration, stored)
        assert sql.rows(f"SELECT * FROM {name}") == [(0,)]
        assert lenient.rows(f"SELECT * FROM {name}") == [(0, text)]


LETTERS = ["'a'", "'A'", "'á'", "'B'", "'a '", "NULL"]
UNSIGNED = ["0", "18446744073709551614", "18446744073709551615"]
INSTANTS = ["'2024-01-01 00:00:00'", "'2024-01-01 08:00:00'"]


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    ("declaration", "values", "expected"),
    [
        *[
            (
                f"varchar(9) COLLATE {collation}",
                LETTERS,
                {"x = 'a'": [0], "x <> 'a'": [1, 2, 3, 4], "x < 'a'": [1, 3], "x IN ('á', '😀', 'B')": [2, 3]}
                | {"x = '😀'": [], "x <> '😀'": [0, 1, 2, 3, 4], "x LIKE 'a%'": [0, 4], "x LIKE '_'": [0, 1, 2, 3]},
            )
            for collation in ["utf8mb4_unicode_ci", "utf8mb4_bin", "utf8mb3_general_ci", "latin1_bin", "utf16_bin"]
        ],
        ("varchar(9)", ["'a\\\\b'", "'ab'"], {"x LIKE '%\\b'": [0], "x NOT LIKE '%\\b'": [1]}),
        ("enum('z','a','1')", ["'z'", "'a'", "'1'", "''"], {"x < 'b'": [1, 2, 3], "x = '1'": [2], "x = ''": [3]}),
        ("bigint unsigned", UNSIGNED, {"x = DECIMAL '18446744073709551615'": [2], "x IN (-1, 0)": [0]}),
        ("int unsigned", ["0", "4294967295"], {"x > -1": [0, 1], "x = -1": [], "x < 9999999999": [0, 1]}),
        ("tinyint(1)", ["0", "1", "2"], {"x = 2": [2], "x <> 1": [0, 2]}),
        ("bit(1)", ["0", "1", "NULL"], {"x": [1], "NOT x": [0]}),
        ("float", ["1.1", "1234567"], {"x = REAL '1.1'": [0], "x > REAL '1.1'": [1], "x = REAL '1234567'": [1]}),
        ("varbinary(3)", ["0xff", "0xff00", "0x41", "0x61"], {"x = X'ff'": [0], "x > X'41'": [0, 1, 3]}),
        ("binary(2)", ["0xff"], {"x = X'ff'": [], "x = X'ff00'": [0], "x > X'ff'": [0]}),
        ("time(3)", ["'00:00:00'", "'12:00:00.5'"], {"x = TIME '12:00:00.500'": [1], "x < TIME '01:00:00.000'": [0]}),
        ("timestamp", INSTANTS, {"x = TIMESTAMP '2024-01-01 08:00:00 +08:00'": [0]}),
        ("datetime", INSTANTS, {"x = TIMESTAMP '2024-01-01 08:00:00'": [1]}),
    ],
)
def test_filters_are_exact(sql, table, declaration, values, expected, index):
    name = table(declaration, *values, index=index)
    for condition, ids in expected.items():
        assert matching(sql, name, condition) == ids, condition
        assert is_exact(sql, name, condition), condition


@pytest.mark.parametrize(
    ("declaration", "values", "condition", "ids"),
    [
        ("bigint unsigned", UNSIGNED, "x - 1 = -1", [0]),
        ("int", ["7"], "x / 2 = 3", [0]),
        ("varchar(3)", ["'é'"], "length(x) = 1", [0]),
        ("double", ["1"], "x < infinity() AND x <> nan()", [0]),
        ("float(5,2)", ["1.1"], "x = REAL '1.101'", []),
        ("char(2)", ["'a'", "'a\\t'"], "x < CAST('a' AS char(2))", [1]),
        ("date", ["'2024-01-01'"], "x < DATE '+10000-01-01' AND x > DATE '-0001-01-01'", [0]),
        ("timestamp", INSTANTS, "x > TIMESTAMP '1900-01-01 00:00:00 UTC'", [0, 1]),
    ],
)
def test_other_filters_keep_trinos_meaning(sql, table, declaration, values, condition, ids):
    assert matching(sql, table(declaration, *values), condition) == ids


@pytest.mark.parametrize("collation", ["utf8mb4_unicode_520_ci", "utf8mb3_unicode_ci", "latin1_general_ci"])
def test_text_equality_uses_the_index(sql, mysql, table, collation):
    name = table(f"varchar(9) COLLATE {collation}", *(f"'é{number}'" for number in range(2000)), index=True)
    assert sql.rows(f"SELECT id FROM {name} WHERE x = 'é7'") == [(7,)]
    assert sql.rows(f"SELECT id FROM {name} WHERE x IN ('é8', 'É9', '😀')") == [(8,)]
    fetches = "SELECT count_fetch FROM performance_schema.table_io_waits_summary_by_table"
    [(fetched,)] = mysql.execute(f"{fetches} WHERE object_schema = '{DATABASE}' AND object_name = '{name}'")
    assert 0 < fetched < 10


def test_a_zero_date_is_an_error_or_null(sql, lenient, table):
    name = table("date NOT NULL", "'0000-00-00'", "'1999-01-01'")
    before = "x < DATE '2000-01-01'"
    sql.error(f"SELECT x FROM {name}", "JDBC_ERROR", "zeroDateTimeBehavior")
    for condition in [before, "x IS NULL", "x IS NOT NULL"]:
        sql.error(f"SELECT count(*) FROM {name} WHERE {condition}", "JDBC_ERROR", "zeroDateTimeBehavior")
    expected = {"x IS NULL": [0], "x IS NOT NULL": [1], before: [1], "NOT (x > DATE '2000-01-01')": [1]}
    for condition, ids in expected.items():
        assert matching(lenient, name, condition) == ids
    for declaration in ["datetime", "timestamp", "year"]:
        assert matching(lenient, table(declaration, "0", "NULL"), "x IS NULL") == [0, 1]
    lenient.error(f"""SELECT x FROM {table("date", "'2024-00-10'")}""", "JDBC_ERROR", "2024-00-10")


@pytest.mark.parametrize("time", ["25:00:00", "-01:00:00"])
def test_a_time_outside_the_day_is_an_error_or_text(sql, lenient, table, time):
    name = table("time", f"'{time}'")
    sql.error(f"SELECT x FROM {name}", "JDBC_ERROR", time)
    sql.error(f"SELECT id FROM {name} WHERE x <> TIME '01:00:00'", "JDBC_ERROR", time)
    assert lenient.scalar(f"SELECT x FROM {name}") == time


def test_connecting_while_another_client_sends_an_emoji(lakegate, mysql, table):
    name = table("int", "1")
    with mysql.connect() as holder, ThreadPoolExecutor() as background:
        holder.query("DO GET_LOCK('emoji', 0)")
        background.submit(mysql.execute, "SELECT GET_LOCK('emoji', 60), '😀'")
        eventually(lambda: "User lock" in str(mysql.execute("SHOW PROCESSLIST")))
        try:
            assert lakegate({"fresh": mysql.catalog()}).client("fresh", DATABASE).scalar(f"SELECT x FROM {name}") == 1
        finally:
            holder.query("DO RELEASE_LOCK('emoji')")


def test_comments_and_the_mariadb_name(sql, mysql):
    mysql.execute("CREATE TABLE noted (id int COMMENT 'the key')", DATABASE)
    assert sql.rows(f"DESCRIBE maria.{DATABASE}.noted") == [("id", "integer", "", "the key")]
    assert not {("mysql",), ("sys",)} & set(sql.rows("SHOW SCHEMAS"))
