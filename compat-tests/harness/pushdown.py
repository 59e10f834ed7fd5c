"""Checks that a filter means the same at the source as in the engine."""

from harness.client import Client


def matching(sql: Client, table: str, condition: str) -> list[int]:
    """The `id`s of the rows that pass `condition`. As a result column it is never pushed down, and must agree."""
    filtered = sorted(id for (id,) in sql.rows(f"SELECT id FROM {table} WHERE {condition}"))
    evaluated = sorted(id for id, passes in sql.rows(f"SELECT id, {condition} FROM {table}") if passes)
    assert filtered == evaluated, f"{condition[:500]}: {filtered} as a filter, {evaluated} as a column"
    return filtered


def remote_query(sql: Client, query: str) -> str:
    """The statement that `query`, which scans one table, sends to its database."""
    [line] = [line for line in sql.explain(query).splitlines() if "remote query: " in line]
    return line.partition("remote query: ")[2]


def is_exact(sql: Client, table: str, condition: str) -> bool:
    """Whether the source applies all of `condition`: only then may a limit follow it there."""
    remote = remote_query(sql, f"SELECT id FROM {table} WHERE {condition} LIMIT 7")
    return " WHERE " in remote and remote.endswith(" LIMIT 7")
