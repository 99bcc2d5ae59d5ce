"""Requests to the daemon, and its refusals as exceptions."""

import io
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import numpy as np
import requests

from akin.encoding import NPZ, Body, to_json


class AkinError(Exception):
    """The daemon refused a request, and changed nothing."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.message = message
        self.status = status

    def __str__(self) -> str:
        return self.message


def path_of(kind: str, name: str) -> str:
    # URL libraries resolve these as they would folders, which would reach another route.
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not allowed as a name")
    return f"/{kind}/{quote(name, safe='')}"


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None, so that the daemon's own defaults apply to the rest."""
    return {name: value for name, value in fields.items() if value is not None}


class Connection:
    def __init__(self, url: str, api_key: str | None, timeout: float | None, stale: bool) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self.timeout = timeout
        self.session = requests.Session()
        if stale:
            self.session.params = {"stale": "true"}
        if api_key:
            self.session.headers["api-key"] = api_key

    def call(
        self, method: str, path: str, body: Any = None, params: Mapping[str, Any] | None = None
    ) -> Any:
        """The result of a request, as JSON gives it. A body that is no `Body` goes as JSON."""
        reply = self._send(method, path, body, params or {}, "application/json").json()
        return reply.get("result", reply)

    def arrays(
        self, method: str, path: str, body: Any = None, params: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Every array of a reply. One without axes becomes a plain number."""
        reply = self._send(method, path, body, params or {}, NPZ)
        with np.load(io.BytesIO(reply.content)) as archive:
            return {name: array if array.ndim else array.item() for name, array in archive.items()}

    def _send(
        self, method: str, path: str, body: Any, params: Mapping[str, Any], accept: str
    ) -> requests.Response:
        if not isinstance(body, Body):
            body = Body("application/json", b"" if body is None else to_json(body).encode())
        headers = {"Accept": accept, "Content-Type": body.media_type}
        if body.is_gzipped:
            headers["Content-Encoding"] = "gzip"
        reply = self.session.request(
            method,
            self.url + path,
            params={k: v if isinstance(v, str) else to_json(v) for k, v in params.items()},
            data=body.content,
            headers=headers,
            timeout=self.timeout,
            allow_redirects=False,  # the key is for this host alone
        )
        if reply.status_code == 200:
            return reply
        try:
            message = reply.json()["status"]["error"]
        except (ValueError, LookupError, TypeError):
            # A proxy answered, and cannot vouch that nothing changed.
            raise requests.HTTPError(
                f"{self.url} answered {reply.status_code} {reply.reason}", response=reply
            ) from None
        if reply.headers.get("Akin-Outcome") == "unknown":
            raise requests.HTTPError(message, response=reply)
        raise AkinError(message, reply.status_code)
