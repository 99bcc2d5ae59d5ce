"""Runs the real executable on a free loopback port, and talks to it as a client would."""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import requests

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("AKIN_BUILD_DIR", ROOT / "build")).resolve()
NPY = "application/x-npy"
PATIENCE_SECONDS = 600


def to_npy(array: Any) -> bytes:
    stream = io.BytesIO()
    np.save(stream, np.asanyarray(array))
    return stream.getvalue()


def to_json(body: Any) -> bytes:
    return json.dumps(body, default=lambda array: array.tolist()).encode()


class Daemon:
    """With `backend` set, every request names it and every computed reply must come from it."""

    program = BUILD / "akin"

    def __init__(
        self,
        folder: Path,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        backend: str | None = None,
        launcher: Sequence[str] = (),
    ) -> None:
        self.data = folder / "data"
        self.log_path = folder / "akin.log"
        self.flags = [str(flag) for flag in flags]
        self.env = dict(env or {})
        self.backend = backend
        self.launcher = launcher
        self.url = ""
        self._sessions = threading.local()
        folder.mkdir(parents=True, exist_ok=True)

    def start(self) -> "Daemon":
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("AKIN_")}
        command = [self.program, "serve", "--data", self.data, "--listen", "127.0.0.1:0"]
        if self.log_path.exists():
            with self.log_path.with_suffix(".earlier").open("ab") as earlier:
                earlier.write(self.log_path.read_bytes())
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*self.launcher, *map(str, command), *self.flags],
                stdout=log,
                stderr=log,
                env=inherited | self.env,
            )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(r"listening on (https?://[\d.]+:\d+)", self.log())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"akin did not start:\n{self.log()}")
            time.sleep(0.005)
        self.url = found[1]
        return self

    def stop(self) -> None:
        """Sends SIGTERM. A crash, a leak or a sanitizer's report shows in the exit code."""
        self.process.send_signal(signal.SIGTERM)
        if BUILD.name == "build-thread":
            # ThreadSanitizer loses a signal that meets a thread's first blocking call.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
            self.process.send_signal(signal.SIGTERM)
        try:
            code = self.process.wait(PATIENCE_SECONDS)
        finally:
            self.kill()
        assert code == 0, f"akin exited with {code}:\n{self.log()}"

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.url = ""

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> "Daemon":
        return self.start()

    def __exit__(self, *_: object) -> None:
        if self.url:
            self.stop()

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def send(self, method: str, path: str, body: Any = None, **options: Any) -> requests.Response:
        """An array body goes as .npy; bytes and files as they are; anything else as JSON."""
        headers = dict(options.pop("headers", {}))
        params = dict(options.pop("params", {}))
        if isinstance(body, np.ndarray):
            body = to_npy(body)
            headers.setdefault("Content-Type", NPY)
        elif isinstance(body, dict | list):
            body = to_json(body)
        if self.backend and "backend=" not in path:
            params.setdefault("backend", self.backend)
        if not hasattr(self._sessions, "session"):
            self._sessions.session = requests.Session()
            self._sessions.session.trust_env = False
        options.setdefault("timeout", PATIENCE_SECONDS)
        reply: requests.Response = self._sessions.session.request(
            method, self.url + path, data=body, headers=headers, params=params, **options
        )
        if "backend" in params and "Akin-Backend" in reply.headers:
            assert reply.headers["Akin-Backend"] == params["backend"]
        return reply

    def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """The result of a request that must succeed; the whole reply where it is not wrapped."""
        reply = self.send(method, path, body, **options)
        assert reply.status_code == 200, reply.text
        parsed = reply.json()
        return parsed.get("result", parsed)

    def get(self, path: str, **options: Any) -> Any:
        return self.call("GET", path, **options)

    def put(self, path: str, body: Any = None, **options: Any) -> Any:
        return self.call("PUT", path, body, **options)

    def post(self, path: str, body: Any = None, **options: Any) -> Any:
        return self.call("POST", path, body, **options)

    def delete(self, path: str, **options: Any) -> Any:
        return self.call("DELETE", path, **options)

    def arrays(self, path: str, body: Any, **params: Any) -> dict[str, Any]:
        """Every array of a computed reply, fetched as .npz."""
        headers = {"Accept": "application/x-npz"}
        reply = self.send("POST", path, body, params=params, headers=headers)
        assert reply.status_code == 200, reply.text
        assert "Akin-Backend" in reply.headers
        return dict(np.load(io.BytesIO(reply.content)))

    def refused(self, code: int, method: str, path: str, body: Any = None, **options: Any) -> str:
        """The message of a request that must fail with `code`."""
        reply = self.send(method, path, body, **options)
        assert reply.status_code == code, reply.text
        return str(reply.json()["status"]["error"])

    def load(self, name: str, rows: Any, distance: str) -> str:
        """Creates a collection whose ids are the row numbers, and returns its path."""
        path = f"/collections/{name}"
        size = int(np.prod(rows.shape[1:]))
        self.put(path, {"vectors": {"size": size, "distance": distance}})
        self.post(f"{path}/points/import", rows)
        return path
