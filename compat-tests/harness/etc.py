"""Writes Trino's `etc/` layout, which both Lakegate and Trino read."""

from collections.abc import Mapping
from pathlib import Path

Properties = Mapping[str, str]


def write_properties(path: Path, properties: Properties) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (f"{name}={value}".replace("\\", "\\\\").replace("\n", "\\n") for name, value in properties.items())
    path.write_text("".join(f"{line}\n" for line in lines))


def write_etc(etc: Path, config: Properties, catalogs: Mapping[str, Properties]) -> None:
    write_properties(etc / "config.properties", config)
    (etc / "catalog").mkdir(exist_ok=True)
    for name, properties in catalogs.items():
        write_properties(etc / "catalog" / f"{name}.properties", properties)
