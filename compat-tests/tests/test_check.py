"""`lakegate check`. A second Lakegate is the reference, and the two hold different rows under one table name."""

import itertools
import json
import os
import pty
import signal
import subprocess
import time
import xml.etree.ElementTree as ElementTree
from contextlib import contextmanager, suppress
from html.parser import HTMLParser

import pytest

from harness.check import check
from harness.client import Client
from harness.http_server import Response, forward, serving
from harness.process import LOOPBACK, free_port
from harness.watch import eventually, peak_memory_mb

ROWS = "(1, 'a', 1), (2, 'b', 1), (3, 'c', 2), (4, 'd', 2), (5, 'e', 3)"
REVERSED = "(5, 'e', 3), (4, 'd', 2), (3, 'c', 2), (2, 'b', 1), (1, 'a', 1)"
SUM = "(1, 0.3e0), (2, 0.1e0 + 0.2e0)"
VIEWS = {
    # Name: the reference's rows, and the server's.
    "t(id, name, k)": (ROWS, REVERSED),
    "misnamed(id, name, k)": (ROWS, REVERSED.replace("'a'", "'x'").replace("'b'", "'y'")),
    "misranked(id, name, k)": (ROWS, ROWS.replace("'a', 1", "'a', 9")),
    "noisy(id, x)": (SUM, "(1, 0.1e0 + 0.2e0), (2, 0.3e0)"),
    "off(id, x)": (SUM, "(1, 0.3e0), (2, 0.300001e0)"),
    "repeats(x)": ("1, 1, 2", "1, 2, 2"),
    "longer(x)": ("1, 2", "1, 2, 3"),
    "huge(x)": ("9007199254740992", "9007199254740993"),
    "retyped(x)": ("1", "BIGINT '1'"),
    "text(x)": ("CAST('<b>' AS varchar)", "CAST('</dd><script>' || chr(27) || chr(65535) AS varchar)"),
}


@pytest.fixture(scope="module")
def pair(lakegate):
    """The reference and the server."""
    sides = lakegate(), lakegate()
    for side, server in enumerate(sides):
        sql = server.client("lake", "s")
        sql.rows("CREATE SCHEMA s")
        sql.rows("CREATE TABLE target (x integer)")
        sql.rows(f"CREATE VIEW renamed AS SELECT 1 AS {'ab'[side]}")
        sql.rows(f"CREATE VIEW only_{('reference', 'server')[side]} AS SELECT 1 AS x")
        for view, rows in VIEWS.items():
            sql.rows(f"CREATE VIEW {view.partition('(')[0]} AS SELECT * FROM (VALUES {rows[side]}) AS {view}")
    return sides


@pytest.fixture
def run(debug_binary, pair, tmp_path):
    def run(text, *options, reference=pair[0].url, server=pair[1].url, name="queries.sql", env=None):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        sides = ["--server", server, *(["--reference", reference] if reference else [])]
        return check(debug_binary, *sides, "--catalog=lake", "--schema=s", *options, tmp_path / name, env=env)

    return run


@contextmanager
def mock(pages, seen=None):
    """A server that answers each statement with `pages(sql)`."""
    running = {}

    def answer(request):
        if seen is not None:
            seen.append(request)
        if request.method == "DELETE":
            return Response(204)
        if request.method == "POST":
            running["pages"] = itertools.chain([{}], pages(request.body.decode()))
        page = next(running["pages"], None)
        more = {} if page is None else page | {"nextUri": f"http://{request.headers['host']}/v1/statement/q"}
        return Response(200, json.dumps({"id": "q"} | more).encode())

    with serving(answer) as url:
        yield url


def result(rows, **types):
    return {"columns": [{"name": name, "type": type_} for name, type_ in types.items()], "data": rows}


def verdicts(checked):
    return {each["sql"]: each["cause"] or each["status"] for each in checked.statements}


STATEMENTS = {
    2: "SELECT 'a;b', 'it''s;' AS \"c;d\" -- not; here\n  , 'é\n;'",
    5: "SELECT /* ; ' */ 1 AS begin",
    6: "WITH FUNCTION f(x bigint) RETURNS bigint BEGIN\n DECLARE y bigint DEFAULT CASE WHEN x > 0 THEN 1 END;\n"
    " IF x > 1 THEN BEGIN SET y = 2; END; END IF; CASE x WHEN 1 THEN RETURN 3; END CASE; RETURN y; END\n"
    "SELECT f(begin) FROM (VALUES 1) AS t(begin)",
    10: "VALUES 1",
}
SCRIPT = "-- it's; a comment\n" + ";; /* ; */\n".join(STATEMENTS.values())


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode(),
        (SCRIPT + ";\n-- the end").encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + SCRIPT.replace("\n", "\r")).encode("utf-16-be"),
    ],
    ids=["plain", "bom", "utf-16-crlf", "utf-16-be-cr"],
)
def test_files_as_people_save_them(run, saved):
    checked = run(saved)
    assert {each["line"]: each["sql"] for each in checked.statements} == STATEMENTS
    assert (checked.status, set(checked.statuses)) == (0, {"match"})


