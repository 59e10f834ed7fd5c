"""MySQL, with its general log on, so that tests can see which statements arrived."""

from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT

from harness import conda
from harness.client import Row
from harness.process import LOOPBACK, Command, Daemon, run, unprivileged
from harness.services.base import Service, Stack


class MySql(Service):
    name = "mysql"
    user = "lakegate"
    password = "mysql-secret"

    @classmethod
    def install(cls) -> Path:
        return conda.environment("mysql", "mysql-server==9.6.0")

    @property
    def statement_log(self) -> Path:
        return self.folder / "statements.log"

    def launch(self, stack: Stack) -> Daemon:
        data = self.folder / "data"
        server: Command = [self.install() / "bin/mysqld", "--no-defaults", f"--datadir={data}"]
        if not data.exists():
            run(unprivileged([*server, "--initialize-insecure"]))
        return Daemon(unprivileged([*server, *self.options(), "--mysqlx=OFF"]), self.log)

    def options(self) -> list[str]:
        """Those that MariaDB takes too."""
        setup = self.folder / "setup.sql"
        setup.write_text(
            f"CREATE USER IF NOT EXISTS {self.user} IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO {self.user} WITH GRANT OPTION;\n"
        )
        return [
            f"--port={self.port}",
            f"--bind-address={LOOPBACK}",
            f"--socket={self.folder}/socket",
            f"--init-file={setup}",
            f"--general-log-file={self.statement_log}",
            "--general-log=ON",
            "--skip-log-bin",
            "--max-connections=500",
            "--innodb-flush-log-at-trx-commit=0",
            "--default-time-zone=+00:00",
        ]

    def ready(self) -> bool:
        try:
            return self.execute("SELECT 1") == [(1,)]
        except pymysql.OperationalError:
            return False

    def connect(self, database: str | None = None) -> "pymysql.Connection[Any]":
        return pymysql.connect(
            host=LOOPBACK,
            port=self.port,
            user=self.user,
            password=self.password,
            database=database,
            autocommit=True,
            client_flag=CLIENT.MULTI_STATEMENTS,
        )

    def execute(self, script: str, database: str | None = None) -> list[Row]:
        """Runs one or more statements, and returns the rows of the last."""
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(script)
            rows = list(cursor.fetchall())
            while cursor.nextset():
                rows = list(cursor.fetchall())
            return rows

    def recreate_database(self, database: str) -> None:
        self.execute(f"DROP DATABASE IF EXISTS `{database}`; CREATE DATABASE `{database}`")

    def catalog(self) -> dict[str, str]:
        return {
            "connector.name": "mysql",
            "connection-url": f"jdbc:mysql://{LOOPBACK}:{self.port}",
            "connection-user": self.user,
            "connection-password": self.password,
        }
