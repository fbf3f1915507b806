"""Every new context in the real Claude Code is briefed: a subagent's, and the one after a compaction."""

import pytest

from tests.support.harness.drive import load

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

PREFERENCE = "Always write dates as ISO 8601"


def test_subagents_and_compacted_sessions_are_briefed_once(lab_with):
    lab = lab_with("claude-code")
    lab.observer("remember", PREFERENCE, "--type", "preference")

    def mentions(result, label):
        return next(request for request in result.requests if request.label == label).text.count(PREFERENCE)

    delegated = lab.finish("claude-code", load("subagent")["turns"][0])
    assert mentions(delegated, "main:0") == mentions(delegated, "subagent:0") == 1

    _, resumed = (lab.finish("claude-code", turn) for turn in load("compact")["turns"])
    assert mentions(resumed, "main:0") == 1
