"""Runs SQL through Trino's own Python client."""

from dataclasses import dataclass
from typing import Any

import trino
from trino.exceptions import TrinoQueryError

from harness.process import LOOPBACK

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Result:
    columns: list[tuple[str, str]]
    """Each column's name and type."""
    rows: list[Row]


class Client:
    """One session, in UTC unless `options` for `trino.dbapi.connect` say otherwise."""

    def __init__(self, port: int, catalog: str | None = None, schema: str | None = None, **options: Any) -> None:
        self.port = port
        settings: dict[str, Any] = {"user": "test", "timezone": "UTC", "request_timeout": 120} | options
        self.connection = trino.dbapi.Connection(LOOPBACK, port, catalog=catalog, schema=schema, **settings)

    def query(self, sql: str, *parameters: object) -> Result:
        cursor = self.connection.cursor()
        cursor.execute(sql, parameters or None)
        rows = [tuple(row) for row in cursor.fetchall()]
        return Result([(column.name, column.type_code) for column in cursor.description or []], rows)

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        return self.query(sql, *parameters).rows

    def scalar(self, sql: str, *parameters: object) -> Any:
        """The only value of the only row."""
        [(value,)] = self.rows(sql, *parameters)
        return value

    def explain(self, sql: str) -> str:
        return "\n".join(text for (text,) in self.rows(f"EXPLAIN {sql}"))

    def error(self, sql: str, name: str | None = None, containing: str = "") -> TrinoQueryError:
        """Asserts that `sql` fails with the Trino error `name`, and a message with that text in any case."""
        try:
            rows = self.rows(sql)
        except TrinoQueryError as error:
            assert name in (None, error.error_name), f"expected {name}, got {error}"
            assert containing.lower() in error.message.lower(), f"expected {containing!r} in {error}"
            return error
        raise AssertionError(f"expected {name or 'an error'}, got {rows[:5]}")
