"""Apache Superset, with one administrator and its own records in SQLite."""

import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import requests

from harness import python_tools
from harness.cache import cached
from harness.process import LOOPBACK, Command, Daemon, responds, run
from harness.services.base import Service, Stack

CONFIG = python_tools.SOURCES / "superset/superset_config.py"
RECORDS = "superset.db"


def _environment(home: Path) -> dict[str, str]:
    return {
        "SUPERSET_HOME": str(home),
        "SUPERSET_CONFIG_PATH": str(CONFIG),
        "FLASK_APP": "superset",
        "SCARF_ANALYTICS": "false",
    }


class Superset(Service):
    name = "superset"
    user = "analyst"
    password = "superset-secret"

    @classmethod
    def install(cls) -> Path:
        return python_tools.install(cls.name)

    @classmethod
    def _first_records(cls) -> Path:
        program = cls.install() / "superset"

        def build(home: Path) -> None:
            names = ["--username", cls.user, "--firstname", cls.user, "--lastname", "-", "--email", "a@example.com"]
            for arguments in (["db", "upgrade"], ["fab", "create-admin", *names, "--password", cls.password], ["init"]):
                run([program, *arguments], cwd=home, env=_environment(home))

        return cached("superset-records", (program, cls.user, cls.password), build) / RECORDS

    def launch(self, stack: Stack) -> Daemon:
        shutil.copy(self._first_records(), self.folder)
        options = [f"--bind={LOOPBACK}:{self.port}", "--threads=8", "--timeout=600", "--graceful-timeout=2"]
        command: Command = [self.install() / "gunicorn", *options, "superset.app:create_app()"]
        return Daemon(command, self.log, _environment(self.folder))

    def ready(self) -> bool:
        return responds(f"{self.url}/health")

    @cached_property
    def _token(self) -> str:
        account = {"username": self.user, "password": self.password, "provider": "db"}
        return str(requests.post(f"{self.url}/api/v1/security/login", json=account, timeout=60).json()["access_token"])

    def request(self, method: str, path: str, body: object = None, **query: str) -> requests.Response:
        headers = {"Authorization": f"Bearer {self._token}", "Accept": "application/json"}
        return requests.request(
            method, f"{self.url}/api/v1/{path}", json=body, params=query, headers=headers, timeout=600
        )

    def api(self, method: str, path: str, body: object = None, **query: str) -> Any:
        """The JSON of a request that must succeed."""
        answer = self.request(method, path, body, **query)
        assert answer.ok, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json()
