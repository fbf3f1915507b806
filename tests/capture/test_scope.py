import pytest

from observer.capture.scope import is_within, locate, normalise_remote, relative, relativise
from observer.records.events import Action, Edit, Event, Kind
from tests.support.repos import add_worktree, commit, git, make_repo


@pytest.fixture
def repo(tmp_path):
    return make_repo(
        tmp_path / "Zoë's work" / "api", {"src/app.py": ""}, remote="https://dev:made-up@example.com/a/api"
    )


def test_subfolders_symlinks_and_worktrees_are_one_project(repo, tmp_path):
    (tmp_path / "link").symlink_to(repo / "src")
    linked = add_worktree(repo, tmp_path / "linked", "fix/retry")
    head = commit(linked)
    assert {locate(str(path)).project for path in (repo, repo / "src", tmp_path / "link", linked / "src")} == {
        str(repo)
    }
    place = locate(str(linked / "src"))
    assert (place.worktree, place.branch, place.commit) == (str(linked), "fix/retry", head)
    assert place.remote == "example.com/a/api"


def test_a_clone_of_the_same_name_is_another_project(repo, tmp_path):
    git(tmp_path, "clone", repo, "other/api")
    assert locate(str(tmp_path / "other/api")).project == str(tmp_path.resolve() / "other/api")


def test_worktrees_of_a_bare_repository_share_it(repo, tmp_path):
    bare = tmp_path.resolve() / "api.git"
    git(tmp_path, "clone", "--bare", repo, bare)
    assert {locate(str(add_worktree(bare, tmp_path / name, name))).project for name in "ab"} == {str(bare)}


def test_a_submodule_is_a_project_of_its_own(repo, tmp_path):
    git(repo, "submodule", "add", make_repo(tmp_path / "lib"), "lib")
    linked = add_worktree(repo / "lib", tmp_path / "linked", "next")
    assert locate(str(repo / "lib")).project == locate(str(linked)).project == str(repo / "lib")


def test_packed_and_detached_heads(repo):
    head = git(repo, "rev-parse", "HEAD")
    git(repo, "pack-refs", "--all")
    assert locate(str(repo)).commit == head
    git(repo, "checkout", "--detach")
    assert (locate(str(repo)).branch, locate(str(repo)).commit) == ("", head)


def test_dotfiles_at_home_do_not_absorb_the_folders_below(user_home):
    make_repo(user_home, {"notes/todo.txt": ""})
    assert locate(str(user_home)).is_repository
    place = locate(str(user_home / "notes"))
    assert (place.project, place.is_repository, place.exists) == (str(user_home / "notes"), False, True)


def test_a_folder_that_is_gone_stands_for_itself(repo):
    place = locate(str(repo / "gone"))
    assert (place.project, place.exists) == (str(repo / "gone"), False)


@pytest.mark.parametrize("folder", ["", "/a\0b", "/" + "x" * 5000, "/\ud83d"], ids=range(4))
def test_an_impossible_folder_is_no_error(folder):
    assert not locate(folder).exists


def test_windows_paths_are_opaque_but_have_one_spelling():
    assert locate("C:\\Repo\\").project == locate("c:/repo").project == "c:/repo"
    assert relative("C:\\Repo\\Src\\App.cs", "C:\\Repo", "c:/repo") == "Src/App.cs"
    assert relative("App.cs", "C:\\Repo\\Src", "c:/repo") == "Src/App.cs"


def test_within_goes_by_whole_names():
    assert is_within("/x/a/b", "/x/a/")
    assert not is_within("/x/a-b", "/x/a")
    assert not is_within("/x/a/../b", "/x/a")
    assert relative("../../b/c.py", "/x/a/src", "/x/a") == "/x/b/c.py"


@pytest.mark.parametrize(
    "url", ["git@Example.com:a/b.git", "ssh://git@example.com:22/a/b", "https://u:p@ss@example.com/a/b.git/?token=1"]
)
def test_remotes_have_one_spelling_and_no_credentials(url):
    assert normalise_remote(url) == "example.com/a/b"


def test_an_event_reads_the_same_through_a_symlink(repo, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(repo)
    event = Event(
        uid="u",
        agent="codex",
        session="s",
        at=1.0,
        kind=Kind.CALL,
        action=Action.SHELL,
        cwd=f"{link}/src",
        input=f"cd {link} && pytest {link}/tests",
        text=f'File "{repo}/src/app.py", {repo}-old/app.py, /backup{repo}/app.py',
        files=("app.py", f"{repo}/src/app.py", "/etc/hosts"),
        edits=(Edit(f"{link}/src/new.py"),),
    )
    scoped = relativise(event, str(repo))
    assert scoped.input == "cd . && pytest tests"
    assert scoped.text == f'File "src/app.py", {repo}-old/app.py, /backup{repo}/app.py'
    assert (scoped.files, scoped.edits[0].path) == (("src/app.py", "/etc/hosts"), "src/new.py")
