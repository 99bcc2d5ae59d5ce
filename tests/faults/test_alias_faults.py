"""Fails each step of the requests that belong to no one collection."""

import itertools

import numpy as np
import pytest
import requests

from tests.faults.injector import Call, Failure, FaultyDaemon
from tests.http.test_aliases import CHANGE, aliases, change, create, delete

NEVER = 10**9
DISK = Call.WRITE | Call.SYNC
BEFORE, AFTER = {"live": "old", "spare": "old"}, {"live": "new"}


@pytest.fixture
def faulty(tmp_path):
    with FaultyDaemon(tmp_path) as akin:
        for name in ("old", "new"):
            akin.load(name, np.ones((2, 2), np.float32), "Dot")
        change(akin, create("live", "old"), create("spare", "old"))
        yield akin


def outcomes(akin, kinds, failure, request, most=40):
    """The status of the request with each step failed in turn; None if the daemon died."""
    with akin.failing(kinds, NEVER, Failure.ONCE):
        assert request().status_code == 200
    steps = NEVER - akin.calls_left()
    yield 200
    for nth in range(steps, 0, -(steps // most + 1)):
        with akin.failing(kinds, nth, failure):
            try:
                code = request().status_code
            except requests.RequestException:
                code = None
        yield code


@pytest.mark.parametrize(
    ("kinds", "failure"), [(Call.ALLOCATE, Failure.ONCE), (DISK, Failure.ONCE), (DISK, Failure.DIE)]
)
def test_a_switch_is_all_or_nothing(faulty, kinds, failure):
    body = {"actions": [create("live", "new"), delete("spare")]}
    seen = set()
    for code in outcomes(faulty, kinds, failure, lambda: faulty.send("POST", CHANGE, body)):
        if kinds == DISK:
            faulty.kill()
            faulty.start()
        assert aliases(faulty) in {200: [AFTER], None: [BEFORE, AFTER]}.get(code, [BEFORE])
        change(faulty, *itertools.starmap(create, BEFORE.items()))
        seen.add(code)
    assert len(seen) > 1


@pytest.mark.parametrize("kinds", [Call.ALLOCATE, DISK])
def test_a_snapshot_of_the_server_is_whole_or_absent(faulty, kinds):
    codes = list(
        outcomes(faulty, kinds, Failure.ONCE, lambda: faulty.send("POST", "/snapshots"), 20)
    )
    listed = faulty.get("/snapshots")
    assert len(listed) == codes.count(200) < len(codes)
    assert len({entry["size"] for entry in listed}) == 1

    def recover():
        return faulty.send("PUT", "/snapshots/recover", {"location": listed[-1]["name"]})

    for _ in outcomes(faulty, kinds, Failure.ONCE, recover, 15):
        assert faulty.post("/collections/live/points/count") == {"count": 2}
    assert not any((faulty.data / "tmp").iterdir())
