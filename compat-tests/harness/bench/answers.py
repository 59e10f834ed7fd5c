"""Compares answers from engines whose result types differ."""

import math
from decimal import Decimal

from harness.client import Row

Number = int | float | Decimal


def difference(got: list[Row], want: list[Row], *, ordered: bool) -> str | None:
    """A description of the first mismatch, or None."""
    if len(got) != len(want):
        return f"{len(got)} rows instead of {len(want)}"
    if not ordered:
        got, want = sorted(got, key=_sort_key), sorted(want, key=_sort_key)
    for got_row, want_row in zip(got, want, strict=True):
        if len(got_row) != len(want_row) or not all(map(_same, got_row, want_row)):
            return f"{got_row} instead of {want_row}"
    return None


def _sort_key(row: Row) -> tuple[list[str], list[float]]:
    # Exact values come first, so that rounding cannot reorder rows that they tell apart.
    exact = [str(value) for value in row if not isinstance(value, float | Decimal)]
    return exact, [float(value) for value in row if isinstance(value, float | Decimal)]


def _same(left: object, right: object) -> bool:
    if not (isinstance(left, Number) and isinstance(right, Number)):
        return left == right
    # Trino rounds averages and quotients of decimals, at a scale that depends on its version. DuckDB gives doubles.
    rounding = [_half_unit(left), _half_unit(right)]
    if isinstance(left, float) or isinstance(right, float):
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=float(sum(rounding)) * (1 + 1e-6))
    return abs(Decimal(left) - Decimal(right)) <= (0 if rounding[0] == rounding[1] else sum(rounding))


def _half_unit(value: Number) -> Decimal:
    """The most that rounding to this value's scale can have moved it."""
    return Decimal("0.5").scaleb(int(value.as_tuple().exponent)) if isinstance(value, Decimal) else Decimal(0)
