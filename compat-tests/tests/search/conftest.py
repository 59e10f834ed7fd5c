"""The search tests run on OpenSearch and, under --all, on Elasticsearch 7 and 8."""

import pytest
from search_indexes import MANY, make, typed

from harness.services import Elasticsearch, Elasticsearch8, OpenSearch


@pytest.fixture(
    scope="session",
    params=[OpenSearch, *(pytest.param(kind, marks=pytest.mark.slow) for kind in (Elasticsearch, Elasticsearch8))],
)
def search(request, stack):
    return stack.get(request.param)


@pytest.fixture(scope="module")
def gateway(lakegate, search):
    # A busy machine takes seconds over the longest lists.
    patient = search.catalog("elasticsearch") | {"elasticsearch.request-timeout": "2m"}
    small_pages = patient | {"elasticsearch.scroll-size": "2"}
    return lakegate(catalogs={"es": patient, "os": search.catalog(), "paged": small_pages})


@pytest.fixture(scope="module")
def sql(gateway):
    return gateway.client("es", "default", legacy_primitive_types=True)


@pytest.fixture(scope="session")
def many(search):
    documents = ({"n": n, "k": f"k{n % 25}", "d": n * 1000 + 10**12, "pad": "x" * 400} for n in range(MANY))
    fields = typed(n="long", k="keyword", d="date", pad={"type": "keyword", "index": False, "doc_values": False})
    make(search, "es_many", fields, documents, {"number_of_shards": 2})


@pytest.fixture(scope="session")
def notes(search):
    documents = [{"t": "Red fox", "n": 1}, {"t": "blue fox", "n": 2}, {"t": "red hen"}, {"n": 3}]
    make(search, "es_notes", typed(t="text", n="long"), documents)
