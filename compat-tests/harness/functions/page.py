"""The manual's page of functions."""

import textwrap
from collections.abc import Iterable

from harness.cache import REPOSITORY
from harness.functions.signatures import Signature, recorded

PATH = REPOSITORY / "docs/functions.md"

_METHOD = """\
The count leaves out table functions and the geospatial, AI and machine-learning groups. A signature counts when one \
of Lakegate's has its name and kind, takes its arguments, and gives the same type. Lengths, precisions and the names \
of type variables are not compared. The [recorded cases](testing.md#recorded-cases) check exact types and values.

`compat-tests/functions write` generates this page from Lakegate's `SHOW FUNCTIONS`, which lists every signature. \
`compat-tests/functions record PORT` records Trino's list anew."""


def missing(ours: list[Signature], trinos: list[Signature]) -> list[Signature]:
    return [wanted for wanted in trinos if not any(signature.covers(wanted) for signature in ours)]


def render(ours: list[Signature]) -> str:
    server, trinos = recorded()
    absent = missing(ours, trinos)
    present = len(trinos) - len(absent)
    sections = [
        "# Functions",
        f"Lakegate has {present} of the {len(trinos)} signatures ({present / len(trinos):.1%}) "
        f"in `SHOW FUNCTIONS` of {server}.",
        _METHOD,
        "## Missing",
        "\n".join(f"- `{signature}`" for signature in absent) or "None.",
    ]
    for kind in ("scalar", "aggregate", "window"):
        sections += [f"## {kind.title()} functions", _names(one.name for one in ours if one.kind == kind)]
    return "\n\n".join(sections) + "\n"


def _names(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(set(names))), width=120)
