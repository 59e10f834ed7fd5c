"""Prints measurements as Markdown."""

import os
import platform
import re
from pathlib import Path

from harness.bench.measure import Measurement


def memory_gb() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30


def hardware() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    return f"{len(os.sched_getaffinity(0))} cores of {models[0]}, {memory_gb():.0f} GiB of memory, {platform.system()}"


def table(measurements: list[Measurement], queries: list[str]) -> str:
    """Seconds per query, and each later engine's time as a multiple of the first one's."""
    first, *peers = measurements
    blanks = [""] * len(peers)
    header = ["Query", *(f"{m.engine} (s)" for m in measurements), *(f"{m.engine} / {first.engine}" for m in peers)]
    rows = [header, ["---", *["---:"] * (len(header) - 1)]]
    for query in queries:
        rows.append([query, *_cells([m.seconds(query) if query in m.runs else None for m in measurements])])
    common = [query for query in queries if all(query in m.runs for m in measurements)]
    label = "**Total**" if common == queries else f"**Total of the {len(common)} that all ran**"
    rows.append([label, *_cells([sum(map(m.seconds, common)) for m in measurements])])
    rows.append(["Peak memory (MB)", *(f"{m.peak_memory_mb:.0f}" if m.peak_memory_mb else "" for m in measurements)])
    rows[-1] += blanks
    rows.append(["Version", *(m.version for m in measurements), *blanks])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(seconds: list[float | None]) -> list[str]:
    first, *peers = seconds
    times = ["failed" if value is None else f"{value:.3f}" for value in seconds]
    return times + [f"{peer / first:.2f}x" if first and peer else "" for peer in peers]
