"""The list of recorded cases that Lakegate does not pass yet."""

from collections.abc import Iterable

from harness.conform.cases import FOLDER, Outcome

PATH = FOLDER / "known-failures.txt"
HEADER = "# Cases that Lakegate does not pass yet. This list only shrinks: run `compat-tests/conform prune`.\n"


def read() -> set[str]:
    """The key of each listed case. The rest of its line is for people."""
    lines = PATH.read_text(encoding="utf-8").split("\n") if PATH.exists() else []
    return {line.split()[0] for line in lines if line.strip() and not line.startswith("#")}


def write(failures: Iterable[Outcome]) -> None:
    lines = (
        f"{failure.key} [{failure.verdict['status']}] {' '.join(failure.case['sql'].split())[:100].rstrip()}\n"
        for failure in failures
    )
    PATH.write_text(HEADER + "".join(lines), encoding="utf-8")
