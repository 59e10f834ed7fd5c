"""The differences from Trino 476 that are not faults. Each rule is matched against a smallest example."""

import re
from dataclasses import dataclass

from harness.differential.servers import Answer


@dataclass(frozen=True)
class Rule:
    reason: str
    sql: str = ""
    """A pattern for the statement."""
    trino: str = ""
    lakegate: str = ""
    """Patterns for the start of each side's `summary`."""

    def covers(self, sql: str, trino: Answer, lakegate: Answer) -> bool:
        return bool(
            re.search(self.sql, sql, re.DOTALL)
            and re.match(self.trino, summary(trino), re.DOTALL)
            and re.match(self.lakegate, summary(lakegate), re.DOTALL)
        )


def summary(answer: Answer) -> str:
    if "rows" in answer:
        return f"rows {answer['rows']} of {answer['columns'][-1][1]}"
    return f"{answer['error']}: {answer['message']}" if "error" in answer else f"broken: {answer['broken']}"


RULES = [
    Rule(
        "Trino fails with an internal error",
        trino="GENERIC_INTERNAL_ERROR|COMPILER_ERROR",
        lakegate="(?!GENERIC_INT|broken)",
    ),
]
