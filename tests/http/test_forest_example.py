"""The example in docs/ runs as written."""

import re
import subprocess
import sys

import pytest

from tests.support.daemon import ROOT


@pytest.mark.heavy
def test_both_forests_vote_well(akin):
    command = [sys.executable, ROOT / "docs" / "examples" / "forest.py", akin.url]
    output = subprocess.run(command, capture_output=True, text=True, check=False)
    assert output.returncode == 0, output.stderr
    shares = [int(share) for share in re.findall(r"right for (\d+)%", output.stdout)]
    assert len(shares) == 2
    assert min(shares) >= 90
    assert len(re.findall(r"^\d+ +[012] .*(?:violet|ruby|amber)", output.stdout, re.MULTILINE)) == 3
