"""Indexes, aliases, data streams, patterns and raw queries as tables."""

import json

import pytest
import requests
from search_indexes import MANY, column, ids, make, only_on_opensearch, typed


def test_aliases(search, sql):
    make(search, "es_aliased", typed(n="long"), [{"n": 1}, {"n": 2}, {"n": 3}])
    search.request("PUT", "/es_aliased/_alias/es_Large", {"filter": {"range": {"n": {"gt": 1}}}})
    assert {("es_aliased",), ("es_large",)} <= set(sql.rows("SHOW TABLES"))
    assert column(sql, "es_large", "n") == [2, 3]
    assert sql.scalar("SELECT count(*) FROM es_large") == 2
    assert ids(sql, "es_large", "n < 3") == [1]
    assert ids(sql, '"es_large: n:3"', "true") == [2]


def test_data_stream(search, sql):
    only_on_opensearch(search)
    search.request("PUT", "/_index_template/es_stream", {"index_patterns": ["es_stream"], "data_stream": {}})
    requests.delete(f"{search.url}/_data_stream/es_stream", timeout=60)
    search.request("POST", "/es_stream/_doc?refresh=true", {"@timestamp": "2024-01-01", "a": 1})
    search.request("POST", "/es_stream/_rollover")
    search.request("POST", "/es_stream/_doc?refresh=true", {"@timestamp": "2024-01-02", "b": 2})
    assert ("es_stream",) in sql.rows("SHOW TABLES")
    assert sql.rows('SELECT a, b FROM es_stream ORDER BY "@timestamp"') == [(1, None), (None, 2)]


def test_pattern_merges_mappings(search, sql):
    make(search, "es_part_1", typed(a="long", s="keyword", c="long"), [{"a": 1, "s": "X y", "c": 1}])
    make(search, "es_part_2", typed(b="long", s="text", c="keyword"), [{"a": 1, "b": 2, "s": "X y"}], dynamic=False)
    rows = sql.rows("""SELECT a, b FROM "es_part_*" WHERE a = 1 AND s = 'X y' ORDER BY b""")
    assert rows == [(1, 2), (1, None)]
    conflict = "'c' is long in index 'es_part_1' but keyword in index 'es_part_2'"
    sql.error('SELECT * FROM "es_part_*"', "ELASTICSEARCH_INVALID_METADATA", conflict)


@pytest.mark.parametrize("name", ["es_nope", "es_nope*", "_all", "_nodes", "..", "a/_search", "a?b", "%2a", "<a>"])
def test_missing_table(sql, name):
    sql.error(f'SELECT * FROM "{name}"', "TABLE_NOT_FOUND")


def test_index_without_source(search, sql):
    make(search, "es_sourceless", typed(n="long"), [{"n": 1}], _source={"enabled": False})
    sql.error("SELECT n FROM es_sourceless", "ELASTICSEARCH_INVALID_METADATA", "_source disabled")
    assert sql.scalar("SELECT count(*) FROM es_sourceless") == 1


def test_aliases_that_differ_only_in_case(search, sql):
    make(search, "es_twice", typed(n="long"), [{"n": 1}])
    for alias in ("es_Twin", "es_TWIN"):
        search.request("PUT", f"/es_twice/_alias/{alias}")
    message = sql.error("SELECT * FROM es_twin", "ELASTICSEARCH_INVALID_METADATA").message
    assert "'es_Twin'" in message and "'es_TWIN'" in message


def test_mapping_is_never_stale(search, sql):
    make(search, "es_changing", typed(v="long"), [{"v": 1}])
    assert sql.rows("SELECT * FROM es_changing WHERE _id = '0'") == [(1,)]
    make(search, "es_changing", typed(v="keyword", w="long"), [{"v": 1, "w": 2}])
    assert sql.rows("SELECT * FROM es_changing WHERE _id = '0'") == [("1", 2)]


def test_statistics(sql, many):
    rows = {row[0]: row for row in sql.rows("SHOW STATS FOR es_many")}
    assert rows[None][4] == MANY
    assert rows["k"][2] == 25
    assert rows["n"][2] == pytest.approx(MANY, rel=0.1)


def raw_query(index, query):
    return f"SELECT * FROM TABLE(os.system.raw_query(schema => 'default', index => '{index}', query => '{query}'))"


def test_raw_query(sql, notes):
    body = {"size": 0, "query": {"match": {"t": "fox"}}, "aggs": {"most": {"max": {"field": "n"}}}}
    result = sql.query(raw_query("es_notes", json.dumps(body)))
    [(text,)] = result.rows
    assert result.columns == [("result", "varchar")]
    assert json.loads(text)["aggregations"] == {"most": {"value": 2}}
    assert sql.scalar(f"SELECT count(*) FROM ({raw_query('es_no*', '')})") == 1
    assert sql.rows(raw_query("es_notes", '{"stored_fields": "_none_"}'))
    sql.error(raw_query("es_notes", '{"nope": 1}'), "OPENSEARCH_QUERY_FAILURE", "[nope]")
    sql.error(raw_query("es_nope", "{}"), containing="no such index [es_nope]")
    sql.error(raw_query("es_notes", "{} {}"), containing="JSON")


@pytest.mark.parametrize(
    "index", ["es_notes/_delete_by_query?x=", "es_notes/_doc#", "es_notes%2F_doc", "_bulk", "..", "", "es_notes\\_doc"]
)
def test_raw_query_only_searches(search, sql, notes, index):
    sql.error(raw_query(index, '{"query": {"match_all": {}}}'), containing="index")
    assert search.request("GET", "/es_notes/_stats/indexing")["_all"]["total"]["indexing"]["delete_total"] == 0
    assert search.request("GET", "/es_notes/_count")["count"] == 4
