"""Seeded filters, aggregates, top-N and joins over any source's tables, run with pushdown on and off.

A suite describes its columns, fills its tables with their values, and calls `compare`. Each table has all the columns
and a unique integer `id`.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import TypeVar

from harness.client import Client, Row
from harness.process import LOOPBACK
from harness.wire import Session

T = TypeVar("T")
NO_PUSHDOWN = "allow_pushdown_into_connectors = false"
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
PATTERNS = ["'a%'", "'_'", "'%\\b'", "'a!'", "'a#%' ESCAPE '#'", "'a\\_b' ESCAPE '\\'", "'%😀'", "'a_'", "''", "'a*%'"]
PATTERNS += ["'s%'", "'B%'", "'ss'"]
ORDERS = ["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
INTEGERS = ("tinyint", "smallint", "integer", "bigint")
FLOATS = ("real", "double")
EXACT = (*INTEGERS, "decimal")
MOMENTS = ("date", "timestamp")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As Trino writes it."""
    values: Sequence[object]
    """Constants to compare with, whose text casts to the type. A sum of any of them must not depend on their order."""

    def of(self, *kinds: str) -> bool:
        return self.type.startswith(kinds)


Scope = Sequence[Column]


@dataclass(frozen=True)
class Query:
    kind: str
    sql: str
    ordered: bool = False


