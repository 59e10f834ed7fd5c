"""Stands in front of a real search server, to add what a test cannot make that do: TLS, a password, a bad page."""

import base64
import datetime
import ipaddress
import json
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.process import LOOPBACK
from harness.wire import Json


def write_certificate(path: Path) -> ssl.SSLContext:
    """Writes a self-signed certificate for the loopback address to `path`, and gives a server context that uses it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=search"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, key_path = serialization.Encoding.PEM, path.with_suffix(".key")
    path.write_bytes(certificate.public_bytes(pem))
    key_path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, key_path)
    return context


@contextmanager
def search_proxy(
    upstream: str,
    *,
    tls: ssl.SSLContext | None = None,
    login: str | None = None,
    edit: Callable[[str, Json], object] = lambda request, answer: None,
) -> Iterator[int]:
    """Yields its port. `login` is `user:password`. `edit` sees `METHOD path`, and may change the answer in place."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            given = self.headers.get("Authorization")
            if login and given != f"Basic {base64.b64encode(login.encode()).decode()}":
                status, text = 401, f"<html>Refused {given}</html>"
            else:
                headers = {"Content-Type": "application/json"}
                response = requests.request(self.command, upstream + self.path, data=body, headers=headers, timeout=60)
                answer = response.json()
                edit(f"{self.command} {self.path}", answer)
                status, text = response.status_code, json.dumps(answer)
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text.encode())

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
