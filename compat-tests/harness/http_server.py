"""Small HTTP servers on loopback: mocks, and proxies that stand between Lakegate and a real service."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

from harness.process import LOOPBACK


@dataclass
class Request:
    method: str
    path: str
    """With its query."""
    headers: dict[str, str]
    """By lower-case name."""
    body: bytes


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def forward(request: Request, url: str) -> Response:
    answer = requests.request(
        request.method, url + request.path, headers=request.headers, data=request.body, timeout=60
    )
    framing = {"content-length", "transfer-encoding", "content-encoding", "connection"}
    headers = {name: value for name, value in answer.headers.items() if name.lower() not in framing}
    return Response(answer.status_code, answer.content, headers)


@contextmanager
def serving(answer: Callable[[Request], Response | None]) -> Iterator[str]:
    """Yields the server's URL. Where `answer` gives None, the connection closes without a reply."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            if response := answer(Request(self.command, self.path, headers, body)):
                self.send_response_only(response.status)
                for name, value in (response.headers | {"Content-Length": str(len(response.body))}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.body)

        do_GET = do_PUT = do_POST = do_DELETE = respond

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
