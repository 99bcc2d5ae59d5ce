"""Proves the GPU's kernels on a card, and times them: ./dev gpu-check [--out FOLDER] [STEP ...]"""

import argparse
import importlib.util
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from tests.bench import machine, report
from tests.gpu.steps import STEPS, USUAL_STEPS, Failed, Skipped, Step
from tests.support.daemon import BUILD

STEP_SECONDS = 465


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev gpu-check", description=__doc__)
    others = ", ".join(name for name in STEPS if name not in USUAL_STEPS)
    named = f"{', '.join(USUAL_STEPS)}; and only if named, {others}"
    parser.add_argument("steps", nargs="*", metavar="STEP", help=named)
    parser.add_argument("--out", type=Path, default=BUILD / "gpu-check", metavar="FOLDER")
    parser.add_argument("--quick", action="store_true", help="small sizes for the workloads")
    parser.add_argument("--emulate", action="store_true", help="without a card, at tiny sizes")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"no step {', '.join(sorted(unknown))}; there are {', '.join(STEPS)}")
    return arguments


def offer_python_cuda_libraries() -> None:
    """A toolkit may lack the cuBLAS that akin was built with, and PyTorch's wheels bring one."""
    found = importlib.util.find_spec("nvidia")
    packages = found.submodule_search_locations if found else None
    folders = [str(lib) for package in packages or [] for lib in Path(package).glob("*/lib")]
    os.environ["BUNDLE_SPARE_LIBRARIES"] = ":".join(folders)


def run_step(step: Step) -> bool:
    for stale in step.folder.glob(f"{step.name}.*"):
        stale.unlink()
    start = time.monotonic()

    def save(outcome: str, note: str) -> None:
        seconds = time.monotonic() - start
        result = {"outcome": outcome, "note": note, "seconds": seconds, "emulated": step.emulated}
        step.file("json").write_text(json.dumps(result, indent=1) + "\n")
        (step.folder / "summary.md").write_text(summary(step.folder))

    save("FAILED", "it did not finish")
    try:
        outcome, note = "passed", STEPS[step.name](step)
    except Skipped as reason:
        outcome, note = "skipped", str(reason)
    except Exception as reason:
        outcome, note = "FAILED", str(reason) if isinstance(reason, Failed) else repr(reason)
        with step.file("log").open("a") as log:
            traceback.print_exc(file=log)
    save(outcome, note)
    print(f"{step.name}: {outcome}", file=sys.stderr, flush=True)
    return outcome != "FAILED"


def summary(folder: Path) -> str:
    """Every step that the folder holds, from this run or an earlier one."""

    def saved(suffix: str) -> dict[str, report.Record]:
        paths = {name: folder / f"{name}.{suffix}" for name in STEPS}
        return {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}

    results, runs = saved("json"), saved("bench.json")
    rows = [
        {
            "workload": row["name"],
            "akin": report.duration(row["seconds"]),
            "peer": report.duration(row["peer_seconds"]),
            "ratio": report.verdict(row),
            "stronger peer": report.against_strong_peer(row),
            "note": "" if row["peer"] else row["note"],
        }
        for run in runs.values()
        for row in run["rows"]
        if row["peer"] or "needs" in row["note"]
    ]
    steps = [
        {
            "step": name,
            "outcome": result["outcome"],
            "seconds": f"{result['seconds']:.0f}",
            "note": " ".join(result["note"].replace("|", "/").split())[:160],
        }
        for name, result in results.items()
    ]
    parts = [report.markdown(table) for table in (rows, steps) if table]
    if any(result["emulated"] for result in results.values()):
        parts.append("Emulated on the CPU: these times mean nothing.")
    elif runs:
        parts.insert(0, next(iter(runs.values()))["machine"]["name"])
    return "\n\n".join(parts) + "\n"


def main() -> None:
    arguments = read_arguments()
    if not arguments.emulate and machine.best_backend() != "gpu":
        sys.exit("gpu-check: there is no NVIDIA card here; --emulate runs without one")
    # Through the steps' clean-up, which ends their daemons.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("gpu-check: terminated"))
    offer_python_cuda_libraries()
    folder = (Path(os.environ.get("DEV_CALLED_FROM", ".")) / arguments.out).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    passed = [
        run_step(
            Step(name, folder, arguments.emulate, arguments.quick, time.monotonic() + STEP_SECONDS)
        )
        for name in arguments.steps or USUAL_STEPS
    ]
    print(f"\n{summary(folder)}\nLogs and results: {folder}")
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
