"""Object stores: S3's settings for new objects, GCS, Azure, and credentials that a REST catalog vends."""

import base64
import json
import re
import time
import uuid
from dataclasses import dataclass, field
from email.utils import formatdate
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import requests
from pyarrow.fs import FileSelector
from trino.exceptions import TrinoQueryError

from harness.http_server import Response, forward, serving
from harness.lake import Lake
from harness.process import run
from harness.services.azurite import Azurite

NO_METADATA_SERVICE = {"AWS_EC2_METADATA_DISABLED": "true"}


def on_store(lakegate, folder, warehouse, storage):
    """A catalog in SQLite whose tables are in an object store."""
    properties = Lake.on_sqlite(folder, "sales").properties | {"iceberg.jdbc-catalog.default-warehouse-dir": warehouse}
    return lakegate({"iceberg": properties | storage}).client("iceberg", "sales")


def write_and_read(sql):
    sql.rows(
        "CREATE TABLE t WITH (partitioning = ARRAY['s']) AS SELECT * FROM (VALUES (1, 'a/b'), (2, 'c d')) v (k, s)"
    )
    sql.rows("INSERT INTO t VALUES (3, 'a/b'), (4, 'a/b')")
    sql.rows("DELETE FROM t WHERE k = 3")
    assert sql.rows("SELECT k, s FROM t ORDER BY k") == [(1, "a/b"), (2, "c d"), (4, "a/b")]


def test_new_s3_objects_get_their_acl_and_class(lakegate, minio, tmp_path):
    seen = []

    def watch(request):
        response = forward(request, minio.url)
        seen.append((request, response.status))
        return response

    folder = f"{minio.bucket}/storage-{uuid.uuid4()}"
    with serving(watch) as url:
        settings = {"s3.canned-acl": "BUCKET_OWNER_FULL_CONTROL", "s3.storage-class": "REDUCED_REDUNDANCY"}
        sql = on_store(lakegate, tmp_path, f"s3a://{folder}", minio.properties() | settings | {"s3.endpoint": url})
        sql.rows("CREATE TABLE small AS SELECT 1 AS k")
        large = "SELECT to_utf8(lpad(CAST(k AS varchar), 20000, 'x')) AS b FROM UNNEST(sequence(1, 500)) v (k)"
        sql.rows(f"CREATE TABLE large WITH (compression_codec = 'NONE') AS {large}")
        assert sql.scalar("SELECT sum(length(b)) FROM large") == 10_000_000
        sql.rows("DROP SCHEMA sales CASCADE")
    assert any("partNumber" in request.path for request, _ in seen)
    for request, status in seen:
        starts_object = (request.method, urlsplit(request.path).query) in [("PUT", ""), ("POST", "uploads=")]
        headers = [request.headers.get(name) for name in ("x-amz-acl", "x-amz-storage-class")]
        assert headers == (["bucket-owner-full-control", "REDUCED_REDUNDANCY"] if starts_object else [None, None])
        assert status < 300
    assert minio.files().get_file_info(FileSelector(folder, recursive=True, allow_not_found=True)) == []


@pytest.mark.parametrize(
    ("settings", "header", "value"),
    [
        ({"s3.sse.type": "S3"}, "", "AES256"),
        ({"s3.sse.type": "KMS", "s3.sse.kms-key-id": "my-key"}, "-aws-kms-key-id", "my-key"),
        ({"s3.sse.type": "CUSTOMER", "s3.sse.customer-key": "a2V5"}, "-customer-key", "a2V5"),
    ],
)
def test_nothing_is_stored_without_the_encryption_asked_for(lakegate, minio, tmp_path, settings, header, value):
    """This MinIO has no key service and no TLS, so it refuses each kind."""
    uploads = []

    def watch(request):
        uploads.extend([request.headers] if request.method == "PUT" else [])
        return forward(request, minio.url)

    with serving(watch) as url:
        storage = minio.properties() | settings | {"s3.endpoint": url, "s3.max-error-retries": "0"}
        sql = on_store(lakegate, tmp_path, f"s3://{minio.bucket}/storage-encrypted", storage)
        sql.error("CREATE TABLE t AS SELECT 1 AS k", "ICEBERG_WRITER_DATA_ERROR")
    assert {headers[f"x-amz-server-side-encryption{header}"] for headers in uploads} == {value}


