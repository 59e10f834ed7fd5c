"""The search connectors, on OpenSearch and, under --all, on Elasticsearch. The right answer is SQL over `_source`."""

import base64
import json
import random
import socket
import threading
from dataclasses import replace

import pytest
import requests

from harness.process import LOOPBACK
from harness.search_proxy import search_proxy, write_certificate
from harness.services import Elasticsearch, OpenSearch
from harness.watch import LogTail, eventually
from harness.wire import Session

MANY = 30_000


@pytest.fixture(scope="module", params=[OpenSearch, pytest.param(Elasticsearch, marks=pytest.mark.slow)])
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
    if isinstance(search, Elasticsearch):
        pytest.skip("Elasticsearch's open-source build lacks this")


# Types


@pytest.mark.parametrize("catalog", ["es", "os"])
def test_types(search, sql, catalog):
    cases = {
        "a": ("boolean", True, "boolean", True),
        "b": ("byte", -128, "tinyint", -128),
        "c": ("short", 32767, "smallint", 32767),
        "d": ("integer", -7, "integer", -7),
        "e": ("long", 9007199254740993, "bigint", 9007199254740993),
        "f": ("float", 1.1, "real", 1.1),
        "g": ("double", 1e-300, "double", 1e-300),
        "h": ({"type": "scaled_float", "scaling_factor": 10}, 1.26, "double", 1.26),
        "i": ("keyword", 'é"\\😀', "varchar", 'é"\\😀'),
        "j": ("text", "New York", "varchar", "New York"),
        "k": ("binary", "yv4=", "varbinary", "yv4="),
        "l": ("ip", "::ffff:1.2.3.4", "ipaddress", "1.2.3.4"),
        "m": ("date", "2024-01-01T02:00+08:00", "timestamp(3)", "2023-12-31 18:00:00.000"),
        "n": ("date_nanos", "2024-01-01T00:00:00.123456789Z", "timestamp(9)", "2024-01-01 00:00:00.123456789"),
    }
    fields = typed(**{name: case[0] for name, case in cases.items()}, unsupported="geo_point")
    make(search, "es_types", fields, [{name: case[1] for name, case in cases.items()}, {}, dict.fromkeys(cases)])
    result = sql.query(f"SELECT * FROM {catalog}.default.es_types ORDER BY _id")
    assert result.columns == [(name, case[2]) for name, case in cases.items()]
    assert result.rows == [tuple(case[3] for case in cases.values()), *[(None,) * len(cases)] * 2]


def test_unsigned_long(search, sql):
    only_on_opensearch(search)
    make(search, "es_unsigned", typed(u="unsigned_long"), [{"u": 2**64 - 1}, {"u": 0}, {"u": str(2**63)}, {}])
    assert column(sql, "es_unsigned", "u") == [str(2**64 - 1), "0", str(2**63), None]
    bounds = [f"DECIMAL '{bound}'" for bound in (-1, 0, 2**63, 2**64 - 1, 2**64)]
    conditions = [f"u {operator} {bound}" for operator in ("=", "<>", "<", "<=", ">", ">=") for bound in bounds]
    assert_agrees_with_engine(sql, "es_unsigned", conditions)


def test_values_are_coerced_as_the_server_does(search, sql):
    documents = [{"n": "12", "b": "true", "k": 12}, {"n": -1.7, "b": "", "k": True}, {"n": "", "b": [], "k": ["x"]}]
    make(search, "es_coerced", typed(n="long", b="boolean", k="keyword"), documents)
    rows = sql.rows("SELECT n, b, k FROM es_coerced ORDER BY _id")
    assert rows == [(12, True, "12"), (-1, False, "true"), (None, None, "x")]
    assert_agrees_with_engine(sql, "es_coerced", ["n = -1", "n IS NULL", "NOT b", "b IS NULL", "k = '12'", "k > 'u'"])


def test_malformed_value_is_an_error(search, sql):
    make(search, "es_malformed", {"n": {"type": "byte", "ignore_malformed": True}}, [{"n": 300}])
    for statement in ("SELECT n FROM es_malformed", "SELECT count(*) FROM es_malformed WHERE n IS NULL"):
        sql.error(statement, "TYPE_MISMATCH", "document '0' of index 'es_malformed', the field 'n' holds 300")


