"""Runs recorded cases against a server."""

import hashlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from harness.cache import REPOSITORY
from harness.conform.compare import difference
from harness.wire import Json, Session

FOLDER = REPOSITORY / "compat-tests/cases"


@dataclass(frozen=True)
class Outcome:
    topic: str
    case: dict[str, Json]
    mismatch: tuple[str, str] | None
    """Its kind and a description, or None if the case passed."""

    @property
    def key(self) -> str:
        """Names the case by its statements, so that it keeps its name when its file is edited."""
        statements = json.dumps([*self.case.get("setup", []), self.case["sql"]])
        return f"{self.topic}:{hashlib.sha256(statements.encode()).hexdigest()[:10]}"

    def __str__(self) -> str:
        kind, detail = self.mismatch or ("passes", "")
        return f"{self.key} [{kind}] {self.case['sql'][:300]}\n    {detail[:400]}".rstrip()


def topic_files() -> list[Path]:
    return sorted(FOLDER.glob("*.jsonl"))


def answer(url: str, case: dict[str, Json]) -> dict[str, Json]:
    try:
        with closing(Session(url)) as session:
            for statement in case.get("setup", []):
                if "error" in (result := session.run(statement)):
                    return {"broken": f"setup failed: {result}"}
            return session.run(case["sql"])
    except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
        return {"broken": f"{type(error).__name__}: {error}"}


def run_topic(url: str, path: Path) -> list[Outcome]:
    # Not splitlines(): cases hold Unicode line separators as data.
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda case: Outcome(path.stem, case, difference(case, answer(url, case))), cases))
