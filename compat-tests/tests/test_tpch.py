"""The 22 TPC-H queries on Iceberg tables, against DuckDB's answers over the same data files."""

import pytest

from harness.bench import engines
from harness.bench.answers import difference
from harness.bench.suite import warehouse
from harness.bench.tpch import NAMES, TPCH


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((0.02, False, "debug_binary"), id="tiny"),
        pytest.param((1, True, "release_binary"), id="sf1", marks=pytest.mark.slow),
    ],
)
def answers(request):
    scale, analyzed, binary = request.param
    tables, queries = warehouse(TPCH, scale, analyzed=analyzed), TPCH.queries(scale)
    with engines.lakegate(tables, request.getfixturevalue(binary)) as lakegate, engines.duck(tables) as duckdb:
        yield lambda name: (lakegate.run(queries[name]).rows, duckdb.run(queries[name]).rows)


@pytest.mark.parametrize("name", NAMES)
def test_answer(answers, name):
    got, want = answers(name)
    assert want and None not in want[0], "at this scale the query selects nothing"
    assert difference(got, want, ordered=True) is None
