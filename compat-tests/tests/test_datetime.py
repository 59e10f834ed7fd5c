"""Date and time behaviour that cannot be recorded, as the reference lacks the function or fails internally."""

from datetime import date, datetime, time

import pytest


@pytest.fixture(scope="module")
def sql(server):
    return server.client()


def test_teradata_patterns(sql):
    assert sql.rows(
        "SELECT to_char(TIMESTAMP '1988-04-08 14:15:16.9999 +02:00', 'yyyy/mm/dd yy;hh24:hh:mi:ss'),"
        " to_date('88.4.8', 'yy.mm.dd'), to_timestamp('1988/04/08 2:3:4', 'yyyy/mm/dd hh24:mi:ss')"
    ) == [("1988/04/08 88;14:02:15:16", date(2088, 4, 8), datetime.fromisoformat("1988-04-08 02:03:04"))]
    sql.error("SELECT to_date('1988', 'YYYY')", "INVALID_FUNCTION_ARGUMENT", containing="[Y]")


def test_time_of_a_timestamp_before_1970(sql):
    assert sql.scalar("SELECT CAST(TIMESTAMP '1960-01-01 10:00:00.5' AS time(1))") == time(10, 0, 0, 500_000)


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("DATE '5881580-07-11' + INTERVAL '1' DAY", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("DATE '-5877641-06-23' - INTERVAL '1' MONTH", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("CAST(DATE '5881580-07-11' AS timestamp)", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("TIMESTAMP '294247-01-01' + INTERVAL '30' DAY", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("TIMESTAMP '2020-01-01 Europe/Berlin' + INTERVAL '1' DAY * 100000000000", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("INTERVAL '1' DAY * 1e12", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("INTERVAL '1' YEAR * 1000000000", "NUMERIC_VALUE_OUT_OF_RANGE"),
        ("date_add('day', 3000000000, DATE '2020-01-01')", "INVALID_FUNCTION_ARGUMENT"),
        ("date_add('year', -9223372036854775808, TIMESTAMP '2020-01-01 Asia/Tokyo')", "INVALID_FUNCTION_ARGUMENT"),
        ("date_trunc('year', DATE '-5877641-06-23')", "INVALID_FUNCTION_ARGUMENT"),
        ("from_iso8601_date('20200301')", "INVALID_FUNCTION_ARGUMENT"),
        ("parse_datetime('292278993-12-31 -14', 'yyyy-MM-dd Z')", "INVALID_FUNCTION_ARGUMENT"),
        (
            "sequence(TIMESTAMP '2020-01-01', TIMESTAMP '2020-01-01 00:01', INTERVAL '0.7' SECOND)",
            "INVALID_FUNCTION_ARGUMENT",
        ),
        ("CAST('999999999-01-01' AS timestamp)", "INVALID_CAST_ARGUMENT"),
        ("CAST(TIMESTAMP '2020-01-01 10:00:00' AS varchar(10))", "INVALID_CAST_ARGUMENT"),
        ("format_datetime(TIMESTAMP '2020-01-01 Africa/Casablanca', 'zzzz')", "NOT_SUPPORTED"),
        ("format_datetime(TIMESTAMP '2040-07-01 America/Vancouver', 'z')", "NOT_SUPPORTED"),
    ],
)
def test_refusals(sql, expression, error):
    sql.error(f"SELECT {expression}", error)


def test_words_only_in_english(server):
    german = server.client(http_headers={"X-Trino-Language": "de-DE"})
    assert german.scalar("SELECT date_format(DATE '2020-03-01', '%d.%m.%Y')") == "01.03.2020"
    german.error("SELECT date_format(DATE '2020-03-01', '%M')", "NOT_SUPPORTED", containing="de-DE")