class PushdownQueries:
    """Only a lone filter or an aggregate's argument can overflow, since elsewhere an error depends on the plan."""

    def __init__(self, seed: int, tables: Sequence[str], columns: Scope, joins: bool = True) -> None:
        self.random = random.Random(seed)
        self.tables, self.columns = tables, columns
        self.shapes = [self.filter, self.aggregate, self.aggregate, self.top_n, *[self.join] * joins]

    def query(self) -> Query:
        return self.random.choice(self.shapes)()

    def filter(self) -> Query:
        condition = self.condition(self.columns, self.random.choice([0, 0, 1, 2]))
        if self.chance(0.1):
            condition = f"{self.arithmetic(self.columns)} > {self.random.randrange(-1, 3)}"
        return Query("filter", f"SELECT id FROM {self.table()} WHERE {condition}")

    def aggregate(self) -> Query:
        return self.grouping("aggregate", self.table() + self.where(self.columns), self.columns)

    def top_n(self) -> Query:
        return self.ranking("top-N", self.table() + self.where(self.columns), self.columns, "id")

    def join(self) -> Query:
        left, right = (self.qualified(alias) for alias in ("lt", "rt"))
        keys = " AND ".join(self.join_key() for _ in range(self.random.choice([1, 1, 1, 2])))
        if self.chance(0.3):
            keys += f" AND {self.condition([*left, *right], 1)}"
        other = f"(SELECT * FROM {self.table()}{self.where(self.columns)}) rt"
        if self.chance(0.3):
            test = f"{self.random.choice(['', 'NOT '])}EXISTS (SELECT 1 FROM {other} WHERE {keys})"
            source, scope, ids = f"{self.table()} lt WHERE {test}", left, "lt.id"
        else:
            kind = self.random.choice(["", "", "LEFT", "LEFT", "RIGHT", "FULL"])
            scope, ids = [*left, *right], "lt.id, rt.id"
            if self.chance(0.15):
                key = self.pick(self.columns).name
                other = f"(SELECT {key}, count(*) AS id FROM {self.table()} GROUP BY 1) rt"
                keys, scope = f"lt.{key} = rt.{key}", left
            source = f"{self.table()} lt {kind} JOIN {other} ON {keys}{self.where(scope)}"
        return self.one_of(
            lambda: Query("join", f"SELECT {ids}, {self.pick(scope).name}, {self.pick(scope).name} FROM {source}"),
            lambda: self.grouping("join", source, scope),
            lambda: self.ranking("join", source, scope, ids),
        )

    def join_key(self) -> str:
        left = self.pick(self.columns)
        return f"lt.{left.name} = rt.{(left if self.chance(0.7) else self.alike(self.columns, left)).name}"

    def grouping(self, kind: str, source: str, scope: Scope) -> Query:
        keys = list(dict.fromkeys(self.value(scope).name for _ in range(self.random.choice([0, 1, 1, 1, 2]))))
        if keys and self.chance(0.1):
            return Query(kind, f"SELECT DISTINCT {', '.join(keys)} FROM {source}")
        calls = [self.call(scope) for _ in range(self.random.randrange(1, 4))]
        sql = f"SELECT {named([*keys, *calls])} FROM {source}"
        if not keys:
            return Query(kind, sql)
        if self.chance(0.05):
            return Query(kind, f"{sql} GROUP BY ROLLUP ({self.pick(scope).name}), {', '.join(keys)}")
        sql += f" GROUP BY {', '.join(keys)}"
        if self.chance(0.2):
            sql += (
                f" HAVING {self.exact_total(scope)} {self.random.choice(['>', '<=', '='])} {self.random.randrange(4)}"
            )
        if self.chance(0.25):
            order = ", ".join(key + self.random.choice(ORDERS) for key in [self.exact_total(scope), *keys])
            return Query(kind, f"{sql} ORDER BY {order}{self.limit()}", ordered=True)
        return Query(kind, sql)

    def ranking(self, kind: str, source: str, scope: Scope, ids: str) -> Query:
        keys = [self.value(scope).name for _ in range(self.random.choice([1, 1, 2]))]
        order = ", ".join(key + self.random.choice(ORDERS) for key in keys)
        shown, ties = (named(keys), "") if self.chance(0.4) else (f"{ids}, {self.pick(scope).name} AS x0", f", {ids}")
        return Query(kind, f"SELECT {shown} FROM {source} ORDER BY {order}{ties}{self.limit()}", ordered=True)

    def limit(self) -> str:
        return f"{self.random.choice(['', '', '', ' OFFSET 2'])} LIMIT {self.random.choice([1, 1, 3, 10])}"

    def call(self, scope: Scope) -> str:
        def total(name: str, *kinds: str) -> str:
            return f"{name}({self.random.choice(['', '', '', 'DISTINCT '])}{self.value(scope, *kinds).name})"

        call = self.one_of(
            lambda: "count(*)",
            lambda: total("count"),
            lambda: f"count(DISTINCT {self.value(scope).name})",
            lambda: f"{self.random.choice(['min', 'max'])}({self.value(scope).name})",
            lambda: f"{self.random.choice(['min', 'max'])}({self.pick(scope).name})",
            lambda: total("sum", *EXACT, *FLOATS, "number"),
            lambda: total("avg", *EXACT, *FLOATS, "number"),
            lambda: f"{self.random.choice(['sum', 'avg', 'max'])}({self.arithmetic(scope)})",
            lambda: f"{self.random.choice(['count_if', 'bool_and', 'bool_or'])}({self.condition(scope, 0)})",
            lambda: total(self.random.choice(["stddev", "stddev_pop", "var_samp", "var_pop"]), "integer", "smallint"),
        )
        return f"{call} FILTER (WHERE {self.condition(scope, 0)})" if self.chance(0.12) else call

    def exact_total(self, scope: Scope) -> str:
        name = self.random.choice(["count", "sum", "avg", "min", "max"])
        return "count(*)" if self.chance(0.3) else f"{name}({self.pick(scope, *EXACT).name})"

    def arithmetic(self, scope: Scope) -> str:
        left, right = (self.pick(scope, *EXACT).name for _ in range(2))
        forms = [f"{left} + {right}", f"{left} - {right}", f"{left} * {right}", f"{left} - 1", f"{left} * 2"]
        result = self.random.choice([*forms, f"-{left}", f"abs({left})", f"{left} * (1 - {right})"])
        return f"CASE WHEN {self.condition(scope, 0)} THEN {result} END" if self.chance(0.2) else result

    def value(self, scope: Scope, *kinds: str) -> Column:
        """A column, or an expression that cannot fail."""
        column = self.pick(scope, *kinds)
        name, type, values = column.name, column.type, column.values
        if self.chance(0.7):
            return column
        forms = [
            Column(f"coalesce({name}, {self.literal(column)})", type, values),
            Column(f"nullif({name}, {self.literal(column)})", type, values),
            Column(
                f"CASE WHEN {self.test(self.pick(scope))} THEN {name} ELSE {self.literal(column)} END", type, values
            ),
        ]
        small = range(-2, 4)
        if column.of(*INTEGERS):
            forms += [Column(f"{name} {operator}", "bigint", small) for operator in ("% 3", "/ 2")]
        if column.of(*EXACT, "real") and not kinds:
            forms += [Column(f"CAST({name} AS double)", "double", values)]
        if column.of("varchar"):
            texts = [f"substr({name}, 2)", f"substr({name}, 1, 1)", f"substr({name}, -1)", f"{name} || 'a'"]
            forms += [Column(text, "varchar", values) for text in [*texts, f"lower({name})"]]
        if column.of("varchar", "char"):
            forms += [Column(f"length({name})", "bigint", small)]
        if column.of(*MOMENTS):
            part, unit = self.random.choice(["year", "quarter", "month", "day"]), self.random.choice(["year", "month"])
            forms += [Column(f"{part}({name})", "bigint", [1, 2, 12, 1970, 2024])]
            forms += [Column(f"date_trunc('{unit}', {name})", type, values)]
            forms += [Column(f"CAST({name} AS date)", "date", ["1969-12-31", "2024-02-29"])]
        return self.random.choice(forms)

    def where(self, scope: Scope) -> str:
        return f" WHERE {self.condition(scope, self.random.choice([0, 0, 1]))}" if self.chance(0.45) else ""

    def condition(self, scope: Scope, depth: int) -> str:
        negation = self.random.choice(["", "", "NOT "])
        if depth > 0:
            operator = self.random.choice(["AND", "OR"])
            return f"{negation}({self.condition(scope, depth - 1)} {operator} {self.condition(scope, 0)})"
        if self.chance(0.15):
            left = self.pick(scope)
            return f"{negation}({left.name} {self.random.choice(COMPARISONS)} {self.alike(scope, left).name})"
        return f"{negation}({self.test(self.value(scope))})"

    def test(self, tested: Column) -> str:
        one, two, three = (self.literal(tested) for _ in range(3))
        tests = [
            *[f"{self.random.choice(COMPARISONS)} {one}"] * 4,
            f"IN ({one}, {two}, {self.random.choice([three, three, 'NULL'])})",
            f"BETWEEN {one} AND {two}",
            "IS NULL",
            *[f"LIKE {self.random.choice(PATTERNS)}"] * (2 * tested.of("varchar")),
        ]
        return f"({tested.name}) {self.random.choice(tests)}"

    def literal(self, column: Column) -> str:
        text = str(self.random.choice(column.values)).replace("'", "''")
        return f"CAST('{text}' AS {column.type})"

    def qualified(self, alias: str) -> list[Column]:
        return [Column(f"{alias}.{column.name}", column.type, column.values) for column in self.columns]

    def pick(self, scope: Scope, *kinds: str) -> Column:
        return self.random.choice([column for column in scope if not kinds or column.of(*kinds)])

    def alike(self, scope: Scope, column: Column) -> Column:
        """A column that can be compared with this one."""
        kinds = next((kinds for kinds in (EXACT, FLOATS, ("varchar",)) if column.of(*kinds)), (column.type,))
        return self.pick(scope, *kinds)

    def table(self) -> str:
        return self.random.choice(self.tables)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, *choices: Callable[[], T]) -> T:
        return self.random.choice(choices)()


