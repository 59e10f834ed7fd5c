"""Values and types, as they are on the wire."""

import pytest
from exact_requests import Wire


@pytest.fixture
def wire(server):
    return Wire(server)


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("1e0", "1.0"),
        ("-0e0", "-0.0"),
        ("1e300", "1e300"),
        ("REAL '16777216'", "16777216.0"),
        ("REAL '0.1'", "0.1"),
        ("ARRAY[nan(), infinity(), -infinity()]", '["NaN","Infinity","-Infinity"]'),
        ("9223372036854775807", "9223372036854775807"),
        ("CAST(0.00000001 AS decimal(38, 10))", '"0.0000000100"'),
        ("CAST('é' AS char(3))", '"é  "'),
        ("'\"\\' || chr(10) || chr(1)", r'"\"\\\n\u0001"'),
        ("X'00ff'", '"AP8="'),
        ("JSON '{\"a\": 1}'", r'"{\"a\":1}"'),
        ("ROW(1, ARRAY[ROW('a', NULL), NULL])", '[1,[["a",null],null]]'),
        ("MAP(ARRAY[1e10, 0.5e0], ARRAY[ARRAY[1], NULL])", '{"1.0E10":[1],"0.5":null}'),
        ("MAP(ARRAY[ARRAY['a', '\"']], ARRAY[true])", r'{"[a, \"]":true}'),
        ("MAP(ARRAY[X'01'], ARRAY[DATE '2020-01-01'])", '{"AQ==":"2020-01-01"}'),
        ("TIMESTAMP '2020-01-01 00:00:00.123456 Europe/Paris'", '"2020-01-01 00:00:00.123456 Europe/Paris"'),
        ("TIMESTAMP '2020-01-01 00:00:00 +00:00'", '"2020-01-01 00:00:00 UTC"'),
        ("TIME '01:02:03+05:30'", '"01:02:03+05:30"'),
        ("INTERVAL '-3' DAY", '"-3 00:00:00.000"'),
        ("INTERVAL '1-2' YEAR TO MONTH", '"1-2"'),
    ],
)
def test_value_on_the_wire(wire, expression, text):
    page = wire.last(f"SELECT {expression}").content.decode()
    assert page.rpartition('"data":')[2] == f"[[{text}]]}}"


def test_nested_values_across_pages(wire):
    rows = wire.rows("SELECT orderkey, comment, ROW(ARRAY[orderkey, NULL], ARRAY[ROW(comment)]) FROM tpch.tiny.orders")
    assert len(rows) == 15000
    assert all(nested == [[key, None], [[comment]]] for key, comment, nested in rows)


@pytest.mark.parametrize("code", [0, 31, 34, 92])
def test_a_rare_escape_among_many_rows_in_order(wire, code):
    text = f"CASE WHEN n % 7 > 0 THEN rpad('é', 1 + n % 40, if(n % 9001 = 30, chr({code}), 'x')) END"
    rows = wire.rows(f"SELECT n, {text} FROM TABLE(sequence(0, 59999)) AS t(n) ORDER BY n")
    filler = {n: chr(code) for n in range(30, 60000, 9001)}
    assert rows == [[n, "é" + filler.get(n, "x") * (n % 40) if n % 7 else None] for n in range(60000)]


def signature(raw_type, *arguments):
    return {"rawType": raw_type, "arguments": [{"kind": kind, "value": value} for kind, value in arguments]}


def test_type_signatures(wire):
    sql = 'SELECT NULL, CAST(NULL AS row("b c" decimal(5,3), "from" map(varchar, interval day to second))), ROW(1)'
    unknown, named, anonymous = wire.last(sql).json()["columns"]
    decimal = signature("decimal", ("LONG", 5), ("LONG", 3))
    varchar = signature("varchar", ("LONG", 2147483647))
    mapping = signature("map", ("TYPE", varchar), ("TYPE", signature("interval day to second")))
    assert (unknown["type"], unknown["typeSignature"]) == ("unknown", signature("unknown"))
    assert named["type"] == 'row("b c" decimal(5, 3), "from" map(varchar, INTERVAL DAY TO SECOND))'
    assert named["typeSignature"] == signature(
        "row",
        ("NAMED_TYPE", {"fieldName": {"name": "b c"}, "typeSignature": decimal}),
        ("NAMED_TYPE", {"fieldName": {"name": "from"}, "typeSignature": mapping}),
    )
    assert anonymous["typeSignature"] == signature("row", ("NAMED_TYPE", {"typeSignature": signature("integer")}))


@pytest.mark.parametrize(
    ("literal", "name", "value"),
    [
        ("TIME '23:59:59.9999'", "time", "00:00:00.000"),
        ("TIME '01:02:03+05:30'", "time with time zone", "01:02:03.000+05:30"),
        ("TIMESTAMP '2020-01-01 00:00:00.123567'", "timestamp", "2020-01-01 00:00:00.124"),
        ("TIMESTAMP '1969-12-31 23:59:59.999500000'", "timestamp", "1970-01-01 00:00:00.000"),
        ("TIMESTAMP '2020-01-01 00:00:00 UTC'", "timestamp with time zone", "2020-01-01 00:00:00.000 UTC"),
    ],
)
def test_client_without_parametric_datetime(wire, literal, name, value):
    page = wire.last(f"SELECT {literal}, ARRAY[{literal}]", client_capabilities=None).json()
    assert [column["type"] for column in page["columns"]] == [name, f"array({name})"]
    assert page["columns"][0]["typeSignature"] == signature(name)
    assert page["data"] == [[value, [value]]]
