"""Turns a .sql file into recorded cases."""

import http.client
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness.conform.cases import run_topic
from harness.wire import Json, Session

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


def answer(url: str, case: dict[str, Json]) -> dict[str, Json]:
    try:
        with closing(Session(url)) as session:
            for statement in case.get("setup", []):
                if "error" in (result := session.run(statement)):
                    return {"broken": f"setup failed: {result}"}
            return session.run(case["sql"])
    except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
        return {"broken": f"{type(error).__name__}: {error}"}


def record_case(binary: Path, url: str, case: dict[str, Json]) -> dict[str, Json] | str:
    """The case with its answer, or the reason why it cannot serve as a record."""
    first = answer(url, case)
    if "broken" in first:
        return str(first["broken"])
    if first.get("error") == "GENERIC_INTERNAL_ERROR" or len(first.get("rows", [])) > MAX_RECORDED_ROWS:
        return "an internal error, or too many rows"
    recorded = case | ({} if "error" in first else {"ordered": is_ordered(case["sql"])}) | first
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.jsonl"
        path.write_text(json.dumps(recorded))
        return recorded if run_topic(binary, url, path)[0].passed else "the answer varies between runs"
