"""Seeded sequences of writes, schema changes and maintenance leave each snapshot as a simple model says."""

import os

import pytest

from harness.table_model import TableModel

LONG_SEEDS = int(os.environ.get("LAKEGATE_MODEL_SEEDS", "6"))


@pytest.fixture(scope="module")
def sql(server):
    client = server.client("lake", "model")
    client.rows("CREATE SCHEMA model")
    for procedure in ("expire_snapshots", "remove_orphan_files"):
        client.rows(f"SET SESSION lake.{procedure}_min_retention = '0s'")
    return client


@pytest.mark.parametrize("seed", range(3))
def test_short_sequence(sql, seed):
    TableModel(sql, f"short_{seed}", seed).run(40)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 100 + LONG_SEEDS))
def test_long_sequence(sql, seed):
    TableModel(sql, f"long_{seed}", seed).run(150)
    sql.rows(f"DROP TABLE long_{seed}")
