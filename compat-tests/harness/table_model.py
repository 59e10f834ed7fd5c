"""A seeded sequence of changes to one Iceberg table, beside a model that says what each snapshot must hold."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random
from typing import Any

from harness.client import Client

Row = dict[int, Any]
"""Values by their columns' ids. A column that a row lacks is NULL."""

MOMENTS = [datetime(1970, 1, 1) + timedelta(hours=hours, microseconds=-1) for hours in (-9000, -24, 0, 1, 25, 440_000)]
TIME_TRANSFORMS = ["{}", "year({})", "month({})", "day({})", "bucket({}, 3)"]
NUMBER_TRANSFORMS = ["{}", "bucket({}, 3)", "truncate({}, 10)"]


@dataclass(frozen=True)
class Kind:
    values: list[Any]
    transforms: list[str]
    wider: str | None = None


KINDS = {
    "integer": Kind([-(2**31), -11, -1, 0, 1, 10, 2**31 - 1], NUMBER_TRANSFORMS[:2], "bigint"),
    "bigint": Kind([-(2**40), -11, -1, 0, 1, 10, 2**63 - 1], NUMBER_TRANSFORMS),
    "real": Kind([-1.5, 0.0, 0.25, 1024.0], ["{}"], "double"),
    "double": Kind([-1e300, -1.5, 0.0, 0.25, 1024.0], ["{}"]),
    "decimal(9,2)": Kind([Decimal(n) / 100 for n in (-99999, -1, 0, 5, 1250)], NUMBER_TRANSFORMS, "decimal(24,2)"),
    "decimal(24,2)": Kind([Decimal(n) / 100 for n in (-(10**22), -1, 0, 5, 10**23)], NUMBER_TRANSFORMS),
    "varchar": Kind(["", "a", "it's", "null", "é/= %", "z" * 20 + "a", "z" * 20 + "b"], NUMBER_TRANSFORMS),
    "boolean": Kind([False, True], ["{}"]),
    "date": Kind([date(1969, 12, 31), date(1970, 1, 1), date(2024, 2, 29), date(2024, 3, 1)], TIME_TRANSFORMS),
    "timestamp(6)": Kind(MOMENTS, [*TIME_TRANSFORMS, "hour({})"]),
    "timestamp(6) with time zone": Kind([m.replace(tzinfo=UTC) for m in MOMENTS], [*TIME_TRANSFORMS, "hour({})"]),
}
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}
KEYS = 60


@dataclass(frozen=True)
class Column:
    id: int
    name: str
    type: str

    def literal(self, value: Any) -> str:
        text = "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"
        return f"CAST({text} AS {self.type})"


KEY = Column(0, "k", "bigint")


@dataclass(frozen=True)
class Expression:
    sql: str
    of: Callable[[Row], Any]


@dataclass(frozen=True)
class State:
    columns: list[Column]
    rows: list[Row]


def names(columns: Iterable[Column]) -> str:
    return ", ".join(column.name for column in columns)


def values_list(columns: list[Column], rows: list[Row]) -> str:
    cells = (", ".join(column.literal(row.get(column.id)) for column in columns) for row in rows)
    return "VALUES " + ", ".join(f"ROW({row})" for row in cells)


