"""The `number` type, which is newer than the newest Trino from which cases can be recorded."""

import decimal
import random
from decimal import Decimal

import pytest
from exact_requests import Wire

from harness.java_clients import cli_table, jdbc_table

EXACT = decimal.Context(prec=2000, rounding=decimal.ROUND_HALF_UP)
KEPT = decimal.Context(prec=200, rounding=decimal.ROUND_HALF_UP)
WITH_NAN = "(VALUES NUMBER 'NaN', NUMBER '1.0', 1, NUMBER 'NaN', NUMBER '-Infinity', NULL)"


@pytest.fixture(scope="module")
def sql(server):
    return server.client(legacy_primitive_types=True)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("NUMBER ' -001.500 '", "-1.5"),
        ("NUMBER '100'", "1E+2"),
        ("ARRAY[NUMBER '0.000001', 0.0000001, -0.0]", ["0.000001", "1E-7", "0"]),
        ("NUMBER 'Infinity'", "+Infinity"),
        (f"NUMBER '{'9' * 201}'", "1E+201"),
        ("typeof(NUMBER '1' + 1.5 * 2)", "number"),
        ("NUMBER '2' / 3", "0.666667"),
        ("NUMBER '-7.5' % 2", "-1.5"),
        ("ARRAY[NUMBER '-Infinity' / 0, 1 / NUMBER 'Infinity', 0 * NUMBER 'Infinity']", ["-Infinity", "0", "NaN"]),
        ("transform(ARRAY[NUMBER '-2.5'], x -> ARRAY[ceil(x), floor(x), round(x)])", [["-2", "-3", "-3"]]),
        ("transform(ARRAY[NUMBER '-2.5'], x -> ARRAY[truncate(x), abs(x), sign(x)])", [["-2", "2.5", "-1"]]),
        (
            "transform(ARRAY[2147483647, 1, -2, -2147483648], n -> round(NUMBER '155.55', n))",
            ["155.55", "155.6", "2E+2", "0"],
        ),
        ("ARRAY[is_nan(NUMBER 'NaN'), is_finite(NUMBER 'NaN'), is_infinite(NUMBER '1e999')]", [True, False, False]),
        ("ARRAY[CAST(0.1e0 AS number), CAST(REAL '0.1' AS number), CAST(true AS number)]", ["0.1", "0.1", "1"]),
        ("CAST(CAST('1.5' AS char(5)) AS number)", "1.5"),
        ("CAST(NUMBER '-2.5' AS tinyint)", -3),
        ("CAST(NUMBER '1.005' AS decimal(4, 2))", "1.01"),
        ("CAST(NUMBER '1e400' AS double)", "Infinity"),
        ("CAST(ARRAY[NUMBER '100', NUMBER 'NaN'] AS json)", '[1E+2,"NaN"]'),
        (
            """CAST(JSON '[0.12345678901234567890123, "2", true]' AS array(number))""",
            ["0.12345678901234567890123", "2", "1"],
        ),
        ("format('%s', NUMBER '1.50')", "1.5"),
        ("transform(ARRAY[NUMBER 'NaN'], x -> ARRAY[x = x, x <> x, x > 1, NOT x <= 1])", [[False, True, False, True]]),
        ("NUMBER 'NaN' IS NOT DISTINCT FROM NUMBER 'NaN'", True),
        ("ARRAY[NUMBER 'NaN'] = ARRAY[NUMBER 'NaN']", False),
        ("transform(ARRAY[NUMBER 'NaN', 5.0], x -> x IN (1, 2, 3, 4, 5, NUMBER 'NaN'))", [False, True]),
    ],
)
def test_values(sql, expression, value):
    assert sql.scalar(f"SELECT {expression}") == value


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("NUMBER 'nan'", "INVALID_LITERAL"),
        ("CAST('1e-16384' AS number)", "INVALID_CAST_ARGUMENT"),
        ("NUMBER '1' / 0", "DIVISION_BY_ZERO"),
        ("mod(NUMBER '1', 0)", "DIVISION_BY_ZERO"),
        ("NUMBER '1e16384' * 10", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("NUMBER '1' + 1e0", "TYPE_MISMATCH"),
        ("CAST(NUMBER 'NaN' AS bigint)", "INVALID_CAST_ARGUMENT"),
        ("CAST(NUMBER 'Infinity' AS decimal(5))", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("CAST(NUMBER '127.5' AS tinyint)", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("CAST(NUMBER '100' AS varchar(3))", "INVALID_CAST_ARGUMENT"),
        ("CAST(NUMBER '1' AS boolean)", "TYPE_MISMATCH"),
    ],
)
def test_errors(sql, expression, error):
    sql.error(f"SELECT {expression}", error)


def random_numbers(count):
    rng = random.Random(483)
    lengths = [rng.choice([1, 2, 3, 4, 17, 40, 200]) for _ in range(count)]
    texts = [f"{rng.choice('+-')}1{''.join(rng.choices('00159', k=n - 1))}e{rng.randint(-3, 3) - n}" for n in lengths]
    return [Decimal(text).normalize(KEPT) for text in texts]


def table(numbers):
    return f"(VALUES {', '.join(f'NUMBER {str(number)!r}' for number in numbers)})"


def quotient(left, right):
    scale = max(6, len(right.as_tuple().digits) + 1 - left.as_tuple().exponent)
    return EXACT.quantize(EXACT.divide(left, right), Decimal(f"1e{-scale}"))


def test_arithmetic_is_exact_to_200_digits(sql):
    numbers = table(random_numbers(30))
    rows = sql.rows(f"SELECT a, b, a + b, a - b, a * b, a / b, a % b, a < b FROM {numbers} s(a), {numbers} t(b)")
    assert len(rows) == 900
    for *texts, is_less in rows:
        left, right, *results = map(Decimal, texts)
        operators = (EXACT.add, EXACT.subtract, EXACT.multiply, quotient, EXACT.remainder)
        assert results == [KEPT.plus(operate(left, right)) for operate in operators]
        assert is_less == (left < right)


def test_sorts_and_groups_by_value(sql):
    numbers = [*random_numbers(400), Decimal(0), Decimal("Infinity"), Decimal("-Infinity")]
    *rows, last = sql.rows(f"SELECT x, count(*) FROM {table([*numbers, 'NaN'])} t(x) GROUP BY x ORDER BY x")
    assert [(Decimal(text), count) for text, count in rows] == [(x, numbers.count(x)) for x in sorted(set(numbers))]
    assert last == ("NaN", 1)


def test_nan_groups_but_does_not_join(sql):
    assert sql.rows(f"SELECT count(DISTINCT x), min(x), max(x) FROM {WITH_NAN} t(x)") == [(3, "-Infinity", "NaN")]
    assert sql.scalar(f"SELECT count(*) FROM {WITH_NAN} s(x) JOIN {WITH_NAN} t(y) ON x = y") == 5
    assert sql.scalar(f"SELECT count(*) FROM {WITH_NAN} s(x) WHERE x IN (SELECT y FROM {WITH_NAN} t(y))") == 3
    assert sql.scalar(f"SELECT sum((SELECT count(*) FROM {WITH_NAN} t(y) WHERE y = x)) FROM {WITH_NAN} s(x)") == 5


def test_sum_and_average(sql):
    rows = "(SELECT n, CAST(n AS number) / 4 AS x FROM UNNEST(sequence(1, 10000)) t(n))"
    totals = f"SELECT sum(x), avg(x), avg(x) FILTER (WHERE n < 0) FROM {rows} GROUP BY n % 2 ORDER BY 1"
    assert sql.rows(totals) == [("6.25E+6", "1.25E+3", None), ("6.25125E+6", "1250.25", None)]
    running = f"SELECT sum(x) OVER (ORDER BY n) FROM {rows} WHERE n <= 3 ORDER BY n"
    assert sql.rows(running) == [("0.25",), ("0.75",), ("1.5",)]


@pytest.mark.parametrize(("capability", "name"), [("NUMBER", "number"), (None, "varchar")])
def test_is_varchar_to_a_client_without_the_capability(server, capability, name):
    wire = Wire(server)
    page = wire.last("SELECT NUMBER '1.5', ARRAY[NUMBER 'NaN']", client_capabilities=capability).json()
    assert [column["type"] for column in page["columns"]] == [name, f"array({name})"]
    assert page["columns"][0]["typeSignature"]["rawType"] == name
    assert page["data"] == [["1.5", ["NaN"]]]
    [row] = wire.rows("DESCRIBE OUTPUT q", client_capabilities=capability, prepared_statement="q=SELECT+NUMBER+'1'")
    assert row[4] == name


def test_real_clients(server):
    query = "SELECT NUMBER '1.50', NUMBER '100', NUMBER '-Infinity'"
    assert server.client().rows(query) == [(Decimal("1.5"), Decimal(100), Decimal("-Infinity"))]
    assert jdbc_table(server.port, query)[1] == cli_table(server.port, query)[1] == ["1.5", "1E+2", "-Infinity"]
