"""What tools do through the JDBC driver, the CLI's terminal, SQLAlchemy, pandas, and the Go and Node clients."""

import os
import pty
import select
import subprocess
import termios
import time
from contextlib import contextmanager
from datetime import date, datetime

import pandas as pd
import pytest
import sqlalchemy as sa

from harness import java
from harness.java_clients import cli_command, run_jdbc
from harness.other_clients import run_go, run_node
from harness.watch import eventually


@pytest.fixture(scope="module")
def jdbc(server):
    server.client().rows("CREATE SCHEMA lake.jdbc_tools")
    lines = run_jdbc(java.SOURCES / "JdbcTools.java", server.port, "lake").splitlines()
    return dict(line.split("=", 1) for line in lines)


PARAMETER_TYPES = (
    "boolean; tinyint; smallint; integer; bigint; real; double; double; decimal(38,10); varchar(12); varbinary; date; "
    "time(3); timestamp(3); time(0) with time zone; timestamp(12); timestamp(3) with time zone"
)
# Trino 476 gives the same, on an Iceberg catalog.
IN_JDBC = {
    "batch": "[1, 1, 1]",
    "update": "2",
    "page": "2 3.50; 3 null",
    "wildcard": "order_lines TABLE; orderxlines VIEW",
    "escaped": "order_lines",
    "views": "orderxlines",
    "no catalog": "",
    "columns": "id bigint 19 null NO key; price decimal(9,2) 9 2 YES null; at timestamp(6) 28 6 YES null; "
    "id bigint 19 null YES null",
    "table types": "TABLE; VIEW",
    "prepared": PARAMETER_TYPES,
    "immediate": PARAMETER_TYPES,
    "stored": "12151fd2-7586-11e9-8f9e-2a86e4085a59 [1.0, null] {k=2020-02-29} {x=7, y z=b} "
    "2020-01-01 00:00:00.123456 UTC",
    "transaction": "READ COMMITTED true [lake, system]",
    "read only": "23",
    "write in transaction": "25",
    "cancelled": "FAILED USER_CANCELED",
}
IN_METABASE = {
    "connect": "lake",
    "sync schemas": "true",
    "sync tables": "nested; order_lines; orderxlines",
    "sync columns": "id bigint; price decimal(9,2); at timestamp(6)",
    "sync view": "Column",
    "sync keys": "",
    "session": "Asia/Tokyo analyst",
    "question": "2020-01-01 00:00:00.000 Asia/Tokyo 3 2 74 25",
}


@pytest.mark.parametrize("expected", [IN_JDBC, IN_METABASE], ids=["tools", "metabase"])
def test_jdbc(jdbc, expected):
    assert {name: jdbc[name] for name in expected} == expected


def test_jdbc_calls_every_metadata_method(jdbc):
    calls = {name.removeprefix("metadata."): seen for name, seen in jdbc.items() if name.startswith("metadata.")}
    assert len(calls) > 170
    assert (calls["getUserName"], calls["getDatabaseProductVersion"]) == ("test", "483")
    widths = {name.removeprefix("get"): int(seen.split()[0]) for name, seen in calls.items() if " columns" in seen}
    assert widths == {
        **{"Catalogs": 1, "Schemas": 2, "Tables": 10, "TableTypes": 1, "Columns": 24, "PseudoColumns": 12},
        **{"Procedures": 9, "ProcedureColumns": 20, "PrimaryKeys": 6, "ImportedKeys": 14, "TypeInfo": 18},
        **{"UDTs": 7, "SuperTypes": 6, "SuperTables": 4, "Attributes": 21, "ClientInfoProperties": 4},
    }


