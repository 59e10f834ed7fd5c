"""Fills the cache with what the default test run would otherwise download as it goes."""

from harness import iceberg_java, java_clients
from harness.bench import tpch
from harness.services import SOURCES

if __name__ == "__main__":
    for kind in SOURCES:
        kind.install()
    java_clients.install()
    iceberg_java.install()
    tpch.install()
