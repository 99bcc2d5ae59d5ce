"""A short run of faults.py, and a check that its model refuses wrong histories."""

import subprocess
import sys

import pytest

from tests.cluster.clients import Read, State, check_reads, expected_hits
from tests.cluster.hosts import can_isolate
from tests.support.daemon import ROOT


@pytest.mark.heavy
@pytest.mark.skipif(not can_isolate(), reason="network namespaces are not allowed here")
def test_no_fault_loses_or_reorders_a_write(nats_program):
    """The first nine faults are one of each kind."""
    command = [sys.executable, "-m", "tests.cluster.faults", "--faults", "9", "--untimed"]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


def state(stamps, began, ended):
    return State({point: ([1], stamp, 0) for point, stamp in enumerate(stamps)}, began, ended)


def read(stamps, began, ended):
    return Read([1], expected_hits(state(stamps, 0, 0), [1]), began, ended)


STATES = [state([0, 0], 0, 0), state([1, 1], 10, 20)]


def test_the_model_allows_either_state_during_a_write():
    check_reads(STATES, [read([0, 0], 11, 12), read([1, 1], 13, 16), read([0, 0], 14, 15)])


@pytest.mark.parametrize(
    "reads",
    [
        [read([0, 0], 21, 22)],
        [read([1, 1], 5, 6)],
        [read([1, 0], 11, 12)],
        [read([1], 21, 22)],
        [read([1, 1], 11, 12), read([0, 0], 13, 14)],
    ],
    ids=["lost", "early", "torn", "partial", "undone"],
)
def test_the_model_refuses_a_write_that_is(reads):
    with pytest.raises(AssertionError, match="is none of"):
        check_reads(STATES, reads)
