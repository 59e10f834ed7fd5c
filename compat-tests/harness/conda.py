"""Installs programs from conda-forge, with no conda client on the machine."""

import asyncio
import os
import sys
from pathlib import Path

from harness.cache import CACHE, REPOSITORY, cached
from harness.process import run


def environment(name: str, *specs: str) -> Path:
    """The prefix of an environment that holds `specs`."""

    def build(prefix: Path) -> None:
        run([sys.executable, "-m", "harness.conda", prefix, *specs], cwd=REPOSITORY / "compat-tests")

    return cached(name, specs, build)


async def _install(prefix: str, specs: list[str]) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=CACHE / "conda" / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=CACHE / "conda" / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], sys.argv[2:]))
    # py-rattler can crash while the interpreter shuts down, so it gets a process that skips that.
    os._exit(0)