def test_folders_empty_files_and_broken_ones(debug_binary, pair, tmp_path):
    files = {"a.SQL": "SELECT 1", "b/c.sql": "SELECT 2;\nSELECT 'open;", "empty.sql": "", "d.txt": "x", ".e.sql": "x"}
    (tmp_path / "b").mkdir()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    checked = check(debug_binary, "--server", pair[1].url, tmp_path)
    assert verdicts(checked) == {"SELECT 1": "accepted", "SELECT 2": "accepted", "SELECT 'open;": "SYNTAX_ERROR"}
    assert check(debug_binary, "--server", pair[1].url, tmp_path / "empty.sql").status == 0


def test_alone_it_says_what_would_be_refused_and_runs_nothing(run, pair):
    expected = {
        "SELECT fail(name) FROM t": "accepted",
        "SELECT id,\n  nope(id) FROM t": "FUNCTION_NOT_FOUND",
        "SELECT other(1)": "FUNCTION_NOT_FOUND",
        "INSERT INTO target VALUES 1": "accepted",
        "INSERT INTO target VALUES 'a'": "TYPE_MISMATCH",
        "EXPLAIN ANALYZE INSERT INTO target VALUES 1": "accepted",
        "CREATE TABLE made AS SELECT 1 AS x": "accepted",
        "SELECT * FROM made": "Depends on a definition that was not run",
        "DROP TABLE target": "Its syntax is fine, and only running it would tell more",
        "PREPARE q FROM SELECT nope FROM t WHERE id = ?": "accepted",
        "EXECUTE q USING 1": "COLUMN_NOT_FOUND",
        "USE tpch.tiny": "accepted",
        "TABLE nation": "accepted",
        "SHOW TABLES": "accepted",
        "SELEC 1": "SYNTAX_ERROR",
    }
    checked = run(";\n".join(expected), "--allow-writes", reference=None)
    assert (checked.status, verdicts(checked)) == (1, expected)
    assert "refused: FUNCTION_NOT_FOUND (2)" in checked.output
    assert "queries.sql:3 " in checked.output
    assert "'nope' not registered" in checked.output
    assert pair[1].client().rows("TABLE lake.s.target") == []


def test_ties_limits_and_float_noise_are_no_difference(run):
    statements = [
        "TABLE t",
        "SELECT * FROM t ORDER BY k",
        "SELECT name FROM t ORDER BY k DESC",
        "SELECT name, k AS rank FROM t ORDER BY rank * 2",
        "SELECT t.name, t.k FROM t ORDER BY t.k LIMIT 1",
        "SELECT name FROM t ORDER BY k OFFSET 1 LIMIT 2",
        "(SELECT DISTINCT name, k FROM t ORDER BY 2 FETCH FIRST 3 ROWS ONLY)",
        "TABLE t UNION ALL TABLE t ORDER BY -k LIMIT 3",
        "SELECT * FROM t LIMIT 2",
        "EXECUTE IMMEDIATE 'SELECT name FROM t WHERE id > ? LIMIT ?' USING 0, 2",
        "SELECT id, x, ARRAY[ROW(x, 1)], MAP(ARRAY[x], ARRAY[x]) FROM noisy",
        "SELECT * FROM noisy ORDER BY x, id",
        "SELECT id FROM noisy ORDER BY x LIMIT 1",
        "SELECT x, CAST(id AS double) FROM noisy",
        "SELECT map_agg(id, name), nan(), infinity() FROM t",
    ]
    checked = run(";\n".join(statements))
    assert (checked.status, verdicts(checked)) == (0, dict.fromkeys(statements, "match"))
    speed = checked.report["speed"]
    assert speed["speedup"] == pytest.approx(speed["reference_seconds"] / speed["server_seconds"])
    assert "Speed-up: " in checked.output


