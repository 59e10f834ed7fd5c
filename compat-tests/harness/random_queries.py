"""Seeded queries that mix joins, subqueries, grouping, windows and set operations.

They use only small integers and SQL that DuckDB reads as Trino does, so the answers depend on the plan's rewrites
alone. Every relation has the columns `a` and `b`.
"""

import random
from collections.abc import Callable, Sequence

TABLES = {
    "few": "VALUES (1, 1), (2, NULL), (NULL, 3)",
    "repeats": "VALUES (1, 2), (1, 2), (2, 3), (3, 0), (3, NULL), (NULL, NULL), (0, 1)",
    "scanned": "SELECT nullif(regionkey, 3), nullif(nationkey % 4, 0) FROM nation WHERE nationkey < 9",
    "keyed": "SELECT regionkey, 4 - regionkey FROM region",
    "no_rows": "SELECT regionkey, regionkey FROM region WHERE regionkey > 9",
}
COMPARISONS = ["=", "=", "=", "<>", "<", ">="]
Scope = Sequence[str]
"""The columns that an expression may read."""


class QueryGenerator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.aliases = 0

    def statement(self) -> str:
        query = self.query([], 3)
        tables = [f"{name} (a, b) AS ({rows})" for name, rows in TABLES.items() if name in query]
        return f"WITH {', '.join(tables)} {query}"

    def query(self, outer: Scope, depth: int) -> str:
        if depth > 0 and self.chance(0.12):
            operator = self.random.choice(["UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"])
            return f"({self.query(outer, depth - 1)}) {operator} ({self.query(outer, depth - 1)})"
        source, own = self.source(outer, depth)
        scope = [*own, *own, *outer]
        if self.chance(0.7):
            source += f" WHERE {self.condition(own, outer, depth)}"
        key, other = self.random.choice(own), self.random.choice(own)
        select = self.one_of(
            lambda: f"{self.value(scope, depth)} AS a, {self.value(scope, 0)} AS b FROM {source}",
            lambda: f"{key} AS a, {other} AS b FROM {source}",
            lambda: f"DISTINCT {key} AS a, {self.value(scope, 0)} AS b FROM {source}",
            lambda: f"{self.aggregate(own)} AS a, {self.aggregate(own)} AS b FROM {source}",
            lambda: f"{key} AS a, {self.aggregate(own)} AS b FROM {source} GROUP BY {key}{self.having(own)}",
            lambda: f"{key} AS a, {self.window(own)} AS b FROM {source}",
        )
        if not outer and self.chance(0.05):
            select = f"{key} AS a, {self.aggregate(own)} AS b FROM {source} GROUP BY ROLLUP ({key})"
        if self.chance(0.12):
            limit = f"OFFSET {self.random.randrange(2)} LIMIT {self.random.randrange(1, 4)}"
            return f"SELECT {select} ORDER BY 1 DESC NULLS LAST, 2 NULLS FIRST {limit}"
        return f"SELECT {select}"

    def source(self, outer: Scope, depth: int) -> tuple[str, list[str]]:
        text, own = self.relation(outer, depth)
        while len(own) < 8 and self.chance(0.35):
            if depth > 0 and self.chance(0.2):
                alias = self.alias()
                kind = self.random.choice(["JOIN", "LEFT JOIN"])
                text += f" {kind} LATERAL ({self.query([*own, *outer], depth - 1)}) {alias} ON true"
                own += [f"{alias}.a", f"{alias}.b"]
                continue
            # DuckDB refuses a correlated side or a subquery in most outer joins.
            kind = "" if outer else self.random.choice(["", "", "LEFT", "LEFT", "RIGHT", "FULL"])
            right, columns = self.relation(outer, depth)
            condition = f"{self.random.choice(own)} {self.random.choice(COMPARISONS)} {self.random.choice(columns)}"
            own += columns
            if self.chance(0.4):
                condition += f" {self.random.choice(['AND', 'AND', 'OR'])} {self.condition(own, outer, 0)}"
            text += f" {kind} JOIN {right} ON {condition}"
        return text, own

    def relation(self, outer: Scope, depth: int) -> tuple[str, list[str]]:
        alias = self.alias()
        table = self.random.choices(list(TABLES), [4, 4, 4, 4, 1])[0]
        text = f"({self.query(outer, depth - 1)})" if depth > 0 and self.chance(0.3) else table
        return f"{text} {alias}", [f"{alias}.a", f"{alias}.b"]

    def condition(self, own: Scope, outer: Scope, depth: int) -> str:
        scope = [*own, *outer]
        column, comparison = self.random.choice(own), self.random.choice(COMPARISONS)
        if depth > 0 and self.chance(0.45):
            negation = self.random.choice(["", "NOT "])
            return self.one_of(
                lambda: f"{negation}EXISTS ({self.query(scope, depth - 1)})",
                lambda: f"{column} {negation}IN (SELECT a FROM ({self.query(scope, depth - 1)}) candidates)",
                lambda: (
                    f"{column} {comparison} {self.random.choice(['ANY', 'ALL'])} "
                    f"(SELECT b FROM ({self.query(scope, depth - 1)}) candidates)"
                ),
                lambda: f"{column} {comparison} {self.scalar(scope, depth)}",
            )
        if self.chance(0.3):
            left, right = self.condition(own, outer, depth), self.condition(own, outer, max(depth - 1, 0))
            return f"({left} {self.random.choice(['AND', 'AND', 'OR'])} {right})"
        if outer and self.chance(0.7):
            return f"{column} {comparison} {self.value(outer, 0)}"
        return self.one_of(
            lambda: f"{column} {comparison} {self.value(scope, 0)}",
            lambda: f"{column} {comparison} {self.random.randrange(4)}",
            lambda: f"{self.value(scope, 0)} IS {self.random.choice(['', 'NOT '])}NULL",
            lambda: f"({column} IS {self.random.choice(['', 'NOT '])}DISTINCT FROM {self.random.choice(scope)})",
            lambda: f"NOT ({column} IN (1, {self.random.choice(['2', 'NULL'])}))",
        )

    def value(self, scope: Scope, depth: int) -> str:
        column = self.random.choice(scope)
        if depth > 0 and self.chance(0.6):
            return self.one_of(
                lambda: self.scalar(scope, depth),
                lambda: f"CAST({self.condition(scope, [], depth)} AS integer)",
            )
        forms = [column, column, column, f"{column} + 1", f"coalesce({column}, 1)"]
        return self.random.choice([*forms, f"{column} - {self.random.choice(scope)}"])

    def scalar(self, scope: Scope, depth: int) -> str:
        rows = f"({self.query(scope, depth - 1)}) candidates"
        return self.one_of(
            lambda: f"(SELECT {self.aggregate(['candidates.a', 'candidates.b'])} FROM {rows})",
            lambda: f"(SELECT a FROM {rows} ORDER BY b NULLS LAST, a NULLS LAST LIMIT 1)",
        )

    def aggregate(self, own: Scope) -> str:
        column = self.random.choice(own)
        calls = [f"{name}({column})" for name in ("count", "sum", "min", "max")]
        return self.random.choice([*calls, "count(*)", f"count(DISTINCT {column})"])

    def having(self, own: Scope) -> str:
        return f" HAVING {self.aggregate(own)} > 1" if self.chance(0.3) else ""

    def window(self, own: Scope) -> str:
        call = self.random.choice(["rank()", "count(*)", f"sum({self.random.choice(own)})"])
        partition = self.random.choice(["", f"PARTITION BY {self.random.choice(own)}"])
        return f"{call} OVER ({partition} ORDER BY {self.random.choice(own)} NULLS LAST)"

    def alias(self) -> str:
        self.aliases += 1
        return f"t{self.aliases}"

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, *choices: Callable[[], str]) -> str:
        return self.random.choice(choices)()
