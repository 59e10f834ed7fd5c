"""Records what a Trino server answers, and checks another server against the record.

A .sql file holds cases that end in a semicolon at the end of a line. A comment line
`-- setup: STATEMENT` before a case runs first, in the same client session.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from harness.conform import known_failures
from harness.conform.cases import FOLDER, Outcome, check_cases, run_topic, topic_files
from harness.conform.record import read_sql, record_case
from harness.lakegate import Lakegate, binary


def record(arguments: argparse.Namespace) -> int:
    command = binary()
    for case in read_sql(arguments.cases):
        recorded = record_case(command, arguments.url, case)
        if isinstance(recorded, str):
            print(f"left out ({recorded}): {case['sql'][:200]}", file=sys.stderr)
        else:
            print(json.dumps(recorded, ensure_ascii=False))
    return 0


def check(arguments: argparse.Namespace) -> int:
    checked = check_cases(binary(), arguments.url, f"--show={arguments.show}", *(arguments.cases or [FOLDER]))
    print(checked.output, end="")
    return checked.status


def current_failures() -> list[Outcome]:
    command = binary()
    with tempfile.TemporaryDirectory() as folder, Lakegate(command, Path(folder)) as server:
        outcomes = [outcome for path in topic_files() for outcome in run_topic(command, server.url, path)]
    return [outcome for outcome in outcomes if not outcome.passed]


def prune(_: argparse.Namespace) -> int:
    listed, failures = known_failures.read(), current_failures()
    known_failures.write(failure for failure in failures if failure.key in listed)
    print(f"Removed {len(listed - known_failures.read())} of {len(listed)} known failures.")
    unlisted = [failure for failure in failures if failure.key not in listed]
    for failure in unlisted:
        print(f"Fails, and is not listed: {failure}")
    return int(bool(unlisted))


def baseline(_: argparse.Namespace) -> int:
    if known_failures.PATH.exists():
        sys.exit(f"{known_failures.PATH} exists, and may only shrink. Use `prune`.")
    known_failures.write(current_failures())
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="compat-tests/conform", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    recorder = commands.add_parser("record", help="print the cases of a .sql file with a server's answers")
    recorder.add_argument("url")
    recorder.add_argument("cases", type=Path)
    recorder.set_defaults(run=record)
    checker = commands.add_parser("check", help="check a server against recorded cases")
    checker.add_argument("url")
    checker.add_argument("cases", type=Path, nargs="*", help="by default, all of the project's")
    checker.add_argument("--show", type=int, default=3, help="failures to print for each cause")
    checker.set_defaults(run=check)
    commands.add_parser("prune", help="drop the known failures that pass now").set_defaults(run=prune)
    commands.add_parser("baseline", help="write the first list of known failures").set_defaults(run=baseline)
    arguments = parser.parse_args()
    return int(arguments.run(arguments))


if __name__ == "__main__":
    sys.exit(main())
