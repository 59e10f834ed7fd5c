"""Generates well-typed expression trees from signatures."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.differential.arguments import OF_PARAMETER, OF_TYPE
from harness.differential.operators import operators
from harness.differential.signatures import CONTAINERS, Signature, Type
from harness.differential.values import EXACT_TYPES, Domain, quoted, text_of

ROWS = 6
VARYING = {"rand", "random", "now", "uuid", "shuffle", "current_date"}
"""Functions whose value differs from run to run."""
VARIADIC = {"concat", "concat_ws", "greatest", "least", "map_concat"}
UNORDERED = {"array_union", "array_intersect", "array_except"}
"""The order of their elements is not defined, so they are never an argument."""
FAMILIES = [*EXACT_TYPES, *["bigint", "varchar", "double", "decimal"] * 3]


@dataclass(frozen=True)
class Leaf:
    values: tuple[str, ...]
    """One for each row."""
    inline: bool
    """Stays a constant, with its first value, when the other leaves are columns."""


@dataclass(frozen=True)
class Call:
    template: str
    arguments: tuple["Call | Leaf", ...] = ()
    signature: Signature | None = None
    """None for a lambda or its parameter."""

    def calls(self) -> Iterator["Call"]:
        """The calls that can stand alone, each after its arguments."""
        if self.signature:
            for argument in self.arguments:
                if isinstance(argument, Call):
                    yield from argument.calls()
            yield self


Scope = Sequence[tuple[str, Type]]
"""The parameters of the enclosing lambdas."""


def has_values(type_: Type) -> bool:
    return type_.is_variable or type_.name in (CONTAINERS if type_.parts else (*EXACT_TYPES, *OF_TYPE))


class Vocabulary:
    """The functions and operators to draw on."""

    def __init__(self, functions: Sequence[Signature]) -> None:
        usable = [f for f in functions if all(has_values(t) for p in (*f.parameters, f.result) for t in p.walk())]
        self.functions = {kind: [f for f in usable if f.kind == kind] for kind in ("scalar", "aggregate", "window")}
        self.operators = operators()
        self.generic = [
            each
            for each in [*self.functions["scalar"], *self.operators]
            if any(type_.is_variable for parameter in each.parameters for type_ in parameter.walk())
        ]
        self._producers: dict[Type, list[Signature]] = {}

    def producers(self, wanted: Type) -> list[Signature]:
        if wanted not in self._producers:
            candidates = [*self.functions["scalar"], *self.operators]
            self._producers[wanted] = [
                each for each in candidates if each.name not in VARYING | UNORDERED and each.result.match(wanted, {})
            ]
        return self._producers[wanted]


class ExpressionGenerator:
    def __init__(self, vocabulary: Vocabulary, chance: random.Random) -> None:
        self.vocabulary, self.chance = vocabulary, chance

    def any_type(self, depth: int = 1) -> Type:
        if depth == 0 or self.chance.random() < 0.8:
            return Type(self.chance.choice(FAMILIES))
        first, second = self.any_type(depth - 1), self.any_type(depth - 1)
        return self.chance.choice([Type("array", (first,)), Type("row", (first, second)), Type("map", (first, second))])

    def call(self, signature: Signature, depth: int, wanted: Type | None = None, scope: Scope = ()) -> Call:
        bound: dict[str, Type] = {}
        if wanted:
            signature.result.match(wanted, bound)
        parameters = list(signature.parameters)
        if signature.name in VARIADIC and len(set(parameters)) == 1 and parameters[0].name != "char":
            parameters += parameters[-1:] * self.chance.randint(1, 2)
        for type_ in (type_ for parameter in parameters for type_ in parameter.walk()):
            if type_.is_variable and type_.name not in bound:
                bound[type_.name] = self.any_type()
        arguments: list[Call | Leaf] = []
        for position, parameter in enumerate(parameters):
            if choices := OF_PARAMETER.get((signature.name, position, parameter.name)):
                arguments.append(self.one_of(choices, constant=signature.kind != "scalar"))
            else:
                arguments.append(self.expression(parameter.bind(bound), depth - 1, scope))
        if len(arguments) > 1 and parameters[0] == parameters[1] and self.chance.random() < 0.1:
            arguments[1] = arguments[0]
        listed = ", ".join("{}" for _ in arguments)
        template = signature.name if signature.kind == "operator" else f"{signature.name}({listed})"
        return Call(SPELLINGS.get(signature.name, template), tuple(arguments), signature)

    def expression(self, type_: Type, depth: int, scope: Scope) -> Call | Leaf:
        if type_.name == "function":
            return self.lambda_(type_, depth, scope)
        if choices := OF_TYPE.get(f"qdigest {type_.parts[0].name}" if type_.name == "qdigest" else type_.name):
            return self.one_of(choices)
        if type_.name == "qdigest":
            return self.one_of(OF_TYPE["qdigest bigint"])
        if type_.name.startswith("text of"):
            return self.text_to_cast(type_.name.removeprefix("text of "))
        names = [name for name, declared in scope if declared == type_]
        if names and self.chance.random() < 0.7:
            return Call(self.chance.choice(names))
        if depth > 0 and self.chance.random() < 0.6:
            return self.call(self.chance.choice(self.vocabulary.producers(type_)), depth, type_, scope)
        domain = Domain(type_, self.chance)
        return Leaf(tuple(domain.value() for _ in range(ROWS)), inline=self.chance.random() < 0.2)

    def lambda_(self, type_: Type, depth: int, scope: Scope) -> Call:
        own = [(f"p{len(scope) + index}", part) for index, part in enumerate(type_.parts[:-1])]
        result = type_.parts[-1]
        readers = [each for each in self.vocabulary.producers(result) if own[-1][1] in each.parameters]
        if readers and self.chance.random() < 0.7:
            body: Call | Leaf = self.call(self.chance.choice(readers), 1, result, [*scope, *own])
        else:
            body = self.expression(result, max(depth, 1), [*scope, *own])
        return Call(f"({', '.join(name for name, _ in own)}) -> {{}}", (body,))

    def one_of(self, choices: Sequence[str], constant: bool = False) -> Leaf:
        # A keyword, a subquery, or a literal whose length is part of the signature, cannot be a column.
        constant = constant or not choices[0][0].islower()
        return Leaf(tuple(self.chance.choices(choices, k=ROWS)), inline=constant or self.chance.random() < 0.6)

    def text_to_cast(self, family: str) -> Leaf:
        def text() -> str:
            source = family if self.chance.random() < 0.85 else self.chance.choice(FAMILIES)
            return f"varchar {quoted(text_of(source, self.chance.choice(EXACT_TYPES[source]), self.chance))}"

        return Leaf(tuple(text() for _ in range(ROWS)), inline=False)


SPELLINGS = {
    "current_date": "current_date",
    "listagg": "listagg({0}, ',') WITHIN GROUP (ORDER BY i)",
}
"""Functions that the grammar does not let a query call as they are listed."""
