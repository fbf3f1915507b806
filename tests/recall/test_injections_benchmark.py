import json
import re

from scripts.benchmarks.injections import main
from tests.support.repos import make_repo
from tests.support.stories import Story, invoice_rounding

MISSING = "bash: python: command not found"


def test_a_history_is_replayed_in_order_of_time_and_graded_blind(tmp_path, capsys):
    # Only the last begins after another has ended.
    for name, at in (("c", "2026-03-02T09:00:00Z"), ("b", "2026-03-02T09:00:02Z"), ("a", "2026-03-05T09:00:00Z")):
        story = Story(session=name, at=at).user("Run the tests").run("python -m pytest", MISSING, code=127)
        history = story.run("python3 -m pytest", "8 passed").answer("They pass.").save(tmp_path).parent
    out, answers, kept = (tmp_path / name for name in ("out", "answers", "kept"))

    def run(*arguments):
        main([*map(str, arguments), "--grades", str(kept), "--embedding-model", "none"])

    run("run", out, history, make_repo(tmp_path / "shop", {"README": "shop"}))
    sheet = (out / "sheet.md").read_text()
    (name,) = re.findall(r"^## (\w+)", sheet, re.M)
    assert MISSING in sheet and "use python3 -m pytest" in sheet and "rules" not in sheet
    answers.write_text(f"{name} helps")
    run("grade", answers)
    run("report", out)
    report = capsys.readouterr().out
    assert json.loads(kept.read_text()) == {name: "helps"}
    assert "100% helps" in report and "33 helps per 100" in report and "first recurrence: 0 of 1" in report


def test_a_replay_with_a_model_counts_the_requests_that_have_no_reply(tmp_path, capsys):
    invoice_rounding(Story(session="a")).save(tmp_path)
    history = Story(session="b", at="2026-03-05T09:00:00Z").user("Hello").answer("Hello.").save(tmp_path).parent
    folders = ["--replies", tmp_path / "replies", "--requests", tmp_path / "requests", "--grades", tmp_path / "kept"]
    shop = make_repo(tmp_path / "shop", {"README": "shop"})

    main([*map(str, ("run", tmp_path / "out", history, shop, *folders)), "--embedding-model", "none"])

    (request,) = (tmp_path / "requests").iterdir()
    assert "off by a cent" in request.read_text() and "1 requests had no reply" in capsys.readouterr().out
