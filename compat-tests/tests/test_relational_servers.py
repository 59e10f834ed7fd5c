"""TLS and restarts, each on a MySQL or PostgreSQL server of its own."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sql_sources import KINDS

from harness.services import MySql, PostgreSql, Stack


@pytest.fixture(scope="module")
def own():
    with Stack() as stack:
        yield stack


def certify(service, name, issuer=None, host=None):
    """Writes NAME.crt and NAME.key in the server's data folder. Without an issuer, it is an authority."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signer_name = issuer or (key, subject)
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        signer_name, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
    ).add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
    if host:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem, data = serialization.Encoding.PEM, service.folder / "data"
    files = {
        "crt": builder.sign(signer, hashes.SHA256()).public_bytes(pem),
        "key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    }
    for suffix, content in files.items():
        path = data / f"{name}.{suffix}"
        path.write_bytes(content)
        path.chmod(0o600)
        os.chown(path, data.stat().st_uid, data.stat().st_gid)
    return key, subject


def outcomes(lakegate, service, probe, cases):
    """`cases` gives, for a host and URL parameters, what the view `probe` says of the connection, or the error."""
    catalogs = {}
    for index, (host, parameters) in enumerate(cases):
        catalog = catalogs[f"c{index}"] = service.catalog()
        parameters = parameters.replace("DATA", str(service.folder / "data"))
        catalog["connection-url"] = f"{catalog['connection-url'].replace('127.0.0.1', host)}?{parameters}"
    with lakegate(catalogs) as server:
        for name, (case, expected) in zip(catalogs, cases.items(), strict=True):
            query = f"SELECT protected = 1 FROM {name}.{probe}"
            if isinstance(expected, bool):
                assert server.client().scalar(query) == expected, case
            else:
                server.client().error(query, containing=expected)


def test_mysql_tls(lakegate, own):
    mysql = own.get(MySql)
    mysql.execute(
        "CREATE DATABASE tls; CREATE VIEW tls.probe AS SELECT count(*) AS protected FROM "
        "performance_schema.session_status WHERE variable_name = 'Ssl_cipher' AND variable_value <> ''"
    )
    certify(mysql, "other")
    certify(mysql, "server", certify(mysql, "authority"), "localhost")
    mysql.execute(
        "SET GLOBAL ssl_ca = 'authority.crt', ssl_cert = 'server.crt', ssl_key = 'server.key';ALTER INSTANCE RELOAD TLS"
    )
    trusted = "serverSslCert=DATA/authority.crt"
    cases = {
        ("127.0.0.1", ""): True,
        ("127.0.0.1", "useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC"): False,
        ("127.0.0.1", "sslMode=REQUIRED"): True,
        ("localhost", f"sslMode=VERIFY_CA&{trusted}"): True,
        ("127.0.0.1", f"sslMode=VERIFY_CA&{trusted}"): "not valid for name",
        ("localhost", f"sslMode=VERIFY_IDENTITY&{trusted}"): True,
        ("127.0.0.1", f"sslMode=VERIFY_IDENTITY&{trusted}"): "not valid for name",
        ("localhost", "sslMode=VERIFY_CA&serverSslCert=DATA/other.crt"): "UnknownIssuer",
        ("localhost", "sslMode=VERIFY_IDENTITY"): "UnknownIssuer",
        ("localhost", "useSSL=true&verifyServerCertificate=true"): "serverSslCert",
        ("localhost", "sslMode=VERIFY_IDENTITY&trustCertificateKeyStoreUrl=file:a.jks"): "trustCertificateKeyStoreUrl",
    }
    outcomes(lakegate, mysql, "tls.probe", cases)

    mysql.execute("SET GLOBAL ssl_cert = 'missing.crt'; ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR")
    cases = {("127.0.0.1", ""): False, ("127.0.0.1", "sslMode=REQUIRED"): "does not support TLS"}
    outcomes(lakegate, mysql, "tls.probe", cases)


def test_postgresql_tls(lakegate, own):
    postgresql = own.get(PostgreSql)
    postgresql.execute(
        "CREATE VIEW probe AS SELECT ssl::int AS protected FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    )
    cases = {("127.0.0.1", ""): False, ("127.0.0.1", "sslmode=require"): "does not support TLS"}
    outcomes(lakegate, postgresql, "public.probe", cases)

    def restart_with(issuer):
        certify(postgresql, "server", issuer, "localhost")
        postgresql.execute("ALTER SYSTEM SET ssl = on")
        own.stop(postgresql)
        own.start(postgresql)

    certify(postgresql, "other")
    authority = certify(postgresql, "authority")
    certify(postgresql, "client", authority)
    postgresql.execute("ALTER SYSTEM SET ssl_ca_file = 'authority.crt'")
    restart_with(authority)
    trusted = "sslrootcert=DATA/authority.crt"
    cases = {
        ("127.0.0.1", ""): True,
        ("127.0.0.1", "sslmode=disable"): False,
        ("127.0.0.1", "sslmode=require"): True,
        ("127.0.0.1", "sslmode=require&channelBinding=require"): "channelBinding",
        ("127.0.0.1", f"sslmode=verify-ca&{trusted}"): True,
        ("localhost", f"sslmode=verify-full&{trusted}"): True,
        ("127.0.0.1", f"sslmode=verify-full&{trusted}"): "not valid for name",
        ("127.0.0.1", f"ssl=true&{trusted}"): "not valid for name",
        ("localhost", "sslmode=verify-ca&sslrootcert=DATA/other.crt"): "UnknownIssuer",
        ("localhost", "sslmode=require&sslrootcert=DATA/other.crt"): "UnknownIssuer",
        ("localhost", "sslmode=verify-full"): "UnknownIssuer",
        ("localhost", "sslmode=verify-ca"): "sslrootcert",
    }
    outcomes(lakegate, postgresql, "public.probe", cases)

    postgresql.execute(
        "CREATE VIEW signed AS SELECT count(client_dn) AS protected FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    )
    cases = {("127.0.0.1", ""): False, ("127.0.0.1", "sslcert=DATA/client.crt&sslkey=DATA/client.key"): True}
    outcomes(lakegate, postgresql, "public.signed", cases)

    restart_with(None)
    cases = {
        ("localhost", "sslmode=verify-full&sslrootcert=DATA/server.crt"): True,
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=DATA/server.crt"): "not valid for name",
        ("localhost", f"sslmode=verify-full&{trusted}"): "certificate",
    }
    outcomes(lakegate, postgresql, "public.probe", cases)


def test_pgvector(lakegate, own):
    postgresql = own.get(PostgreSql)
    postgresql.execute("CREATE EXTENSION vector; CREATE TABLE near (x vector(2)); INSERT INTO near VALUES ('[1.5,-2]')")
    sql = lakegate({"pg": postgresql.catalog()}).client("pg", "public")
    sql.rows("INSERT INTO near VALUES ARRAY[REAL '1e10', REAL '0.25']")
    assert sql.rows("SELECT typeof(x), x FROM near") == [("array(real)", [1.5, -2]), ("array(real)", [1e10, 0.25])]


@pytest.mark.parametrize("kind", KINDS)
def test_a_restart_fails_a_scan_and_then_works_at_once(lakegate, own, kind):
    service = own.get(kind)
    service.execute("CREATE SCHEMA kept; CREATE TABLE kept.t (id int); INSERT INTO kept.t VALUES (7)")
    service.execute("CREATE TABLE kept.digits (n int); INSERT INTO kept.digits VALUES " + ", ".join(["(0)"] * 50))
    service.execute(
        "CREATE VIEW kept.long AS SELECT repeat('x', 10000) AS x FROM kept.digits a, kept.digits b, kept.digits c"
    )
    sql = lakegate({"asked": service.catalog(), "idle": service.catalog()}).client()
    query = "SELECT id FROM asked.kept.t UNION ALL SELECT id FROM idle.kept.t"
    assert sql.rows(query) == [(7,), (7,)]
    cursor = sql.connection.cursor()
    cursor.execute("SELECT * FROM asked.kept.long")
    own.stop(service)
    with pytest.raises(Exception, match="JDBC_ERROR"):
        cursor.fetchall()
    sql.error("SELECT id FROM asked.kept.t", "JDBC_ERROR", "connection refused")
    own.start(service)
    assert sql.rows(query) == [(7,), (7,)]
