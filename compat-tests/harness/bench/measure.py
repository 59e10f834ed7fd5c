"""Times a suite's queries on one engine, and checks the engines' answers against each other."""

import statistics
import sys
from contextlib import suppress
from dataclasses import dataclass, field

from harness.bench.answers import difference
from harness.bench.engines import Engine, QueryError, Timed
from harness.watch import peak_memory_mb


@dataclass
class Measurement:
    engine: str
    version: str
    peak_memory_mb: float | None = None
    runs: dict[str, list[Timed]] = field(default_factory=dict)
    """The timed runs of each query that never failed."""
    errors: dict[str, str] = field(default_factory=dict)

    def seconds(self, query: str) -> float:
        return statistics.median(run.seconds for run in self.runs[query])


def measure(name: str, engine: Engine, queries: dict[str, str], warm_ups: int, runs: int) -> Measurement:
    """Runs whole passes over `queries`, so that no query is timed straight after itself."""
    measurement = Measurement(name, engine.version)
    for number in range(warm_ups + runs):
        print(f"{name}: pass {number + 1} of {warm_ups + runs}", file=sys.stderr, flush=True)
        for query, sql in queries.items():
            if query in measurement.errors:
                continue
            try:
                timed = engine.run(sql)
            except QueryError as error:
                measurement.errors[query] = str(error)
                measurement.runs.pop(query, None)
                continue
            if number >= warm_ups:
                measurement.runs.setdefault(query, []).append(timed)
    # An engine that crashed has no figure left to read.
    with suppress(OSError, ValueError):
        measurement.peak_memory_mb = peak_memory_mb(engine.pid)
    return measurement


def problems(measurements: list[Measurement]) -> list[str]:
    """Every failure, and every timed run whose rows differ from those of the last engine that answered.

    Row order is ignored, because engines may break ties differently.
    """
    found = [f"{m.engine} failed {query}: {error}" for m in measurements for query, error in m.errors.items()]
    references = {query: m for m in measurements for query in m.runs}
    for measurement in measurements:
        for query, runs in measurement.runs.items():
            reference = references[query]
            mismatches = (difference(run.rows, reference.runs[query][0].rows, ordered=False) for run in runs)
            if mismatch := next(filter(None, mismatches), None):
                found.append(f"{measurement.engine} differs from {reference.engine} on {query}: {mismatch}")
    return found