def test_each_kind_of_difference(run):
    rows = "The rows differ"
    expected = {
        "TABLE misnamed": rows,
        "SELECT name FROM misnamed ORDER BY k LIMIT 1": rows,
        "SELECT name FROM misnamed LIMIT 4": rows,
        "SELECT name FROM misranked ORDER BY k": "The order of the rows differs",
        "SELECT name FROM misranked ORDER BY k LIMIT 2": rows,
        "SELECT ARRAY[x] FROM off": rows,
        "TABLE repeats": rows,
        "TABLE longer": rows,
        "TABLE huge": rows,
        "SELECT name, random() FROM misnamed": rows,
        "SELECT name, now() FROM misnamed": rows,
        "SELECT name FROM misnamed WHERE current_date > DATE '2000-01-01'": rows,
        "TABLE retyped": "The column types differ",
        "TABLE renamed": "The column names differ",
        "TABLE only_reference": "TABLE_NOT_FOUND",
        "TABLE only_server": "Only the reference fails",
        "SELECT 1 / (x - 1) FROM only_server": "The errors differ",
    }
    checked = run(";\n".join(expected))
    assert (checked.status, verdicts(checked)) == (1, expected)
    assert checked.statements[0]["reference"] == ['[1, "a", 1]', '[2, "b", 1]']
    assert checked.statements[0]["server"] == ['[1, "x", 1]', '[2, "y", 1]']


def test_order_counts_only_where_it_was_asked_for(run):
    with mock(lambda _: [result([[2], [1]], x="integer")]) as backwards:
        checked = run("TABLE longer; SELECT x FROM longer ORDER BY x", server=backwards)
    assert checked.statuses == ["match", "different"]


def test_a_key_after_an_exact_float_tie_still_counts(run):
    with mock(lambda _: [result([[1.0, 2]], f="double", x="integer")]) as server:
        checked = run("SELECT 1e0 AS f, x FROM longer ORDER BY f, x LIMIT 1", server=server)
    assert checked.statuses == ["different"]


def test_non_deterministic_statements_are_marked(run):
    expected = {
        "SELECT id, random() FROM t": "Depends on random()",
        "SELECT CAST(now() AS timestamp(6))": "Depends on now()",
        "SELECT array_agg(id) FROM t": "Depends on array_agg() without ORDER BY",
        "SELECT sum(id) FROM (SELECT id FROM t LIMIT 1)": "Depends on a subquery's LIMIT without ORDER BY",
        "SELECT max(query_id) FROM system.runtime.queries": "The reference's own answer changes from run to run",
        "EXPLAIN TABLE longer": "Describes the engine, not the data",
    }
    checked = run(";\n".join(expected))
    assert (checked.status, verdicts(checked), set(checked.statuses)) == (0, expected, {"non-deterministic"})


def test_no_write_runs_unless_asked(run, pair):
    writes = [
        "INSERT INTO target VALUES 1",
        "EXECUTE w USING 1",
        "EXECUTE IMMEDIATE 'INSERT INTO target VALUES 1'",
        "EXPLAIN ANALYZE INSERT INTO target VALUES 1",
        "EXPLAIN ANALYZE EXECUTE w USING 1",
        "/* SELECT */ CREATE TABLE made AS SELECT 1 AS x",
        "CALL lake.system.unregister_table('s', 'target')",
        "SELECT * FROM TABLE(crm.system.query(query => 'DELETE FROM t RETURNING *'))",
        "UPSERT INTO target VALUES 1",
        "EXECUTE IMMEDIATE 'UPSERT INTO target VALUES 1'",
    ]
    script = ";".join(["PREPARE w FROM INSERT INTO target VALUES ?", *writes])
    seen = []
    with serving(lambda request: seen.append(request.body.decode()) or forward(request, pair[0].url)) as reference:
        checked = run(script, reference=reference)
    assert checked.statuses == ["match", *["skipped"] * 7, "refused", "same-error", "same-error"]
    assert {sql.split()[0] for sql in seen if sql} == {"PREPARE"}
    assert [side.client().rows("TABLE lake.s.target") for side in pair] == [[], []]

    checked = run("CREATE TABLE asked AS SELECT 1 AS x; TABLE asked", "--allow-writes")
    assert checked.statuses == ["match", "match"]
    assert [side.client().rows("TABLE lake.s.asked") for side in pair] == [[(1,)], [(1,)]]


def test_the_session_starts_from_the_options_and_carries_on(run):
    script = """
        SELECT IF(current_user = 'ann' AND current_timezone() = 'Asia/Tokyo', 1, fail('options'));
        WITH RECURSIVE r(n) AS (VALUES 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) TABLE r;
        SET SESSION max_recursion_depth = 5;
        WITH RECURSIVE r(n) AS (VALUES 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) TABLE r;
        USE tpch.tiny; PREPARE q FROM SELECT name, 'a+b, c=%' FROM nation WHERE nationkey = ?;
        START TRANSACTION; EXECUTE q USING 1; COMMIT; DEALLOCATE PREPARE q; EXECUTE q USING 1"""
    checked = run(script, "--user=ann", "--time-zone=Asia/Tokyo", "--session=max_recursion_depth=1")
    assert checked.statuses == ["match", "same-error", *["match"] * 8, "same-error"]


