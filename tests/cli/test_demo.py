from tests.support.daemons import assert_tells_the_webhook_story
from tests.support.installed import observer, observer_json


def test_the_demo_runs_the_pipeline_and_touches_nothing(user_home, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    before = list(user_home.rglob("*"))
    outcome = observer_json("demo")
    assert_tells_the_webhook_story(outcome["observations"])
    assert all(word in outcome["warning"].lower() for word in ("connection", "retry", "timeout"))
    monkeypatch.setenv("HF_HOME", str(user_home / "no-models"))
    assert "dead-end" in observer("demo").stdout
    assert list(user_home.rglob("*")) == before and list(tmp_path.iterdir()) == []
