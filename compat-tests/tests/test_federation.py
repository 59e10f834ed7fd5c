"""One query joins Iceberg on MinIO, MySQL, PostgreSQL and OpenSearch, through each of Trino's real clients."""

import re
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from harness.java_clients import cli_table, jdbc_table
from harness.watch import LogTail

JOIN = """
SELECT c.name, p.title, sum(o.quantity * p.price) AS spent, max(r.stars) AS stars, min(o.ordered_on) AS since
FROM sales.federation.orders o
JOIN crm.federation.customers c ON c.id = o.customer_id
JOIN shop.public.federation_products p ON p.id = o.product_id
JOIN search.default.federation_reviews r ON r.order_id = o.id
WHERE o.ordered_on >= DATE '2024-06-01'
  AND c.credit_limit > 4711
  AND p.price < 99.75
  AND esquery(r.body, '{"match": {"body": "waterproof"}}')
GROUP BY c.name, p.title
ORDER BY spent DESC
"""
COLUMNS = ["name", "title", "spent", "stars", "since"]
ANSWER = [
    ("Ada", "Boots", Decimal("238.50"), 5, date(2024, 6, 1)),
    ("Zoë", "Poncho", Decimal("49.00"), 3, date(2024, 6, 20)),
    ("Ada", "Poncho", Decimal("12.25"), 2, date(2024, 7, 2)),
]

# Order id, customer, product, quantity, day, stars, review. Each filter alone removes one of the last four.
ORDERS = [
    (1, 1, 10, 1, date(2024, 6, 1), 4, "Waterproof, as promised"),
    (2, 1, 10, 2, date(2024, 6, 15), 5, "A second pair, still WATERPROOF"),
    (3, 2, 20, 4, date(2024, 6, 20), 3, "Thin but waterproof."),
    (4, 1, 20, 1, date(2024, 7, 2), 2, "Not quite waterproof"),
    (5, 1, 10, 7, date(2024, 5, 31), 1, "waterproof"),
    (6, 3, 10, 7, date(2024, 6, 10), 1, "waterproof"),
    (7, 1, 30, 7, date(2024, 6, 10), 1, "waterproof"),
    (8, 1, 10, 7, date(2024, 6, 10), 1, "Proof that water gets in"),
]


def write_orders(catalog, name):
    """Writes one data file for May, and one for the later orders."""
    table = None
    for in_may in (True, False):
        names = ["id", "customer_id", "product_id", "quantity", "ordered_on"]
        rows = [dict(zip(names, order, strict=False)) for order in ORDERS if (order[4].month == 5) == in_may]
        batch = pa.Table.from_pylist(rows)
        table = table or catalog.create_table(name, batch.schema)
        table.append(batch)
    return table


@pytest.fixture(scope="module")
def gateway(lakegate, mysql, postgresql, opensearch, minio, iceberg_rest):
    write_orders(iceberg_rest.recreate_namespace(minio, "federation"), "federation.orders")
    mysql.recreate_database("federation")
    mysql.execute(
        """CREATE TABLE customers (id bigint PRIMARY KEY, name varchar(20), credit_limit int);
        INSERT INTO customers VALUES (1, 'Ada', 9000), (2, 'Zoë', 4712), (3, 'Bob', 4711)""",
        "federation",
    )
    postgresql.recreate_database("federation")
    postgresql.execute(
        """CREATE TABLE federation_products (id int PRIMARY KEY, title text, price numeric(8, 2));
        INSERT INTO federation_products VALUES (10, 'Boots', 79.50), (20, 'Poncho', 12.25), (30, 'Tent', 99.75)""",
        "federation",
    )
    opensearch.recreate_index(
        "federation_reviews",
        {"order_id": {"type": "long"}, "stars": {"type": "integer"}, "body": {"type": "text"}},
        [{"order_id": order[0], "stars": order[5], "body": order[6]} for order in ORDERS],
        shards=2,
    )
    return lakegate(
        catalogs={
            "sales": iceberg_rest.catalog(minio),
            "crm": mysql.catalog(),
            "shop": postgresql.catalog("federation"),
            "search": opensearch.catalog("elasticsearch"),
        }
    )


def test_python_client(gateway):
    result = gateway.client().query(JOIN)
    assert [name for name, _ in result.columns] == COLUMNS
    assert result.rows == ANSWER


@pytest.mark.parametrize("client", [cli_table, jdbc_table], ids=["cli", "jdbc"])
def test_java_client(gateway, client):
    assert client(gateway.port, JOIN) == [COLUMNS, *([str(value) for value in row] for row in ANSWER)]


def logged_during_join(gateway, source, marker):
    """What the source logs while the join runs, once that includes `marker`."""
    log = LogTail(source.statement_log)
    assert gateway.client().rows(JOIN) == ANSWER
    log.wait_for(marker)
    return "\n".join(log.lines())


def test_mysql_receives_its_filter(gateway, mysql):
    log = logged_during_join(gateway, mysql, "credit_limit")
    assert re.search(r"`customers`.* WHERE .*`credit_limit` *(> *'?4711|>= *'?4712)", log), log


def test_postgresql_receives_its_filter(gateway, postgresql):
    log = logged_during_join(gateway, postgresql, "federation_products")
    # A bound value is logged on the line after its statement.
    assert re.search(r'"federation_products".* WHERE .*"price" *<.*(\n.*Parameters: .*)?99\.7[45]', log), log


def test_opensearch_receives_its_filter(gateway, opensearch):
    log = logged_during_join(gateway, opensearch, "[federation_reviews]")
    assert re.search(r'\[federation_reviews\].*"match":\{"body":\{"query":"waterproof"', log), log


def test_minio_is_not_asked_for_the_pruned_file(gateway, minio, iceberg_rest):
    # A table that the server has not seen, so that no cache can stand in for the missing file.
    table = write_orders(iceberg_rest.writer(minio), "federation.orders_without_may")
    [may] = [task.file.file_path for task in table.scan("ordered_on < '2024-06-01'").plan_files()]
    minio.files().delete_file(may.removeprefix("s3://"))
    join = JOIN.replace("federation.orders", "federation.orders_without_may")

    assert gateway.client().rows(join) == ANSWER
    gateway.client().error(join.replace("2024-06-01", "2024-05-01"), containing=may.rpartition("/")[2])
