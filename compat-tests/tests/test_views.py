"""Views. The expected answers are those of Trino's Iceberg connector, unless a test says so."""

import pytest

from harness.client import Client

ROWS = [(0, "ALGERIA"), (1, "ARGENTINA")]

# Queries that between them have most forms, each as Trino lays it out.
LAYOUTS = [
    (
        "with a as (select nationkey, name, regionkey from n), b(x) as (values 1, 2) "
        "select distinct a.name || 'x' as nm, -nationkey neg, "
        "case when x > 1.5 and not x in (1, 2) then null else 2e0 end c, case x when 1 then 'a' end c2, "
        "count(*) over (partition by x order by a.name desc rows 1 preceding) w, cast(x as decimal(10,2)) d, "
        "coalesce(x, 0) co, (select max(x) from b) m, current_date cd, array[1, 2] ar "
        "from a left join (select * from b) bb on a.nationkey = bb.x join tpch.tiny.region r using (regionkey), "
        "unnest(array[1]) t(z) where z is not null or exists (select 1) order by 1 limit 5",
        "WITH\n  a AS (\n   SELECT\n     nationkey\n   , name\n   , regionkey\n   FROM\n     n\n) \n"
        ", b (x) AS (\n VALUES \n     1\n   , 2\n) \n"
        "SELECT DISTINCT\n  concat(a.name, 'x') nm\n, -(nationkey) neg\n"
        ", (CASE WHEN ((x > DECIMAL '1.5') AND (NOT (x IN (1, 2)))) THEN null ELSE 2E0 END) c\n"
        ", (CASE x WHEN 1 THEN 'a' END) c2\n, count(*) OVER (PARTITION BY x ORDER BY a.name DESC ROWS 1 PRECEDING) w\n"
        ", CAST(x AS decimal(10, 2)) d\n, COALESCE(x, 0) co\n, (SELECT max(x)\nFROM\n  b\n) m\n, current_date cd\n"
        ", ARRAY[1,2] ar\nFROM\n  ((a\nLEFT JOIN (\n   SELECT *\n   FROM\n     b\n)  bb ON (a.nationkey = bb.x))\n"
        "INNER JOIN tpch.tiny.region r USING (regionkey))\n, UNNEST(ARRAY[1]) t (z)\n"
        "WHERE ((z IS NOT NULL) OR (EXISTS (SELECT 1\n\n)))\nORDER BY 1 ASC\nLIMIT 5",
    ),
    (
        "(select regionkey k, sum(nationkey * 2) filter (where name like 'A%') s from n "
        "where nationkey between 1 and 9 and regionkey in (select 1) group by rollup (regionkey) having count(*) > 0 "
        "union all select 1, 2)",
        "(\n   SELECT\n     regionkey k\n   , sum((nationkey * 2)) FILTER (WHERE (name LIKE 'A%')) s\n   FROM\n     n\n"
        "   WHERE ((nationkey BETWEEN 1 AND 9) AND (regionkey IN (SELECT 1\n\n)))\n   GROUP BY ROLLUP ((regionkey))\n"
        "   HAVING (count(*) > 0)\nUNION ALL    SELECT\n     1\n   , 2\n\n)",
    ),
]


def prepare(client):
    client.rows("CREATE TABLE n AS TABLE tpch.tiny.nation")
    client.rows("CREATE VIEW v COMMENT 'two' AS SELECT nationkey AS \"Key\", name FROM n WHERE nationkey < 2 -- end")
    return client


@pytest.fixture(scope="module")
def sql(server):
    server.client().rows("CREATE SCHEMA lake.s")
    return prepare(server.client("lake", "s"))