class TableModel:
    """`sql`'s session must allow a retention of zero. A failure's note is the script that led to it."""

    def __init__(self, sql: Client, table: str, seed: int) -> None:
        self.sql, self.table, self.random = sql, table, Random(seed)
        self.script: list[str] = []
        self.last_id = 0
        self.columns = [KEY, *(self.new_column() for _ in range(3))]
        self.rows: list[Row] = []
        self.pinned = {KEY.id}
        """The columns that cannot be dropped: some partitioning or sort order has named them."""
        self.dropped_names: list[str] = []
        """These come back, without their values."""
        self.snapshots: dict[int, State] = {}
        self.ancestors: list[int] = []

    def run(self, steps: int) -> None:
        weights: dict[Callable[[], None], int] = {
            self.insert: 8,
            self.insert_own_rows: 2,
            self.delete: 4,
            self.update: 5,
            self.merge: 5,
            self.add_column: 2,
            self.drop_column: 1,
            self.rename_column: 1,
            self.widen_column: 2,
            self.change_layout: 3,
            self.maintain: 3,
            self.roll_back: 1,
            self.expire: 1,
            self.empty: 1,
        }
        try:
            self.create("CREATE")
            self.check()
            for step in self.random.choices(list(weights), list(weights.values()), k=steps):
                step()
                self.check()
            self.check_snapshots()
        except Exception as failure:
            failure.add_note("\n".join(self.script))
            raise

    def execute(self, statement: str) -> list[tuple[Any, ...]]:
        self.script.append(statement)
        return self.sql.rows(statement)

    def change(self, statement: str, count: int, rows: list[Row]) -> None:
        answer = self.execute(statement)
        assert answer == [(count,)], f"{answer} rather than {count} rows"
        self.rows = rows

    def alter(self, action: str) -> None:
        self.execute(f"ALTER TABLE {self.table} {action}")

    # Checks.

    def check(self) -> None:
        """Compares the table with the model, and notes a new snapshot."""
        state = State(self.columns, self.rows)
        self.compare(self.table, state)
        current = self.sql.scalar(f"SELECT snapshot_id FROM \"{self.table}$refs\" WHERE name = 'main'")
        if current not in self.snapshots:
            self.snapshots[current] = state
            self.ancestors.append(current)

    def check_snapshots(self) -> None:
        for snapshot, state in self.snapshots.items():
            self.compare(f"{self.table} FOR VERSION AS OF {snapshot}", state)

    def compare(self, relation: str, state: State) -> None:
        """Reads all rows, some rows so that files are pruned, and aggregates that metadata may answer."""
        for test in (Expression("true", lambda _: True), self.comparison(state.columns)):
            query = f"SELECT * FROM {relation} WHERE {test.sql}"
            result = self.sql.query(query)
            found = [(name, ty.replace(", ", ",")) for name, ty in result.columns]
            assert found == [(column.name, column.type) for column in state.columns], f"{query}: {found}"
            expected = Counter(tuple(row.get(c.id) for c in state.columns) for row in state.rows if test.of(row))
            rows = Counter(result.rows)
            assert rows == expected, f"{query}: lacks {expected - rows}, and has {rows - expected} too"
        column = self.random.choice(state.columns)
        values = [row[column.id] for row in state.rows if row.get(column.id) is not None]
        query = f"SELECT count(*), min({column.name}), max({column.name}) FROM {relation}"
        summary = self.sql.rows(query)
        assert summary == [(len(state.rows), min(values, default=None), max(values, default=None))], (query, summary)

    # Random parts of statements.

    def new_column(self) -> Column:
        self.last_id += 1
        return Column(self.last_id, f"c{self.last_id}", self.random.choice(list(KINDS)))

    def some(self, columns: list[Column]) -> list[Column]:
        return self.random.sample(columns, self.random.randint(1, len(columns)))

    def value(self, column: Column) -> Any:
        return self.random.randrange(KEYS) if column == KEY else self.random.choice(KINDS[column.type].values)

    def new_row(self, columns: list[Column]) -> Row:
        return {column.id: self.value(column) for column in columns if self.random.random() < 0.9}

    def comparison(self, columns: list[Column]) -> Expression:
        column = self.random.choice(columns)
        if self.random.random() < 0.15:
            return Expression(f"{column.name} IS NULL", lambda row: row.get(column.id) is None)
        symbol, value = self.random.choice(list(COMPARISONS)), self.value(column)
        return Expression(
            f"{column.name} {symbol} {column.literal(value)}",
            lambda row: row.get(column.id) is not None and COMPARISONS[symbol](row[column.id], value),
        )

    def condition(self) -> Expression:
        first, second = self.comparison(self.columns), self.comparison(self.columns)
        keys = {row.get(KEY.id) for row in self.rows if second.of(row)} - {None}
        others = f"FROM {self.table} other WHERE {second.sql}"
        return self.random.choice(
            [
                first,
                Expression(f"{first.sql} AND {second.sql}", lambda row: first.of(row) and second.of(row)),
                Expression(f"{first.sql} OR {second.sql}", lambda row: first.of(row) or second.of(row)),
                Expression(f"k IN (SELECT k {others})", lambda row: row.get(KEY.id) in keys),
                Expression(
                    f"{first.sql} AND NOT EXISTS (SELECT 1 {others} AND other.k = {self.table}.k)",
                    lambda row: first.of(row) and row.get(KEY.id) not in keys,
                ),
            ]
        )

    def assigned(self, column: Column) -> Expression:
        if self.random.random() < 0.3:
            other = self.random.choice([other for other in self.columns if other.type == column.type])
            return Expression(other.name, lambda row: row.get(other.id))
        value = self.new_row([column]).get(column.id)
        return Expression(column.literal(value), lambda _: value)

    def layout(self) -> str:
        partitioned, ordered = (self.random.sample(self.columns, self.random.randint(0, most)) for most in (2, 1))
        self.pinned |= {column.id for column in partitioned + ordered}
        fields = [self.random.choice(KINDS[column.type].transforms).format(column.name) for column in partitioned]
        return f"partitioning = ARRAY{fields}, sorted_by = ARRAY{[column.name for column in ordered]}"

    # Steps.

    def create(self, verb: str) -> None:
        columns = ", ".join(f"{column.name} {column.type}" for column in self.columns)
        self.execute(f"{verb} TABLE {self.table} ({columns}) WITH ({self.layout()})")
        self.rows, self.ancestors = [], []

    def empty(self) -> None:
        if self.random.random() < 0.5:
            self.create("CREATE OR REPLACE")
        else:
            self.execute(f"TRUNCATE TABLE {self.table}")
            self.rows = []

    def insert(self) -> None:
        columns = self.some(self.columns) if self.random.random() < 0.3 else self.columns
        rows = [self.new_row(columns) for _ in range(self.random.randint(1, 25))]
        statement = f"INSERT INTO {self.table} ({names(columns)}) {values_list(columns, rows)}"
        self.change(statement, len(rows), self.rows + rows)

    def insert_own_rows(self) -> None:
        test = self.condition()
        rows = [row for row in self.rows if test.of(row)]
        statement = f"INSERT INTO {self.table} SELECT * FROM {self.table} WHERE {test.sql}"
        self.change(statement, len(rows), self.rows + rows)

    def delete(self) -> None:
        test = self.condition()
        rows = [row for row in self.rows if not test.of(row)]
        self.change(f"DELETE FROM {self.table} WHERE {test.sql}", len(self.rows) - len(rows), rows)

    def update(self) -> None:
        test, new = self.condition(), {column: self.assigned(column) for column in self.some(self.columns)}
        assignments = ", ".join(f"{column.name} = {value.sql}" for column, value in new.items())
        rows = [row | {c.id: value.of(row) for c, value in new.items()} if test.of(row) else row for row in self.rows]
        count = sum(test.of(row) for row in self.rows)
        self.change(f"UPDATE {self.table} SET {assignments} WHERE {test.sql}", count, rows)

    def merge(self) -> None:
        keys = self.random.sample(range(KEYS), self.random.randint(1, 20))
        source = {key: self.new_row(self.columns) | {KEY.id: key} for key in keys}
        aliases = [replace(column, name=f"new_{column.name}") for column in self.columns]
        deletes, updates, inserts = self.comparison(self.columns), self.comparison(aliases), self.comparison(aliases)
        updated, inserted = self.some(self.columns), self.some(self.columns)
        statement = f"""MERGE INTO {self.table} USING ({values_list(self.columns, list(source.values()))})
            AS source ({names(aliases)}) ON k = new_k
            WHEN MATCHED AND {deletes.sql} THEN DELETE
            WHEN NOT MATCHED AND {inserts.sql}
                THEN INSERT ({names(inserted)}) VALUES ({", ".join(f"new_{column.name}" for column in inserted)})
            WHEN MATCHED AND {updates.sql}
                THEN UPDATE SET {", ".join(f"{column.name} = new_{column.name}" for column in updated)}"""
        present = {row.get(KEY.id) for row in self.rows}
        unmatched = [new for key, new in source.items() if key not in present and inserts.of(new)]
        rows = [{column.id: new.get(column.id) for column in inserted} for new in unmatched]
        count = len(rows)
        for row in self.rows:
            new = source.get(row.get(KEY.id, -1))
            if new and deletes.of(row):
                count += 1
            elif new and updates.of(new):
                count += 1
                rows.append(row | {column.id: new.get(column.id) for column in updated})
            else:
                rows.append(row)
        self.change(statement, count, rows)

    def add_column(self) -> None:
        column = self.new_column()
        if self.dropped_names:
            column = replace(column, name=self.dropped_names.pop())
        first = self.random.random() < 0.3
        self.alter(f"ADD COLUMN {column.name} {column.type} {'FIRST' if first else 'LAST'}")
        self.columns = [column, *self.columns] if first else [*self.columns, column]

    def drop_column(self) -> None:
        free = [column for column in self.columns if column.id not in self.pinned]
        if free and len(self.columns) > 2:
            dropped = self.random.choice(free)
            self.alter(f"DROP COLUMN {dropped.name}")
            self.dropped_names.append(dropped.name)
            self.columns = [column for column in self.columns if column != dropped]

    def rename_column(self) -> None:
        old, name = self.random.choice([column for column in self.columns if column != KEY]), f"r{len(self.script)}"
        self.alter(f"RENAME COLUMN {old.name} TO {name}")
        self.columns = [replace(old, name=name) if column == old else column for column in self.columns]

    def widen_column(self) -> None:
        old = self.random.choice(self.columns)
        if wider := KINDS[old.type].wider:
            self.alter(f"ALTER COLUMN {old.name} SET DATA TYPE {wider}")
            self.columns = [replace(old, type=wider) if column == old else column for column in self.columns]

    def change_layout(self) -> None:
        self.alter(f"SET PROPERTIES {self.layout()}")

    def maintain(self) -> None:
        procedures = ["optimize", "optimize_manifests", "remove_orphan_files(retention_threshold => '0s')"]
        statements = [f"ALTER TABLE {self.table} EXECUTE {procedure}" for procedure in procedures]
        self.execute(self.random.choice([*statements, statements[0], f"ANALYZE {self.table}"]))

    def roll_back(self) -> None:
        """Brings back old rows, under today's columns."""
        del self.ancestors[self.random.randrange(len(self.ancestors)) + 1 :]
        self.alter(f"EXECUTE rollback_to_snapshot({self.ancestors[-1]})")
        self.rows = self.snapshots[self.ancestors[-1]].rows

    def expire(self) -> None:
        self.check_snapshots()
        self.alter("EXECUTE expire_snapshots(retention_threshold => '0s')")
        current = self.ancestors[-1]
        self.snapshots, self.ancestors = {current: self.snapshots[current]}, [current]
        assert self.sql.rows(f'SELECT snapshot_id FROM "{self.table}$snapshots"') == [(current,)]
