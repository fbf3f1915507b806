import pytest

from observer.distill.citations import MAX_CITATIONS, cite
from observer.records.events import Edit
from observer.records.observations import Citation

LONGER = Edit("app/poll.py", "INTERVAL = 5", "INTERVAL = 60", line=3)


def test_a_change_cites_what_it_wrote_and_an_undone_one_what_it_was_tried_on():
    assert cite([LONGER], undone=False) == (Citation("app/poll.py", "INTERVAL = 60", 3),)
    assert cite([LONGER], undone=True) == (Citation("app/poll.py", "INTERVAL = 5", 3),)


def test_lines_that_a_later_edit_replaced_are_not_cited():
    longest = Edit("app/poll.py", "INTERVAL = 60", "INTERVAL = 600", line=3)
    assert [citation.lines for citation in cite([LONGER, longest], undone=False)] == ["INTERVAL = 600"]
    assert [citation.lines for citation in cite([LONGER, longest], undone=True)] == ["INTERVAL = 5"]


def test_a_deletion_and_an_undone_insertion_cite_the_code_beside_them():
    beside = "\ndef connect(settings):"
    assert cite([Edit("db.py", removed="@cache", context=beside)], undone=False)[0].lines == "def connect(settings):"
    assert cite([Edit("db.py", added="@retry", context=beside)], undone=True)[0].lines == "def connect(settings):"


def test_a_new_file_is_cited_whole_unless_it_went_again():
    created = Edit("app/queue.py", added="class Queue: ...", whole_file=True)
    assert cite([created], undone=False) == (Citation("app/queue.py"),)
    assert cite([created], undone=True) == ()
    assert cite([created, Edit("app/queue.py", whole_file=True)], undone=False) == ()


@pytest.mark.parametrize(
    ("path", "line", "name"),
    [
        ("web/package.json", '    "@acme/ui": "^{}",', "@acme/ui"),
        ("requirements-dev.txt", "httpx[http2]=={}", "httpx"),
        ("pyproject.toml", '    "httpx>={}",', "httpx"),
        ("Cargo.toml", 'serde = {{ version = "{}", features = ["derive"] }}', "serde"),
        ("Gemfile", "gem 'rack', '~> {}'", "rack"),
        ("go.mod", "\texample.com/kit {}", "example.com/kit"),
    ],
)
def test_a_changed_version_is_cited_as_a_dependency(path, line, name):
    edit = Edit(path, line.format("1.2.0"), line.format("2.0.1"))
    assert cite([edit], undone=False) == (Citation(path, dependency=name, version="2.0.1"),)
    assert cite([edit], undone=True) == (Citation(path, dependency=name, version="1.2.0"),)


def test_the_version_of_the_project_itself_is_no_dependency():
    assert not cite([Edit("package.json", '"version": "1.0.0",', '"version": "1.1.0",')], undone=False)[0].dependency


@pytest.mark.parametrize("added", ["}", 'KEY = "[redacted]"', "owner = [private]", "first half [...] second half"])
def test_lines_that_could_not_be_found_again_leave_just_the_file(added):
    assert cite([Edit("app.js", added=added)], undone=False) == (Citation("app.js"),)


def test_files_outside_the_repository_are_not_cited_and_each_inside_gets_its_turn():
    busy = [Edit("a.py", added=f"value_{number} = 1") for number in range(10)]
    citations = cite([Edit("/etc/hosts", added="127.0.0.1 shop.test"), *busy, LONGER], undone=False)
    assert len(citations) == MAX_CITATIONS
    assert {citation.path for citation in citations} == {"a.py", "app/poll.py"}
