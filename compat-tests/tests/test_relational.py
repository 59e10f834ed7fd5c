"""What MySQL and PostgreSQL must both do."""

import random
from decimal import Decimal

import pytest
from sql_sources import KINDS, Source, quoted

from harness.process import free_port
from harness.pushdown import is_exact, matching, remote_query
from harness.relay import Relay
from harness.watch import LogTail, eventually

DATABASE = "relational"
HOSTILE_TABLE = 't`"; drop table numbers; -- ? :a $1'
HOSTILE_COLUMN = "c`\"' ? :b $2 \\"
HOSTILE_TEXTS = ["'; DROP TABLE numbers; --", "\\' OR 1=1 -- ", "?", "$1", ":a", "%", '"`', "a\\"]

# Each column's declaration in MySQL and in PostgreSQL, its Trino type, and its values.
AWKWARD = {
    "i": ("int", "int", "integer", [-2147483648, -1, 0, 1, 2, 2147483647]),
    "j": ("int", "int", "integer", [-1, 1, 2]),
    "b": ("bigint", "bigint", "bigint", [9007199254740992, 9007199254740993, 0]),
    "m": ("decimal(30,2)", "numeric(30,2)", "decimal(30,2)", ["-0.01", "0", "9007199254740993.01", "9007199254740993"]),
    "r": ("float", "real", "real", ["1.1", "-1.5", "0", "1234567"]),
    "f": ("double", "float8", "double", ["0.1", "1e300", "-1e-300", "0"]),
    "d": ("date", "date", "date", ["0001-01-01", "1582-10-10", "1970-01-01", "9999-12-31"]),
    "t": ("datetime(6)", "timestamp(6)", "timestamp(6)", ["1969-12-31 23:59:59.999999", "2024-02-29 00:00:00.000001"]),
    "c": ("char(3)", "char(3)", "char(3)", ["a", "A", "a b", "", "á"]),
    "s": (
        "varchar(9) COLLATE utf8mb4_unicode_ci",
        'varchar(9) COLLATE "en-US-x-icu"',
        "varchar(9)",
        ["a", "A", "á", "a ", "B", "", "ß", "ss", "😀", "😁", "\uffee", "a\\b", "a%", "a_b", "a!", "a\t"],
    ),
}
PATTERNS = ["'a%'", "'_'", "'%\\b'", "'a!'", "'a#%' ESCAPE '#'", "'a\\_b' ESCAPE '\\'", "'%😀'", "'a_'", "''", "'s%'"]


def create(source):
    source.execute("CREATE TABLE numbers (id int PRIMARY KEY, name varchar(20))")
    source.insert("numbers", [(id, f"number {id}") for id in range(1000)])
    source.execute(
        "CREATE VIEW large AS SELECT a.id * 1000 + b.id AS id, a.name FROM numbers a, numbers b WHERE a.id < 100;"
        # An outer join keeps MySQL from building the whole product before it sends a row.
        "CREATE VIEW endless AS SELECT a.id, b.name FROM numbers a "
        "LEFT JOIN numbers b ON b.id >= 0 LEFT JOIN numbers c ON c.id >= 0;"
        "CREATE VIEW silent AS SELECT max(a.id + b.id + c.id + d.id) AS id "
        "FROM numbers a, numbers b, numbers c, numbers d"
    )


@pytest.fixture(scope="module", params=KINDS)
def source(request, stack):
    source = Source.recreated(stack.get(request.param), DATABASE)
    create(source)
    return source


@pytest.fixture(scope="module")
def server(lakegate, source):
    catalogs = {
        "db": source.catalog(),
        "single": source.catalog(**{"connection-pool.max-size": "1"}),
        "impatient": source.catalog("?socketTimeout=1000" if source.is_mysql else "?socketTimeout=1"),
        "lower_only": source.catalog(**{"case-insensitive-name-matching": "false"}),
        "wrong": source.catalog(**{"connection-password": "not-the-password"}),
        "dead": source.catalog(port=free_port()),
        "unknown": source.catalog("?tcpKeepAlive=true&madeUp=url-secret"),
    }
    return lakegate(catalogs=catalogs)


@pytest.fixture(scope="module")
def sql(server):
    return server.client("db", DATABASE)