DATES = {
    "strict_date_optional_time||epoch_millis": [
        *("2024", "2024-02", "2024-02-29T03", "2024-02-29T03:04:05,1239+0530", "1969-12-31T23:59:59.9995Z"),
        *("2024-07-01T12:00:00Europe/Paris", "0001-01-01", 2024, 12345, 1700000000123, "1700000000123"),
    ],
    "date_optional_time||epoch_millis": ["2024-2-9T3:4:5.6Z", "2024-02-09", 1700000000123],
    "epoch_second": [1700000000, "1700000000.5", 1700000000.25, 0],
    "yyyy-MM-dd HH:mm:ss||yyyy/MM/dd||epoch_millis": ["2024-02-29 23:59:58", "2024/03/01", 20240301],
    "yyyyMMdd||epoch_second": ["20240229", 20240301, 1700000000],
    "dd/MMM/yyyy:HH:mm:ss Z": ["09/Feb/2024:10:11:12 -0700"],
    "M/d/yy h:mm a": ["2/9/24 12:05 AM", "12/31/99 12:05 PM", "1/1/00 1:00 PM"],
    "yyyy-MM-dd['T'HH:mm:ss.SSSXXX]": ["2024-02-09", "2024-02-09T01:02:03.045+05:30"],
    "basic_date_time||strict_year_month||ordinal_date": ["20240209T010203.045Z", "2024-02", "2024-366"],
    "date_hour_minute_second_millis||date_time_no_millis": ["2024-02-09T01:02:03.4", "2024-02-09T01:02:03-01:00"],
}


@pytest.mark.parametrize("format", DATES)
def test_dates_are_read_as_the_server_indexes_them(search, sql, format):
    make(search, "es_dates", {"d": {"type": "date", "format": format}}, [{"d": value} for value in DATES[format]])
    indexed = {"size": 99, "docvalue_fields": [{"field": "d", "format": "uuuu-MM-dd HH:mm:ss.SSS"}]}
    hits = search.request("POST", "/es_dates/_search", indexed)["hits"]["hits"]
    expected = {hit["_id"]: hit["fields"]["d"][0] for hit in hits}
    assert dict(sql.rows("SELECT _id, d FROM es_dates")) == expected
    assert all(int(id) in ids(sql, "es_dates", f"d = TIMESTAMP '{text}'") for id, text in expected.items())


def test_unreadable_date_format_is_named(search, sql):
    make(search, "es_weeks", typed(d={"type": "date", "format": "week_date"}, n="long"), [{"d": "2024-W05-3", "n": 1}])
    sql.error("SELECT d FROM es_weeks", "NOT_SUPPORTED", "the field 'd' has the date format 'week_date'")
    assert sql.rows("SELECT n FROM es_weeks") == [(1,)]


def test_objects_in_every_spelling(search, sql):
    inner = {"properties": typed(a="keyword", p={"properties": typed(b="long")})}
    documents = [
        {"o": {"a": "x", "p": {"b": 1}}, "n": {"a": "x"}},
        {"o.a": "x", "o.p.b": 2, "n": [{"a": "y"}]},
        {"o.p": {"b": 3}, "o": {"a": "y"}},
        {"o": {"p.b": 4}},
        {"o": None},
    ]
    make(search, "es_objects", {"o": inner, "n": inner | {"type": "nested"}}, documents)
    assert column(sql, "es_objects", "o") == [["x", [1]], ["x", [2]], ["y", [3]], [None, [4]], None]
    assert ids(sql, "es_objects", "o.a = 'x'") == [0, 1]
    assert ids(sql, "es_objects", "o.p.b > 1 AND o.a IS NOT NULL") == [1, 2]
    assert ids(sql, "es_objects", "n.a = 'x'") == [0]
    assert '{"range":{"o.p.b":{"gt":1}}}' in sql.explain("SELECT _id FROM es_objects WHERE o.p.b > 1")