def test_recorded_cases(run):
    columns = {"columns": [["x", "integer"]], "ordered": False}
    cases = [
        {"sql": "EXECUTE q", "setup": ["PREPARE q FROM TABLE longer"], **columns, "rows": [[3], [2], [1]]},
        {"sql": "TABLE longer", **columns, "rows": [[3], [2], [1]], "ordered": True},
        {"sql": "SELECT random(1) AS x", **columns, "rows": [[7]]},
        {"sql": "SELECT 1 / 0", "error": "DIVISION_BY_ZERO"},
        {"sql": "TABLE target", "setup": ["INSERT INTO target VALUES 1"], **columns, "rows": [[1]]},
    ]
    checked = run("\n".join(map(json.dumps, cases)), reference=None, name="cases.jsonl")
    assert checked.statuses == ["match", "different", "different", "same-error", "skipped"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


def test_reports_keep_text_as_text_and_secrets_out(run, pair, tmp_path):
    script = """SELECT '</pre><img src=x>' AS "]]>"; TABLE text; DELETE FROM target; SELECT 'from-the-environment';
        CREATE CATALOG c USING mysql WITH ("connection-password" = 'hunter2', "connection-url" = 'u:hunter3@h');
        EXECUTE IMMEDIATE 'CALL f(secret_key => ''hunter4'')'; SELECT CAST('https://u:hunter5@h/' AS integer)"""
    html, junit = tmp_path / "report.html", tmp_path / "report.xml"

    def logged_in(request):
        del request.headers["authorization"]
        return forward(request, pair[1].url)

    with serving(logged_in) as server:
        password = {"LAKEGATE_PASSWORD": "from-the-environment"}
        checked = run(script, "--html", html, "--junit", junit, server=server, env=password)
    page = Page(html.read_text())
    assert not page.names & {"script", "img", "link", "src", "href"}
    assert "'</pre><img src=x>'" in page.text
    assert "</dd><script>" in page.text
    cases = list(ElementTree.parse(junit).iter("testcase"))
    assert [[child.tag for child in case] for case in cases[:3]] == [[], ["failure"], ["skipped"]]
    assert len(cases) == len(checked.statements) == 7
    for text in (html.read_text(), junit.read_text(), json.dumps(checked.report), checked.output):
        assert not [secret for secret in ("hunter", "from-the-environment", "\x1b") if secret in text]


def test_a_backslash_escapes_a_quote_only_in_create_external(run):
    checked = run(
        r"""CREATE EXTERNAL CATALOG q PROPERTIES ("type"="jdbc","password"="ab\"hunter4", 'user'='a\\');
        SELECT '\'; SELECT 1;"""
    )
    assert len(checked.statements) == 3
    assert "hunter" not in json.dumps(checked.report) + checked.output


def test_each_password_goes_to_its_own_server(run):
    to_reference, to_server = [], []
    with mock(lambda _: [], to_reference) as reference, mock(lambda _: [], to_server) as server:
        run("SELECT 1", "--user=ann", reference=reference, server=server, env={"TRINO_PASSWORD": "pass"})
    assert {request.headers.get("authorization") for request in to_reference} == {"Basic YW5uOnBhc3M="}
    assert {request.headers.get("authorization") for request in to_server} == {None}


def test_usage_and_connection_errors_exit_with_2(run, tmp_path):
    with serving(lambda _: Response(401)) as locked, serving(lambda _: Response(200, b"{}")) as other:
        failures = {
            "cannot reach": run("SELECT 1", server=f"http://{LOOPBACK}:{free_port()}"),
            "TRINO_PASSWORD": run("SELECT 1", reference=locked),
            "does not speak": run("SELECT 1", server=other),
            "takes no user": run("SELECT 1", server=locked.replace("//", "//ann:hunter2@")),
            "queries.sql:2: not UTF-8": run("\nSELECT 'é'".encode("latin-1")),
            "cases.jsonl:1: not a recorded case": run('{"sql": "SELECT 1"}', name="cases.jsonl"),
            "cannot read": run("", tmp_path / "absent.sql"),
            "cannot write": run("", "--html", tmp_path / "absent/report.html"),
            "would replace it": run("", "--html", tmp_path / "queries.sql"),
            "Mars": run("", "--time-zone=Mars"),
        }
    for message, checked in failures.items():
        assert (checked.status, message in checked.output, "hunter2" in checked.output) == (2, True, False), checked


def endless(_):
    while True:
        time.sleep(0.05)
        yield {}


def test_a_time_out_cancels_the_query(run):
    seen = []
    with mock(endless, seen) as server:
        checked = run("SELECT 1", "--timeout=2", server=server)
    assert (checked.status, checked.statuses) == (1, ["timed-out"])
    assert "DELETE" in [request.method for request in seen]


def test_a_terminal_shows_progress_and_ctrl_c_cancels(debug_binary, tmp_path):
    (tmp_path / "q.sql").write_text("SELECT 1; SELECT 2; SELECT 3")
    seen, shown, (terminal, device) = [], b"", pty.openpty()
    with mock(lambda sql: [] if "1" in sql else endless(sql), seen) as url:
        command = [debug_binary, "check", "--server", url, tmp_path / "q.sql"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=device, env={"TERM": "xterm"}) as process:
            os.close(device)
            while b"1/3" not in shown:
                shown += os.read(terminal, 4096)
            eventually(lambda: len(seen) > 3)
            process.send_signal(signal.SIGINT)
            assert b"Stopped after 1 of 3" in process.stdout.read()
    os.close(terminal)
    assert process.returncode == 130
    assert "DELETE" in [request.method for request in seen]


def test_history_keeps_each_query_s_session(debug_binary, pair):
    def query(sql, state="FINISHED", **session):
        return {"queryId": f"q{len(sql)}", "state": state, "query": sql, "session": session}

    history = [
        query("TABLE t", catalog="lake", schema="s"),
        query("TABLE t", catalog="lake", schema="s"),
        query("EXECUTE p", catalog="tpch", schema="tiny", preparedStatements={"p": "TABLE region"}),
        query("DELETE FROM lake.s.target"),
        query("TABLE failed", "FAILED"),
        query("TABLE own", source="lakegate-check"),
    ]

    def answer(request):
        is_history = request.path == "/v1/query"
        return Response(200, json.dumps(history).encode()) if is_history else forward(request, pair[0].url)

    with serving(answer) as reference:
        sides = ["--server", pair[1].url, "--reference", reference, "--history"]
        assert check(debug_binary, *sides).statuses == ["skipped", "match", "match"]
        assert check(debug_binary, *sides, "--analyze").statuses == ["accepted"] * 3


@pytest.mark.slow
def test_against_trino_and_its_history(debug_binary, pair, trino):
    user = f"migrant-{time.time_ns()}"
    statements = [
        f"SELECT name, '{user}' FROM nation ORDER BY regionkey LIMIT 7",
        f"SELECT orderstatus, avg(totalprice), '{user}' FROM orders GROUP BY 1",
        f"SELECT orderkey, '{user}' FROM orders LIMIT 5",
    ]
    for sql in statements:
        Client(trino.port, "tpch", "tiny").rows(sql)

    def only_this_test(request):
        response = forward(request, trino.url)
        if request.path == "/v1/query":
            response.body = json.dumps([each for each in json.loads(response.body) if user in each["query"]]).encode()
        return response

    with serving(only_this_test) as reference:
        for _ in range(2):
            checked = check(debug_binary, "--server", pair[1].url, "--reference", reference, "--history")
            assert verdicts(checked) == dict.fromkeys(statements, "match")


@pytest.mark.slow
def test_memory_does_not_grow_with_the_result(debug_binary, tmp_path):
    count = int(os.environ.get("LAKEGATE_CHECK_ROWS", "100000"))

    def pages(numbers, wrong=None):
        for start in range(0, count, 1000):
            rows = [[f"{n:01000}", n / 7 + (n == wrong)] for n in numbers[start : start + 1000]]
            yield result(rows, text="varchar", x="double")

    (tmp_path / "q.sql").write_text("TABLE right_rows; TABLE wrong_rows")
    with (
        mock(lambda _: pages(range(count))) as reference,
        mock(lambda sql: pages(range(count)[::-1], count // 2 if "wrong" in sql else None)) as server,
    ):
        command = [debug_binary, "check", "--server", server, "--reference", reference, tmp_path / "q.sql"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            peak = 0
            while process.poll() is None:
                # The figure is gone once the process exits.
                with suppress(OSError, ValueError):
                    peak = peak_memory_mb(process.pid)
                time.sleep(0.1)
            assert "1 match, 1 different" in process.stdout.read()
    assert 0 < peak < 120
