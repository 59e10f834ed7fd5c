"""What clients can learn about tables and queries: listings, estimates, plans and progress."""

import json
import sqlite3
from contextlib import closing

import pytest
import requests

from harness.relay import Relay
from harness.watch import eventually
from harness.wire import Session


@pytest.fixture(scope="module")
def sql(server):
    sql = server.client("lake", "shop")
    sql.rows("CREATE SCHEMA shop")
    sql.rows("CREATE TABLE orders AS SELECT orderkey, totalprice, orderdate, orderstatus FROM tpch.tiny.orders")
    sql.rows("CREATE TABLE empty (id bigint)")
    sql.rows("CREATE VIEW early AS SELECT orderkey FROM orders WHERE orderkey <= 100")
    return sql


def explained(sql, options, statement):
    return json.loads(sql.scalar(f"EXPLAIN ({options}) {statement}"))


def shop(table):
    return {"catalog": "lake", "schemaTable": {"schema": "shop", "table": table}}


def test_explain_io(sql):
    test = "orderkey > 30000 AND (orderstatus = 'F' OR orderstatus IS NULL)"
    plan = explained(sql, "TYPE IO, FORMAT JSON", f"INSERT INTO empty SELECT count(*) FROM orders WHERE {test}")
    [read] = plan["inputTableColumnInfos"]
    assert (read["table"], plan["outputTable"]) == (shop("orders"), shop("empty"))
    above = {"low": {"value": "30000", "bound": "ABOVE"}, "high": {"bound": "BELOW"}}
    exactly = dict.fromkeys(["low", "high"], {"value": "F", "bound": "EXACTLY"})
    assert read["constraint"] == {
        "none": False,
        "columnConstraints": [
            {"columnName": "orderkey", "type": "bigint", "domain": {"nullsAllowed": False, "ranges": [above]}},
            {"columnName": "orderstatus", "type": "varchar", "domain": {"nullsAllowed": True, "ranges": [exactly]}},
        ],
    }
    assert 0 < read["estimate"]["outputRowCount"] < 7500
    assert list(plan["estimate"]) == ["outputRowCount", "outputSizeInBytes", "cpuCost", "maxMemory", "networkCost"]
    assert (plan["estimate"]["outputRowCount"], plan["estimate"]["outputSizeInBytes"]) == (1, 9)
    assert sql.rows("TABLE empty") == []


def test_a_table_without_statistics_has_no_estimate(sql):
    assert explained(sql, "TYPE IO", "TABLE system.runtime.nodes")["estimate"]["outputRowCount"] == "NaN"
    assert sql.rows("SHOW STATS FOR (SELECT state FROM system.runtime.nodes)") == [("state", *[None] * 6), (None,) * 7]


@pytest.mark.parametrize("kind", ["LOGICAL", "DISTRIBUTED"])
def test_explain_formats(sql, kind):
    query = "SELECT orderkey AS k FROM orders WHERE orderstatus <> '\"'"
    root = node = explained(sql, f"TYPE {kind}, FORMAT JSON", query)["0"]
    while node["children"]:
        [node] = node["children"]
    assert (root["name"], root["descriptor"]) == ("Output", {"columnNames": "[k]"})
    assert (node["name"], node["descriptor"]) == ("TableScan", {"table": "lake.shop.orders"})
    assert node["outputs"] == [{"type": "bigint", "name": "orderkey"}]
    assert sql.scalar(f"EXPLAIN (TYPE {kind}) {query}") == sql.explain(query)
    assert "orderstatus <> '\\\"'" in sql.scalar(f"EXPLAIN (TYPE {kind}, FORMAT GRAPHVIZ) {query}")


def test_a_shared_plan_is_a_fragment_with_estimates(sql):
    totals = "SELECT orderdate, sum(totalprice) AS total FROM orders GROUP BY 1"
    plan = explained(sql, "FORMAT JSON", f"WITH t AS ({totals}) SELECT * FROM t a JOIN t b USING (total)")
    whole, shared = (plan[number]["estimates"][0]["outputRowCount"] for number in "01")
    assert whole == shared > 1000


def test_show_stats(sql):
    def stats(subject):
        return {name: rest for name, _, _, *rest in sql.rows(f"SHOW STATS FOR {subject}")}

    whole = stats("orders")
    assert whole == stats("(TABLE orders)")
    assert (whole["orderdate"], whole[None]) == ([0, None, "1992-01-01", "1998-08-02"], [None, 15000, None, None])
    half = stats("(SELECT orderkey AS k, 1 AS one FROM orders WHERE orderkey >= 30000)")
    assert (half["k"], half["one"]) == ([0, None, "30000", "60000"], [0, None, "1", "1"])
    assert half[None][1] == pytest.approx(7500, rel=0.01)
    assert stats("early")["orderkey"] == [0, None, "1", "100"]
    assert stats("(SELECT * FROM orders LIMIT 7)")[None][1] == 7