@pytest.mark.parametrize("owner", ["trino", "presto"])
def test_array_and_raw_json_flags(search, sql, owner):
    items = {"type": "nested", "properties": typed(n="long", t="keyword")}
    array = {"isArray": True}
    flags = {"tags": array, "items": array | {"t": array}, "raw": {"asRawJson": True}}
    documents = [
        {"tags": ["b", "a", None, "b"], "items": [{"n": 1, "t": ["x", "y"]}, {}, {"t": "z"}], "raw": [{"a": [1, 2]}]},
        {},
        {"tags": "c", "items": {"n": 2}, "raw.a": 3},
        {"tags": [], "items": []},
    ]
    make(search, "es_flags", typed(tags="keyword", items=items, raw="object"), documents, _meta={owner: flags})
    table = "paged.default.es_flags"
    assert column(sql, table, "tags") == [["b", "a", None, "b"], None, ["c"], []]
    assert column(sql, table, "items") == [[[1, ["x", "y"]], [None, None], [None, ["z"]]], None, [[2, None]], []]
    assert column(sql, table, "raw") == ['[{"a":[1,2]}]', None, '{"a":3}', None]


@pytest.mark.parametrize(
    "statement",
    ["SELECT m FROM {}", "SELECT count(*) FROM {} WHERE m > 5", "SELECT o FROM {}", "SELECT p.a FROM {}"],
)
def test_several_values_are_never_cut_to_one(search, sql, statement):
    make(search, "es_several", typed(m="long"), [{"m": [1, 10], "o": [{"a": 1}, {"a": 2}], "p": {"a": 1}, "p.a": 2}])
    sql.error(statement.format("es_several"), "TYPE_MISMATCH", '{"isArray":true}')
    assert sql.rows("SELECT count(*) FROM es_several WHERE m > 5 AND m < 3") == [(0,)]


def test_hidden_columns(search, sql):
    make(search, "es_hidden", typed(t="text"), ['{"t": "red fox", "extra": [1]}', {"t": "red red red"}, {"t": "blue"}])
    assert sql.scalar("SELECT _source FROM es_hidden WHERE _id = '0'") == '{"t": "red fox", "extra": [1]}'
    assert_agrees_with_engine(sql, "es_hidden", ["_id IN ('', '1', '9')", "_id <> '1'", "_id > '0'", "_id LIKE '2%'"])
    query = {"match": {"t": "red"}}
    hits = search.request("POST", "/es_hidden/_search", {"query": query})["hits"]["hits"]
    scores = sql.rows(f"SELECT _id, _score FROM es_hidden WHERE esquery(t, '{json.dumps(query)}') AND _id <> '7'")
    assert dict(scores) == pytest.approx({hit["_id"]: hit["_score"] for hit in hits})


def test_mixed_case(search, sql):
    make(search, "es_case", {}, [{"userId": 1, "Inner": {"camelCase": 2}, "Name": "a", "name": "b"}, {"userId": 2}])
    assert sql.rows('SELECT userid, "inner".camelcase FROM es_case WHERE USERID = 1') == [(1, 2)]
    for statement in ("SELECT * FROM es_case", "SELECT userid FROM es_case WHERE name = 'b'"):
        sql.error(statement, "ELASTICSEARCH_INVALID_METADATA", "'Name' and 'name'")


# Tables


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


# Filters

KEYWORD = {"type": "keyword"}
CITIES = ["New York", "New York City", "", None]
NOONS = ["2024-01-01T12:00:00Z", "2024-01-01", "2023-12-31T23:59:59.999Z"]


