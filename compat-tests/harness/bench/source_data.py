"""A table like TPC-H's `orders` in each source. Every row is a function of its key, so the databases make their own."""

import sys

import duckdb

from harness.services import MySql, OpenSearch, PostgreSql

DATABASE = "benchmark"
ROWS_PER_SCALE = 1_500_000
CHUNK_ROWS = 100_000
WORDS = (
    "furiously final deposits sleep along the quickly ironic packages and pending accounts haggle blithely "
    "above regular requests while even foxes wake slyly among bold theodolites"
)
PRIORITIES = ("1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW")
# Each column's SQL type, its search type, and its value in the row whose key is `n`.
COLUMNS = {
    "orderkey": ("bigint", "long", "n"),
    "custkey": ("bigint", "long", "n * 7919 % 150001"),
    "orderstatus": ("varchar(1)", "keyword", "substr('FOP', CAST(1 + n % 3 AS {integer}), 1)"),
    "totalprice": ("decimal(15,2)", "double", "n * 104729 % 50000017 * 0.01"),
    "orderdate": ("date", "date", "{date}"),
    "orderpriority": (
        "varchar(15)",
        "keyword",
        "CASE n % 5 " + " ".join(f"WHEN {index} THEN '{name}'" for index, name in enumerate(PRIORITIES)) + " END",
    ),
    "clerk": ("varchar(15)", "keyword", "concat('Clerk#', 100000000 + n * 31 % 1000)"),
    "shippriority": ("integer", "integer", "n % 2"),
    "comment": (
        "varchar(79)",
        "keyword",
        f"substr('{WORDS}', CAST(1 + n % 97 AS {{integer}}), CAST(19 + n * 13 % 59 AS {{integer}}))",
    ),
}
DECLARATIONS = ", ".join(f"{name} {kind} NOT NULL" for name, (kind, _, _) in COLUMNS.items())


def select(integer: str = "integer", date: str = "DATE '1992-01-01' + CAST(n * 17 % 2406 AS integer)") -> str:
    """A select list over `n`. The defaults suit PostgreSQL and DuckDB."""
    values = ", ".join(f"{value} AS {name}" for name, (_, _, value) in COLUMNS.items())
    return "SELECT " + values.format(integer=integer, date=date)


def load(service: MySql | PostgreSql | OpenSearch, rows: int) -> str:
    """The name of a table with the keys from 1 to `rows`. It gets that name only once it is complete."""
    table = f"orders_{rows}"
    match service:
        case PostgreSql():
            _load_postgresql(service, table, rows)
        case MySql():
            _load_mysql(service, table, rows)
        case OpenSearch():
            _load_opensearch(service, table, rows)
    return table


def _announce(table: str) -> None:
    print(f"Loading {table}", file=sys.stderr, flush=True)


def _load_postgresql(server: PostgreSql, table: str, rows: int) -> None:
    if server.execute(f"SELECT to_regclass('{DATABASE}.{table}')") != [(None,)]:
        return
    _announce(table)
    partial = f"{DATABASE}.{table}_partial"
    server.execute(
        f"CREATE SCHEMA IF NOT EXISTS {DATABASE}; DROP TABLE IF EXISTS {partial}; "
        f"CREATE UNLOGGED TABLE {partial} ({DECLARATIONS}); "
        f"INSERT INTO {partial} {select()} FROM (SELECT generate_series(1::bigint, {rows}) AS n) AS keys; "
        f"ALTER TABLE {partial} ADD PRIMARY KEY (orderkey)"
    )
    server.execute(f"VACUUM (ANALYZE) {partial}")
    server.execute(f"ALTER TABLE {partial} RENAME TO {table}")


def _load_mysql(server: MySql, table: str, rows: int) -> None:
    server.execute(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
    if (table,) in server.execute("SHOW TABLES", DATABASE):
        return
    _announce(table)
    partial = f"{table}_partial"
    values = select("SIGNED", "DATE '1992-01-01' + INTERVAL (n * 17 % 2406) DAY")
    statements = [
        f"DROP TABLE IF EXISTS {partial}",
        f"CREATE TABLE {partial} ({DECLARATIONS}, PRIMARY KEY (orderkey))",
        f"SET cte_max_recursion_depth = {CHUNK_ROWS}",
        "CREATE TEMPORARY TABLE steps ENGINE = MEMORY AS WITH RECURSIVE up (step) AS "
        f"(SELECT 1 UNION ALL SELECT step + 1 FROM up WHERE step < {CHUNK_ROWS}) SELECT step FROM up",
        *(
            f"INSERT INTO {partial} {values} FROM (SELECT {done} + step AS n FROM steps) AS k WHERE n <= {rows}"
            for done in range(0, rows, CHUNK_ROWS)
        ),
        f"ANALYZE TABLE {partial}",
        f"RENAME TABLE {partial} TO {table}",
    ]
    server.execute("; ".join(statements), DATABASE)


def _load_opensearch(server: OpenSearch, table: str, rows: int) -> None:
    """The table is an alias. Only the key is indexed, since scans read `_source`."""
    if server.request("GET", f"/_cat/aliases/{table}?format=json"):
        return
    _announce(table)
    index = f"{table}_data"
    fields = {name: {"type": kind, "index": name == "orderkey"} for name, (_, kind, _) in COLUMNS.items()}
    settings = {"number_of_shards": 2, "number_of_replicas": 0, "refresh_interval": -1, "translog.durability": "async"}
    server.request("DELETE", f"/{index}?ignore_unavailable=true")
    server.request("PUT", f"/{index}", {"settings": settings, "mappings": {"properties": fields}})
    action = """'{"index":{"_id":"' || orderkey || '"}}' || chr(10) || to_json(orders) || chr(10)"""
    step = CHUNK_ROWS // 5
    for done in range(0, rows, step):
        orders = f"{select()} FROM generate_series({done + 1}, {min(done + step, rows)}) AS keys(n)"
        [(lines,)] = duckdb.execute(f"SELECT string_agg({action}, '') FROM ({orders}) AS orders").fetchall()
        assert not server.request("POST", f"/{index}/_bulk?filter_path=errors", lines)["errors"]
    server.request("POST", f"/{index}/_refresh")
    server.request("PUT", f"/{index}/_alias/{table}")