REFUSALS = """
CREATE VIEW v AS SELECT 1 a | TABLE_ALREADY_EXISTS | View already exists: 'lake.s.v'
CREATE OR REPLACE VIEW n AS SELECT 1 a | TABLE_ALREADY_EXISTS | Table already exists
CREATE VIEW x AS SELECT 1 | MISSING_COLUMN_NAME | position 1
CREATE VIEW x AS SELECT 1 a, 2 a | DUPLICATE_COLUMN_NAME | 'a'
CREATE VIEW x AS SELECT NULL a | COLUMN_TYPE_UNKNOWN | a
CREATE VIEW x AS TABLE x | TABLE_NOT_FOUND | does not exist
CREATE VIEW x AS WITH FUNCTION f() RETURNS int RETURN 1 SELECT f() a | NOT_SUPPORTED | inline functions
CREATE VIEW x WITH (a = 1) AS SELECT 1 a | INVALID_VIEW_PROPERTY | 'a' does not exist
CREATE VIEW nope.x AS SELECT 1 a | SCHEMA_NOT_FOUND | nope
CREATE VIEW tpch.tiny.x AS SELECT 1 a | NOT_SUPPORTED | creating views
CREATE OR REPLACE VIEW v AS TABLE v | VIEW_IS_RECURSIVE | would create a recursive view
EXPLAIN (TYPE VALIDATE) CREATE VIEW x AS SELECT nope | COLUMN_NOT_FOUND | nope
DROP VIEW nope | GENERIC_USER_ERROR | View 'lake.s.nope' does not exist
DROP VIEW IF EXISTS n | GENERIC_USER_ERROR | Did you mean DROP TABLE lake.s.n?
ALTER VIEW n RENAME TO x | TABLE_NOT_FOUND | Did you mean ALTER TABLE
ALTER VIEW v RENAME TO n | TABLE_ALREADY_EXISTS | a table with that name exists
COMMENT ON VIEW n IS 'c' | TABLE_NOT_FOUND | Did you mean COMMENT ON TABLE
SHOW CREATE VIEW nope | TABLE_NOT_FOUND | View 'lake.s.nope' does not exist
SELECT * FROM v FOR VERSION AS OF 1 | NOT_SUPPORTED | Views do not support versioning
SELECT "$path" FROM v | COLUMN_NOT_FOUND | $path
"""


@pytest.mark.parametrize("case", REFUSALS.strip().splitlines())
def test_refusals(sql, case):
    sql.error(*case.split(" | "))


def test_a_parameter_cannot_be_stored(sql):
    # Trino stores the view, which then cannot be read.
    sql.error("EXECUTE IMMEDIATE 'CREATE VIEW x AS SELECT ? a' USING 1", "NOT_SUPPORTED", "parameters")


def test_a_view_reads_like_a_table(server, sql):
    result = server.client().query("SELECT * FROM lake.s.v ORDER BY 1")
    assert (result.columns, result.rows) == ([("Key", "bigint"), ("name", "varchar")], ROWS)
    assert sql.rows("SELECT v.key, b.name FROM v JOIN v b ON v.key = b.key + ?", 1) == [(1, "ALGERIA")]
    assert sql.scalar("SELECT count(*) FROM n WHERE EXISTS (SELECT 1 FROM v WHERE key = regionkey)") == 10
    assert sql.rows("DESCRIBE OUTPUT (SELECT name FROM v)")[0][:4] == ("name", "lake", "s", "v")


def test_nothing_of_the_outer_query_reaches_a_view(server, sql):
    sql.rows("CREATE SCHEMA other")
    sql.rows("CREATE TABLE other.n AS SELECT 1 nationkey, 'other' name")
    sql.rows("CREATE VIEW other.w AS SELECT abs(key) k, current_user u, current_schema s FROM v")
    reader = server.client("lake", "other", user="reader")
    shadows = "WITH FUNCTION abs(x bigint) RETURNS bigint RETURN 7 WITH v(key) AS (VALUES 9), n(a) AS (VALUES 9)"
    assert reader.rows(f"{shadows} SELECT * FROM w ORDER BY 1") == [(0, "reader", "other"), (1, "reader", "other")]

    sql.rows("CREATE TABLE shrinking (a int, b int)")
    sql.rows("CREATE VIEW broken AS\n\n\nSELECT b FROM shrinking")
    sql.rows("ALTER TABLE shrinking DROP COLUMN b")
    error = sql.error("SELECT (SELECT b FROM broken) FROM (VALUES 1) t(b)", "INVALID_VIEW", "'b' cannot be resolved")
    assert error.error_location == (1, 23)


def test_views_are_listed(sql):
    sql.rows("COMMENT ON COLUMN v.key IS 'number'")
    assert ("v",) in sql.rows("SHOW TABLES")
    assert sql.rows("DESCRIBE v") == [("key", "bigint", "", "number"), ("name", "varchar", "", "")]
    text = 'SELECT\n  nationkey "Key"\n, name\nFROM\n  n\nWHERE (nationkey < 2)'
    assert sql.scalar("SHOW CREATE VIEW v") == f"CREATE VIEW lake.s.v COMMENT 'two' SECURITY DEFINER AS\n{text}"
    for listing, expected in [
        ("table_type FROM information_schema.tables WHERE table_schema", [("BASE TABLE",), ("VIEW",)]),
        ("table_type FROM system.jdbc.tables WHERE table_schem", [("TABLE",), ("VIEW",)]),
        ("view_definition FROM information_schema.views WHERE table_schema", [(f"{text}\n",)]),
        ("comment FROM system.metadata.table_comments WHERE schema_name", [("two",), (None,)]),
    ]:
        assert sql.rows(f"SELECT {listing} = 's' AND table_name IN ('n', 'v') ORDER BY 1") == expected
    for listing in ["comment FROM information_schema.columns", "remarks FROM system.jdbc.columns"]:
        rows = sql.rows(
            f"SELECT column_name, {listing} WHERE table_name LIKE 'v%' AND length(table_name) = 1 ORDER BY 1"
        )
        assert rows == [("key", "number"), ("name", None)]