@contextmanager
def terminal(command, home):
    """Yields a function that types keys, and says whether a text then shows before the screen falls silent."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    env = os.environ | {"TERM": "xterm", "TRINO_PAGER": "", "TRINO_HISTORY_FILE": str(home / "history")}
    # A run in the background ignores Ctrl-C, and Java would inherit that.
    command = ["env", "--default-signal=INT", "setsid", "--ctty", *command]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env)

    def shows(keys, text, timeout_s=60):
        os.write(ours, keys.encode())
        screen, deadline = b"", time.monotonic() + timeout_s
        while text.encode() not in screen and (left := deadline - time.monotonic()) > 0:
            if select.select([ours], [], [], left)[0]:
                screen += os.read(ours, 1 << 16)
        return text.encode() in screen

    try:
        yield shows
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_cli_in_a_terminal(server, tmp_path):
    clear_line, interrupt = "\x15", "\x03"
    with terminal(cli_command(server.port, "--catalog=tpch", "--schema=tiny"), tmp_path) as shows:
        assert shows("", "trino:tiny>")
        # The CLI fetches the names in the background.
        eventually(lambda: shows(f"{clear_line}TABLE linei\t", "tem", 0.5))
        eventually(lambda: shows(f"{clear_line}SELECT levensh\t", "distance", 0.5))
        assert shows(f"{clear_line}SELECT max(name) FROM nation;\r", "VIETNAM")
        assert shows("", "Splits: ")
        assert shows("SELECT max(comment) FROM sf1000.lineitem;\r", "RUNNING")
        assert shows(interrupt, "aborted by user")


@pytest.fixture(scope="module")
def engine(server):
    for statement in (
        "CREATE SCHEMA lake.alchemy",
        """CREATE TABLE lake.alchemy.events (
               id bigint NOT NULL COMMENT 'key', price decimal(9, 2), day date, at timestamp(6) with time zone,
               tags array(varchar), place row("zip code" varchar, floor integer)
           ) COMMENT 'What happened' WITH (partitioning = ARRAY['day'])""",
        "CREATE TABLE lake.alchemy.plain (id integer)",
        "CREATE VIEW lake.alchemy.ids AS SELECT id FROM lake.alchemy.events",
    ):
        server.client().rows(statement)
    return sa.create_engine(f"trino://test@127.0.0.1:{server.port}/lake/alchemy")


def test_sqlalchemy_reflects(engine):
    inspector = sa.inspect(engine)
    assert {"alchemy", "information_schema"} <= set(inspector.get_schema_names())
    assert (inspector.get_table_names(), inspector.get_view_names()) == (["events", "plain"], ["ids"])
    assert (inspector.has_table("events"), inspector.has_table("nope")) == (True, False)
    assert "lake.alchemy.events" in inspector.get_view_definition("ids")
    assert inspector.get_table_comment("events") == {"text": "What happened"}
    assert inspector.get_indexes("events") == []

    events = sa.Table("events", sa.MetaData(), autoload_with=engine)
    kinds = ["BIGINT", "DECIMAL", "DATE", "TIMESTAMP", "ARRAY", "ROW"]
    assert [type(column.type).__name__ for column in events.c] == kinds
    assert (events.c.id.nullable, events.c.price.type.scale, events.c.at.type.timezone) == (False, 2, True)
    assert [name for name, _ in events.c.place.type.attr_types] == ["zip code", "floor"]
    with engine.begin() as connection:
        connection.execute(events.insert(), [{"id": id, "day": date(2020, 1, id)} for id in (1, 2, 3)])
        page = sa.select(events.c.day).where(events.c.id > 1).order_by(events.c.id).offset(1).limit(5)
        assert connection.execute(page).all() == [(date(2020, 1, 3),)]


# As with Trino, SQLAlchemy takes the columns of an unpartitioned table's `$partitions` for an index.
@pytest.mark.filterwarnings("ignore:index key")
@pytest.mark.parametrize("method", [None, "multi"])
def test_pandas_writes_and_reads(server, engine, method):
    server.client().rows("CREATE SCHEMA IF NOT EXISTS lake.frames")
    times = [datetime(2020, 1, 1, 1, 2, 3), None, datetime(1969, 12, 31)]
    frame = pd.DataFrame(
        {"id": [1, 2, 2**62], "x": [0.5, None, -1e300], "name": ["it's", None, "é"], "ok": [True] * 3, "at": times}
    )
    for mode, part in (("replace", frame[:2]), ("append", frame[2:])):
        part.to_sql("frame", engine, schema="frames", if_exists=mode, index=False, method=method)
    whole = pd.read_sql_table("frame", engine, schema="frames").sort_values("id", ignore_index=True)
    for read in (whole, pd.read_sql("SELECT * FROM frames.frame ORDER BY id", engine)):
        pd.testing.assert_frame_equal(read, frame, check_dtype=False)


def test_go(server):
    times = ["2020-02-29T00:00:00Z", "2020-01-01T01:00:00.123456+05:30"]
    assert run_go(server.port) == {
        "types": [[True, 2**63 - 1, 1, "-0.50", "é", "AP8=", *times, [1, None], {"a": 1}, None]],
        "prepared": [["CANADA"]],
        "immediate": [["CANADA"]],
        "parameters": [["2020-02-29T01:02:03.456789Z", "2020-02-29T00:00:00Z", "1.50", [1, 2]]],
        "paged": 60175,
        "error": "COLUMN_NOT_FOUND",
        "inserted": 2,
    }
    closed = "SELECT error_code FROM system.runtime.queries WHERE query LIKE 'SELECT orderkey AS closed_by_go%'"
    assert server.client().scalar(closed) == "USER_CANCELED"


def test_node(server):
    assert run_node(server.port) == {
        "types": [[True, 1, "-0.50", "é", "AP8=", "2020-01-01 01:02:03.457", [1, None]]],
        "prepared": [["CANADA"]],
        "paged": 60175,
        "error": "COLUMN_NOT_FOUND",
        "cancelled": [True, "RUNNING", "SELECT orderkey FROM sf1000.orders", "USER_CANCELED"],
        "schema": [["sf1"]],
    }