def test_columns_filter_and_limit_arrive(sql, source):
    log = LogTail(source.service.statement_log)
    assert len(sql.rows("SELECT name FROM numbers WHERE id > 987 AND name <> 'number 990' LIMIT 3")) == 3
    name, table, id = map(source.quote, ["name", "numbers", "id"])
    arrived = log.wait_for(f"SELECT {name} FROM {source.quote(DATABASE)}.{table} WHERE ")[-1]
    assert f"{id} > " in arrived and arrived.endswith(" LIMIT 3")
    assert "987" in log.wait_for("'number 990'")[-1]


def test_a_limit_never_passes_a_local_filter(sql):
    query = "SELECT id FROM numbers WHERE upper(name) = 'NUMBER 999' LIMIT 1"
    assert "LIMIT" not in remote_query(sql, query)
    assert sql.rows(query) == [(999,)]


def test_part_of_a_condition_is_sent_but_never_negated(sql):
    both = "(id < 5 AND upper(name) LIKE '%3')"
    assert matching(sql, "numbers", f"{both} OR id = 999") == [3, 999]
    assert " WHERE " in remote_query(sql, f"SELECT id FROM numbers WHERE {both} OR id = 999")
    assert len(matching(sql, "numbers", f"NOT {both}")) == 999


def test_random_filters_mean_the_same_at_the_source(sql, source):
    rng = random.Random(2)
    declarations = [f"{name} {column[0 if source.is_mysql else 1]}" for name, column in AWKWARD.items()]
    source.execute(f"CREATE TABLE awkward (id int, {', '.join(declarations)})")
    source.insert("awkward", [(id, *(rng.choice([*c[3], None]) for c in AWKWARD.values())) for id in range(200)])
    source.execute(";".join(f"CREATE INDEX by_{name} ON awkward ({name})" for name in AWKWARD))

    def leaf():
        name = rng.choice([*AWKWARD, "s", "s"])
        *_, type, values = AWKWARD[name]
        one, two, three = (f"CAST({quoted(rng.choice(values))} AS {type})" for _ in range(3))
        comparison = rng.choice(["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"])
        choices = [
            *[f"{name} {comparison} {one}"] * 4,
            f"{name} IN ({one}, {two}, {rng.choice([three, 'NULL'])})",
            f"{name} BETWEEN {one} AND {two}",
            f"{name} IS NULL",
            f"s LIKE {rng.choice(PATTERNS)}",
            f"i {comparison} j",
            "length(s) = 1",
        ]
        return rng.choice(choices)

    def condition(depth):
        if depth == 0:
            return rng.choice(["", "NOT "]) + f"({leaf()})"
        return f"{rng.choice(['', 'NOT '])}({condition(depth - 1)} {rng.choice(['AND', 'OR'])} {condition(0)})"

    conditions = [condition(rng.choice([0, 0, 1, 2])) for _ in range(200)]
    assert sum(0 < len(matching(sql, "awkward", condition)) < 200 for condition in conditions) > 130
    assert sum(is_exact(sql, "awkward", condition) for condition in conditions[:40]) > 20


@pytest.mark.parametrize("count", [2000, 15_000, 70_000])
def test_long_lists(sql, count):
    values = ", ".join(str(990 + 2 * index) for index in range(count))
    assert sql.scalar(f"SELECT count(*) FROM numbers WHERE id IN ({values})") == 5
    assert sql.scalar(f"SELECT count(*) FROM numbers WHERE id NOT IN ({values})") == 995


def test_more_values_than_a_statement_takes(sql):
    def others(start):
        return ", ".join(map(str, range(start, start + 19_000)))

    lists = [f"(id NOT IN ({others(start)}) OR name = '{start}')" for start in (990, 20_000, 40_000, 60_000)]
    assert sql.scalar(f"SELECT count(*) FROM numbers WHERE {' AND '.join(lists)}") == 990


def test_hostile_names_and_values_stay_text(sql, source):
    source.execute(f"CREATE TABLE {source.quote(HOSTILE_TABLE)} (id int, {source.quote(HOSTILE_COLUMN)} varchar(50))")
    source.insert(HOSTILE_TABLE, list(enumerate(HOSTILE_TEXTS)))
    table, column = ('"' + name.replace('"', '""') + '"' for name in (HOSTILE_TABLE, HOSTILE_COLUMN))
    for id, text in enumerate(HOSTILE_TEXTS):
        assert matching(sql, table, f"{column} = {quoted(text)}") == [id]
        assert is_exact(sql, table, f"{column} = {quoted(text)}")
    assert matching(sql, table, f"{column} = U&'\\0000'") == []
    for name in ("numbers' OR '1'='1", "number_", "😀", "a\0b"):
        sql.error(f'SELECT * FROM "{name}"', "TABLE_NOT_FOUND")
    assert sql.scalar("SELECT count(*) FROM numbers") == 1000


