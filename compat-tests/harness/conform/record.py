"""Turns a .sql file into recorded cases."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness.conform.cases import answer
from harness.conform.compare import difference
from harness.wire import Json

MAX_RECORDED_ROWS = 200


def is_ordered(sql: str) -> bool:
    """True when the outermost query has an ORDER BY."""
    outer = re.sub(r"'[^']*'|\"[^\"]*\"|--[^\n]*", " ", sql)
    while (shorter := re.sub(r"\([^()]*\)", " ", outer)) != outer:
        outer = shorter
    return bool(re.search(r"\border\s+by\b", outer, re.IGNORECASE))


def read_sql(path: Path) -> Iterator[dict[str, Json]]:
    for block in re.split(r";[ \t]*(?:\n|\Z)", path.read_text()):
        setup = re.findall(r"^-- setup: (.*)$", block, re.MULTILINE)
        if sql := re.sub(r"\A(?:\s*--[^\n]*(?:\n|\Z))*", "", block).strip():
            yield {"sql": sql} | ({"setup": setup} if setup else {})


def record_case(url: str, case: dict[str, Json]) -> dict[str, Json] | str:
    """The case with its answer, or the reason why it cannot serve as a record."""
    first = answer(url, case)
    if "broken" in first:
        return str(first["broken"])
    if first.get("error") == "GENERIC_INTERNAL_ERROR" or len(first.get("rows", [])) > MAX_RECORDED_ROWS:
        return "an internal error, or too many rows"
    recorded = case | ({} if "error" in first else {"ordered": is_ordered(case["sql"])}) | first
    return "the answer varies between runs" if difference(recorded, answer(url, case)) else recorded
