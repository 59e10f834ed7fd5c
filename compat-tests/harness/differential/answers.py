"""Decides whether two answers have the same column names, type strings and JSON values, or the same error name.

Shrinking a statement compares answers that are already in hand, many times over, so this does not run `lakegate check`.
"""

import base64
import json
import math
import struct

from harness.wire import Json

TOLERANCE = {"double": 1e-9, "real": 1e-5}


def normal(value: Json, type_: str) -> Json:
    """Maps spellings of one value to one form: a real may arrive with float or double digits."""
    if type_ == "real" and isinstance(value, int | float) and abs(value) < 3.41e38:
        return struct.unpack("f", struct.pack("f", value))[0]
    if type_ == "varbinary" and isinstance(value, str):
        return base64.b64decode(value).hex()
    return value


def same(got: Json, want: Json, tolerance: float) -> bool:
    if isinstance(want, float):
        number = isinstance(got, int | float) and not isinstance(got, bool)
        return number and math.isclose(got, want, rel_tol=tolerance, abs_tol=0.0)
    if isinstance(want, list):
        return (
            isinstance(got, list)
            and len(got) == len(want)
            and all(same(g, w, tolerance) for g, w in zip(got, want, strict=True))
        )
    if isinstance(want, dict):
        return (
            isinstance(got, dict) and got.keys() == want.keys() and all(same(got[k], want[k], tolerance) for k in want)
        )
    return type(got) is type(want) and got == want


def sort_key(row: list[Json], types: list[str]) -> str:
    rounded = [
        f"{v:.5e}" if t in TOLERANCE and isinstance(v, int | float) else v for v, t in zip(row, types, strict=True)
    ]
    return json.dumps(rounded, sort_keys=True)


def difference(case: dict[str, Json], got: dict[str, Json]) -> tuple[str, str] | None:
    """The kind of mismatch and a description of it, or None when the answer matches the record."""
    if "broken" in got:
        return "broken", got["broken"]
    if "error" in case:
        if "error" not in got:
            return "wrong", f"want error {case['error']}, got {got['rows'][:3]}"
        return None if got["error"] == case["error"] else ("error-name", f"want {case['error']}, got {got}")
    if "error" in got:
        return "refused", f"{got['error']}: {got['message']}"
    types = [type_ for _, type_ in case["columns"]]
    if any(len(row) != len(types) for row in got["rows"]) or len(got["rows"]) != len(case["rows"]):
        wanted = f"{len(case['rows'])} rows of {case['columns']}"
        return "wrong", f"want {wanted}, got {len(got['rows'])} of {got['columns']}"
    sides = [[[normal(v, t) for v, t in zip(row, types, strict=True)] for row in side["rows"]] for side in (got, case)]
    if not case["ordered"]:
        sides = [sorted(rows, key=lambda row: sort_key(row, types)) for rows in sides]
    tolerances = [TOLERANCE["real" if "real" in type_ else "double"] for type_ in types]
    for got_row, want_row in zip(*sides, strict=True):
        if not all(same(*cell) for cell in zip(got_row, want_row, tolerances, strict=True)):
            return "wrong", f"want {want_row}, got {got_row}"
    if got["columns"] != case["columns"]:
        return "columns", f"want {case['columns']}, got {got['columns']}"
    return None
