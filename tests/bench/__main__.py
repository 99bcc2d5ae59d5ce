"""Runs akin beside its peers, on the same data in one run: ./dev bench [WORKLOAD ...]"""

import argparse
import contextlib
import dataclasses
import importlib
import json
import os
import pkgutil
import sys
import traceback
from pathlib import Path

from tests.bench import machine, profile, report, workloads
from tests.bench.harness import Bench
from tests.support.daemon import BUILD

WORKLOADS = [module.name for module in pkgutil.iter_modules(workloads.__path__)]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument(
        "--quick", action="store_true", help="small sizes, a few seconds a workload"
    )
    parser.add_argument("--backend", choices=["cpu", "gpu"], default=machine.best_backend())
    parser.add_argument("--emulate", action="store_true", help="the GPU's branch, without a card")
    parser.add_argument("--gpu-module", type=Path, metavar="FILE", help="in place of the build's")
    parser.add_argument("--instruction-set", default="auto", help="for akin; peers keep their best")
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json", metavar="FILE")
    parser.add_argument("--compare", nargs=2, type=Path, metavar=("BEFORE", "AFTER"))
    parser.add_argument("--profile", action="store_true", help="report from perf, or ncu on a GPU")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no workload {', '.join(unknown)}; there are {', '.join(WORKLOADS)}")
    if arguments.emulate:
        arguments.quick, arguments.backend = True, "gpu"
        arguments.gpu_module = arguments.gpu_module or BUILD / "emulated-gpu.so"
    return arguments


def failures_among(bench: Bench, names: list[str]) -> list[str]:
    """A workload that fails costs only its own remaining rows."""
    failed = []
    for name in names:
        print(f"running {name}", file=sys.stderr, flush=True)
        try:
            importlib.import_module(f"tests.bench.workloads.{name}").run(bench)
        except Exception as error:
            traceback.print_exc()
            failed.append(f"{name} ({' '.join(repr(error).split())[:200]})")
    return failed


def main() -> None:
    arguments = read_arguments()
    if arguments.compare:
        print(report.comparison(*(json.loads(path.read_text()) for path in arguments.compare)))
        return
    # Left to itself, JAX takes most of the GPU's memory from akin and the other peers.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    on_card = arguments.backend == "gpu" and not arguments.emulate
    os.environ.setdefault("JAX_PLATFORMS", "cuda" if on_card else "cpu")
    machine.choose_blas_kernels()
    limits = machine.EMULATED if arguments.emulate else machine.measure(arguments.backend)
    bench = Bench(arguments.quick, arguments.backend, arguments.instruction_set, arguments.emulate)
    if arguments.gpu_module:
        bench.flags = ["--gpu-module", str(arguments.gpu_module.resolve())]
    run: report.Record = {
        "machine": dataclasses.asdict(limits),
        "quick": arguments.quick,
        "instruction_set": arguments.instruction_set,
    }

    def save() -> None:
        run["rows"] = [report.completed(row, limits) for row in bench.rows]
        arguments.json.write_text(json.dumps(run, indent=1) + "\n")

    save()
    bench.save = save
    with profile.attached(bench) if arguments.profile else contextlib.nullcontext():
        failed = failures_among(bench, arguments.workloads or WORKLOADS)
    save()
    print(report.table(run))
    print(f"\nJSON: {arguments.json}", flush=True)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
