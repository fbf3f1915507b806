"""Two fixes fail and the third works, however the agent puts it."""

import pytest

from tests.support.distilling import learn
from tests.support.stories import Story

CHECK = "pytest tests/test_sync.py"
RED = "FAILED tests/test_sync.py::test_upload - TimeoutError: upload of report.csv never finished\n1 failed in 2s"
CALL = "    response = self.client.post(self.endpoint_for(bucket), data=payload, headers=headers, timeout={})"
WORDINGS = {
    "plain": (
        ("The upload test fails.", "Trying more retries.", "That doesn't help.", "Let me try a longer timeout."),
        "The cause was that `Pool` never released its lock, so the second upload waited for ever.",
    ),
    "terse": (
        ("upload test red", "Bumping retries.", "Nope.", "Timeout next."),
        "Green. `Pool` never released its lock, which left the second upload waiting.",
    ),
    "report": (
        ("Could you look at CI?", "I wonder if it is transient.", "Unchanged, backing out.", "Perhaps it is slow."),
        "## Root cause\n\n`Pool` never released its lock after an upload.\n\n## Fix\n\nIt uses `with`.",
    ),
    "no cause": (("Fix CI", "Hm.", "Hm.", "Hm."), "Done. `Pool` holds its lock only while it uploads."),
    "German": (
        ("Der Upload-Test schlägt fehl.", "Ich erhöhe die Versuche.", "Das bringt nichts.", "Nun das Zeitlimit."),
        "Behoben. `Pool` gab seinen lock nie frei, deshalb wartete der zweite Upload ewig.",
    ),
    "Chinese": (
        ("上傳測試失敗了", "先增加重試次數。", "沒有用，還原。", "再試逾時。"),
        "根因：`Pool` 從未釋放 lock，第二次上傳因此一直等待。",
    ),
}


@pytest.mark.parametrize("wording", WORDINGS)
def test_both_dead_ends_and_the_fix(wording):
    (ask, first, verdict, second), answer = WORDINGS[wording]
    story = Story().user(ask).run(CHECK, RED, code=1).say(first).edit("sync.py", "RETRIES = 1", "RETRIES = 5")
    story.run(CHECK, RED, code=1).say(verdict).run("git checkout -- sync.py")
    story.say(second).edit("http.py", CALL.format("SHORT"), CALL.format("PATIENT")).run(CHECK, RED, code=1)
    story.edit("http.py", CALL.format("PATIENT"), CALL.format("SHORT"))
    story.edit("pool.py", "    self.lock.acquire()", "    with self.lock:").run(CHECK, "1 passed").answer(answer)
    learned = learn(story)
    retries, timeout = learned.of("dead-end")
    fix = learned.only("bugfix")
    assert "RETRIES = 5" in retries.text and "timeout=PATIENT" in timeout.text
    assert "PATIENT" in timeout.title or "longer timeout" in timeout.title
    assert "RETRIES = 5" in fix.tried[0].what and "timeout=PATIENT" in fix.tried[1].what
    assert fix.signatures == retries.signatures == timeout.signatures != () and fix.files == ("pool.py",)
    assert "`Pool`" in fix.text
    assert bool(fix.why) == (wording not in ("no cause", "German"))
