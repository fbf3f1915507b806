import itertools
import time
from dataclasses import replace

import pytest

from observer.recall.injection.handbook import RECENT_SESSIONS
from observer.records.observations import ObservationType, Source
from observer.upkeep.corrections import Corrections
from tests.support.hooked import KEYWORDS_ONLY, Visitor, learn, recalling, scope_of
from tests.support.repos import git, make_repo
from tests.support.shelf import add_project, add_session, lesson, save
from tests.support.stories import Story
from tests.support.upkept import observer

NO_LINTER = "bash: golangci-lint: command not found"
FAILING = "FAILED tests/test_cart.py::test_total - AssertionError: 1 != 2"


class Shop:
    def __init__(self, db, repo, recall, scope):
        self.db, self.repo, self.recall, self.scope = db, repo, recall, scope
        self.corrections = Corrections(db, KEYWORDS_ONLY)
        self._numbers = itertools.count()

    async def works(self, *calls, times=1):
        """Each call is a command that passes, or a command and how it failed."""
        for number in itertools.islice(self._numbers, times):
            story = Story(self.repo, session=f"work-{number}", at=time.time() - 90_000 + 100 * number).user("Go on")
            for call in calls:
                story.run(call, "ok") if isinstance(call, str) else story.run(*call, code=1)
            await learn(self.db, story.answer("Ready."))

    async def briefing(self, agent="claude-code"):
        return (await Visitor(self.recall, self.scope, session=f"new-{next(self._numbers)}", agent=agent).start()).text

    async def meets_the_trap(self, way="mise exec -- golangci-lint run ./...", times=1):
        await self.works(("golangci-lint run ./...", NO_LINTER), way, times=times)


@pytest.fixture
async def shop(db, tmp_path):
    repo = make_repo(tmp_path / "shop", {"cart.py": "a = 1\n", "web/app.js": "1\n"})
    await add_project(db, str(repo))
    async with recalling(db) as recall:
        yield Shop(db, repo, recall, await scope_of(db, repo))


async def test_commands_are_those_that_passed_in_two_sessions_as_they_were_run(shop):
    await shop.works(f"cd {shop.repo} && CI=1 uv run pytest -q 2>&1 | tail -5", "cd web && npm run build", times=2)
    await shop.works("uv run pytest tests/unit/test_cart.py", "uv run pytest -k total", times=3)
    await shop.works("uv run mypy", "uv run mypy")

    assert "lately:\nBuild: `npm run build` in web/\nTest: `CI=1 uv run pytest -q`\nTo dig" in await shop.briefing()


@pytest.mark.parametrize(
    "line",
    [
        "Build: `xcodebuild -project App/Shop.xcodeproj -scheme Shop -configuration Debug`",
        "Test: `xcodebuild -scheme Shop -destination 'platform=iOS Simulator,name=iPhone 16' test`",
        'Test: `pytest -m "not slow"`',
        "Test: `make -j 8 -C web test`",
        "Test: `mvn -q test`",
        "Build: `cmake --build out`",
        "Build: `go.exe build -o bin/shop`",
    ],
)
async def test_a_task_is_known_among_options_and_quoted_words(shop, line):
    await shop.works(line.split("`")[1], times=2)

    assert line in await shop.briefing()


@pytest.mark.parametrize(
    ("root", "cwd", "cd", "folder"),
    [
        ("{repo}", "{repo}/web", "cd {repo}/web && ", "web"),
        ("{repo}", "{repo}/web", "cd {repo} && ", ""),
        ("{repo}", "{repo}/web", "cd .. && ", ""),
        ("{repo}", "{repo}-linked/web", "", "web"),
        (r"D:\Shop", r"D:\Shop", "", ""),
        (r"D:\Shop", r"D:\Shop\src", "", "src"),
        (r"D:\Shop", r"D:\Shop\src", r'cd "D:\Shop\src"; ', "src"),
        (r"D:\Shop", r"D:\Shop", "cd /d/Shop/src && ", "src"),
    ],
)
async def test_a_commands_folder_is_right_from_wherever_it_was_run(db, shop, root, cwd, cd, folder):
    git(shop.repo, "worktree", "add", f"{shop.repo}-linked")
    root, cwd, cd = (text.format(repo=shop.repo) for text in (root, cwd, cd))
    story = Story(root).user("Test it")
    story.cwd = cwd
    await learn(db, story.run(f"{cd}go test ./...", "ok").answer("It passes."))

    assert await db.read.column("SELECT folder FROM check_runs") == [folder]


async def test_the_command_prints_it_without_waiting_for_a_night(shop):
    await shop.meets_the_trap(times=2)

    book = observer("handbook", "--json", cwd=shop.repo)
    assert [(c["purpose"], c["command"]) for c in book["commands"]] == [
        ("lint", "mise exec -- golangci-lint run ./...")
    ]
    assert [trap["met"] for trap in book["traps"]] == [2] and "Known traps:" in book["text"]


