"""Microsoft's emulator of Azure Storage, with one container."""

import base64
import hmac
import os
from pathlib import Path
from urllib.parse import urlencode

import requests

from harness import conda
from harness.cache import cached
from harness.process import LOOPBACK, Command, Daemon, run
from harness.services.base import Service, Stack

PACKAGE = "azurite@3.37.0"
API_VERSION = "2019-12-12"


def node() -> Path:
    return conda.environment("node", "nodejs>=22") / "bin"


def npm_install(name: str, package: str) -> Path:
    def build(folder: Path) -> None:
        options = ["--ignore-scripts", "--no-audit", "--no-fund"]
        path = {"PATH": f"{node()}{os.pathsep}{os.environ['PATH']}"}
        run([node() / "npm", "install", "--prefix", folder, *options, package], env=path)

    return cached(name, package, build)


class Azurite(Service):
    name = "azurite"
    account = "lakegate"
    key = base64.b64encode(b"azurite-secret").decode()
    container = "warehouse"

    @classmethod
    def install(cls) -> Path:
        return npm_install("azurite", PACKAGE)

    def launch(self, stack: Stack) -> Daemon:
        address = ["--blobHost", LOOPBACK, "--blobPort", str(self.port)]
        options = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
        command: Command = [node() / "node", self.install() / "node_modules/.bin/azurite-blob", *address, *options]
        return Daemon(command, self.log, {"AZURITE_ACCOUNTS": f"{self.account}:{self.key}"})

    def ready(self) -> bool:
        return "successfully listens" in self.log.read_text()

    def prepare(self) -> None:
        requests.put(f"{self._container_url}&{self.sas_token()}", timeout=30).raise_for_status()

    @property
    def _container_url(self) -> str:
        return f"{self.url}/{self.account}/{self.container}?restype=container"

    def listing(self) -> str:
        """The container's blobs, as XML."""
        answer = requests.get(f"{self._container_url}&comp=list&{self.sas_token()}", timeout=30)
        answer.raise_for_status()
        return answer.text

    def sas_token(self) -> str:
        """A shared access signature for the whole account."""
        token = {"sp": "rwdlac", "ss": "b", "srt": "sco", "st": "2020-01-01", "se": "2200-01-01"}
        signed = "\n".join([self.account, *token.values(), "", "", API_VERSION, ""])
        signature = base64.b64encode(hmac.digest(base64.b64decode(self.key), signed.encode(), "sha256")).decode()
        return urlencode(token | {"sv": API_VERSION, "sig": signature})
