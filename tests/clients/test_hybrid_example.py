"""The example of hybrid search, with its real model."""

import subprocess
import sys

import pytest

from tests.support.daemon import ROOT


@pytest.mark.heavy
def test_each_question_finds_its_article(akin):
    for package in ("huggingface_hub", "onnxruntime", "tokenizers"):
        pytest.importorskip(package, reason="the example needs tests/requirements/peers.txt")
    command = [sys.executable, ROOT / "docs" / "examples" / "hybrid.py", akin.url]
    lines = subprocess.check_output(command, text=True).splitlines()
    answers = [line.partition(" -> ")[2] for line in lines]
    for answer, start in zip(answers, ["Refunds", "Error E4021", "The battery"], strict=True):
        assert answer.startswith(start)