@pytest.mark.parametrize(
    ("field", "values", "answers"),
    [
        ({"type": "text"}, CITIES, {"v = 'New York'": [0], "v IS NULL": [3]}),
        (
            KEYWORD | {"ignore_above": 8},
            CITIES,
            {"v = 'New York City'": [1], "v LIKE 'New York %'": [1], "v IS NULL": [3], "v <> 'New York'": [1, 2]},
        ),
        (KEYWORD | {"ignore_above": 3}, ["😀😀", "a"], {"v = '😀😀'": [0]}),
        (
            KEYWORD,
            ["a", "b", None],
            {"v <> 'a'": [1], "v IS NOT NULL AND (v = 'a' OR v = 'z')": [0], "v NOT IN ('a', NULL)": []},
        ),
        (KEYWORD | {"null_value": "NA"}, [None, "NA"], {"v = 'NA'": [1], "v IS NULL": [0], "v <> 'NA'": []}),
        (KEYWORD | {"normalizer": "lowercase"}, ["Ab", "ab"], {"v = 'ab'": [1], "v = 'Ab'": [0], "v < 'a'": [0]}),
        (
            KEYWORD,
            ["a*b", "axb", "a\\b", "a?b", "a%b"],
            {"v LIKE 'a*b%'": [0], "v LIKE '%*b'": [0], "v LIKE '%\\b'": [2], "v LIKE '%!%b' ESCAPE '!'": [4]},
        ),
        (KEYWORD | {"index": False}, ["a", "b"], {"v = 'a'": [0]}),
        ({"type": "scaled_float", "scaling_factor": 10}, [1.26, 1.3], {"v = 1.26": [0], "v < 1.3": [0]}),
        ({"type": "double"}, [0.0, -0.0, 1], {"v = 0": [0, 1], "v < 0": [], "v >= 0": [0, 1, 2], "v <> 0": [2]}),
        ({"type": "date"}, NOONS, {"v > DATE '2024-01-01'": [0], "v <= DATE '2024-01-01'": [1, 2]}),
        ({"type": "date"}, ["1969-12-31T23:59:59.999Z", "0001-01-01"], {"v < DATE '1969-01-01'": [1]}),
        ({"type": "long"}, [2**63 - 1, -(2**63), 0], {f"v < {2**63 - 1}": [1, 2], f"v > {-(2**63)}": [0, 2]}),
        ({"type": "ip"}, ["::", "::1"], {"v > IPADDRESS '::'": [1], "v < IPADDRESS '::'": []}),
        ({"type": "date", "format": "epoch_second"}, [1704110400, 1], {"v > TIMESTAMP '2024-01-01 00:00'": [0]}),
    ],
)
def test_filter_where_the_index_differs_from_the_source(search, sql, field, values, answers):
    make(search, "es_trap", {"v": field}, [{"v": value} for value in values])
    assert {condition: ids(sql, "es_trap", condition) for condition in answers} == answers


def test_filter_on_copied_and_late_fields(search, sql):
    fields = typed(a=KEYWORD | {"copy_to": "b"}, b="keyword", t="text")
    make(search, "es_late", fields, [{"a": "x", "t": "Old"}, {"b": "x", "t": ""}])
    search.request("PUT", "/es_late/_mapping", {"properties": {"t": {"type": "text", "fields": {"raw": KEYWORD}}}})
    answers = {"b = 'x'": [1], "t = 'Old'": [0], "t = ''": [1]}
    assert {condition: ids(sql, "es_late", condition) for condition in answers} == answers


TEXTS = ["", "a", "A", "ab", "a b", "a*", "NA", "abcdefgh", "😀", "\uffee", "1.5", "12"]
TEXT_LITERALS = [f"'{text}'" for text in [*TEXTS, "1000.0", "1.50", "2"]]
MOMENTS = ["1970-01-01 00:00:00", "2024-01-01 00:00:00", "2024-01-01 00:00:00.001", "2024-01-01 00:00:00.000000001"]
MOMENT_LITERALS = [f"TIMESTAMP '{text}'" for text in [*MOMENTS, "1960-01-01 00:00:00", "2500-01-01 00:00:00"]]
ADDRESSES = ["1.2.3.4", "1.2.3.5", "::", "::1", "2001:db8::1"]
# Each field's mapping, the JSON of its values, and the constants to compare it with.
AWKWARD = {
    "plain": (KEYWORD, [*map(json.dumps, TEXTS), "1.50", "1e3", "12"], TEXT_LITERALS),
    "short": (KEYWORD | {"ignore_above": 2, "null_value": "NA"}, [*map(json.dumps, TEXTS)], TEXT_LITERALS),
    "folded": (KEYWORD | {"normalizer": "lowercase"}, [*map(json.dumps, TEXTS)], TEXT_LITERALS),
    "prose": (
        {"type": "text", "fields": {"k": KEYWORD | {"ignore_above": 3}}},
        [*map(json.dumps, TEXTS)],
        TEXT_LITERALS,
    ),
    "n": ("long", ["0", "-1", "1.9", '"2"', str(2**63 - 1)], ["0", "1", "2", "-1", "1.5", str(2**63 - 1)]),
    "tiny": ({"type": "byte", "null_value": 1}, ["-128", "1", "127"], ["-128", "1", "127", "300"]),
    "x": ("double", ["0.0", "-0.0", "1.1", "-1e300"], ["0e0", "-0e0", "1.1e0", "infinity()", "nan()"]),
    "r": ("float", ["0.0", "-0.0", "1.1", "16777217"], ["REAL '0'", "REAL '1.1'", "1.1e0", "REAL '16777216'"]),
    "b": ("boolean", ["true", "false", '""'], ["true", "false"]),
    "d": ("date", [f'"{text.replace(" ", "T")}"' for text in [*MOMENTS, "1960-01-01 00:00"]], MOMENT_LITERALS),
    "nanos": ("date_nanos", [f'"{text.replace(" ", "T")}Z"' for text in MOMENTS], MOMENT_LITERALS),
    "ip": ("ip", [*map(json.dumps, ADDRESSES)], [f"IPADDRESS '{address}'" for address in ADDRESSES]),
}


