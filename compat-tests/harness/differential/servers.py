"""Gets answers from a server, sparing the reference as much work as possible."""

import http.client
import json
import re
from collections.abc import Sequence
from pathlib import Path

from harness.differential.signatures import Signature, listed
from harness.differential.statements import Selection, select
from harness.wire import Json, Session

Answer = dict[str, Json]


class Server:
    def __init__(self, url: str, **properties: str) -> None:
        self.session = Session(url, timeout_s=60)
        self.session.properties.update(properties)
        self.requests = 0

    def answer(self, sql: str) -> Answer:
        self.requests += 1
        try:
            return self.session.run(sql)
        except ConnectionRefusedError:
            raise
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.session.close()
            return {"broken": f"{type(error).__name__}: {error}"}

    def signatures(self) -> list[Signature]:
        return listed(self.answer("SHOW FUNCTIONS")["rows"])


class Reference(Server):
    """Remembers its answers, in `memory` too if that is given, so that a run after a fix costs it nothing."""

    def __init__(self, url: str, memory: Path | None = None, **properties: str) -> None:
        super().__init__(url, **properties)
        self.memory = memory
        self.known: dict[str, Answer] = {}
        if memory and memory.exists():
            self.known = dict(map(json.loads, memory.read_text().splitlines()))

    def answer(self, sql: str) -> Answer:
        if sql not in self.known:
            self.remember(sql, super().answer(sql))
        return self.known[sql]

    def remember(self, sql: str, answer: Answer) -> None:
        self.known[sql] = answer
        if self.memory and "broken" not in answer:
            with self.memory.open("a") as file:
                print(json.dumps([sql, answer]), file=file)

    def prefetch(self, selections: Sequence[Selection]) -> None:
        """Asks for selections of one shape as the columns of one statement, and for each half if that fails."""
        missing = [selection for selection in selections if selection.sql not in self.known]
        if len(missing) < 2:
            return
        joint = super().answer(select(missing))
        if "rows" not in joint:
            self.prefetch(missing[: len(missing) // 2])
            self.prefetch(missing[len(missing) // 2 :])
            return
        keys = len(joint["columns"]) - len(missing)
        for position, selection in enumerate(missing, keys):
            name, type_ = joint["columns"][position]
            columns = [*joint["columns"][:keys], [re.sub(r"^_col\d+$", f"_col{keys}", name), type_]]
            rows = [[*row[:keys], row[position]] for row in joint["rows"]]
            self.remember(selection.sql, {"columns": columns, "rows": rows})
