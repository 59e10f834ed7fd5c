"""Every type of value, and a working session, through Trino's real Python client, CLI and JDBC driver."""

import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from dateutil.relativedelta import relativedelta

from harness import java
from harness.java_clients import cli_table, jdbc_table, run_cli, run_jdbc
from harness.process import ProcessError

ID = "12151fd2-7586-11e9-8f9e-2a86e4085a59"
INDIA = timezone(timedelta(hours=5, minutes=30))

# An expression, the Python client's value, and the text that the CLI and JDBC's `getObject` give.
VALUES = [
    ("true", True, "true", "true"),
    ("TINYINT '-128'", -128, "-128", "-128"),
    ("SMALLINT '32767'", 32767, "32767", "32767"),
    ("7", 7, "7", "7"),
    ("9223372036854775807", 2**63 - 1, "9223372036854775807", "9223372036854775807"),
    ("REAL '1'", 1.0, "1.0", "1.0"),
    ("1e300", 1e300, "1.0E300", "1.0E300"),
    ("-infinity()", float("-inf"), "-Infinity", "-Infinity"),
    ("-0.50", Decimal("-0.50"), "-0.50", "-0.50"),
    ("12345678901234567890.5", Decimal("12345678901234567890.5"), *["12345678901234567890.5"] * 2),
    ("'a \"b\" ' || chr(233)", 'a "b" é', 'a "b" é', 'a "b" é'),
    ("CAST('a' AS char(3))", "a  ", "a  ", "a  "),
    ("X'00ff'", b"\0\xff", "00 ff", None),
    ("JSON '[1]'", "[1]", "[1]", "[1]"),
    (f"UUID '{ID}'", uuid.UUID(ID), ID, ID),
    ("IPADDRESS '10.0.0.1'", "10.0.0.1", "10.0.0.1", "10.0.0.1"),
    ("DATE '2020-02-29'", date(2020, 2, 29), "2020-02-29", "2020-02-29"),
    ("TIME '01:02:03.456'", time(1, 2, 3, 456000), "01:02:03.456", "01:02:03"),
    ("TIME '01:02:03+05:30'", time(1, 2, 3, tzinfo=INDIA), "01:02:03+05:30", None),
    (
        "TIMESTAMP '2020-01-01 01:02:03.456789'",
        datetime(2020, 1, 1, 1, 2, 3, 456789),
        *["2020-01-01 01:02:03.456789"] * 2,
    ),
    (
        "TIMESTAMP '2020-01-01 01:00:00 Europe/Paris'",
        datetime(2020, 1, 1, 1, tzinfo=ZoneInfo("Europe/Paris")),
        "2020-01-01 01:00:00 Europe/Paris",
        None,
    ),
    ("INTERVAL '-3' DAY", timedelta(days=-3), "-3 00:00:00.000", "-3 00:00:00.000"),
    ("INTERVAL '1-2' YEAR TO MONTH", relativedelta(years=1, months=2), "1-2", "1-2"),
    ("ARRAY[1e0, NULL]", [1.0, None], "[1.0, NULL]", "[1.0, null]"),
    ("MAP(ARRAY[1], ARRAY['a'])", {1: "a"}, "{1=a}", "{1=a}"),
    ("CAST(ROW(1, 'a') AS row(x bigint, y varchar))", (1, "a"), "{x=1, y=a}", "{x=1, y=a}"),
    ("NULL", None, "", "null"),
]
EXPRESSIONS, IN_PYTHON, IN_CLI, IN_JDBC = (list(column) for column in zip(*VALUES, strict=True))
ALL_TYPES = f"SELECT {', '.join(EXPRESSIONS)}"


def test_python_reads_every_type(server):
    assert list(server.client().rows(ALL_TYPES)[0]) == IN_PYTHON


def test_python_parameters_round_trip(server):
    values = [None, True, 2**40, 1.5, Decimal("1.50"), "it's", b"\x01", uuid.UUID(ID), date(2020, 2, 29), time(1, 2)]
    values += [datetime(2020, 1, 1, 1, tzinfo=zone) for zone in (None, UTC, INDIA)] + [[1, 2], {"a": 1}, (1, "a")]
    assert list(server.client().rows(f"SELECT {', '.join('?' * len(values))}", *values)[0]) == values


def test_python_session(server):
    sql = server.client(legacy_prepared_statements=True)
    for statement in ("USE tpch.tiny", "SET SESSION query_max_run_time = '1h'", "SET TIME ZONE 'Asia/Tokyo'"):
        sql.rows(statement)
    assert sql.rows("SELECT name, current_timezone() FROM nation WHERE nationkey = ?", 3) == [("CANADA", "Asia/Tokyo")]
    assert sql.rows("SHOW SESSION LIKE 'query_max_run%'")[0][:2] == ("query_max_run_time", "1h")
    [column] = sql.connection.cursor().describe("SELECT name FROM nation")
    assert (column.name, column.table, column.type) == ("name", "nation", "varchar(25)")


def test_cli_reads_every_type(server):
    assert cli_table(server.port, ALL_TYPES)[1] == IN_CLI


def test_cli_session(server):
    script = """
        USE tpch.tiny; SET PATH tpch.tiny; SELECT current_path;
        PREPARE q FROM SELECT name FROM nation WHERE nationkey = ?; START TRANSACTION; EXECUTE q USING 3; COMMIT;
        SET SESSION AUTHORIZATION bob; SELECT current_user"""
    assert run_cli(server.port, "--execute", script).splitlines() == ['"tpch.tiny"', '"CANADA"', '"bob"']


def test_cli_reports_an_error_at_the_end_of_the_text(server):
    with pytest.raises(ProcessError, match=r"failed: line 2:5: .*\nLINE 2: FROM\n +\^"):
        run_cli(server.port, "--execute", "SELECT 1\nFROM")


def test_jdbc_reads_every_type(server):
    """Objects whose text depends on the JVM are only decoded."""
    cells = jdbc_table(server.port, ALL_TYPES)[1]
    assert [expected and cell for cell, expected in zip(cells, IN_JDBC, strict=True)] == IN_JDBC


def test_jdbc_session(server):
    lines = run_jdbc(java.SOURCES / "JdbcSession.java", server.port).splitlines()
    assert dict(line.split("=", 1) for line in lines) == {
        "valid": "true",
        "use": "false tiny",
        "empty": "",
        "input": "bigint",
        "output": "varchar(25)",
        "prepared": "CANADA 1.50 2020-02-29",
        "version": "483",
        "catalogs": "lake system tpch",
        "schemas": "tiny",
        "tables": "part partsupp",
        "columns": "regionkey -5 name 12 comment 12",
        "procedures": "",
        "in transaction": "5",
        "failure": "47",
        "after failure": "22",
        "timeout": "131075",
    }