def test_names_in_any_case(sql, source):
    schema, table, column = map(source.quote, ["Relational_Mixed", "ÉTÉ", "OrderId"])
    source.execute(f"DROP SCHEMA IF EXISTS {schema}; CREATE SCHEMA {schema}")
    for name in (table, source.quote("Orders")):
        source.execute(f"CREATE TABLE {schema}.{name} ({column} int); INSERT INTO {schema}.{name} VALUES (1), (2)")
    assert ("relational_mixed",) in sql.rows("SHOW SCHEMAS")
    assert sql.rows("SHOW TABLES FROM relational_mixed") == [("orders",), ("été",)]
    assert sql.rows('SELECT orderid FROM relational_mixed."été" WHERE orderid = 2') == [(2,)]
    assert sql.scalar("SELECT count(*) FROM relational_mixed.orders") == 2


def test_a_clash_names_both(sql, source):
    source.execute(f"CREATE TABLE twin (lower_case int); CREATE TABLE {source.quote('Twin')} (upper_case int)")
    message = sql.error("SELECT * FROM twin", "AMBIGUOUS_NAME").message
    assert "'twin'" in message and "'Twin'" in message
    assert sql.rows("SHOW TABLES LIKE 'twin'") == [("twin",)]
    assert sql.query(f"SELECT * FROM lower_only.{DATABASE}.twin").columns == [("lower_case", "integer")]


def test_wide_decimals_are_lossless_unless_rounding_is_asked_for(sql, source, lakegate):
    source.execute("CREATE TABLE wide (id int, x decimal(65,25))")
    values = ["0.25", "-0.25", "0.35", "0.2500000000000000000000001", "-0.01", "1e30", "1e39"]
    source.insert("wide", [(id, Decimal(value)) for id, value in enumerate(values)])
    assert sql.scalar("SELECT typeof(x) FROM wide WHERE id = 1") == "number"
    for id, value in enumerate(values):
        assert matching(sql, "wide", f"x = NUMBER '{value}'") == [id]

    modes = ["UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN"]
    overflow = {"decimal-mapping": "allow_overflow", "decimal-default-scale": "1"}
    catalogs = {mode.lower(): overflow | {"decimal-rounding-mode": mode} for mode in modes}
    catalogs |= {"exact": overflow, "strict": {"decimal-mapping": "STRICT"}}
    rounding = lakegate({name: source.catalog(**properties) for name, properties in catalogs.items()})
    rounding.client("exact", DATABASE).error("SELECT x FROM wide WHERE id = 0", "NUMERIC_VALUE_OUT_OF_RANGE", "after")
    rounding.client("up", DATABASE).error("SELECT x FROM wide WHERE id = 6", "NUMERIC_VALUE_OUT_OF_RANGE", "wide.x")
    assert rounding.client("strict", DATABASE).query("SELECT * FROM wide").columns == [("id", "integer")]
    for mode in modes:
        expected = [(Decimal(value).quantize(Decimal("0.1"), f"ROUND_{mode}"),) for value in values[:5]]
        assert rounding.client(mode.lower(), DATABASE).rows("SELECT x FROM wide WHERE id < 5 ORDER BY id") == expected
    assert matching(rounding.client("half_up", DATABASE), "(SELECT * FROM wide WHERE id < 6)", "x = 0.3") == [0, 3]


def test_statistics_are_read_for_joins(sql, source):
    source.execute("ANALYZE TABLE numbers" if source.is_mysql else "ANALYZE numbers")
    log = LogTail(source.service.statement_log)
    assert sql.scalar("SELECT count(*) FROM numbers JOIN tpch.tiny.nation ON id = nationkey") == 25
    log.wait_for("CARDINALITY" if source.is_mysql else "n_distinct")


def test_many_scans_share_one_connection(server):
    sql = server.client("single", DATABASE)
    query = "SELECT count(*), sum(a.id) FROM large a JOIN large b ON a.id = b.id JOIN large c ON b.id = c.id"
    assert sql.rows(query) == [(100_000, sum(range(100_000)))]
    assert "Planning without the statistics" not in server.log_text()


