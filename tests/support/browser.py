"""Headless Chromium, driven through the few WebDriver calls that the dashboard's tests need."""

import base64
import contextlib
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests

PATIENCE_SECONDS = 120
ENTER = "\ue007"
FLAGS = [
    "--headless",
    "--no-sandbox",  # its sandbox does not start as root, or in most containers
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,1200",
]


def is_installed() -> bool:
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


class Browser:
    def __init__(self, driver_url: str, profile: Path) -> None:
        self.http = requests.Session()
        self.http.trust_env = False
        self.url = driver_url + "/session"
        options = {
            "binary": shutil.which("chromium"),
            "args": [*FLAGS, f"--user-data-dir={profile}"],
        }
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}}
        self.url += "/" + self.command("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def command(self, path: str, method: str = "POST", **body: Any) -> Any:
        reply = self.http.request(
            method,
            self.url + path,
            json=body if method == "POST" else None,
            timeout=PATIENCE_SECONDS,
        )
        assert reply.ok, reply.text
        return reply.json()["value"]

    def open(self, url: str) -> None:
        self.command("/url", url=url)

    def run(self, script: str, *arguments: Any) -> Any:
        return self.command("/execute/sync", script=script, args=arguments)

    def texts(self, selector: str) -> list[str]:
        """The text of each matching element that is shown."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(found => found.checkVisibility()).map(found => found.textContent)"""
        return list(self.run(script, selector))

    def wait_for(self, selector: str, pattern: str = "") -> str:
        """The text of the first such element that matches, once there is one."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := [text for text in self.texts(selector) if re.search(pattern, text)]):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self.texts(selector)}"
            time.sleep(0.05)
        return found[0]

    def element(self, selector: str) -> str:
        (handle,) = self.command("/element", using="css selector", value=selector).values()
        return f"/element/{handle}"

    def click(self, selector: str) -> None:
        self.command(self.element(selector) + "/click")

    def fill(self, selector: str, text: str) -> None:
        self.command(self.element(selector) + "/clear")
        self.command(self.element(selector) + "/value", text=text)

    def choose_file(self, selector: str, path: Path) -> None:
        self.command(self.element(selector) + "/value", text=str(path))

    def errors(self) -> list[str]:
        """What the page has logged as errors since the last call."""
        return [entry["message"] for entry in self.command("/se/log", type="browser")]

    def screenshot(self) -> bytes:
        return base64.b64decode(self.command("/screenshot", "GET"))


@contextlib.contextmanager
def start_browser(folder: Path) -> Iterator[Browser]:
    with subprocess.Popen(
        ["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as driver:
        try:
            assert driver.stdout
            ports = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            browser = Browser(f"http://127.0.0.1:{next(filter(None, ports))[1]}", folder)
            try:
                yield browser
            finally:
                browser.command("", "DELETE")
        finally:
            driver.terminate()
