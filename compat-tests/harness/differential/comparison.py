"""Runs statements on both servers, shrinks those that differ, and groups them by kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.conform.record import is_ordered
from harness.differential.answers import difference
from harness.differential.expressions import VARYING, Vocabulary
from harness.differential.rules import RULES, summary
from harness.differential.servers import Answer, Reference, Server
from harness.differential.statements import Query, Selection, statement

COLUMNS_PER_REQUEST = 16
EITHER_ERROR = "Two parts of the statement fail, and the servers report different ones"
SPARED_ARGUMENT = "One argument is NULL and another fails, and only Trino evaluates the second"
FOLDED_VALUES = "Trino treats the columns of VALUES as constants, and gives Lakegate's answer when it cannot"


def mismatch(sql: str, want: Answer, got: Answer) -> str | None:
    if "broken" in want:
        return "broken"
    found = difference({"ordered": is_ordered(sql), **want}, got)
    return found[0] if found else None


def parts(whole: Selection | Query) -> Iterator[Selection]:
    """Smaller statements that may show the same difference, the smallest first."""
    if isinstance(whole, Selection) and whole.shape in ("constants", "columns"):
        for call in whole.call.calls():
            part = replace(whole, call=call)
            yield from part.folded()
            yield part


@dataclass(frozen=True)
class Example:
    seed: int
    sql: str
    trino: Answer
    lakegate: Answer

    def __str__(self) -> str:
        answers = f"  Trino:    {summary(self.trino)[:300]}\n  Lakegate: {summary(self.lakegate)[:300]}"
        return f"  seed {self.seed}: {self.sql}\n{answers}"


class Comparison:
    def __init__(self, lakegate: Server, trino: Reference) -> None:
        self.lakegate, self.trino = lakegate, trino
        self.signatures = trino.signatures()
        self.vocabulary = Vocabulary(self.signatures)
        self.shapes: Counter[str] = Counter()
        self.agreed: Counter[str] = Counter()
        self.compared: set[str] = set()
        """Signatures that were the outermost call, with the same answer on both sides, not an error or all NULL."""
        self.explained: dict[str, list[Example]] = defaultdict(list)
        self.unexplained: dict[str, list[Example]] = defaultdict(list)

    def run(self, seeds: Sequence[int], shape: str | None = None) -> None:
        statements = [statement(self.vocabulary, seed, shape) for seed in seeds]
        answers = [self.lakegate.answer(each.sql) for each in statements]
        likely_to_succeed = defaultdict(list)
        for each, answer in zip(statements, answers, strict=True):
            if isinstance(each, Selection) and "rows" in answer:
                likely_to_succeed[each.shape].append(each)
        for group in likely_to_succeed.values():
            for start in range(0, len(group), COLUMNS_PER_REQUEST):
                self.trino.prefetch(group[start : start + COLUMNS_PER_REQUEST])
        for seed, each, answer in zip(seeds, statements, answers, strict=True):
            self.judge(seed, each, answer)

    def judge(self, seed: int, whole: Selection | Query, got: Answer) -> None:
        self.shapes[whole.shape if isinstance(whole, Selection) else "queries"] += 1
        want = self.trino.answer(whole.sql)
        if not mismatch(whole.sql, want, got):
            self.agreed["errors" if "error" in want else "rows"] += 1
            if any(row[-1] is not None for row in want.get("rows", [])):
                self.compared.add(whole.label)
            return
        smallest = next((part for part in parts(whole) if part != whole and self.differs(part)), whole)
        if smallest != whole:
            want, got = self.trino.answer(smallest.sql), self.lakegate.answer(smallest.sql)
        example = Example(seed, smallest.sql, want, got)
        if reason := self.explanation(smallest, want, got):
            self.explained[reason].append(example)
        else:
            outcome = " / ".join(side.get("error", "rows") for side in (want, got))
            self.unexplained[f"{smallest.label}: {outcome}"].append(example)

    def differs(self, part: Selection) -> bool:
        return bool(mismatch(part.sql, self.trino.answer(part.sql), self.lakegate.answer(part.sql)))

    def explanation(self, smallest: Selection | Query, want: Answer, got: Answer) -> str | None:
        if rule := next((rule for rule in RULES if rule.covers(smallest.sql, want, got)), None):
            return rule.reason
        agreed = [self.trino.answer(part.sql) for part in parts(smallest) if part != smallest]
        errors = {answer["error"] for answer in agreed if "error" in answer}
        if {want.get("error"), got.get("error")} <= errors:
            return EITHER_ERROR
        if want.get("error") in errors and got.get("rows") == [[None]] and [[None]] in (a.get("rows") for a in agreed):
            return SPARED_ARGUMENT
        return FOLDED_VALUES if self.agree_over_real_columns(smallest, got) else None

    def agree_over_real_columns(self, each: Selection | Query, got: Answer) -> bool:
        """Trino copies the rows of VALUES into the expression, as constants, unless a filter stands between them."""
        if not isinstance(each, Selection) or each.shape != "columns":
            return False
        return not mismatch(each.sql, self.trino.answer(f"{each.sql} WHERE i + random() >= 0"), got)

    def report(self) -> Iterator[str]:
        for title, groups in (("Explained", self.explained), ("Unexplained", self.unexplained)):
            yield f"\n{title}: {sum(map(len, groups.values()))} statements of {len(groups)} kinds"
            for kind, examples in sorted(groups.items()):
                yield f"{len(examples)} x {kind}\n{min(examples, key=lambda example: len(example.sql))}"
        texts = {each.text for each in self.signatures}
        varying = {each.text for each in self.signatures if each.name in VARYING} & self.compared
        yield f"\nSignatures compared: {len(texts & self.compared)} of {len(texts)}, {len(varying)} by type alone"
        yield f"Not compared: {'; '.join(sorted(texts - self.compared)) or 'none'}"
        yield f"Statements: {self.shapes.total()} {dict(self.shapes)}"
        yield f"The same rows: {self.agreed['rows']}. The same error: {self.agreed['errors']}"
        yield f"Requests to Trino: {self.trino.requests}"
