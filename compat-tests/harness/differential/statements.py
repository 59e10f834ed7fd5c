"""Turns a seed into a statement."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.differential.expressions import ROWS, VARYING, Call, ExpressionGenerator, Leaf, Vocabulary
from harness.differential.values import Domain
from harness.random_queries import QueryGenerator

SHAPES = {"constants": 700, "columns": 240, "aggregate": 20, "grouped": 15, "window": 15, "keyed": 8, "plan": 2}
"""How many statements in a thousand have each shape. The later ones cost Trino far more."""
SKETCH_READERS = {
    "hyperloglog": "cardinality({})",
    "setdigest": "cardinality({})",
    "qdigest": "value_at_quantile({}, 0.5)",
    "tdigest": "value_at_quantile({}, 0.5)",
    "color": "render('x', {})",
}
"""How to compare values whose bytes are private to a server."""
FRAMES = [
    "",
    "ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING",
    "ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING",
    "RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING",
    "GROUPS BETWEEN CURRENT ROW AND 1 FOLLOWING",
]
KEYED_QUERIES = [
    "SELECT min(i), count(*) FROM {t} GROUP BY a",
    "SELECT min(i), count(*), grouping(a, b) FROM {t} GROUP BY CUBE (a, b)",
    "SELECT count(DISTINCT a), count(DISTINCT b) FROM {t}",
    "SELECT i FROM {t} ORDER BY a, i",
    "SELECT i FROM {t} ORDER BY a DESC NULLS FIRST, i LIMIT 4",
    "SELECT i, rank() OVER (ORDER BY a DESC), count(*) OVER (PARTITION BY b) FROM {t}",
    "WITH r AS (SELECT * FROM {t}) SELECT x.i, y.i FROM r x JOIN r y ON x.a = y.b",
    "WITH r AS (SELECT * FROM {t}) SELECT x.i, y.i FROM r x FULL JOIN r y ON x.a = y.b AND x.i <> y.i",
    "WITH r AS (SELECT * FROM {t}) SELECT x.i, y.i FROM r x LEFT JOIN r y ON x.a IS NOT DISTINCT FROM y.b",
    "WITH r AS (SELECT * FROM {t}) SELECT i, a IN (SELECT b FROM r WHERE i < 4) FROM r",
    "WITH r AS (SELECT * FROM {t}) SELECT count(*) FROM (SELECT a FROM r EXCEPT SELECT b FROM r)",
]


@dataclass(frozen=True)
class Query:
    sql: str
    label: str


@dataclass(frozen=True)
class Selection:
    """A statement that selects one expression."""

    call: Call
    shape: str
    """constants, columns, aggregate, grouped or window."""
    rows: tuple[int, ...]
    """Which of its leaves' values it reads."""

    @property
    def sql(self) -> str:
        return select([self])

    @property
    def label(self) -> str:
        return self.call.signature.text if self.call.signature else self.call.template

    def folded(self) -> list["Selection"]:
        """The same expression over constants, once for each row."""
        return [replace(self, shape="constants", rows=(row,)) for row in self.rows]


def select(selections: Sequence[Selection]) -> str:
    """One statement for selections of one shape and the same rows. Their values are its last columns."""
    shape, rows = selections[0].shape, selections[0].rows
    columns: dict[tuple[str, ...], str] = {}

    def text(node: Call | Leaf) -> str:
        if isinstance(node, Call):
            return node.template.format(*map(text, node.arguments))
        if node.inline or shape == "constants":
            return node.values[0 if node.inline else rows[0]]
        return columns.setdefault(node.values, f"c{len(columns)}")

    def observed(call: Call) -> str:
        if call.signature and call.signature.name in VARYING:
            return f"ROW(typeof({text(call)}), {text(call)} IS NULL)"
        return SKETCH_READERS.get(call.signature.result.name if call.signature else "", "{}").format(text(call))

    items = ", ".join(observed(selection.call) for selection in selections)
    if shape == "constants":
        return f"SELECT {items}"
    table = ", ".join(f"({', '.join([str(row), *(values[row] for values in columns)])})" for row in rows)
    source = f"(VALUES {table}) t ({', '.join(['i', *columns.values()])})"
    if shape == "aggregate":
        return f"SELECT {items} FROM {source}"
    if shape == "grouped":
        return f"SELECT i % 3, {items} FROM {source} GROUP BY 1"
    return f"SELECT i, {items} FROM {source}"


def scalar(vocabulary: Vocabulary, chance: random.Random, shape: str) -> Selection:
    pools = [vocabulary.functions["scalar"], vocabulary.operators, vocabulary.generic]
    signature = chance.choice(chance.choices(pools, [5, 3, 2])[0])
    call = ExpressionGenerator(vocabulary, chance).call(signature, chance.choice([1, 1, 1, 2, 2, 3]))
    return Selection(call, shape, (0,) if shape == "constants" else (0, 1, 2))


def aggregation(vocabulary: Vocabulary, chance: random.Random, shape: str) -> Selection:
    kind = "window" if shape == "window" and chance.random() < 0.5 else "aggregate"
    signature = chance.choice(vocabulary.functions[kind])
    call = ExpressionGenerator(vocabulary, chance).call(signature, 1)
    template = call.template
    if shape == "window":
        framed = kind == "aggregate" or signature.name.endswith("_value")
        nulls = " IGNORE NULLS" if kind == "window" and signature.result.is_variable and chance.random() < 0.4 else ""
        partition = chance.choice(["", "PARTITION BY i % 2 "])
        frame = chance.choice(FRAMES) if framed else ""
        template += f"{nulls} OVER ({partition}ORDER BY i {chance.choice(['ASC', 'DESC'])} {frame})"
    elif chance.random() < 0.15:
        template += " FILTER (WHERE i > 3)"
    return Selection(replace(call, template=template), shape, tuple(range(ROWS)))


def keyed_query(vocabulary: Vocabulary, chance: random.Random) -> Query:
    family = ExpressionGenerator(vocabulary, chance).any_type()
    domain, template = Domain(family, chance), chance.choice(KEYED_QUERIES)
    values = [domain.value() for _ in range(ROWS)]
    rows = ", ".join(f"({row}, {chance.choice(values)}, {chance.choice(values)})" for row in range(8))
    return Query(template.format(t=f"(VALUES {rows}) t (i, a, b)"), f"{template} over {family.name}")


def statement(vocabulary: Vocabulary, seed: int, only: str | None = None) -> Selection | Query:
    chance = random.Random(seed)
    match shape := only or chance.choices(list(SHAPES), list(SHAPES.values()))[0]:
        case "constants" | "columns":
            return scalar(vocabulary, chance, shape)
        case "keyed":
            return keyed_query(vocabulary, chance)
        case "plan":
            return Query(QueryGenerator(seed).statement(), "joins and subqueries")
        case _:
            return aggregation(vocabulary, chance, shape)