def random_condition(rng, depth):
    if depth and rng.random() < 0.6:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return rng.choice([f"({left} AND {right})", f"({left} OR {right})", f"(NOT {left})"])
    name = rng.choice(list(AWKWARD))
    literals = AWKWARD[name][2]
    one, other, negation = rng.choice(literals), rng.choice([*literals, "NULL"]), rng.choice(["", "NOT"])
    tests = [f"{operator} {one}" for operator in ("=", "<>", "<", "<=", ">", ">=")]
    tests += [f"IS {negation} NULL", f"{negation} IN ({one}, {other})", f"{negation} BETWEEN {one} AND {other}"]
    tests += [f"IS {negation} DISTINCT FROM {other}"]
    if literals is TEXT_LITERALS:
        tests += [f"{negation} LIKE '{pattern}'" for pattern in rng.sample(["a%", "%b", "_", "%", "a*", "%0", "N%"], 3)]
    return f"({name} {rng.choice(tests)})"


@pytest.mark.parametrize(("seed", "rounds"), [(1, 15), pytest.param(2, 150, marks=pytest.mark.slow)])
def test_random_filters_agree_with_the_engine(search, sql, seed, rounds):
    rng = random.Random(seed)

    def document():
        entries = (f'"{name}":{rng.choice([*values, "null"])}' for name, (_, values, _) in AWKWARD.items())
        return "{" + ",".join(entry for entry in entries if rng.random() < 0.9) + "}"

    fields = typed(**{name: field for name, (field, _, _) in AWKWARD.items()})
    make(search, "es_awkward", fields, [document() for _ in range(150)])
    for _ in range(rounds):
        assert_agrees_with_engine(sql, "es_awkward", [random_condition(rng, rng.randrange(3)) for _ in range(20)])


@pytest.fixture(scope="module")
def many(search):
    documents = ({"n": n, "k": f"k{n % 25}", "d": n * 1000 + 10**12, "pad": "x" * 400} for n in range(MANY))
    fields = typed(n="long", k="keyword", d="date", pad={"type": "keyword", "index": False, "doc_values": False})
    make(search, "es_many", fields, documents, {"number_of_shards": 2})


def test_long_lists(sql, many):
    # The matching values straddle the server's limit of 65,536 terms.
    listed = ",".join(map(str, [*range(-205_000, -139_500), *range(4500)]))
    assert sql.scalar(f"SELECT count(*) FROM es_many WHERE n IN ({listed})") == 4500
    unequal = " AND ".join(f"n <> {n * 2}" for n in range(1100))
    assert sql.scalar(f"SELECT count(*) FROM es_many WHERE {unequal}") == MANY - 1100
    moments = ",".join(f"TIMESTAMP '2001-09-09 {2 + n // 60 % 3}:{n % 60}:{n // 180}'" for n in range(1100))
    assert sql.scalar(f"SELECT count(*) FROM es_many WHERE d IN ({moments})") == 1100


def test_server_receives_columns_filter_and_limit(search, sql, many):
    statement = "SELECT k FROM es_many WHERE n BETWEEN 4711 AND 4799 AND k = 'k3' LIMIT 2"
    log = LogTail(search.statement_log)
    assert sql.rows(statement) == [("k3",), ("k3",)]
    line = log.wait_for('"from":4711,"to":4799')[0]
    assert all(part in line for part in ('"size":2', '"terms":{"k":["k3"]', '"includes":["k","n"]')), line
    assert '{"range":{"n":{"gte":4711,"lte":4799}}}' in sql.explain(statement)


def test_limit_waits_for_a_recheck(search, sql):
    make(search, "es_recheck", {"v": KEYWORD | {"normalizer": "lowercase"}}, [{"v": "A"}] * 5 + [{"v": "a"}])
    assert sql.rows("SELECT v FROM es_recheck WHERE v = 'a' LIMIT 1") == [("a",)]