async def test_a_command_that_failed_last_is_left_out_until_it_passes_again(shop):
    await shop.works("make test", times=2)
    await shop.works(("make test", FAILING))
    assert "`make test`" not in await shop.briefing()

    await shop.works("make test")
    assert "`make test`" in await shop.briefing()


@pytest.mark.parametrize(
    "command",
    [
        "make test clean",
        "npm run build:deploy",
        "npm run test:db-reset",
        "sudo make test",
        "npx jest -u",
        "ruff check --fix",
        "pytest $(cat list)",
        "pytest > cart.py",
        "make test || rm -rf build",
        "export DB=scratch; pytest",
        "API_TOKEN=ghp_" + "a1B2" * 9 + " pytest",
        "git commit -m 'Run\nmake test\nfirst'",
        "cd /elsewhere && make test",
        "test -f cart.py",
        'pytest "$ARGS"',
        "make -C test",
        "cmake -B build",
        "xcodebuild -list",
        "xcodebuild test -only-testing:ShopTests/Cart",
    ],
)
async def test_no_command_is_passed_on_that_could_do_harm_or_would_not_work(shop, command):
    await shop.works(command, times=2)

    assert "Commands" not in await shop.briefing()


async def test_what_an_agent_reads_in_the_repository_is_not_said_again(db, shop):
    await shop.works("make test", "make lint", times=2)
    rule = {"type": ObservationType.PREFERENCE, "source": Source.USER}
    await save(db, *(lesson(shop.scope.project_id, t, **rule) for t in ("Never squash commits", "Never use tabs")))
    (shop.repo / "AGENTS.md").write_text("Run `make test`, or `make lint-all`.\n- Never squash commits.\n- Use tabs.\n")

    told = await shop.briefing("codex")
    assert [text in told for text in ("make test", "squash", "make lint", "use tabs")] == [False, False, True, True]
    assert "make test" in await shop.briefing("claude-code")
    (shop.repo / "CLAUDE.md").write_text("@AGENTS.md\n")
    assert "make test" not in await shop.briefing("claude-code")


async def test_a_trap_is_told_once_with_its_way_round_and_outlasts_those_met_only_once(db, shop):
    await shop.meets_the_trap()
    assert "mise exec" in (await shop.briefing()).partition("Known traps:")[2]
    for number in range(RECENT_SESSIONS):
        await add_session(db, shop.scope.project_id, f"later-{number}", "Other work", at=time.time() + number)
    assert "Known traps" not in await shop.briefing()

    await shop.meets_the_trap(times=2)
    told = await shop.briefing()
    assert told.count("command not found") == 1 and "[met in 3 sessions]" in told


@pytest.mark.parametrize("later", ["golangci-lint run ./...", ("mise exec -- golangci-lint run ./...", NO_LINTER)])
async def test_a_trap_goes_when_it_is_mended_or_its_way_round_fails(shop, later):
    await shop.meets_the_trap(times=2)
    assert "Known traps" in await shop.briefing()

    await shop.works(later)
    assert "Known traps" not in await shop.briefing()


async def test_a_test_that_was_failing_already_is_told_when_it_fails_and_is_no_trap(db, shop):
    for day in range(2):
        story = Story(shop.repo, session=f"day-{day}", at=time.time() - 90_000 + day).user("Add a coupon")
        await learn(db, story.run("pytest", FAILING, code=1).answer("That failure is pre-existing."))

    assert "Known traps" not in await shop.briefing()
    assert "was failing already" in (await Visitor(shop.recall, shop.scope).run("pytest", FAILING, code=1)).text


async def test_a_trap_that_was_invalidated_takes_its_twin_and_its_command_with_it(shop):
    await shop.meets_the_trap(times=2)
    assert "Lint: `mise exec" in await shop.briefing()

    await shop.corrections.invalidate(shop.scope, 1, "That is the wrong version", source=Source.AGENT)
    assert "mise exec" not in await shop.briefing()


async def test_forgetting_the_sessions_leaves_their_commands_nowhere(db, shop):
    await shop.works("make test SUITE=bluebird", times=2)
    for number in range(3):
        await add_session(db, shop.scope.project_id, f"later-{number}", "Other work", at=time.time())
    assert "bluebird" in await shop.briefing() and "bluebird" in (await shop.recall.last(shop.scope)).text

    for session in ("work-0", "work-1"):
        await shop.corrections.forget(shop.scope, session=session)

    assert "bluebird" not in await shop.briefing()
    assert not any(b"bluebird" in file.read_bytes() for file in db.home.path.glob("observer.db*"))


async def test_no_command_is_told_where_everything_is_held_for_review(shop, monkeypatch):
    holding = replace(KEYWORDS_ONLY, upkeep=replace(KEYWORDS_ONLY.upkeep, hold_for_review=True))
    monkeypatch.setattr("tests.support.hooked.KEYWORDS_ONLY", holding)
    await shop.meets_the_trap(times=2)

    assert "golangci-lint" not in await shop.briefing()
