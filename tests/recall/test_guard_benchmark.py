from scripts.benchmarks.guard import measure
from tests.support.stories import Story, invoice_rounding


def test_the_replay_knows_only_the_past_and_reads_labels_back(tmp_path):
    for name, day in (("a-later", "05"), ("b-earlier", "02")):
        invoice_rounding(Story(session=name, at=f"2026-03-{day}T09:00:00Z")).save(tmp_path / "data")

    first = measure(tmp_path / "data", tmp_path / "sample")

    assert (first["failed_calls"], first["firings"]) == (6, {"failure": 1, "edit": 2})
    assert first["firings_that_help"] is None
    for firing in (tmp_path / "sample").glob("*.md"):
        assert "(2026-03-02, " in firing.read_text()
        firing.with_suffix(".label").write_text("Helps: it names the cause" if "failure" in firing.name else "no")
    assert measure(tmp_path / "data", tmp_path / "sample")["firings_that_help"] == 1 / 3
