"""Where the daemons of a run spend their time: perf on the CPU, ncu on a GPU."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.bench.harness import Bench
from tests.support.daemon import BUILD, Daemon

FOLDER = BUILD / "profile"
NCU = ["ncu", "--launch-count", "400", "--print-summary", "per-kernel", "--log-file"]


@contextlib.contextmanager
def with_ncu(bench: Bench) -> Iterator[None]:
    bench.launcher = [*NCU, str(FOLDER / "ncu-%p.txt")]
    yield
    for path in sorted(FOLDER.iterdir()):
        print(path.read_text())


@contextlib.contextmanager
def with_perf(bench: Bench) -> Iterator[None]:
    recorders: dict[Path, subprocess.Popen[bytes]] = {}

    def record(akin: Daemon) -> None:
        path = FOLDER / f"perf-{len(recorders)}.data"
        command = ["perf", "record", "-q", "-F", "999", "-o", path, "-p", akin.process.pid]
        recorders[path] = subprocess.Popen([str(word) for word in command])

    bench.watch = record
    yield
    for path, recorder in recorders.items():
        recorder.terminate()
        recorder.wait()
        print(f"\n{path}", flush=True)
        subprocess.run(["perf", "report", "-q", "--stdio", "--percent-limit", "1", "-i", path])


def attached(bench: Bench) -> contextlib.AbstractContextManager[None]:
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.iterdir():
        old.unlink()
    return with_ncu(bench) if bench.backend == "gpu" else with_perf(bench)
