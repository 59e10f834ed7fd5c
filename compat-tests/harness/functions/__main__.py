"""Compares Lakegate's SHOW FUNCTIONS with a recorded list of Trino's."""

import argparse
import tempfile
from pathlib import Path

from harness.client import Client
from harness.functions import page, signatures
from harness.lakegate import Lakegate, binary


def write(_: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder, Lakegate(binary(), Path(folder)) as server:
        page.PATH.write_text(page.render(signatures.listed_by(server.client())))
    print(f"Wrote {page.PATH}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="compat-tests/functions", description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("write", help="write docs/functions.md, with the coverage").set_defaults(run=write)
    recorder = commands.add_parser("record", help="record the list of a Trino on this machine")
    recorder.add_argument("port", type=int)
    recorder.set_defaults(run=lambda arguments: signatures.record(Client(arguments.port)))
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
