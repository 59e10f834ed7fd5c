"""Runs recorded cases through `lakegate check`."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from harness.cache import REPOSITORY
from harness.check import Checked, check
from harness.wire import Json

FOLDER = REPOSITORY / "compat-tests/cases"
PASSING = ("match", "same-error")


@dataclass(frozen=True)
class Outcome:
    topic: str
    case: dict[str, Json]
    verdict: dict[str, Json]
    """Its entry in the command's JSON report."""

    @property
    def passed(self) -> bool:
        return self.verdict["status"] in PASSING

    @property
    def key(self) -> str:
        """Names the case by its statements, so that it keeps its name when its file is edited."""
        statements = json.dumps([*self.case.get("setup", []), self.case["sql"]])
        return f"{self.topic}:{hashlib.sha256(statements.encode()).hexdigest()[:10]}"

    def __str__(self) -> str:
        parts = (f"{name}: {self.verdict[name]}" for name in ("detail", "reference", "server") if self.verdict[name])
        return "\n    ".join([f"{self.key} [{self.verdict['cause']}] {self.case['sql'][:300]}", *parts])


def topic_files() -> list[Path]:
    return sorted(FOLDER.glob("*.jsonl"))


def check_cases(binary: Path, url: str, *arguments: str | Path) -> Checked:
    # Some cases are a CALL, or text that does not parse, which the command would otherwise not run.
    return check(binary, "--server", url, "--allow-writes", "--jobs=4", "--timeout=30", *arguments)


def run_topic(binary: Path, url: str, path: Path) -> list[Outcome]:
    # Not splitlines(): cases hold Unicode line separators as data.
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
    verdicts = check_cases(binary, url, path).statements
    return [Outcome(path.stem, case, verdict) for case, verdict in zip(cases, verdicts, strict=True)]
