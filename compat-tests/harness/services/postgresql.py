"""PostgreSQL, with password authentication and every statement logged."""

import signal
from pathlib import Path

import psycopg

from harness import conda
from harness.client import Row
from harness.process import LOOPBACK, Daemon, run, unprivileged
from harness.services.base import Service, Stack


class PostgreSql(Service):
    name = "postgresql"
    user = "lakegate"
    password = "postgresql-secret"

    @classmethod
    def install(cls) -> Path:
        return conda.environment("postgresql", "postgresql==18.6", "pgvector==0.8.1")

    @property
    def statement_log(self) -> Path:
        return self.log

    def launch(self, stack: Stack) -> Daemon:
        programs, data = self.install() / "bin", self.folder / "data"
        if not data.exists():
            password = self.folder / "password"
            password.write_text(self.password)
            account = [f"--username={self.user}", f"--pwfile={password}", "--auth=scram-sha-256"]
            run(unprivileged([programs / "initdb", *account, "--encoding=UTF8", "--locale=C", "--no-sync", data]))
        options = [
            f"--port={self.port}",
            f"--listen_addresses={LOOPBACK}",
            "--unix_socket_directories=",
            "--log_statement=all",
            "--max_connections=300",
            "--fsync=off",
            "--timezone=UTC",
        ]
        command = unprivileged([programs / "postgres", "-D", data, *options])
        # On SIGTERM it would wait for every pooled connection to close.
        return Daemon(command, self.log, stop_signal=signal.SIGINT)

    def ready(self) -> bool:
        try:
            return self.execute("SELECT 1") == [(1,)]
        except psycopg.OperationalError:
            return False

    def connect(self, database: str = "postgres") -> psycopg.Connection[Row]:
        return psycopg.connect(
            host=LOOPBACK, port=self.port, user=self.user, password=self.password, dbname=database, autocommit=True
        )

    def execute(self, script: str, database: str = "postgres") -> list[Row]:
        """Runs one or more statements, and returns the rows of the last."""
        with self.connect(database) as connection:
            cursor = connection.execute(script)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def recreate_database(self, database: str) -> None:
        self.execute(f'DROP DATABASE IF EXISTS "{database}" WITH (FORCE)')
        self.execute(f'CREATE DATABASE "{database}"')

    def catalog(self, database: str = "postgres") -> dict[str, str]:
        return {
            "connector.name": "postgresql",
            "connection-url": f"jdbc:postgresql://{LOOPBACK}:{self.port}/{database}",
            "connection-user": self.user,
            "connection-password": self.password,
        }
