"""Compares Lakegate with a running Trino on generated statements, one for each seed.

Exits with 1 if a difference is not explained by a rule. Ctrl-C reports on the statements so far.
"""

import argparse
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from harness.differential.comparison import Comparison
from harness.differential.servers import Reference, Server
from harness.differential.statements import SHAPES
from harness.lakegate import Lakegate, binary
from harness.services.trino import SAME_DIALECT

SEEDS_PER_STEP = 500


def main() -> int:
    parser = argparse.ArgumentParser(prog="compat-tests/differential", description=__doc__)
    parser.add_argument("url", help="Trino's address")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000, help="the number of statements")
    parser.add_argument("--shape", choices=SHAPES, help="generate only statements of this shape")
    parser.add_argument("--zone", default="UTC", help="the sessions' time zone")
    parser.add_argument("--answers", type=Path, help="a file that keeps Trino's answers for one zone between runs")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    with tempfile.TemporaryDirectory() as folder, Lakegate(binary(), Path(folder), config=SAME_DIALECT) as server:
        session = {"time_zone_id": arguments.zone}
        comparison = Comparison(Server(server.url, **session), Reference(arguments.url, arguments.answers, **session))
        with suppress(KeyboardInterrupt):
            for start in range(0, len(seeds), SEEDS_PER_STEP):
                comparison.run(seeds[start : start + SEEDS_PER_STEP], arguments.shape)
                print(f"{comparison.shapes.total()} run, {len(comparison.unexplained)} kinds differ", file=sys.stderr)
    print(*comparison.report(), sep="\n")
    return int(bool(comparison.unexplained))


if __name__ == "__main__":
    sys.exit(main())
