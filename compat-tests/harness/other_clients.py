"""Trino's Go and Node clients, each behind a small program that prints what it saw as JSON."""

import json
import shutil
from pathlib import Path

from harness import conda
from harness.cache import CACHE, cached
from harness.process import LOOPBACK, run
from harness.services.azurite import node, npm_install
from harness.wire import Json

GO = "go-nocgo==1.26.3"
NODE_CLIENT = "trino-client@0.2.9"
SOURCES = Path(__file__).with_name("client_sources")


def install_go() -> Path:
    """The program, built with the client that its `go.mod` pins."""
    source = SOURCES / "go"

    def build(folder: Path) -> None:
        shutil.copytree(source, folder, dirs_exist_ok=True)
        go = conda.environment("go", GO) / "bin/go"
        caches = {"GOMODCACHE": str(CACHE / "go/modules"), "GOCACHE": str(CACHE / "go/build")}
        env = caches | {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOFLAGS": "-modcacherw -buildvcs=false"}
        run([go, "build", "-o", "client"], cwd=folder, env=env)

    return cached("go-client", (GO, [file.read_text() for file in sorted(source.iterdir())]), build) / "client"


def install_node() -> Path:
    return npm_install("node-client", NODE_CLIENT) / "node_modules"


def run_go(port: int) -> Json:
    return json.loads(run([install_go(), f"http://test@{LOOPBACK}:{port}"], env={"TZ": "UTC"}))


def run_node(port: int) -> Json:
    command = [str(node() / "node"), str(SOURCES / "node.js"), f"http://{LOOPBACK}:{port}"]
    return json.loads(run(command, env={"NODE_PATH": str(install_node())}))