@pytest.mark.parametrize(("query", "layout"), LAYOUTS, ids=["joins", "groups"])
def test_layout(sql, query, layout):
    sql.rows(f"CREATE OR REPLACE VIEW laid SECURITY INVOKER AS {query}")
    assert sql.scalar("SHOW CREATE VIEW laid") == f"CREATE VIEW lake.s.laid SECURITY INVOKER AS\n{layout}"


def test_a_view_keeps_its_columns_until_it_is_refreshed(sql):
    sql.rows("CREATE TABLE growing AS SELECT 1 a")
    sql.rows("CREATE VIEW star AS TABLE growing")
    sql.rows("COMMENT ON COLUMN star.a IS 'kept'")
    sql.rows("ALTER TABLE growing ALTER COLUMN a SET DATA TYPE bigint")
    result = sql.query("TABLE star")
    assert (result.columns, result.rows) == ([("a", "integer")], [(1,)])
    sql.rows("ALTER TABLE growing ADD COLUMN b int")
    sql.error("TABLE star", "VIEW_IS_STALE", "column count (1) does not match")
    sql.rows("ALTER VIEW star REFRESH")
    assert sql.rows("DESCRIBE star") == [("a", "bigint", "", "kept"), ("b", "integer", "", "")]
    sql.rows("ALTER TABLE growing RENAME COLUMN b TO c")
    sql.error("TABLE star", "VIEW_IS_STALE", "different name")
    sql.rows("CREATE OR REPLACE TABLE growing (a date, b int)")
    sql.error("TABLE star", "VIEW_IS_STALE", "cannot be coerced")


def test_cycles(sql):
    sql.rows("CREATE VIEW first AS SELECT 1 a")
    sql.rows("CREATE VIEW second AS TABLE first")
    sql.error("CREATE OR REPLACE VIEW first AS TABLE second", "INVALID_VIEW", "would create a recursive view")
    sql.rows("DROP VIEW first")
    sql.rows("ALTER VIEW second RENAME TO first")
    sql.error("TABLE first", "INVALID_VIEW", "View is recursive")
    sql.rows("DROP VIEW first")


def test_views_that_double_reach_the_limit_on_copies(sql):
    sql.rows("CREATE VIEW d0 AS SELECT 1 a")
    for level in range(1, 12):
        sql.rows(f"CREATE VIEW d{level} AS TABLE d{level - 1} UNION ALL TABLE d{level - 1}")
    assert sql.scalar("SELECT sum(a) FROM d4") == 16
    sql.error("TABLE d11 UNION ALL TABLE d11", "QUERY_HAS_TOO_MANY_STAGES", "views")


@pytest.mark.slow
def test_trino_and_lakegate_read_each_others_views(lakegate, trino, iceberg_rest, minio):
    iceberg_rest.recreate_namespace(minio, "views")
    trino.client().rows("DROP CATALOG IF EXISTS viewed")
    trino.add_catalog("viewed", iceberg_rest.catalog(minio))
    theirs = Client(trino.port, "viewed", "views")
    ours = prepare(lakegate({"viewed": iceberg_rest.catalog(minio)}).client("viewed", "views"))
    theirs.rows("CREATE VIEW above COMMENT 'above' SECURITY INVOKER AS SELECT key + 1 \"Next\" FROM v")
    ours.rows("COMMENT ON COLUMN above.next IS 'ours'")
    theirs.rows("COMMENT ON COLUMN v.name IS 'theirs'")
    for number, (query, _) in enumerate(LAYOUTS):
        ours.rows(f"CREATE VIEW ours{number} AS {query}")
        theirs.rows(f"CREATE VIEW theirs{number} AS {query}")
    for view in ["v", "above", "ours0", "ours1", "theirs0", "theirs1"]:
        for statement in [f"TABLE {view}", f"DESCRIBE {view}", f"SHOW CREATE VIEW {view}"]:
            found, expected = ours.query(statement), theirs.query(statement)
            assert (found.columns, sorted(found.rows, key=str)) == (expected.columns, sorted(expected.rows, key=str))
    theirs.rows("DROP SCHEMA views CASCADE")