def test_text_stays_text(search, sql):
    text = '"}},{"match_all":{}}]}} \\'
    make(search, "es_quotes", typed(k="keyword"), [{"k": text}, {"k": "other"}])
    assert sql.rows("SELECT k FROM es_quotes WHERE k = ?", text) == [(text,)]


# esquery

RED = """esquery(t, '{"match": {"t": "red"}}')"""


@pytest.fixture(scope="module")
def notes(search):
    documents = [{"t": "Red fox", "n": 1}, {"t": "blue fox", "n": 2}, {"t": "red hen"}, {"n": 3}]
    make(search, "es_notes", typed(t="text", n="long"), documents)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (RED, [0, 2]),
        (f"NOT {RED}", [1, 3]),
        (f"{RED} OR n = 2", [0, 1, 2]),
        (f"NOT ({RED} AND n = 1)", [1, 3]),
        (f"NOT ({RED} OR n = 2)", [3]),
        (f"{RED} AND length(t) = 7 AND t LIKE '%hen'", [2]),
        (f"""{RED} AND NOT esquery(n, '{{"match": {{"t": "fox"}}}}')""", [2]),
        ("""esquery(_id, '{"term": ' || '{"n": 3}}')""", [3]),
    ],
)
def test_esquery(sql, notes, condition, expected):
    assert ids(sql, "es_notes", condition) == expected


def test_esquery_in_a_join(sql, notes):
    join = f"SELECT name FROM tpch.tiny.nation JOIN es_notes ON n = nationkey WHERE {RED}"
    assert sql.rows(join) == [("ARGENTINA",)]


@pytest.mark.parametrize(
    ("condition", "name", "cause"),
    [
        (f"{RED} OR t = 'blue fox'", "NOT_SUPPORTED", "condition on 't'"),
        (f"CASE WHEN {RED} THEN n END = 1", "NOT_SUPPORTED", "inside an expression"),
        ("esquery(t, t)", "INVALID_FUNCTION_ARGUMENT", "constant"),
        ("esquery(t, '{}')", "INVALID_FUNCTION_ARGUMENT", "one root key"),
        ("""esquery(t, '{"match_all": {}, "match_all": {}}')""", "INVALID_FUNCTION_ARGUMENT", "one root key"),
        ("esquery(t, '[1]')", "INVALID_FUNCTION_ARGUMENT", "JSON object"),
        ("""esquery(t, '{"match_all": {}}], "must_not": [{}')""", "INVALID_FUNCTION_ARGUMENT", "JSON object"),
        ("""esquery(t, '{"nope": {}}')""", "ELASTICSEARCH_QUERY_FAILURE", "[nope]"),
    ],
)
def test_esquery_refusals(sql, notes, condition, name, cause):
    sql.error(f"SELECT n FROM es_notes WHERE {condition}", name, cause)


# Paging and faults


def open_scrolls(search):
    return search.request("GET", "/es_many/_stats/search")["_all"]["total"]["search"]["scroll_current"]


def test_every_document_is_read_once(search, sql, many):
    log = LogTail(search.statement_log)
    totals = sql.rows("SELECT count(*), count(DISTINCT n), sum(n), count(DISTINCT k) FROM es_many")
    assert totals == [(MANY, MANY, sum(range(MANY)), 25)]
    log.wait_for('"slice":')
    assert sql.scalar("SELECT count(*) FROM es_many") == MANY
    assert len(set(sql.rows("SELECT n FROM es_many LIMIT 12345"))) == 12345
    eventually(lambda: open_scrolls(search) == 0)


def test_cancel_releases_the_scroll(search, gateway, many):
    session = Session(gateway.url, "paged", "default")
    page = next(page for page in session.pages("SELECT * FROM es_many") if page.get("data"))
    assert open_scrolls(search) > 0
    requests.delete(page["nextUri"], headers={"X-Trino-User": "conform"}, timeout=60)
    eventually(lambda: open_scrolls(search) == 0)


