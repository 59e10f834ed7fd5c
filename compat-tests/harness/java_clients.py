"""Trino's own command-line client and JDBC driver."""

import csv
import io
from pathlib import Path

from harness import java
from harness.process import LOOPBACK, Command, run

CLI_VERSION = "476"
JDBC_VERSION = "484"
JVM_FLAGS = (*java.LIGHT_JVM, "-Dstdout.encoding=UTF-8")


def install() -> Path:
    cli, driver = f"io.trino:trino-cli:{CLI_VERSION}:jar:executable", f"io.trino:trino-jdbc:{JDBC_VERSION}"
    return java.artifacts("trino-clients", cli, driver)


def cli_command(port: int, *arguments: str) -> Command:
    jar = install() / f"trino-cli-{CLI_VERSION}-executable.jar"
    server = [f"--server=http://{LOOPBACK}:{port}", "--user=test"]
    return [java.java(), *JVM_FLAGS, "-jar", jar, *server, *arguments]


def run_cli(port: int, *arguments: str) -> str:
    """What the CLI prints. Raises `ProcessError` if it fails."""
    return run(cli_command(port, *arguments))


def run_jdbc(program: Path, port: int, *arguments: str) -> str:
    """What a one-file Java program prints, given the driver, and the JDBC URL as its first argument."""
    jar = install() / f"trino-jdbc-{JDBC_VERSION}.jar"
    url = f"jdbc:trino://{LOOPBACK}:{port}?user=test"
    return run([java.java(), *JVM_FLAGS, "-cp", jar, program, url, *arguments])


def cli_table(port: int, sql: str) -> list[list[str]]:
    """The column names and then the rows, as text."""
    return list(csv.reader(io.StringIO(run_cli(port, "--output-format=CSV_HEADER", "--execute", sql))))


def jdbc_table(port: int, sql: str) -> list[list[str]]:
    """The column names and then the rows, as text."""
    return list(csv.reader(io.StringIO(run_jdbc(java.SOURCES / "JdbcQuery.java", port, sql))))
