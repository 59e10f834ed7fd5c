"""Array functions that no recorded case can cover: those newer than the recorded Trinos, and large inputs."""

import pytest

ARRAYS = "(VALUES (1, ARRAY[1, 5, 0]), (2, ARRAY[NULL, 7]), (3, ARRAY[]), (4, NULL), (5, ARRAY[2, NULL])) t(id, a)"


@pytest.fixture(scope="module")
def sql(server):
    return server.client()


def test_first_and_last(sql):
    rows = sql.rows(f"SELECT array_first(a), array_last(a) FROM {ARRAYS} ORDER BY id")
    assert rows == [(1, 0), (None, 7), (None, None), (None, None), (2, None)]


def test_first_match_stops_before_a_failing_element(sql):
    rows = sql.rows(f"SELECT array_first(a, x -> 10 / x < 3) FROM {ARRAYS} ORDER BY id")
    assert rows == [(5,), (7,), (None,), (None,), (None,)]
    sql.error(f"SELECT array_first(a, x -> 10 / x > 10) FROM {ARRAYS}", "DIVISION_BY_ZERO")


def test_a_null_inside_an_element_sorts_last_and_is_never_the_extreme(sql):
    arrays = "ARRAY[ARRAY[1, NULL], ARRAY[1, 3], ARRAY[1, 2]]"
    rows = sql.rows(f"SELECT array_sort({arrays}), array_min({arrays}), array_max({arrays})")
    assert rows == [([[1, 2], [1, 3], [1, None]], [1, 2], [1, 3])]


def test_limits_of_repeat(sql):
    assert sql.scalar("SELECT cardinality(repeat('a', 100000))") == 100_000
    sql.error("SELECT repeat('a', 100001)", "INVALID_FUNCTION_ARGUMENT")
    sql.error("SELECT repeat(rpad('a', 100, 'b'), 100000)", "INVALID_FUNCTION_ARGUMENT", containing="bytes")


def test_reduce_with_a_text_state_that_both_branches_keep(sql):
    step = "IF((x + n) % 50 <> 0, s, s || ('a text with the number ' || CAST(x AS varchar)))"
    reduced = f"reduce(sequence(1, 300 + n), CAST(ARRAY[] AS array(varchar)), (s, x) -> {step}, s -> s)"
    rows = sql.rows(f"SELECT n, {reduced} FROM UNNEST(sequence(1, 50)) t(n) ORDER BY n")
    texts = {n: [f"a text with the number {x}" for x in range(1, 301 + n) if (x + n) % 50 == 0] for n in range(1, 51)}
    assert rows == list(texts.items())