def test_show_stats_sizes_text_by_its_files(sql):
    sql.rows("CREATE TABLE remarks AS SELECT orderkey, comment FROM tpch.tiny.orders")
    stored = sql.scalar('SELECT sum(column_sizes[2]) FROM "remarks$files"')
    assert [row[1] for row in sql.rows("SHOW STATS FOR remarks")] == [None, pytest.approx(2.7 * stored, abs=1), None]
    tenth = sql.rows("SHOW STATS FOR (SELECT comment FROM remarks LIMIT 1500)")[0][1]
    assert tenth == pytest.approx(0.27 * stored, abs=1)


def test_progress_moves_within_one_file(server, sql):
    sql.rows("CREATE TABLE noise AS SELECT md5(to_big_endian_64(n)) AS h FROM TABLE(sequence(1, 600000)) AS t(n)")
    with closing(Session(server.url, "lake", "shop")) as session:
        stats = [page["stats"] for page in session.pages("SELECT h FROM noise") if "data" in page]
    done = [page["progressPercentage"] for page in stats]
    assert done == sorted(done)
    assert (done[0] < 50, done[-1], len(set(done)) > 4) == (True, 100, True), done
    assert stats[-1]["completedSplits"] == stats[-1]["totalSplits"] > 8


def test_a_running_query_is_listed_everywhere(server, sql):
    def get(path):
        return requests.get(f"{server.url}/v1/query{path}", headers={"X-Trino-User": "test"}, timeout=30).json()

    with closing(Session(server.url)) as session:
        id = next(page for page in session.pages("TABLE sf1000.orders") if "data" in page)["id"]
    [listed] = get("?state=running")
    assert (listed["queryId"], listed["session"]["schema"], listed["queryStats"]["endTime"]) == (id, "tiny", None)
    task = f"SELECT state, completed_splits < splits, processed_input_rows > 0 FROM system.runtime.tasks WHERE query_id = '{id}'"  # noqa: E501
    assert sql.rows(task) == [("RUNNING", True, True)]
    sql.rows(f"CALL system.runtime.kill_query('{id}', 'enough')")
    assert get(f"/{id}")["errorCode"]["name"] == "ADMINISTRATIVELY_KILLED"
    assert get("?state=RUNNING") == []


def test_every_built_in_table_can_be_read(sql):
    tables = sql.rows("SELECT table_schema, table_name FROM system.information_schema.tables")
    assert len(tables) == 40
    for schema, table in tables:
        sql.rows(f"TABLE system.{schema}.{table}")


def test_listings_follow_changes_and_load_only_what_is_asked(server, sql):
    def listed(test):
        query = (
            f"SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'lists' AND {test}"
        )
        with closing(Session(server.url, "lake", "lists")) as session:
            pages = list(session.pages(query))
        rows = [" ".join(row) for page in pages for row in page.get("data", [])]
        return sorted(rows), [warning["message"] for warning in pages[-1]["warnings"]]

    sql.rows("CREATE SCHEMA lists")
    for statement in ("TABLE lists.a_1 (x int)", "TABLE lists.ab1 (y int)", "VIEW lists.v AS SELECT 1 AS z"):
        sql.rows(f"CREATE {statement}")
    assert listed("true") == (["a_1 x", "ab1 y", "v z"], [])
    sql.rows("ALTER TABLE lists.a_1 RENAME COLUMN x TO w")
    assert listed("true") == (["a_1 w", "ab1 y", "v z"], [])

    sql.rows("CREATE TABLE lists.damaged (id int)")
    with closing(sqlite3.connect(next(server.data.rglob("*.db")))) as catalog, catalog:
        catalog.execute(
            "UPDATE iceberg_tables SET metadata_location = metadata_location || 'x' WHERE table_name = 'damaged'"
        )
    rows, [warning] = listed("true")
    assert (len(rows), "lake.lists.damaged" in warning) == (3, True)
    assert listed("table_name LIKE 'a_1'") == (["a_1 w", "ab1 y"], [])
    assert listed("table_name LIKE 'a!_%' ESCAPE '!'") == (["a_1 w"], [])
    assert listed("table_name IN ('v', 'ab1')") == (["ab1 y", "v z"], [])


def test_a_hanging_catalog_is_left_out_with_a_warning(lakegate, postgresql):
    with Relay(postgresql.port) as relay:
        address = {"connection-url": f"jdbc:postgresql://127.0.0.1:{relay.port}/postgres"}
        server = lakegate(catalogs={"slow": postgresql.catalog("postgres") | address})
        query = "SELECT DISTINCT table_catalog FROM system.jdbc.schemas"
        assert ("slow",) in server.client().rows(query)
        relay.stall_after(1)
        with closing(Session(server.url)) as session:
            pages = list(session.pages(query))
        assert {row[0] for page in pages for row in page.get("data", [])} == {"lake", "system", "tpch"}
        assert "catalog 'slow'" in pages[-1]["warnings"][0]["message"]
        relay.resume()
        eventually(lambda: ("slow",) in server.client().rows(query))
