"""Iceberg's own Java library as a writer, for what pyiceberg and Trino cannot write."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pyiceberg.schema import Schema

from harness import java
from harness.lake import Lake
from harness.process import run
from harness.services.iceberg_rest import VERSION


def install() -> Path:
    modules = [f"org.apache.iceberg:iceberg-{name}:{VERSION}" for name in ("core", "data", "parquet", "orc")]
    others = ["org.apache.parquet:parquet-avro:1.16.0", "io.trino.hadoop:hadoop-apache:3.3.5-3", java.SQLITE_DRIVER]
    return java.artifacts("iceberg-writer", *modules, *others, transitive=True)


class Script:
    """The commits of one table, in order."""

    def __init__(self, table: str, schema: Schema, **properties: str) -> None:
        self.table = table
        self.commits: list[dict[str, Any]] = []
        self.change(schema=json.loads(schema.model_dump_json()), properties=properties)

    def change(self, **change: Any) -> "Script":
        self.commits.append(change)
        return self

    def files(self, *files: dict[str, Any]) -> "Script":
        return self.change(files=files)


def run_scripts(lake: Lake, scripts: Iterable[Script]) -> None:
    """Writes tables in a `Lake.on_sqlite`. `IcebergWriter.java` says what a commit may hold."""
    folder = Path(lake.writer.properties["warehouse"].removeprefix("file://"))
    commits = [
        commit | {"table": f"{lake.namespace}.{script.table}"} for script in scripts for commit in script.commits
    ]
    listing = folder / "commits.json"
    listing.write_text(json.dumps(commits))
    run([java.java(), *java.LIGHT_JVM, "-cp", install() / "*", java.SOURCES / "IcebergWriter.java", folder, listing])
