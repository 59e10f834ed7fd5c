"""Stands in front of a real search server, to add what a test cannot make that do: TLS, a password, a bad page."""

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


class Cut(Exception):
    """Raised by `edit`, to drop the connection halfway through the answer."""


@contextmanager
def search_proxy(
    upstream: str,
    *,
    tls: ssl.SSLContext | None = None,
    authorization: str | None = None,
    refuse: Callable[[str, str], int | None] = lambda request, body: None,
    edit: Callable[[str, Json], object] = lambda request, answer: None,
) -> Iterator[int]:
    """Yields its port. `authorization` is the header to demand. The hooks see `METHOD path`: `refuse` with the body,
    and may give a status to answer with instead; `edit` with the answer, which it may change in place."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            request, body = f"{self.command} {self.path}", self.rfile.read(int(self.headers.get("Content-Length", 0)))
            given = self.headers.get("Authorization")
            if status := 401 if authorization not in (None, given) else refuse(request, body.decode()):
                return self.answer(status, f"<html>Refused {given}</html>".encode())
            headers = {"Content-Type": "application/json"}
            response = requests.request(self.command, upstream + self.path, data=body, headers=headers, timeout=120)
            answer = response.json()
            try:
                edit(request, answer)
            except Cut:
                return self.answer(response.status_code, response.content, cut=True)
            content = response.content if answer == response.json() else json.dumps(answer).encode()
            self.answer(response.status_code, content)

        def answer(self, status: int, content: bytes, cut: bool = False) -> None:
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content[: len(content) // 2] if cut else content)

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