def test_a_stalled_reader_gives_up_the_only_connection(server, source):
    source.execute(
        "CREATE VIEW padded AS SELECT a.id * 1000 + b.id AS id, repeat('x', 99) AS x FROM numbers a, numbers b"
    )
    stalled = server.client("single", DATABASE).connection.cursor()
    stalled.execute("SELECT id, x FROM padded WHERE id < 500000")
    assert source.running("padded")
    assert server.client("single", DATABASE).scalar("SELECT count(*) FROM numbers") == 1000
    assert sorted(id for id, _ in stalled.fetchall()) == list(range(500_000))


@pytest.mark.parametrize("table", ["silent", "endless"])
def test_cancel_stops_the_statement(server, source, table):
    sql = server.client("single", DATABASE)
    request = sql.connection._create_request()
    status = request.process(request.post(f"SELECT * FROM {table}"))
    status = request.process(request.get(status.next_uri))
    eventually(lambda: source.running(table))
    request.delete(status.next_uri)
    assert sql.scalar("SELECT count(*) FROM large") == 100_000
    eventually(lambda: not source.running(table))


def test_a_satisfied_limit_stops_the_statement(sql, source):
    assert len(sql.rows("SELECT * FROM endless WHERE upper(name) LIKE 'N%' LIMIT 2")) == 2
    eventually(lambda: not source.running("endless"))


def test_a_silent_source_times_out(sql, source):
    sql.error(f"SELECT * FROM impatient.{DATABASE}.silent", "JDBC_ERROR", "socketTimeout")
    eventually(lambda: not source.running("silent"))


def test_a_dropped_connection_is_an_error(sql, source):
    cursor = sql.connection.cursor()
    cursor.execute("SELECT * FROM endless")
    [id] = source.running("endless")
    source.execute(f"KILL {id}" if source.is_mysql else f"SELECT pg_terminate_backend({id})")
    with pytest.raises(Exception, match="JDBC_ERROR.*Catalog 'db'"):
        cursor.fetchall()
    assert sql.scalar("SELECT count(*) FROM numbers") == 1000


def test_a_network_that_fails_mid_result_is_an_error(lakegate, source):
    parameters = "?connectTimeout=" + ("1000" if source.is_mysql else "1")
    with Relay(source.service.port) as relay, lakegate({"db": source.catalog(parameters, relay.port)}) as server:
        sql, query = server.client("db", DATABASE), "SELECT max_by(id, id), max(name) FROM large"
        for size in (100_000, 1_000_000):
            relay.cut_after(size)
            sql.error(query, "JDBC_ERROR", "connection")
        relay.stall_after(500_000)
        sql.error(query, "JDBC_ERROR", "has stalled")
        relay.resume()
        assert sql.rows(query) == [(99_999, "number 99")]


def test_the_pool_is_bounded(lakegate, source):
    limits = {"connection-pool.max-size": "1", "connection-pool.wait-timeout": "300ms"}
    with lakegate({"db": source.catalog(**limits)}) as server:
        request = server.client("db", DATABASE).connection._create_request()
        status = request.process(request.post("SELECT * FROM silent"))
        status = request.process(request.get(status.next_uri))
        eventually(lambda: source.running("silent"))
        server.client("db", DATABASE).error("SELECT * FROM numbers", "JDBC_ERROR", "connection-pool.max-size")
        request.delete(status.next_uri)
        eventually(lambda: not source.running("silent"))


def test_errors_name_the_cause_and_no_secret(server, sql, source):
    refusal = "Access denied" if source.is_mysql else "password authentication failed"
    wrong = sql.error(f"SELECT * FROM wrong.{DATABASE}.numbers", "JDBC_ERROR", refusal).message
    dead = sql.error(f"SELECT * FROM dead.{DATABASE}.numbers", "JDBC_ERROR", "connection refused").message
    unknown = sql.error(f"SELECT * FROM unknown.{DATABASE}.numbers").message
    assert "'wrong'" in wrong and "'dead'" in dead and "madeUp" in unknown + server.log_text()
    for secret in ("not-the-password", "url-secret", source.service.password):
        assert secret not in wrong + dead + unknown + server.log_text()
    sql.error("SELECT * FROM numbers FOR VERSION AS OF 1", "NOT_SUPPORTED")
    assert sql.scalar("SELECT count(*) FROM numbers") == 1000
