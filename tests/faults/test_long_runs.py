"""The runs of scripts/faults, at a small size."""

import pytest

from scripts.faults import kills, soak
from scripts.faults.tripwire import STAGES

pytestmark = pytest.mark.timeout(900)  # many starts of a daemon, on what may be a busy machine


def test_kills_in_every_stage_end_as_an_undisturbed_run_does(tmp_path):
    report = kills.run(tmp_path.resolve(), kills=len(STAGES), seed=3)
    assert report.kills.keys() == STAGES.keys()
    assert report.differences == []
    assert report.expected["integrity"] == ['["ok"]']
    for sign in ('source\\":\\"model', 'source\\":\\"rules', 'ending\\":\\"merged'):
        assert any(sign in lesson for lesson in report.expected["lessons"]), "a stage had nothing to do"


def test_sessions_leave_processes_descriptors_and_memory_level(tmp_path):
    samples = list(soak.run(tmp_path.resolve(), sessions=48))
    assert samples[-1].sessions == 48
    assert soak.leaks(samples) == []
