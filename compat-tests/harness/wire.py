"""Speaks Trino's protocol directly, so that no client hides a difference on the wire, or adds its own time."""

import http.client
import json
import time
import urllib.parse
from collections.abc import Iterator
from typing import Any

Json = Any


class Session:
    """One client session: carries catalog, schema, properties and prepared statements."""

    def __init__(self, url: str, catalog: str = "tpch", schema: str = "tiny", timeout_s: float = 30) -> None:
        self.timeout_s = timeout_s
        self.connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=timeout_s)
        self.catalog, self.schema = catalog, schema
        self.properties: dict[str, str] = {}
        self.prepared: dict[str, str] = {}

    def close(self) -> None:
        self.connection.close()

    def run(self, sql: str) -> dict[str, Json]:
        """The `columns` and `rows` of the result, or else the `error` name and its `message`."""
        columns: list[Json] = []
        rows: list[Json] = []
        for page in self.pages(sql):
            if "error" in page:
                return {"error": page["error"]["errorName"], "message": page["error"].get("message", "")[:300]}
            if page.get("columns"):
                columns = [[column["name"], column["type"]] for column in page["columns"]]
            rows += page.get("data") or []
        return {"columns": columns, "rows": rows}

    def pages(self, sql: str) -> Iterator[Json]:
        """Each page is fetched only when the caller asks for it."""
        deadline = time.monotonic() + self.timeout_s
        page = self._request("POST", "/v1/statement", sql)
        yield page
        while "nextUri" in page:
            uri = urllib.parse.urlsplit(page["nextUri"])
            path = uri.path + (f"?{uri.query}" if uri.query else "")
            if time.monotonic() > deadline:
                self._request("DELETE", path)
                raise TimeoutError(f"no result in {self.timeout_s} s")
            page = self._request("GET", path)
            yield page

    def _request(self, method: str, path: str, body: str | None = None) -> Json:
        headers = {
            "X-Trino-User": "conform",
            "X-Trino-Catalog": self.catalog,
            "X-Trino-Schema": self.schema,
            "X-Trino-Time-Zone": "UTC",
            "X-Trino-Language": "en-US",
            "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",
        }
        for name, pairs in (("X-Trino-Session", self.properties), ("X-Trino-Prepared-Statement", self.prepared)):
            if pairs:
                headers[name] = ",".join(f"{key}={value}" for key, value in pairs.items())
        self.connection.request(method, path, body.encode() if body else None, headers)
        response = self.connection.getresponse()
        text = response.read()
        if method == "DELETE":
            return None
        if response.status != 200:
            raise OSError(f"HTTP {response.status}: {text[:200]!r}")
        for name, value in response.getheaders():
            self._remember(name.lower().removeprefix("x-trino-"), value)
        return json.loads(text)

    def _remember(self, header: str, value: str) -> None:
        key, _, encoded = value.partition("=")
        match header:
            case "set-catalog":
                self.catalog = value
            case "set-schema":
                self.schema = value
            case "set-session":
                self.properties[key] = encoded
            case "clear-session":
                self.properties.pop(key, None)
            case "added-prepare":
                self.prepared[key] = encoded
            case "deallocated-prepare":
                self.prepared.pop(key, None)
