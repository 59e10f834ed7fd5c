"""A one-node OpenSearch cluster, without authentication."""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import requests

from harness import conda, java
from harness.process import LOOPBACK, Daemon, free_port, responds, unprivileged
from harness.services.base import Service, Stack
from harness.wire import Json


class OpenSearch(Service):
    name = "opensearch"

    @classmethod
    def install(cls) -> Path:
        return conda.environment("opensearch", "opensearch==3.5.0", java.JDK)

    @property
    def statement_log(self) -> Path:
        """Holds every search on an index that `recreate_index` made."""
        return self.folder / "logs/test_index_search_slowlog.log"

    def settings(self) -> dict[str, Json]:
        return {
            "cluster.name": "test",
            "discovery.type": "single-node",
            "network.host": LOOPBACK,
            "http.port": self.port,
            "transport.port": free_port(),
            "path.data": str(self.folder / "data"),
            "path.logs": str(self.folder / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }

    def launch(self, stack: Stack) -> Daemon:
        prefix, config = self.install(), self.folder / "config"
        home = prefix / "libexec/opensearch"
        (home / "plugins").mkdir(exist_ok=True)
        shutil.copytree(home / "config", config, dirs_exist_ok=True)
        (config / "opensearch.yml").write_text(json.dumps(self.settings()))
        # The stock options write collector logs into the installation, which runs share.
        options = [line for line in (config / "jvm.options").read_text().splitlines() if "logs/" not in line]
        (config / "jvm.options").write_text("\n".join(options))
        env = {
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(self.folder),
            "OPENSEARCH_JAVA_OPTS": "-Xms768m -Xmx768m",
        }
        return Daemon(unprivileged([home / "bin/opensearch"]), self.log, env)

    def ready(self) -> bool:
        return responds(f"{self.url}/_cluster/health?wait_for_status=yellow&timeout=1s")

    def request(self, method: str, path: str, body: Json = None) -> Json:
        """Sends `body` as JSON, or as it is if it is text already."""
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        headers = {"Content-Type": "application/json"}
        response = requests.request(method, self.url + path, data=text and text.encode(), headers=headers, timeout=300)
        assert response.ok, response.text
        return response.json()

    def recreate_index(
        self, index: str, fields: Mapping[str, Json], documents: Iterable[Json] = (), shards: int = 1
    ) -> None:
        """Makes an index with the mapping properties `fields`, whose documents are searchable on return."""
        self.request("DELETE", f"/{index}?ignore_unavailable=true")
        settings = {"number_of_shards": shards, "number_of_replicas": 0, "search.slowlog.threshold.query.info": "0ms"}
        self.request("PUT", f"/{index}", {"settings": settings, "mappings": {"properties": fields}})
        if lines := "".join(f'{{"index":{{}}}}\n{json.dumps(document)}\n' for document in documents):
            outcome = self.request("POST", f"/{index}/_bulk?refresh=true", lines)
            assert not outcome["errors"], [item for item in outcome["items"] if "error" in item["index"]][:3]

    def catalog(self, connector: str = "opensearch") -> dict[str, str]:
        return {"connector.name": connector, f"{connector}.host": LOOPBACK, f"{connector}.port": str(self.port)}
