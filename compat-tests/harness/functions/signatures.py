"""The rows of SHOW FUNCTIONS, and when one signature stands for another."""

import re
from dataclasses import astuple, dataclass

from harness.cache import REPOSITORY
from harness.client import Client

RECORD = REPOSITORY / "compat-tests/cases/trino-functions.tsv"

# The geospatial and machine-learning groups, by their types and the few names that have none of those.
# The AI functions, like the table functions, belong to a catalog.
_LEFT_OUT = re.compile(
    r"\b(geometry|sphericalgeography|bingtile|kdbtree|classifier|regressor|model)\b"
    r"|^(ai_\w+|great_circle_distance|features|evaluate_classifier_predictions)\("
)
# Trino's own types for text that it compiles. Callers pass a varchar.
_COMPILED_TEXT = {"joniregexp", "re2jregexp", "jsonpath", "codepoints"}
_LENGTHS = re.compile(r"\b(varchar|char|decimal|time|timestamp)\([^()]*\)")
_VARIABLE = re.compile(r"[A-Z]\d*")


@dataclass(frozen=True, order=True)
class Signature:
    name: str
    result: str
    arguments: str
    kind: str

    def __str__(self) -> str:
        return f"{self.name}({self.arguments}) -> {self.result}"

    def covers(self, other: "Signature") -> bool:
        """Whether this signature of Lakegate's takes the arguments of Trino's, and gives the same type."""
        same_function = (self.name, self.kind) == (other.name, other.kind)
        return same_function and _matches(self._types(), other._types(), {})

    def _types(self) -> "_Type":
        return _parse(_LENGTHS.sub(r"\1", f"call({self.arguments},{self.result})"))


@dataclass(frozen=True)
class _Type:
    name: str
    children: tuple["_Type", ...]


def _parse(text: str) -> _Type:
    name, _, inside = text.strip().partition("(")
    parts, depth = [""], 0
    for character in inside[:-1]:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return _Type("varchar" if name in _COMPILED_TEXT else name, tuple(_parse(part) for part in parts if part))


def _matches(general: _Type, special: _Type, variables: dict[str, _Type]) -> bool:
    if _VARIABLE.fullmatch(general.name):
        return variables.setdefault(general.name, special) == special
    if general.name == "any":
        return True
    if (general.name.lower(), len(general.children)) != (special.name, len(special.children)):
        return False
    return all(_matches(*pair, variables) for pair in zip(general.children, special.children, strict=True))


def listed_by(client: Client) -> list[Signature]:
    """Without table functions and the groups that Lakegate leaves out."""
    signatures = {Signature(*row[:4]) for row in client.rows("SHOW FUNCTIONS")}
    return sorted(one for one in signatures if one.kind != "table" and not _LEFT_OUT.search(str(one)))


def record(trino: Client) -> None:
    version = trino.scalar("SELECT version()")
    lines = [f"Trino {version}", *("\t".join(astuple(signature)) for signature in listed_by(trino))]
    RECORD.write_text("\n".join(lines) + "\n")


def recorded() -> tuple[str, list[Signature]]:
    """The server's name and version, and its signatures."""
    server, *lines = RECORD.read_text().splitlines()
    return server, [Signature(*line.split("\t")) for line in lines]
