"""What every service has in common, and the set of services that a run owns."""

import json
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self, TypeVar

from harness.process import LOOPBACK, Daemon, free_port

REUSE_VARIABLE = "LAKEGATE_TEST_SERVICES"


@dataclass(frozen=True)
class Service(ABC):
    """The address of a real server on loopback, and the scratch folder with its data and logs."""

    name: ClassVar[str]
    port: int
    folder: Path

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def log(self) -> Path:
        return self.folder / "output.log"

    @classmethod
    @abstractmethod
    def install(cls) -> Path:
        """Downloads the server unless it is in the cache, and returns its folder there."""

    @abstractmethod
    def launch(self, stack: "Stack") -> Daemon:
        """Starts the process. Services that it needs come from `stack`."""

    @abstractmethod
    def ready(self) -> bool: ...

    def prepare(self) -> None:  # noqa: B027
        """Makes the accounts and containers that tests expect."""


S = TypeVar("S", bound=Service)


class Stack(ExitStack):
    """Starts each service on first use, and stops them all on exit."""

    def __init__(self) -> None:
        super().__init__()
        self._addresses: dict[str, tuple[int, str]] = {}
        self._daemons: dict[str, Daemon] = {}

    @classmethod
    def from_environment(cls) -> Self:
        """A stack that reuses the services listed in the file that `REUSE_VARIABLE` names."""
        stack = cls()
        if path := os.environ.get(REUSE_VARIABLE):
            stack._addresses = json.loads(Path(path).read_text())
        return stack

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self._addresses, indent=2))

    def get(self, kind: type[S]) -> S:
        if kind.name not in self._addresses:
            service = kind(free_port(), self.scratch(kind.name))
            self.start(service)
            service.prepare()
            self._addresses[kind.name] = (service.port, str(service.folder))
        port, folder = self._addresses[kind.name]
        return kind(port, Path(folder))

    def scratch(self, name: str) -> Path:
        folder = Path(tempfile.mkdtemp(prefix=f"lakegate-{name}-"))
        self.callback(shutil.rmtree, folder)
        return folder

    def start(self, service: Service) -> Daemon:
        """Starts `service`, or starts it again on the same port and data after `stop`."""
        daemon = self._daemons[service.name] = service.launch(self)
        self.callback(daemon.stop)
        daemon.wait_until(service.ready)
        return daemon

    def stop(self, service: Service) -> None:
        """Stops a service that this stack started. A reused one is not its to stop."""
        self._daemons[service.name].stop()
