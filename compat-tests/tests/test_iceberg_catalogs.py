"""Iceberg's catalogs and storage: how they are configured, what they list, and how they fail."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qs

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from harness.http_server import Response, forward, serving
from harness.lake import Lake, jdbc_properties
from harness.process import LOOPBACK, free_port
from harness.services import PostgreSql


def client(lakegate, properties, schema, **options):
    return lakegate(catalogs={"iceberg": properties}, **options).client("iceberg", schema)


@pytest.fixture(scope="module")
def s3_lake(iceberg_rest, minio):
    lake = Lake.on_s3(iceberg_rest, minio, "iceberg_catalogs")
    lake.create_with("orders", n=[1, 2])
    lake.create_with("returns", n=[2])
    return lake


@pytest.mark.parametrize("has_views", [True, False])
def test_sqlite_catalog_keeps_the_version_of_its_schema(lakegate, tmp_path, has_views):
    folder = tmp_path / "with space"
    folder.mkdir()
    lake = Lake.on_sqlite(folder, "Sales")
    lake.create_with("orders", n=[1, 2])
    lake.writer.create_namespace("empty")
    SqlCatalog("other", uri=f"sqlite:///{folder}/catalog.db").create_namespace("of_another_catalog")
    with closing(sqlite3.connect(folder / "catalog.db")) as database, database:
        if "iceberg_type" in [row[1] for row in database.execute("PRAGMA table_info(iceberg_tables)")]:
            database.execute("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type")
        if has_views:
            database.execute("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type varchar(5)")
            database.execute("INSERT INTO iceberg_tables VALUES ('lake', 'Sales', 'a_view', 'nowhere', NULL, 'VIEW')")
    before = (folder / "catalog.db").read_bytes()
    sql = client(lakegate, lake.properties, "sales")
    assert sql.rows("SHOW SCHEMAS") == [("empty",), ("information_schema",), ("sales",)]
    assert sorted(sql.rows("SHOW TABLES")) == [("a_view",), ("orders",)][not has_views :]
    assert sql.scalar("SELECT sum(n) FROM orders") == 3
    sql.error("SELECT * FROM nope.orders", "SCHEMA_NOT_FOUND")
    assert (folder / "catalog.db").read_bytes() == before
    sql.rows("CREATE TABLE copied AS SELECT * FROM orders")
    assert sql.scalar("SELECT sum(n) FROM copied") == 3
    if not has_views:
        sql.error("CREATE VIEW v AS SELECT 1 AS k", "NOT_SUPPORTED", "V0")


def test_missing_sqlite_catalog_is_not_created(lakegate, tmp_path):
    sql = client(lakegate, jdbc_properties(f"jdbc:sqlite:{tmp_path}/catalog.db", tmp_path), "sales")
    sql.error("SHOW SCHEMAS", "ICEBERG_CATALOG_ERROR", "unable to open database file")
    assert list(tmp_path.iterdir()) == []
    Lake.on_sqlite(tmp_path, "sales").create_with("orders", n=[1])
    assert sql.scalar("SELECT n FROM orders") == 1


def test_postgresql_catalog_outlives_its_server(lakegate, private_stack, tmp_path):
    postgresql = private_stack.get(PostgreSql)
    lake = Lake.on_postgresql(postgresql, "iceberg_catalog", tmp_path, "Sales")
    lake.create_with("Orders", n=[1, 2])
    lake.writer.close()
    wrong = lake.properties | {"iceberg.jdbc-catalog.connection-password": "wrong-secret"}
    server = lakegate(catalogs={"iceberg": lake.properties, "wrong": wrong})
    sql = server.client("iceberg", "sales")
    assert sql.rows("SHOW TABLES") == [("orders",)]
    assert sql.scalar("SELECT sum(n) FROM orders") == 3
    error = sql.error("SELECT * FROM wrong.sales.orders", "ICEBERG_CATALOG_ERROR", "password authentication failed")
    assert "wrong-secret" not in error.message + server.log_text()
    private_stack.stop(postgresql)
    sql.error("SELECT * FROM orders", "ICEBERG_CATALOG_ERROR", "connection refused")
    private_stack.start(postgresql)
    assert sql.scalar("SELECT sum(n) FROM orders") == 3


def test_dead_services_and_wrong_keys_are_named(lakegate, s3_lake):
    nowhere = f"http://{LOOPBACK}:{free_port()}"
    failures = {
        "dead_catalog": ({"iceberg.rest-catalog.uri": nowhere}, "ICEBERG_CATALOG_ERROR", "connection refused"),
        "dead_store": ({"s3.endpoint": nowhere}, "ICEBERG_FILESYSTEM_ERROR", "connection refused"),
        "wrong_key": ({"s3.aws-secret-key": "wrong-secret"}, "ICEBERG_FILESYSTEM_ERROR", "SignatureDoesNotMatch"),
        "no_s3": ({"fs.native-s3.enabled": "false"}, "NOT_SUPPORTED", "fs.s3.enabled=true"),
    }
    catalogs = {name: s3_lake.properties | change for name, (change, *_) in failures.items()}
    server = lakegate(catalogs=catalogs | {"iceberg": s3_lake.properties})
    sql = server.client("iceberg", s3_lake.namespace)
    for catalog, (_, name, cause) in failures.items():
        error = sql.error(f"SELECT * FROM {catalog}.{s3_lake.namespace}.orders", name, cause)
        assert "-secret" not in error.message + server.log_text()
        assert sql.scalar("SELECT sum(n) FROM orders JOIN returns USING (n)") == 2


def test_local_files_stay_under_their_root(lakegate, tmp_path):
    lake = Lake.on_sqlite(tmp_path, "sales")
    lake.create_with("orders", n=[1])
    catalogs = {
        "inside": lake.properties | {"fs.local.enabled": "true", "local.location": f"local://{tmp_path}"},
        "outside": lake.properties | {"fs.native-local.enabled": "true", "local.location": f"{tmp_path}/elsewhere"},
        "off": lake.properties | {"fs.local.enabled": "false"},
    }
    sql = lakegate(catalogs=catalogs).client()
    assert sql.scalar("SELECT n FROM inside.sales.orders") == 1
    sql.error("SELECT n FROM outside.sales.orders", "ICEBERG_FILESYSTEM_ERROR")
    sql.error("SELECT n FROM off.sales.orders", "NOT_SUPPORTED", "fs.local.enabled=true")


def test_nested_namespaces(lakegate, s3_lake):
    inner = (s3_lake.namespace, "inner")
    s3_lake.writer.create_namespace_if_not_exists(inner)
    if not s3_lake.writer.table_exists((*inner, "deep")):
        s3_lake.writer.create_table((*inner, "deep"), s3_lake.writer.load_table((s3_lake.namespace, "orders")).schema())
    sql = client(lakegate, s3_lake.properties | {"iceberg.rest-catalog.nested-namespace-enabled": "true"}, None)
    assert (".".join(inner),) in sql.rows("SHOW SCHEMAS")
    assert sql.scalar(f'SELECT count(*) FROM "{".".join(inner)}".deep') == 0


def json_response(status, body):
    return Response(status, json.dumps(body).encode())


@dataclass
class Gatekeeper:
    """Puts OAuth2, a prefix and paging in front of the real catalog, which has none of them."""

    catalog: str
    url: str = ""
    tokens: set = field(default_factory=lambda: {"fixed-secret"})
    grants: int = 0
    tenants: set = field(default_factory=set)

    def grant(self, form):
        if (form["client_id"], form["client_secret"]) != (["app"], ["a:secret"]):
            return json_response(401, {"error": "invalid_client", "error_description": f"not {form['client_secret']}"})
        self.grants += 1
        self.tokens.add(f"token-{self.grants}")
        return json_response(200, {"access_token": f"token-{self.grants}", "expires_in": 3600})

    def answer(self, request):
        path, _, query = request.path.partition("?")
        if path == "/v1/oauth/tokens":
            return self.grant(parse_qs(request.body.decode()))
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.tokens:
            return json_response(401, {"error": {"message": f"Not authorized: {token}", "code": 401}})
        self.tenants.add(request.headers.get("x-tenant"))
        if path == "/v1/config":
            prefix = {"prefix": "ware/house"} if parse_qs(query).get("warehouse") == ["main one"] else {}
            return json_response(200, {"defaults": {}, "overrides": prefix})
        if not path.startswith("/v1/ware/house/"):
            return json_response(404, {})
        response = forward(replace(request, path=path.replace("/ware/house", "")), self.catalog)
        if (listed := json.loads(response.body or "{}").get("identifiers")) is None:
            return response
        page = int(parse_qs(query).get("pageToken", ["0"])[0])
        more = str(page + 1) if page + 1 < len(listed) else None
        return json_response(200, {"identifiers": listed[page : page + 1], "next-page-token": more})


@pytest.fixture
def gatekeeper(iceberg_rest):
    gatekeeper = Gatekeeper(iceberg_rest.url)
    with serving(gatekeeper.answer) as gatekeeper.url:
        yield gatekeeper


def test_oauth2_prefixes_and_paging(lakegate, s3_lake, gatekeeper):
    def catalog(settings):
        settings = {"uri": gatekeeper.url, "security": "OAUTH2", "http-headers": "A: b, X-Tenant: ours"} | settings
        return s3_lake.properties | {f"iceberg.rest-catalog.{name}": value for name, value in settings.items()}

    catalogs = {
        "by_token": catalog({"oauth2.token": "fixed-secret", "prefix": "ware/house"}),
        "by_credential": catalog({"oauth2.credential": "app:a:secret", "warehouse": "main one"}),
        "wrong_token": catalog({"oauth2.token": "wrong-secret"}),
        "wrong_credential": catalog({"oauth2.credential": "app:wrong-secret"}),
        "wrong_prefix": catalog({"oauth2.token": "fixed-secret", "prefix": "nope"}),
    }
    sql = lakegate(catalogs=catalogs).client()
    for name in ["by_token", "by_credential"]:
        assert sql.rows(f"SHOW TABLES FROM {name}.{s3_lake.namespace}") == [("orders",), ("returns",)]
        assert sql.scalar(f"SELECT sum(n) FROM {name}.{s3_lake.namespace}.orders") == 3
    assert gatekeeper.grants == 1
    gatekeeper.tokens.remove("token-1")
    assert sql.scalar(f"SELECT sum(n) FROM by_credential.{s3_lake.namespace}.orders") == 3
    assert gatekeeper.grants == 2
    gatekeeper.tokens.remove("token-2")
    sql.rows(f"CREATE TABLE by_credential.{s3_lake.namespace}.written AS SELECT 1 AS n")
    assert sql.scalar(f"SELECT n FROM by_token.{s3_lake.namespace}.written") == 1
    sql.rows(f"DROP TABLE by_token.{s3_lake.namespace}.written")
    assert gatekeeper.tenants == {"ours"}
    causes = {"wrong_token": "401 Unauthorized", "wrong_credential": "invalid_client", "wrong_prefix": "its prefix"}
    for name, cause in causes.items():
        error = sql.error(f"SELECT * FROM {name}.{s3_lake.namespace}.orders", "ICEBERG_CATALOG_ERROR", cause)
        assert "-secret" not in error.message
