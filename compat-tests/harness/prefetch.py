"""Fills the cache with what the default test run would otherwise download as it goes."""

from harness import iceberg_java, java_clients, other_clients
from harness.bench import tpch
from harness.services import SOURCES, OpenLdap

if __name__ == "__main__":
    for kind in (*SOURCES, OpenLdap):
        kind.install()
    java_clients.install()
    other_clients.install_go()
    other_clients.install_node()
    iceberg_java.install()
    tpch.install()
