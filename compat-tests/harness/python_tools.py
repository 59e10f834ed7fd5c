"""Installs Python programs whose dependencies conflict with the harness's, each in an environment of its own."""

from pathlib import Path

from harness import conda
from harness.cache import cached
from harness.process import run

SOURCES = Path(__file__).with_name("client_sources")


def install(name: str) -> Path:
    """The folder of programs from `client_sources/NAME/requirements.txt`, which pins every package."""
    requirements = SOURCES / name / "requirements.txt"

    def build(folder: Path) -> None:
        # Superset does not run on the newest Python, which the harness's own may be.
        tools = conda.environment("python", "python=3.11", "uv") / "bin"
        uv = tools / "uv"
        run([uv, "venv", "--no-cache", "--python", tools / "python", folder])
        run([uv, "pip", "sync", "--no-cache", "--python", folder / "bin/python", requirements])

    return cached(name, requirements.read_text(), build) / "bin"
