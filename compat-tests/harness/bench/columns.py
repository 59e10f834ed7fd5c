"""Lists the columns of a schema of 2,000 tables, at scale factor 1, as BI tools do when they sync."""

import argparse

import pyarrow as pa
from pyiceberg.catalog import Catalog

from harness.bench import report, sources
from harness.bench.measure import measure, problems
from harness.bench.suite import Warehouse
from harness.etc import Properties
from harness.services import Stack
from harness.services.iceberg_rest import IcebergRest
from harness.services.minio import Minio
from harness.services.mysql import MySql
from harness.services.postgresql import PostgreSql

SCHEMA = "bench_columns"
TYPES = {
    "bigint": pa.int64(),
    "integer": pa.int32(),
    "varchar(40)": pa.string(),
    "date": pa.date32(),
    "decimal(12, 2)": pa.decimal128(12, 2),
}
COLUMNS = {f"column_{number}": kind for number, kind in enumerate([*TYPES] * 2)}
QUERIES = {
    "information_schema": "SELECT table_name, column_name, ordinal_position, data_type, is_nullable "
    f"FROM information_schema.columns WHERE table_schema = '{SCHEMA}'",
    "system.jdbc": f"SELECT * FROM system.jdbc.columns WHERE table_cat = '{sources.CATALOG}' "
    f"AND table_schem LIKE '{SCHEMA}' ESCAPE '\\' AND table_name LIKE '%' ESCAPE '\\' "
    "ORDER BY 1, 2, 3, ordinal_position",
}


def main(arguments: argparse.Namespace) -> int:
    tables = [f"table_{number}" for number in range(max(round(2000 * arguments.scale), 1))]
    print(f"The {len(tables) * len(COLUMNS):,} columns of {len(tables):,} tables, on {report.hardware()}.")
    print(f"Each time is the median of {arguments.runs} runs, after {arguments.warm_ups} passes to warm up.")
    found = []
    for source, make in SOURCES.items():
        with Stack.from_environment() as stack:
            catalog, measurements = make(stack, tables), []
            for name in (name for name in arguments.engines if name != "duckdb"):
                with sources.engine(name, catalog, SCHEMA, arguments) as engine:
                    measurements.append(measure(name.title(), engine, QUERIES, arguments.warm_ups, arguments.runs))
        print(f"\n{source}\n\n{report.table(measurements, list(QUERIES))}", flush=True)
        found += [f"{source}: {problem}" for problem in problems(measurements)]
        counts = {len(run.rows) for one in measurements for runs in one.runs.values() for run in runs}
        found += [f"{source}: a listing had {count} rows" for count in counts - {len(tables) * len(COLUMNS)}]
    print("".join(f"\n- {problem}" for problem in found))
    return int(bool(found))


def _definition(table: str) -> str:
    return f"CREATE TABLE {SCHEMA}.{table} ({', '.join(f'{name} {kind}' for name, kind in COLUMNS.items())})"


def _postgresql(stack: Stack, tables: list[str]) -> Properties:
    server = stack.get(PostgreSql)
    server.recreate_database(SCHEMA)
    server.execute(";".join([f"CREATE SCHEMA {SCHEMA}", *map(_definition, tables)]), SCHEMA)
    return server.catalog(SCHEMA)


def _mysql(stack: Stack, tables: list[str]) -> Properties:
    server = stack.get(MySql)
    server.recreate_database(SCHEMA)
    server.execute(";".join(map(_definition, tables)), SCHEMA)
    return server.catalog()


def _create_iceberg(writer: Catalog, tables: list[str]) -> None:
    for table in tables:
        writer.create_table((SCHEMA, table), pa.schema({name: TYPES[kind] for name, kind in COLUMNS.items()}))


def _iceberg_jdbc(stack: Stack, tables: list[str]) -> Properties:
    warehouse = Warehouse(stack.scratch("columns"))
    writer = warehouse.writer()
    writer.create_namespace(SCHEMA)
    _create_iceberg(writer, tables)
    return warehouse.catalog_for_trino()


def _iceberg_rest(stack: Stack, tables: list[str]) -> Properties:
    server, minio = stack.get(IcebergRest), stack.get(Minio)
    _create_iceberg(server.recreate_namespace(minio, SCHEMA), tables)
    return server.catalog(minio)


SOURCES = {
    "PostgreSQL": _postgresql,
    "MySQL": _mysql,
    "Iceberg, JDBC catalog": _iceberg_jdbc,
    "Iceberg, REST catalog": _iceberg_rest,
}
