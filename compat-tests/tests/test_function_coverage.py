"""Lakegate's SHOW FUNCTIONS against a recorded list of Trino's."""

import pytest

from harness.functions import page
from harness.functions.signatures import Signature, listed_by, recorded


@pytest.fixture(scope="module")
def ours(server):
    return listed_by(server.client())


def test_at_least_98_percent_of_trinos_signatures_exist(ours):
    _, trinos = recorded()
    missing = page.missing(ours, trinos)
    assert len(trinos) > 600
    assert len(missing) <= 0.02 * len(trinos), "\n".join(map(str, missing))


def test_the_page_is_up_to_date(ours):
    assert page.PATH.read_text() == page.render(ours), "run `compat-tests/functions write`"


@pytest.mark.parametrize(
    ("ours", "trinos", "covers"),
    [
        (("T", "array(T)"), ("e", "array(e)"), True),
        (("T", "T, T"), ("bigint", "bigint, bigint"), True),
        (("boolean", "varchar(y)"), ("boolean", "joniregexp"), True),
        (("T", "T, T"), ("bigint", "bigint, double"), False),
        (("K", "map(K,V)"), ("v", "map(k,v)"), False),
        (("bigint", "bigint"), ("bigint", "t"), False),
        (("bigint", "bigint"), ("bigint", "bigint, bigint"), False),
        (("double", "real"), ("real", "real"), False),
        (("date", "timestamp(p)"), ("date", "timestamp(p) with time zone"), False),
    ],
)
def test_when_a_signature_counts(ours, trinos, covers):
    assert Signature("f", *ours, "scalar").covers(Signature("f", *trinos, "scalar")) == covers


def test_teradata_string_functions(server):
    # The reference Trino runs without their plugin, so they are neither in its list nor in recorded cases.
    query = "SELECT index('héllo', 'l'), index('a', 'b'), char2hexint('Oé😀')"
    assert server.client().rows(query) == [(3, 0, "004F00E9D83DDE00")]
