"""What a SQL source is asked to do, and how few rows it then reads and sends."""

import os
from datetime import date, timedelta

import pyarrow as pa
import pytest
from sql_sources import KINDS, Source

from harness.lake import Lake
from harness.pushdown import remote_query
from harness.services import MariaDb
from harness.watch import LogTail

DATABASE = "pushdown_plans"
# A multiple of 100,000.
ROWS = int(os.environ.get("LAKEGATE_REMOTE_ROWS", "100000"))
FIRST_DAY = date(2000, 1, 1)
DAYS = 50_000


def keys(ids):
    """The keys of those rows of `facts`, in the types that a lake has."""
    return {
        "id": pa.array(ids, pa.int64()),
        "code": [f"é{id}" for id in ids],
        "day": [FIRST_DAY + timedelta(id % DAYS) for id in ids],
        "shelf": pa.array([id // 300 for id in ids], pa.int64()),
        "slot": [f"s{id % 300}" for id in ids],
    }


@pytest.fixture(scope="module", params=KINDS)
def source(request, stack):
    source = Source.recreated(stack.get(request.param), DATABASE)
    text = "varchar(12) COLLATE " + ("utf8mb4_unicode_ci" if source.is_mysql else '"en-US-x-icu"')
    day, shelf = (f"INTERVAL id % {DAYS} DAY", "id DIV 300") if source.is_mysql else (f"id % {DAYS}", "id / 300")
    source.execute(f"CREATE TABLE small (id int PRIMARY KEY, code {text}, kind int)")
    source.insert("small", [(id, f"é{id}", id % 2) for id in range(1000)])
    source.execute(
        f"CREATE TABLE facts (id int PRIMARY KEY, code {text}, day date, shelf int, slot {text}, kind int);"
        f"INSERT INTO facts SELECT id, concat('é', id), DATE '{FIRST_DAY}' + {day}, "
        f"{shelf}, concat('s', id % 300), id % 2 "
        "FROM (SELECT (a.id * 100 + b.id) * 1000 + c.id AS id FROM small a, small b, small c "
        f"WHERE a.id < {ROWS // 100_000} AND b.id < 100) numbers;"
        "CREATE INDEX facts_code ON facts (code); CREATE INDEX facts_day ON facts (day);"
        "CREATE INDEX facts_place ON facts (shelf, slot)"
    )
    if source.is_mysql:
        source.execute("ANALYZE TABLE facts, small")
    else:
        explaining = ["session_preload_libraries = auto_explain", "auto_explain.log_min_duration = 0"]
        source.execute("ANALYZE;" + ";".join(f"ALTER DATABASE {DATABASE} SET {setting}" for setting in explaining))
    return source


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    lake = Lake.on_sqlite(tmp_path_factory.mktemp("lake"), "keys")
    lake.create_with("few", **keys(range(7, ROWS, ROWS // 100 + 1)))
    lake.create_with("many", **keys(range(0, ROWS, ROWS // 2500)))
    return lake


@pytest.fixture(scope="module")
def sql(lakegate, source, lake):
    switches = dict.fromkeys((f"{name}-pushdown.enabled" for name in ("aggregation", "topn", "join")), "false")
    catalogs = {"db": source.catalog(), "plain": source.catalog(**switches), "lake": lake.properties}
    return lakegate(catalogs).client("db", DATABASE)


def run(sql, query):
    """The result, and the rows that all scans yielded."""
    cursor = sql.connection.cursor()
    rows = cursor.execute(query).fetchall()
    return [tuple(row) for row in rows], cursor.stats["processedRows"]


def assert_reads_facts_by_index(source, log):
    if source.is_mysql:
        logged = [line for line in log.wait_for(f"`{DATABASE}`.`facts`") if " Execute" in line][-1]
        plan = source.execute("EXPLAIN FORMAT=TRADITIONAL " + logged.partition("Execute")[2])
        [step] = [step for step in plan if step[2] == "facts"]
        assert not {"ALL", "index"} & set(step), plan
    else:
        assert not [line for line in log.wait_for(" on facts") if "Seq Scan" in line]


FEW = "lake.keys.few k"


@pytest.mark.parametrize(
    ("joined", "matches"),
    [
        (f"{FEW} JOIN facts f ON f.id = k.id", 100),
        (f"facts f JOIN {FEW} ON f.code = k.code", 100),
        (f"{FEW} JOIN facts f ON f.day = k.day", 100 * ROWS // DAYS),
        (f"{FEW} JOIN facts f ON f.shelf = k.shelf AND f.slot = k.slot", 100),
        (f"{FEW} LEFT JOIN facts f ON f.id = k.id", 100),
        (f"facts f RIGHT JOIN {FEW} ON f.code = k.code", 100),
        ("facts f WHERE id IN (SELECT id FROM lake.keys.few)", 100),
        ("lake.keys.few f WHERE EXISTS (SELECT 1 FROM facts WHERE code = f.code)", 100),
        (f"{FEW} JOIN (SELECT code, max(id) AS id FROM facts GROUP BY code) f ON f.code = k.code", 100),
        ("lake.keys.many k JOIN facts f ON f.id = k.id", 2500),
        ("lake.keys.many k JOIN facts f ON f.code = k.code", 2500),
    ],
)
def test_a_lake_join_reads_only_the_matching_rows(sql, source, joined, matches):
    log = LogTail(source.service.statement_log)
    rows, scanned = run(sql, f"SELECT count(f.id) FROM {joined}")
    assert rows == [(matches,)]
    assert scanned <= matches + (2500 if "many" in joined else 100)
    # For a fortieth of a table, the source may well prefer to read all of it.
    if matches < ROWS / 100:
        assert_reads_facts_by_index(source, log)


def test_more_keys_than_a_statement_takes_go_as_ranges(sql, source):
    source.execute(
        "CREATE TABLE spread (id bigint); INSERT INTO spread SELECT id FROM facts WHERE id < 100000;"
        "INSERT INTO spread SELECT id + 100000 FROM spread; INSERT INTO spread SELECT id + 200000 FROM spread;"
        + ("ANALYZE TABLE spread" if source.is_mysql else "ANALYZE spread")
    )
    wanted = "SELECT id + CASE WHEN id < 35000 THEN 0 ELSE 300000 END AS id FROM plain.{}.facts WHERE id < 70000"
    rows, scanned = run(sql, f"SELECT count(*) FROM spread JOIN ({wanted.format(DATABASE)}) USING (id)")
    assert (rows, scanned) == ([(70_000,)], 2 * 70_000)


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("SELECT id FROM facts WHERE code = 'é7'", [(7,)]),
        ("SELECT count(*) FROM facts WHERE code IN ('é7', 'É8')", [(1,)]),
        ("SELECT f.id FROM small s JOIN facts f ON s.code = f.code WHERE s.id = 7", [(7,)]),
    ],
)
def test_exact_text_tests_use_the_index(sql, source, query, answer):
    log = LogTail(source.service.statement_log)
    assert run(sql, query) == (answer, 1)
    assert_reads_facts_by_index(source, log)


def test_a_prefix_uses_mysqls_index(sql, source):
    if not source.is_mysql:
        pytest.skip("PostgreSQL does this itself, given a suitable index")
    log = LogTail(source.service.statement_log)
    assert sql.rows("SELECT id FROM facts WHERE code LIKE 'é7777_' ORDER BY -id") == [(77779 - n,) for n in range(10)]
    assert_reads_facts_by_index(source, log)


AGGREGATE = "SELECT kind, count(*) FROM small GROUP BY kind"
TOP_N = "SELECT id FROM small ORDER BY code DESC LIMIT 2"
JOIN = "SELECT f.kind FROM small s JOIN facts f ON s.id = f.id WHERE s.code = 'é7'"


@pytest.mark.parametrize(
    ("query", "answer", "sent"),
    [
        ("SELECT count(*), count(DISTINCT kind), avg(id) FROM small", [(1000, 2, 499.5)], 1),
        ("SELECT count(DISTINCT code) FROM small", [(1000,)], 1),
        ("SELECT kind FROM small GROUP BY kind HAVING avg(id) > 499", [(1,)], 1),
        ("SELECT id % 7, sum(id) FROM small GROUP BY 1 ORDER BY 2 DESC LIMIT 1", [(5, 71786)], 1),
        ("SELECT DISTINCT kind FROM small ORDER BY 1", [(0,), (1,)], 2),
        ("SELECT count(*) FROM small GROUP BY ROLLUP (kind) ORDER BY 1", [(500,), (500,), (1000,)], 2),
        ("SELECT count(*) FROM small WHERE id < 0 GROUP BY ROLLUP (kind)", [(0,)], 0),
        ("SELECT id FROM small ORDER BY code DESC OFFSET 1 LIMIT 1", [(998,)], 2),
        ("SELECT count(*) FROM small a JOIN facts f ON a.id = f.id JOIN small b ON f.id = b.id", [(1000,)], 1),
        ("SELECT count(f.id) FROM small s LEFT JOIN facts f ON s.id = f.id AND f.kind = 1", [(500,)], 1),
        ("SELECT count(*) FROM small WHERE id IN (SELECT id FROM facts WHERE kind = 1)", [(500,)], 1),
        ("SELECT count(*) FROM small s WHERE NOT EXISTS (SELECT 1 FROM facts WHERE id = s.id)", [(0,)], 1),
    ],
)
def test_the_source_sends_only_the_result(sql, query, answer, sent):
    assert run(sql, query) == (answer, sent)


@pytest.mark.parametrize(
    ("query", "name", "sign"),
    [(AGGREGATE, "aggregation", " GROUP BY "), (TOP_N, "topn", " ORDER BY "), (JOIN, "join", " JOIN ")],
)
def test_switches(sql, query, name, sign):
    in_plain = query.replace(" small", f" plain.{DATABASE}.small").replace(" facts", f" plain.{DATABASE}.facts")
    assert sign in remote_query(sql, query)
    assert sign in remote_query(sql, f"WITH SESSION plain.{name}_pushdown_enabled = true {in_plain}")
    assert sign not in sql.explain(in_plain)
    for switch in (f"db.{name}_pushdown_enabled", "allow_pushdown_into_connectors"):
        assert sign not in sql.explain(f"WITH SESSION {switch} = false {query}")


def test_a_join_that_multiplies_rows_stays_local_unless_eager(sql, source):
    if isinstance(source.service, MariaDb):
        source.execute("CREATE INDEX small_kind ON small (kind); ANALYZE TABLE small")
    elif source.is_mysql:
        source.execute("ANALYZE TABLE small UPDATE HISTOGRAM ON kind")
    query = "SELECT a.id, b.id FROM small a JOIN small b ON a.kind = b.kind"
    assert " JOIN " not in sql.explain(query)
    sql.rows("SET SESSION db.join_pushdown_strategy = 'EAGER'")
    assert " JOIN " in remote_query(sql, query)
    sql.rows("RESET SESSION db.join_pushdown_strategy")
    assert " JOIN " not in sql.explain(query)


def test_nothing_passes_a_local_filter(sql):
    for query in (AGGREGATE, TOP_N):
        remote = remote_query(sql, query.replace("small", "small WHERE upper(code) = 'É7'"))
        assert " GROUP BY " not in remote and " LIMIT " not in remote


def test_a_column_may_have_the_name_of_a_result_column(sql, source):
    source.execute("CREATE TABLE named (c2_0 int, c2_1 text); INSERT INTO named VALUES (1, 'b'), (2, 'a'), (2, 'a')")
    assert sql.rows("SELECT c2_1, sum(c2_0) FROM named GROUP BY 1 ORDER BY 2 LIMIT 5") == [("b", 1), ("a", 4)]
