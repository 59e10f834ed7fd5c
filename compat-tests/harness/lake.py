"""Iceberg tables for tests: written by pyiceberg, or put together from files with chosen layouts and faults."""

import io
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import Table
from pyiceberg.typedef import Record

from harness.process import LOOPBACK
from harness.services import IcebergRest, Minio, PostgreSql


@dataclass(frozen=True)
class Lake:
    """One namespace of a catalog."""

    writer: Catalog
    namespace: str
    properties: dict[str, str]
    """Those of a Lakegate catalog that reads it."""

    @classmethod
    def on_sqlite(cls, folder: Path, namespace: str) -> "Lake":
        writer = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
        writer.create_namespace(namespace)
        return cls(writer, namespace, jdbc_properties(f"jdbc:sqlite:{folder}/catalog.db", folder))

    @classmethod
    def on_s3(cls, rest: IcebergRest, minio: Minio, namespace: str) -> "Lake":
        return cls(rest.recreate_namespace(minio, namespace), namespace, rest.catalog(minio))

    @classmethod
    def on_postgresql(cls, postgresql: PostgreSql, database: str, folder: Path, namespace: str) -> "Lake":
        postgresql.recreate_database(database)
        address = f"{LOOPBACK}:{postgresql.port}/{database}"
        uri = f"postgresql+psycopg://{postgresql.user}:{postgresql.password}@{address}"
        writer = SqlCatalog("lake", uri=uri, warehouse=f"file://{folder}")
        writer.create_namespace(namespace)
        account = {
            "iceberg.jdbc-catalog.driver-class": "org.postgresql.Driver",
            "iceberg.jdbc-catalog.connection-user": postgresql.user,
            "iceberg.jdbc-catalog.connection-password": postgresql.password,
        }
        return cls(writer, namespace, jdbc_properties(f"jdbc:postgresql://{address}", folder) | account)

    @classmethod
    def of_kind(cls, kind: str, fixture: Callable[[str], Any], folder: Path, namespace: str) -> "Lake":
        """`kind` is `sqlite`, `postgresql` or `rest`, and `fixture` gives the services that it needs."""
        if kind == "sqlite":
            return cls.on_sqlite(folder, namespace)
        if kind == "postgresql":
            return cls.on_postgresql(fixture("postgresql"), namespace, folder, namespace)
        return cls.on_s3(fixture("iceberg_rest"), fixture("minio"), namespace)

    def create(self, name: str, schema: Any, **options: Any) -> Table:
        return self.writer.create_table((self.namespace, name), schema, **options)

    def create_with(self, name: str, **columns: Any) -> Table:
        rows = pa.table(columns)
        table = self.create(name, rows.schema)
        table.append(rows)
        return table


def jdbc_properties(url: str, warehouse: Path) -> dict[str, str]:
    return {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "jdbc",
        "iceberg.jdbc-catalog.connection-url": url,
        "iceberg.jdbc-catalog.catalog-name": "lake",
        "iceberg.jdbc-catalog.default-warehouse-dir": f"file://{warehouse}",
    }


def append(table: Table, **columns: Any) -> None:
    table.append(pa.table(columns, schema=table.schema().as_arrow()))


def data_files(table: Table) -> list[DataFile]:
    return [task.file for task in table.scan().plan_files()]


def read(table: Table, location: str) -> bytes:
    with table.io.new_input(location).open() as stream:
        return stream.read()


def write(table: Table, location: str, content: bytes) -> None:
    with table.io.new_output(location).create(overwrite=True) as stream:
        stream.write(content)


def parquet(rows: pa.Table, **options: Any) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(rows, buffer, **options)
    return buffer.getvalue()


def with_field_ids(table: Table, rows: pa.Table) -> pa.Table:
    """`rows`, whose columns are scalars, with the ids of the table's columns of the same names."""
    ids = {field.name: str(field.field_id) for field in table.schema().fields}
    fields = [field.with_metadata({"PARQUET:field_id": ids[field.name]}) for field in rows.schema]
    return rows.cast(pa.schema(fields))


def add_file(table: Table, content: bytes, rows: int, /, **entry: Any) -> None:
    """Stores and commits `content`, with no column bounds. `entry` has other fields for the manifest."""
    location = f"{table.location()}/data/{uuid.uuid4()}.parquet"
    write(table, location, content)
    usual: dict[str, Any] = {"content": DataFileContent.DATA, "file_format": FileFormat.PARQUET, "partition": Record()}
    file = DataFile.from_args(file_path=location, record_count=rows, file_size_in_bytes=len(content), **usual | entry)
    file.spec_id = table.spec().spec_id
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(file)
