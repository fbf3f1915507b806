import subprocess

import pytest

from observer.capture.git import ask_git
from tests.support.repos import make_repo

SETTINGS = {
    "submodule.recurse": "true",
    "color.ui": "always",
    "color.grep": "always",
    "grep.fullName": "true",
    "diff.orderFile": "no-such-file",
    "diff.relative": "true",
    "i18n.logOutputEncoding": "UTF-16",
}
QUESTIONS = [
    ("grep", "-lF", "--untracked", "-e", "def total"),
    ("log", "--format=%s", "--name-status"),
    ("config", "user.name"),
]


@pytest.mark.parametrize("level", ["--global", "--local"])
def test_answers_do_not_depend_on_settings_or_on_the_environment(tmp_path, monkeypatch, level):
    repo = make_repo(tmp_path / "shop")
    (repo / "src").mkdir(exist_ok=True)
    (repo / "src" / "cart.py").write_text("def total(): ...\n")
    for command in (["add", "."], ["commit", "-qm", "Add the cart"]):
        subprocess.run(["git", *command], cwd=repo, check=True)
    before = [ask_git(repo / "src", *question) for question in QUESTIONS]
    assert (before[0], before[2]) == ("cart.py", "Dev")
    assert "src/cart.py" in before[1]

    for setting in SETTINGS.items():
        subprocess.run(["git", "config", level, *setting], cwd=repo, check=True)
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    assert [ask_git(repo / "src", *question) for question in QUESTIONS] == before
