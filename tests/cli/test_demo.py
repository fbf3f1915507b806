import os
import pty
import signal
import subprocess
import sys

import httpx
import pytest

from tests.support.daemons import assert_tells_the_webhook_story
from tests.support.installed import observer, observer_json


def test_the_demo_runs_the_pipeline_and_touches_nothing(user_home, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    before = list(user_home.rglob("*"))
    outcome = observer_json("demo")
    assert_tells_the_webhook_story(outcome["observations"])
    assert all(word in outcome["warning"].lower() for word in ("connection", "retry", "timeout"))
    assert "longer timeout" in outcome["why"].lower()
    assert "HMAC" in outcome["handover"] and "deliver_next" in outcome["handover"]
    monkeypatch.setenv("HF_HOME", str(user_home / "no-models"))
    shown = observer("demo").stdout
    assert all(scene in shown for scene in ("Did not work", "Behind shop/webhooks.py:3", "Hand-over from"))
    assert list(user_home.rglob("*")) == before and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_on_a_terminal_it_ends_in_a_viewer_that_watches_no_agent(user_home, tmp_path, monkeypatch, ending):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("HF_HOME", str(user_home / "no-models"))
    monkeypatch.setenv("CODEX_HOME", str(user_home / "codex"))
    for folder in (".claude/projects", "codex/sessions"):
        (user_home / folder).mkdir(parents=True)
    before = list(user_home.rglob("*"))
    ours, terminal = pty.openpty()
    command = [sys.executable, "-m", "observer", "demo"]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line.strip() for line in demo.stderr if line.startswith("http://"))
            with httpx.Client(follow_redirects=True, timeout=60) as browser:
                feed = browser.get(link)
                status = browser.get(feed.url.join("api/status")).json()
        finally:
            demo.send_signal(ending)
        assert "Traceback" not in demo.stderr.read()
    os.close(ours)
    os.close(terminal)
    assert all(shown in feed.text for shown in ("retry wrapper", "storefront", "Codex, after a failure"))
    assert not any(agent["folders"] for agent in status["agents"])
    assert demo.returncode == 0 and list(user_home.rglob("*")) == before and list(tmp_path.iterdir()) == []
    with pytest.raises(httpx.ConnectError):
        httpx.get(link)
