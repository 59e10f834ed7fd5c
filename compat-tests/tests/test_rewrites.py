"""The plan's rewrites keep a query's meaning: seeded queries give the answers that DuckDB gives."""

from collections import Counter

import duckdb
import pytest
from trino.exceptions import TrinoUserError

from harness.random_queries import QueryGenerator


@pytest.fixture(scope="module", params=["true", "false"], ids=["optimized", "unoptimized"])
def sql(server, request):
    return server.client("tpch", "tiny", session_properties={"optimizer_enabled": request.param})


@pytest.fixture(scope="module")
def reference(sql):
    database = duckdb.connect()
    for table, columns in {"nation": "nationkey, regionkey", "region": "regionkey"}.items():
        rows = ", ".join(f"({', '.join(map(str, row))})" for row in sql.rows(f"SELECT {columns} FROM {table}"))
        database.execute(f"CREATE TABLE {table} AS SELECT * FROM (VALUES {rows}) t({columns})")
    return database


@pytest.mark.parametrize("seeds", [range(300), pytest.param(range(300, 3000), marks=pytest.mark.slow)], ids=str)
def test_random_queries(sql, reference, seeds):
    compared = 0
    for seed in seeds:
        query = QueryGenerator(seed).statement()
        try:
            expected = reference.execute(query).fetchall()
            actual = sql.rows(query)
        except duckdb.Error:
            continue
        except TrinoUserError as error:
            assert "repeat a nondeterministic step" in error.message, f"seed {seed}: {query}"
            continue
        assert Counter(actual) == Counter(expected), f"seed {seed}: {query}"
        compared += 1
    assert compared > 0.85 * len(seeds)