def named(values: Sequence[str]) -> str:
    """Under names that `ORDER BY` cannot mistake for a column's."""
    return ", ".join(f"{value} AS x{number}" for number, value in enumerate(values))


@dataclass
class Tally:
    """Queries by kind."""

    run: Counter[str] = field(default_factory=Counter)
    pushed: Counter[str] = field(default_factory=Counter)
    failed_alike: int = 0
    differences: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        kinds = ", ".join(f"{kind} {self.pushed[kind]} of {count}" for kind, count in sorted(self.run.items()))
        return f"pushed: {kinds}; {self.failed_alike} failed alike; {len(self.differences)} differed"


def compare(sql: Client, queries: PushdownQueries, count: int, signs: Mapping[str, str]) -> Tally:
    """`signs` are what `EXPLAIN` shows when the source is sent a `filter` and a `top-N`."""
    tally = Tally()
    with closing(Session(f"http://{LOOPBACK}:{sql.port}", sql.connection.catalog, sql.connection.schema)) as session:
        for query in (queries.query() for _ in range(count)):
            on, off = (outcome(session, query, prefix) for prefix in ("", f"WITH SESSION {NO_PUSHDOWN} "))
            if not agree(on, off):
                tally.differences.append(f"{query.sql}\n  on:  {str(on)[:600]}\n  off: {str(off)[:600]}")
                continue
            plan = "\n".join(text for (text,) in session.run(f"EXPLAIN {query.sql}")["rows"])
            is_local = "TableScan" not in plan or f"{query.kind.capitalize()}[" in plan
            tally.run[query.kind] += 1
            tally.pushed[query.kind] += signs[query.kind] in plan if query.kind in signs else not is_local
            tally.failed_alike += isinstance(on, str)
    return tally


Outcome = list[Row] | str
"""Rows, or an error's name and message."""


def outcome(session: Session, query: Query, prefix: str) -> Outcome:
    def rough(row: Row) -> list[str]:
        return [f"{value + 0.0:.5g}" if isinstance(value, float) else repr(value) for value in row]

    result = session.run(prefix + query.sql)
    if "error" in result:
        return f"{result['error']}: {result['message']}"
    rows = [tuple(row) for row in result["rows"]]
    return rows if query.ordered else sorted(rows, key=rough)


def agree(on: Outcome, off: Outcome) -> bool:
    if isinstance(on, str) or isinstance(off, str):
        return all(isinstance(side, str) and side.startswith("NUMERIC_VALUE_OUT_OF_RANGE") for side in (on, off))
    pairs = (pair for rows in zip(on, off, strict=True) for pair in zip(*rows, strict=True))
    return len(on) == len(off) and all(
        a == b or (isinstance(a, float) and isinstance(b, float) and is_close(a, b)) for a, b in pairs
    )


def is_close(left: float, right: float) -> bool:
    """Floats round differently when they are added in another order."""
    return math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-9)
