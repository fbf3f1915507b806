import json
import re

from scripts.benchmarks.precision import main
from tests.support.stories import Story, invoice_rounding


def test_a_sample_is_graded_blind_and_only_hashes_and_grades_are_kept(tmp_path, capsys):
    history = invoice_rounding(Story()).save(tmp_path).parent
    data, sheet, answers, kept = (tmp_path / name for name in ("store", "sheet", "answers", "kept"))

    def run(*arguments):
        main([*map(str, arguments), "--grades", str(kept)])

    run("ingest", data, history)
    run("sample", sheet, data)
    names = re.findall(r"^## (\w+)", sheet.read_text(), re.M)
    assert len(names) == 3 and "parse_price" in sheet.read_text()
    grades = dict(zip(names, ["useful", "useful", "junk"], strict=True))
    answers.write_text("\n".join(f"- {name}: {grade}" for name, grade in grades.items()))
    run("grade", answers)
    run("report", data)
    assert json.loads(kept.read_text()) == grades
    assert re.search("67% useful, 0% idle, 33% junk.* 200 useful per 100", capsys.readouterr().out)
    run("sample", sheet, data)
    assert "##" not in sheet.read_text()
