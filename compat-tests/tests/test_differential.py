"""Generated statements: Lakegate agrees with itself however it evaluates them, and with a real Trino."""

import random

import pytest

from harness.differential.comparison import Comparison, mismatch
from harness.differential.expressions import Vocabulary
from harness.differential.servers import Reference, Server
from harness.differential.statements import aggregation, keyed_query, scalar, statement
from harness.services.trino import SAME_DIALECT


@pytest.fixture(scope="module")
def optimized(server):
    return Server(server.url)


@pytest.fixture(scope="module")
def unoptimized(server):
    return Server(server.url, optimizer_enabled="false")


@pytest.fixture(scope="module")
def vocabulary(optimized):
    # Raising any error at all is the job of `fail`.
    return Vocabulary([signature for signature in optimized.signatures() if signature.name != "fail"])


def answer(server, sql):
    result = server.answer(sql)
    assert "broken" not in result and result.get("error") != "GENERIC_INTERNAL_ERROR", (sql, result)
    return result


def test_constants_agree_with_columns(optimized, vocabulary):
    answered = 0
    for seed in range(600):
        selection = scalar(vocabulary, random.Random(seed), "columns")
        over_columns = answer(optimized, selection.sql)
        folded = [answer(optimized, row.sql) for row in selection.folded()]
        if errors := {row["error"] for row in folded if "error" in row}:
            assert over_columns.get("error") in errors, selection.sql
            continue
        if "error" in over_columns and any(row["rows"] == [[None]] for row in folded):
            # As in Trino, only a constant NULL spares a call's earlier arguments, and their errors.
            continue
        rows = [[index, *row["rows"][0]] for index, row in enumerate(folded)]
        columns = [["i", "integer"], ["_col1", folded[0]["columns"][0][1]]]
        assert not mismatch(selection.sql, {"columns": columns, "rows": rows}, over_columns), (selection.sql, rows)
        answered += 1
    assert answered > 400


def test_the_optimizer_changes_no_answer(optimized, unoptimized, vocabulary):
    statements = [statement(vocabulary, seed) for seed in range(800)]
    for seed in range(100):
        statements += [aggregation(vocabulary, random.Random(seed), shape) for shape in ("grouped", "window")]
        statements.append(keyed_query(vocabulary, random.Random(seed)))
    answered, spared = 0, []
    for sql in (each.sql for each in statements):
        want, got = answer(unoptimized, sql), answer(optimized, sql)
        if "error" in want and "rows" in got:
            # As in Trino, a rewrite may drop the part that fails, such as a cast in a comparison.
            spared.append(sql)
            continue
        assert not mismatch(sql, want, got), (sql, want, got)
        answered += "rows" in want
    assert answered > 800
    assert len(spared) < 10, spared


@pytest.mark.slow
def test_answers_are_trinos(lakegate, trino):
    comparison = Comparison(Server(lakegate(config=SAME_DIALECT).url), Reference(trino.url))
    comparison.run(range(3000))
    assert not comparison.unexplained, "\n".join(comparison.report())
    assert comparison.agreed["rows"] > 2400