@dataclass
class Gcs:
    """The part of Google's XML API that small files need."""

    objects: dict = field(default_factory=dict)
    tokens: list = field(default_factory=list)

    def answer(self, request):
        self.tokens.append(request.headers["authorization"].removeprefix("Bearer "))
        url = urlsplit(request.path)
        name, facts = (
            unquote(url.path).removeprefix("/bucket").lstrip("/"),
            {"ETag": '"1"', "Last-Modified": formatdate()},
        )
        if request.method == "PUT":
            self.objects[name] = request.body
            return Response(200, headers=facts)
        if not name:
            names = [name for name in self.objects if name.startswith(parse_qs(url.query)["prefix"][0])]
            details = "<Size>1</Size><LastModified>2020-01-01T00:00:00Z</LastModified>"
            listed = "".join(f"<Contents><Key>{name}</Key>{details}</Contents>" for name in names)
            return Response(200, f"<ListBucketResult>{listed}</ListBucketResult>".encode())
        if name not in self.objects:
            return Response(404)
        if request.method == "DELETE":
            del self.objects[name]
            return Response(204)
        whole = self.objects[name]
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))):
            return Response(200, whole, facts)
        start, end = map(int, wanted.groups())
        return Response(206, whole[start : end + 1], facts | {"Content-Range": f"bytes {start}-{end}/{len(whole)}"})


@pytest.fixture(scope="module")
def service_account(tmp_path_factory):
    file, key = tmp_path_factory.mktemp("gcs") / "key.json", run(["openssl", "genpkey", "-algorithm", "RSA"])
    file.write_text(json.dumps({"private_key": key, "private_key_id": "1", "client_email": "lakegate@example.test"}))
    return str(file)


def test_gcs_with_a_service_account(lakegate, tmp_path, service_account):
    store = Gcs()
    with serving(store.answer) as url:
        storage = {"fs.native-gcs.enabled": "true", "gcs.endpoint": url, "gcs.json-key-file-path": service_account}
        sql = on_store(lakegate, tmp_path, "gs://bucket/lake", storage)
        write_and_read(sql)
        assert all(name.startswith("lake/sales/t-") for name in store.objects)
        sql.rows("DROP TABLE t")
    assert store.objects == {}
    signers = {json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["iss"] for token in store.tokens}
    assert signers == {"lakegate@example.test"}


@pytest.fixture(scope="module")
def azurite(stack):
    return stack.get(Azurite)


def azure_settings(azurite, key):
    return {"azure.auth-type": "ACCESS_KEY", "azure.access-key": key, "azure.endpoint": azurite.url}


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["abfss://{}@{}.dfs", "wasb://{}@{}.blob"])
def test_azure_with_an_access_key(lakegate, azurite, tmp_path, scheme):
    warehouse = f"{scheme.format(azurite.container, azurite.account)}.core.windows.net/by-key"
    sql = on_store(lakegate, tmp_path, warehouse, azure_settings(azurite, azurite.key))
    write_and_read(sql)
    assert "by-key/sales/t-" in azurite.listing()
    sql.rows("DROP TABLE t")
    assert "by-key" not in azurite.listing()
    sql.error(
        "CREATE TABLE t (k date) WITH (location = 'abfs://c@a.dfs.example.test/t')", "NOT_SUPPORTED", "must start"
    )


@dataclass
class Vendor:
    """Adds credentials to what the real catalog says about a table."""

    catalog: str
    vend: object = None

    def answer(self, request):
        response = forward(request, self.catalog)
        if (
            b'"metadata"' in response.body
            and request.headers.get("x-iceberg-access-delegation") == "vended-credentials"
        ):
            body = json.loads(response.body)
            response.body = json.dumps(body | self.vend(body["metadata"]["location"])).encode()
        return response


def vending(url):
    settings = {"uri": url, "vended-credentials-enabled": "true"}
    rest = {f"iceberg.rest-catalog.{name}": value for name, value in settings.items()}
    return {"connector.name": "iceberg", "iceberg.catalog.type": "rest"} | rest


