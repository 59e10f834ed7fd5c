"""Rules that changed after the newest Trino from which cases can be recorded."""

import decimal
import operator
import random
from decimal import Decimal

import pytest

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}
LEGACY = {
    "deprecated.legacy-arithmetic-decimal-operators": "true",
    "deprecated.legacy-varchar-to-char-coercion": "true",
}


@pytest.fixture(scope="module")
def clients(server, lakegate):
    return {"current": server.client(), "legacy": lakegate(config=LEGACY).client()}


@pytest.mark.parametrize(
    ("left", "symbol", "right", "current", "legacy"),
    [
        ("3,2", "/", "3,2", "9,6", "5,2"),
        ("10,2", "/", "8,4", "23,11", "16,4"),
        ("38,10", "/", "18,4", "38,6", "38,10"),
        ("38,10", "*", "38,10", "38,6", "38,20"),
        ("20,10", "*", "20,10", "38,18", "38,20"),
        ("38,2", "*", "10,0", "38,2", "38,2"),
        ("38,30", "+", "38,0", "38,0", "38,30"),
        ("38,2", "-", "38,2", "38,2", "38,2"),
    ],
)
def test_decimal_result_types(clients, left, symbol, right, current, legacy):
    sql = f"SELECT typeof(CAST(1 AS decimal({left})) {symbol} CAST(1 AS decimal({right})))"
    assert clients["current"].scalar(sql) == f"decimal({current})"
    assert clients["legacy"].scalar(sql) == f"decimal({legacy})"


def random_decimals(rng, largest_scale):
    precision = rng.choice([1, 5, 15, 18, 19, 30, 37, 38, 38])
    scale = rng.randint(0, min(precision, largest_scale))
    digits = [10**precision - 1, 0, *(rng.randrange(10 ** rng.randint(1, precision)) for _ in range(18))]
    rng.shuffle(digits)
    return f"decimal({precision},{scale})", [Decimal(f"{rng.choice('+-')}{number}e-{scale}") for number in digits]


def exact(symbol, left, right, precision, scale):
    if symbol in "/%" and right == 0:
        return None
    with decimal.localcontext(prec=200, rounding=decimal.ROUND_HALF_UP):
        result = OPERATORS[symbol](left, right).quantize(Decimal(1).scaleb(-scale))
        return result if abs(result) < 10 ** (precision - scale) else None


@pytest.mark.parametrize("rules", ["current", "legacy"])
def test_decimal_arithmetic_is_exact_then_rounded(clients, rules):
    rng = random.Random(1)
    # The legacy rules refuse a product whose scale is over 38.
    largest_scale = 19 if rules == "legacy" else 38
    for _ in range(60):
        (left_type, lefts), (right_type, rights) = (random_decimals(rng, largest_scale) for _ in range(2))
        values = ", ".join(f"('{left:f}', '{right:f}')" for left, right in zip(lefts, rights, strict=True))
        result = clients[rules].query(
            f"SELECT a, b, {', '.join(f'TRY(a {symbol} b)' for symbol in OPERATORS)} FROM "
            f"(SELECT CAST(a AS {left_type}) a, CAST(b AS {right_type}) b FROM (VALUES {values}) t(a, b))"
        )
        assert len(result.rows) == len(lefts)
        for left, right, *answers in result.rows:
            for symbol, answer, (_, type_name) in zip(OPERATORS, answers, result.columns[2:], strict=True):
                precision, scale = map(int, type_name.removeprefix("decimal(").removesuffix(")").split(","))
                assert answer == exact(symbol, left, right, precision, scale), (left, symbol, right)


def test_a_null_that_decides_an_order_makes_it_unknown(clients):
    sql = "SELECT (1, x) < (1, 2), (1, x) < (2, 5), [1, x] >= [1], [x] <= [x] FROM (VALUES NULL, 1) t(x)"
    assert set(clients["current"].rows(sql)) == {(None, True, True, None), (True, True, True, True)}


@pytest.mark.parametrize(
    ("cast", "error"),
    [
        ("1000.0 AS tinyint", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("1000 AS decimal(3,1)", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("REAL '1e19' AS bigint", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("infinity() AS decimal(3,1)", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("nan() AS bigint", "INVALID_CAST_ARGUMENT"),
        ("true AS varchar(3)", "INVALID_CAST_ARGUMENT"),
    ],
)
def test_cast_errors(clients, cast, error):
    clients["current"].error(f"SELECT CAST({cast})", error)


def test_char_casts(clients):
    sql = (
        "SELECT CAST(c AS varchar), CAST(c AS varchar(1)), CAST(c AS integer) FROM (VALUES CAST('12' AS char(4))) t(c)"
    )
    assert clients["current"].rows(sql) == [("12", "1", 12)]
    assert clients["legacy"].rows(sql) == [("12  ", "1", 12)]
