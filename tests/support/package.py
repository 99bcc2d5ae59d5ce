"""A pytest plugin that lets the programs which tests start import the package in clients/python."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2] / "clients" / "python"


def pytest_configure() -> None:
    paths = [str(PACKAGE / "src"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