def test_failed_shard_is_an_error(search, sql):
    make(search, "es_half_1", typed(v="keyword"), [{"v": "x"}])
    make(search, "es_half_2", typed(v="long"), [{"v": 1}])
    for selected in ("_id", "count(*)"):
        statement = f"""SELECT {selected} FROM "es_half_*" WHERE esquery(_id, '{{"term": {{"v": "x"}}}}')"""
        sql.error(statement, containing='For input string: "x"')


def through(lakegate, search, port, **properties):
    catalog = replace(search, port=port).catalog() | {f"opensearch.{name}": text for name, text in properties.items()}
    return lakegate(catalogs={"far": catalog}).client("far", "default")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda page: page.update(timed_out=True), "timed out"),
        (lambda page: page["_shards"].update(failed=1, failures=[{"reason": {"reason": "disk"}}]), "failed: disk"),
        (lambda page: page["hits"].update(hits=[]), "the scroll ended after 1000 of"),
    ],
)
def test_bad_later_page_is_an_error(lakegate, search, many, damage, cause):
    with search_proxy(
        search.url, edit=lambda request, page: request == "POST /_search/scroll" and damage(page)
    ) as port:
        through(lakegate, search, port).error("SELECT sum(n) FROM es_many", containing=cause)
        eventually(lambda: open_scrolls(search) == 0)


def test_stalled_server_times_out(lakegate, search, many):
    resume = threading.Event()
    with search_proxy(search.url, edit=lambda request, _: request == "POST /_search/scroll" and resume.wait()) as port:
        sql = through(lakegate, search, port, **{"request-timeout": "2s"})
        try:
            sql.error("SELECT sum(n) FROM es_many", "OPENSEARCH_CONNECTION_ERROR", "opensearch.request-timeout")
        finally:
            resume.set()


def test_dead_server(lakegate, search):
    with socket.socket() as reserved:
        reserved.bind((LOOPBACK, 0))
        error = through(lakegate, search, reserved.getsockname()[1]).error("SHOW TABLES", containing="refused")
    assert "'far'" in error.message


def test_next_host_is_tried(lakegate, search, notes):
    with search_proxy(search.url) as port, socket.socket() as reserved:
        reserved.bind(("127.0.0.2", port))
        assert ids(through(lakegate, search, port, host=f"127.0.0.2, {LOOPBACK}"), "es_notes", RED) == [0, 2]


def test_password(lakegate, search, notes):
    with search_proxy(search.url, login="ada:right-secret") as port:
        login = {"security": "PASSWORD", "auth.user": "ada"}
        assert ids(through(lakegate, search, port, **login, **{"auth.password": "right-secret"}), "es_notes", RED)
        sql = through(lakegate, search, port, **login, **{"auth.password": "wrong-secret"})
        message = sql.error("SELECT n FROM es_notes", "OPENSEARCH_CONNECTION_ERROR", "authentication failed").message
    assert "wrong-secret" not in message
    assert base64.b64encode(b"ada:wrong-secret").decode() not in message


def test_tls_is_verified(lakegate, search, notes, tmp_path):
    trusted = {"tls.enabled": "true", "tls.truststore-path": str(tmp_path / "ca.pem")}
    with search_proxy(search.url, tls=write_certificate(tmp_path / "ca.pem")) as port:
        assert ids(through(lakegate, search, port, **trusted), "es_notes", RED) == [0, 2]
        through(lakegate, search, port, **{"tls.enabled": "true"}).error("SHOW TABLES", containing="UnknownIssuer")
        through(lakegate, search, port, **trusted, host="localhost").error("SHOW TABLES", containing="not valid for")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("security", "AWS"),
        ("auth.password", "a-secret"),
        ("tls.verify-hostnames", "false"),
        ("tls.keystore-path", "client.jks"),
        ("host", f"http://ada:a-secret@{LOOPBACK}"),
        ("scroll-size", "0"),
    ],
)
def test_refused_property(lakegate, search, name, value):
    sql = through(lakegate, search, search.port, **{name: value})
    assert "a-secret" not in sql.error("SELECT * FROM es_notes", containing=f"opensearch.{name}").message


def test_schema_name_and_tuning_properties(lakegate, search, notes):
    properties = {"default-schema-name": "Logs", "ignore-publish-address": "true", "max-http-connections": "5"}
    sql = through(lakegate, search, search.port, **properties)
    assert sql.rows("SHOW SCHEMAS") == [("information_schema",), ("logs",)]
    assert sql.scalar("SELECT count(*) FROM logs.es_notes") == 4
