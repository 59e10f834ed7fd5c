"""Runs `lakegate check`."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.wire import Json


@dataclass(frozen=True)
class Checked:
    status: int
    output: str
    """Standard output, then standard error."""
    report: Json
    """The JSON report, or None if the command stopped before it could write one."""

    @property
    def statements(self) -> list[Json]:
        assert self.status in (0, 1), self.output
        return list(self.report["statements"])

    @property
    def statuses(self) -> list[str]:
        return [statement["status"] for statement in self.statements]


def check(binary: Path, *arguments: str | Path, env: Mapping[str, str] | None = None) -> Checked:
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        command = [binary, "check", "--json", report.name, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})}, check=False)
        return Checked(done.returncode, done.stdout + done.stderr, json.loads(report.read() or "null"))
