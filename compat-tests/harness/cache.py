"""The download cache, which test runs and benchmarks share."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakegate"


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """A folder that `build` has filled to the end, made once for each `recipe`.

    It is built in place and marked afterwards, not renamed into place, because conda
    environments and Iceberg tables hold their own absolute paths.
    """
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
    folder = CACHE / "installed" / f"{name}-{digest}"
    complete = folder / ".complete"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not complete.exists():
            print(f"Preparing {name} in {folder}", file=sys.stderr, flush=True)
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder
