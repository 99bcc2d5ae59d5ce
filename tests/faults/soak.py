"""Runs daemons of its own for a long time: one under mixed work that ends in an overload, and one
with far more data than memory under endless overwrites."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.faults import soak_memory, soak_mixed
from tests.support.daemon import Daemon

PARTS = {"mixed": soak_mixed, "memory": soak_memory}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("seconds", nargs="?", type=float, default=600, help="shared by the parts")
    parser.add_argument("--rate", type=float, default=200, help="steady requests a second")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    names = [options.only] if options.only else list(PARTS)
    complaints = []
    for name in names:
        print(f"== {name}")
        part = PARTS[name]
        with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder), part.FLAGS) as akin:
            complaints += part.soak(akin, options.seconds / len(names), options.rate)
    if complaints:
        sys.exit("FAILED: " + "; ".join(complaints))
    print("passed")


if __name__ == "__main__":
    main()
