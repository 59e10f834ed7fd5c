"""The operators, casts and special forms, which `SHOW FUNCTIONS` does not list."""

from collections.abc import Iterator
from itertools import product

from harness.differential.signatures import Signature, signature
from harness.differential.values import EXACT_TYPES

NUMBERS = ["tinyint", "smallint", "integer", "bigint", "decimal", "real", "double"]
"""In the order in which they widen."""
DAYS, MONTHS = "interval day to second", "interval year to month"
TIMES = ["time", "time with time zone"]
STAMPS = ["timestamp", "timestamp with time zone"]
COMPARISONS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
FIELDS = ["YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DOW", "DOY", "YOW", "HOUR", "MINUTE", "SECOND", "TIMEZONE_HOUR"]
Form = tuple[str, str, str]

SPECIAL_FORMS: list[Form] = [
    ("({} AND {})", "boolean, boolean", "boolean"),
    ("({} OR {})", "boolean, boolean", "boolean"),
    ("(NOT {})", "boolean", "boolean"),
    ("({} IS NULL)", "t", "boolean"),
    ("({} BETWEEN {} AND {})", "t, t, t", "boolean"),
    ("({} IN ({}, {}))", "t, t, t", "boolean"),
    ("({} NOT IN ({}, {}, {}))", "t, t, t, t", "boolean"),
    ("({} LIKE {})", "varchar, like pattern", "boolean"),
    ("({} LIKE {})", "char, like pattern", "boolean"),
    ("({} LIKE {} ESCAPE '#')", "varchar, like pattern", "boolean"),
    ("if({}, {}, {})", "boolean, t, t", "t"),
    ("CASE WHEN {} THEN {} WHEN {} THEN {} END", "boolean, t, boolean, t", "t"),
    ("CASE {} WHEN {} THEN {} ELSE {} END", "k, k, t, t", "t"),
    ("coalesce({}, {})", "t, t", "t"),
    ("nullif({}, {})", "t, t", "t"),
    ("try({})", "t", "t"),
    ("ARRAY[{}, {}]", "t, t", "array(t)"),
    ("ROW({}, {})", "t, u", "row(t, u)"),
    ("({})[{}]", "array(t), bigint", "t"),
    ("({})[{}]", "map(k, v), k", "v"),
    ("({})[2]", "row(t, u)", "u"),
    ("({} || {})", "varchar, varchar", "varchar"),
    ("({} || {})", "array(t), array(t)", "array(t)"),
    ("position({} IN {})", "varchar, varchar", "bigint"),
    ("format({}, {})", "format string, t", "varchar"),
    ("CAST({} AS json)", "t", "json"),
    ("CAST({} AS array(bigint))", "json", "array(bigint)"),
    ("CAST({} AS array(varchar))", "array(t)", "array(varchar)"),
    ("CAST({} AS map(varchar, double))", "json", "map(varchar, double)"),
    ("CAST({} AS row(a integer, b varchar))", "json", "row(integer, varchar)"),
    ("json_exists({}, {})", "json text, sql path", "boolean"),
    ("json_value({}, {})", "json text, sql path", "varchar"),
    ("json_query({}, {} WITH ARRAY WRAPPER)", "json text, sql path", "varchar"),
    ("json_array({}, {} NULL ON NULL)", "bigint, varchar", "varchar"),
]


def arithmetic() -> Iterator[Form]:
    for left, right in product(NUMBERS, NUMBERS):
        if left == right or "decimal" in (left, right) or "bigint" in (left, right):
            for operator in "+-*/%":
                yield f"({{}} {operator} {{}})", f"{left}, {right}", max(left, right, key=NUMBERS.index)
    for operand in [*NUMBERS, DAYS, MONTHS]:
        yield "(- {})", operand, operand
    for interval in (DAYS, MONTHS):
        for moment in ["date", *STAMPS, interval, *(TIMES if interval == DAYS else [])]:
            yield "({} + {})", f"{moment}, {interval}", moment
            yield "({} - {})", f"{moment}, {interval}", moment
        for operator, factor in product("*/", ["bigint", "double"]):
            yield f"({{}} {operator} {{}})", f"{interval}, {factor}", interval
    for moment in ["date", *TIMES, *STAMPS]:
        yield "({} - {})", f"{moment}, {moment}", DAYS
    for stamp in STAMPS:
        yield "({} AT TIME ZONE {})", f"{stamp}, zone", STAMPS[1]
    for field in FIELDS:
        yield f"extract({field} FROM {{}})", STAMPS[1], "bigint"


def comparisons() -> Iterator[Form]:
    for operator in COMPARISONS:
        yield f"({{}} {operator} {{}})", "t, t", "boolean"
    mixed = [*zip(NUMBERS, NUMBERS[2:], strict=False), ("char", "varchar"), *product(["date"], STAMPS), STAMPS, TIMES]
    for (left, right), operator in product(mixed, ["=", "<"]):
        yield f"({{}} {operator} {{}})", f"{left}, {right}", "boolean"


def casts() -> Iterator[Form]:
    texts = [name for name in EXACT_TYPES if name not in ("varchar", "varbinary", DAYS, MONTHS)]
    pairs = [
        *product([*NUMBERS, "boolean", "json"], repeat=2),
        *product([*texts, DAYS, MONTHS, "varchar"], ["varchar"]),
        *product(["varchar"], [*texts, "varbinary"]),
        *product(["date", *STAMPS], repeat=2),
        *product([*TIMES, *STAMPS], TIMES),
        *product(["varbinary"], ["uuid", "ipaddress"]),
        *product(["uuid", "ipaddress"], ["varbinary"]),
    ]
    for source, target in pairs:
        operand = f"text of {target}" if source == "varchar" and target in texts and target != "char" else source
        for exact in EXACT_TYPES[target]:
            yield f"CAST({{}} AS {exact})", operand, target
        if source == "varchar":
            yield f"TRY_CAST({{}} AS {EXACT_TYPES[target][0]})", operand, target


def operators() -> list[Signature]:
    return [signature(*form, "operator") for form in [*SPECIAL_FORMS, *arithmetic(), *comparisons(), *casts()]]
