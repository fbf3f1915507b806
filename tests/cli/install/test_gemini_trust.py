import json

from tests.support.installed import observer, observer_json


def test_doctor_knows_that_an_untrusted_folder_gets_no_hooks(user_home, repo, daemon):
    def check(rules, code):
        (user_home / ".gemini/trustedFolders.json").write_text(json.dumps(rules))
        (found,) = [c for c in observer_json("doctor", cwd=repo, code=code)["checks"] if c["name"] == "gemini settings"]
        return found["ok"], "trusted" in found["detail"]

    observer("install", "--agents", "gemini", "--no-backfill")
    assert check({}, 0) == (True, True)
    assert check({str(repo.parent): "TRUST_FOLDER", str(repo): "DO_NOT_TRUST"}, 1) == (False, True)
    assert check({str(user_home): "DO_NOT_TRUST", str(repo.parent / "other"): "TRUST_PARENT"}, 0) == (True, False)