@pytest.fixture(scope="module")
def vended(lakegate, iceberg_rest, minio):
    lake, vendor = Lake.on_s3(iceberg_rest, minio, "storage_vended"), Vendor(iceberg_rest.url)
    with serving(vendor.answer) as url:
        storage = {"fs.s3.enabled": "true", "s3.endpoint": minio.url, "s3.path-style-access": "true"}
        server = lakegate({"iceberg": vending(url) | storage}, env=NO_METADATA_SERVICE)
        yield vendor, server.client("iceberg", lake.namespace)


@pytest.mark.parametrize("style", ["config", "storage-credentials"])
def test_each_table_is_reached_with_its_own_credentials(vended, minio, style):
    vendor, sql = vended

    def vend(location):
        grant = minio.temporary_credentials(location)
        if style == "config":
            return {"config": grant}
        wrong = grant | {"s3.secret-access-key": "wrong"}
        credentials = [{"prefix": "s3", "config": wrong}, {"prefix": "s3://warehouse", "config": grant}]
        return {"config": wrong, "storage-credentials": credentials}

    vendor.vend = vend
    write_and_read(sql)
    sql.rows("CREATE TABLE u AS SELECT * FROM t")
    assert sql.scalar("SELECT sum(k) FROM t JOIN u USING (k)") == 7
    vendor.vend = lambda _: {"config": minio.temporary_credentials("s3://warehouse/elsewhere")}
    sql.error("WITH SESSION data_cache_enabled = false SELECT * FROM t", "ICEBERG_CANNOT_OPEN_SPLIT", "AccessDenied")
    sql.rows("DROP TABLE t")
    sql.rows("DROP TABLE u")


def test_expired_credentials_are_renewed(vended, minio):
    vendor, sql = vended
    expired = {"s3.secret-access-key": "wrong", "s3.session-token-expires-at-ms": str(int(time.time() * 1000) - 1)}
    for statement, rows in [("CREATE TABLE renewed AS SELECT 5 AS k", [(1,)]), ("SELECT k FROM renewed", [(5,)])]:
        first = [expired]
        vendor.vend = lambda location, first=first: {
            "config": minio.temporary_credentials(location) | (first.pop() if first else {})
        }
        assert sql.rows(statement) == rows


def read_vended(lakegate, metadata, grant, storage):
    """The rows of the table that has `metadata`, through a mock catalog that vends `grant`."""

    def answer(request):
        table = {"metadata": json.loads(metadata), "config": grant}
        return Response(200, json.dumps(table if "/tables/" in request.path else {}).encode())

    with serving(answer) as url:
        return lakegate({"iceberg": vending(url) | storage}).client("iceberg", "sales").rows("SELECT k FROM t")


def test_gcs_with_a_vended_token(lakegate, tmp_path, service_account):
    store = Gcs()
    with serving(store.answer) as url:
        storage = {"gcs.endpoint": url, "gcs.json-key-file-path": service_account}
        on_store(lakegate, tmp_path, "gs://bucket", storage).rows("CREATE TABLE t AS SELECT 1 AS k")
        [metadata] = [content for name, content in store.objects.items() if name.endswith(".metadata.json")]
        store.tokens.clear()
        assert read_vended(lakegate, metadata, {"gcs.oauth2.token": "vended"}, storage) == [(1,)]
    assert set(store.tokens) == {"vended"}


@pytest.mark.slow
def test_azure_with_a_vended_signature(lakegate, azurite, tmp_path):
    host = f"{azurite.account}.dfs.core.windows.net"
    sql = on_store(
        lakegate, tmp_path, f"abfs://{azurite.container}@{host}/by-sas", azure_settings(azurite, azurite.key)
    )
    sql.rows("CREATE TABLE t AS SELECT 1 AS k")
    [name] = re.findall(r"by-sas[^<]*\.metadata\.json", azurite.listing())
    metadata = requests.get(
        f"{azurite.url}/{azurite.account}/{azurite.container}/{name}?{azurite.sas_token()}", timeout=30
    )
    wrong_key = azure_settings(azurite, "a2V5")
    assert read_vended(lakegate, metadata.text, {f"adls.sas-token.{host}": azurite.sas_token()}, wrong_key) == [(1,)]
    with pytest.raises(TrinoQueryError, match="Authorization") as refusal:
        read_vended(lakegate, metadata.text, {f"adls.sas-token.{host}": f"{azurite.sas_token()}secret"}, wrong_key)
    assert "secret" not in refusal.value.message
