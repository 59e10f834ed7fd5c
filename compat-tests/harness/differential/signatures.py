"""Function signatures as `SHOW FUNCTIONS` lists them, and operators in the same form.

A type here is a family: `decimal(p,s)` is just `decimal`. The servers work out lengths and precisions.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.wire import Json

CONTAINERS = ("array", "map", "row", "function", "qdigest")
OTHER_GROUPS = re.compile(
    r"geometry|geography|bingtile|kdbtree|classifier|regressor|^(ai_\w+|features|great_circle_distance)\(", re.I
)
"""The geospatial, AI and machine-learning functions."""


@dataclass(frozen=True)
class Type:
    name: str
    parts: tuple["Type", ...] = ()

    @property
    def is_variable(self) -> bool:
        return re.fullmatch(r"[a-z]\d?", self.name) is not None

    def walk(self) -> Iterator["Type"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def match(self, wanted: "Type", bound: dict[str, "Type"]) -> bool:
        """Whether this can be `wanted`. Adds the variables that it takes to `bound`."""
        if self.is_variable:
            return bound.setdefault(self.name, wanted) == wanted
        return (self.name, len(self.parts)) == (wanted.name, len(wanted.parts)) and all(
            part.match(other, bound) for part, other in zip(self.parts, wanted.parts, strict=True)
        )

    def bind(self, bound: dict[str, "Type"]) -> "Type":
        return bound.get(self.name) or Type(self.name, tuple(part.bind(bound) for part in self.parts))


def parse_types(text: str) -> tuple[Type, ...]:
    levels: list[list[Type]] = [[]]
    for token in re.findall(
        r"\w[\w ]*\(?|\)", re.sub(r"\b(varchar|char|decimal|time|timestamp)\([^)]*\)", r"\1", text)
    ):
        if token == ")":
            parts = tuple(levels.pop())
            levels[-1][-1] = Type(levels[-1][-1].name, parts)
        else:
            levels[-1].append(Type(token.rstrip("( ").lower()))
            if token.endswith("("):
                levels.append([])
    return tuple(levels[0])


@dataclass(frozen=True)
class Signature:
    name: str
    """A function's name, or an operator's text with `{}` for each operand."""
    parameters: tuple[Type, ...]
    result: Type
    kind: str
    text: str


def signature(name: str, parameters: str, result: str, kind: str) -> Signature:
    text = f"{name} over ({parameters})" if kind == "operator" else f"{name}({parameters})"
    return Signature(name, parse_types(parameters), parse_types(result)[0], kind, text)


def listed(rows: list[Json]) -> list[Signature]:
    """The distinct scalar, aggregate and window signatures among the rows of `SHOW FUNCTIONS`."""
    kept = {
        signature(name, parameters, result, kind)
        for name, result, parameters, kind, *_ in rows
        if kind != "table" and not OTHER_GROUPS.search(f"{name}({parameters}){result}")
    }
    return sorted(kept, key=lambda each: (each.text, str(each.result)))
