"""What the tests of the search connectors share. The right answer is SQL over `_source`."""

import json
from dataclasses import replace

import pytest

from harness.services import Elasticsearch8, OpenSearch

MANY = 30_000
KEYWORD = {"type": "keyword"}
RED = """esquery(t, '{"match": {"t": "red"}}')"""


def typed(**types):
    return {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in types.items()}


def make(search, index, fields, documents, settings=None, **mappings):
    """Each document's `_id` is its position. One that is text is sent as it is written."""
    search.request("DELETE", f"/{index}?ignore_unavailable=true")
    settings = {"number_of_replicas": 0, "search.slowlog.threshold.query.info": "0ms"} | (settings or {})
    search.request("PUT", f"/{index}", {"settings": settings, "mappings": {"properties": fields, **mappings}})
    texts = (document if isinstance(document, str) else json.dumps(document) for document in documents)
    lines = "".join(f'{{"index":{{"_id":"{position}"}}}}\n{text}\n' for position, text in enumerate(texts))
    outcome = search.request("POST", f"/{index}/_bulk?refresh=true", lines)
    assert not outcome["errors"], [item for item in outcome["items"] if "error" in item["index"]][:3]


def ids(sql, table, condition):
    return sorted(int(id) for (id,) in sql.rows(f"SELECT _id FROM {table} WHERE {condition}"))


def column(sql, table, expression):
    return [value for _, value in sorted((int(id), v) for id, v in sql.rows(f"SELECT _id, {expression} FROM {table}"))]


def assert_agrees_with_engine(sql, table, conditions):
    """As a selected value, a condition is evaluated by Lakegate alone."""
    rows = sql.rows(f"SELECT _id, {', '.join(conditions)} FROM {table}")
    for position, condition in enumerate(conditions, 1):
        assert ids(sql, table, condition) == sorted(int(row[0]) for row in rows if row[position]), condition


def only_on_opensearch(search):
    if type(search) is not OpenSearch:
        pytest.skip("These builds of Elasticsearch lack the module")


def needs_extras(search, *fields):
    if isinstance(search, Elasticsearch8) and "scaled_float" in json.dumps(fields):
        pytest.skip("This build has no scaled_float")


def open_contexts(search, index="es_many"):
    """The scrolls and points in time."""
    counts = search.request("GET", f"/{index}/_stats/search")["_all"]["total"]["search"]
    return counts["open_contexts"]


def through(lakegate, search, port, **properties):
    catalog = replace(search, port=port).catalog() | {f"opensearch.{name}": text for name, text in properties.items()}
    return lakegate(catalogs={"far": catalog}).client("far", "default")
