"""What a page says is so, while agents work and people click."""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from observer.memory.facade import Memory
from observer.records.events import Action
from observer.records.observations import Attempt, ObservationType
from observer.records.times import to_day
from observer.store import spend
from observer.store.config import save_settings
from tests.support import shelf
from tests.support.browsers import copy, follow
from tests.support.installed import observer
from tests.support.repos import commit, make_repo
from tests.support.stories import ROUNDING_FAILURE, Story, invoice_rounding
from tests.support.upkept import FILES

pytestmark = pytest.mark.full

DEAD_END = ObservationType.DEAD_END

expect.set_options(timeout=30_000)


@pytest.fixture
def repo(repo):
    commit(repo, FILES)
    return repo


@pytest.fixture
def page(viewer, browser):
    with browser.new_page(
        viewport={"width": 1280, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
    ) as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.goto(viewer.link())
        yield page
        assert faults == []


@pytest.fixture
def go(page, repo):
    root = page.url.rstrip("/")
    return lambda path, **query: page.goto(f"{root}{path}?{urlencode({'project': repo} | query)}")


def with_memory(work):
    """In a thread, since Playwright has this one's event loop."""

    async def run():
        async with Memory() as memory:
            return await work(memory)

    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, run()).result()


def shelve(repo, *titles, **fields):
    """Returns the last lesson."""

    async def save(memory):
        scope = await memory.scope(repo, create=True)
        return await shelf.save(memory.db, *(shelf.lesson(scope.project_id, title, **fields) for title in titles))

    return with_memory(save)


def story(repo, name="", ago=0):
    return Story(repo, session=f"{repo.name}{name}", at=time.time() - ago)


def fixed(viewer, repo):
    viewer.ingest(invoice_rounding(story(repo, ago=600)))
    return viewer.daemon.search(repo, type="bugfix")[0]


def button(page, name):
    return page.get_by_role("button", name=name)


def test_a_long_log_gets_the_hooks_text(viewer, repo, page, go):
    fixed(viewer, repo)
    go("/context")
    log = "".join(f"tests/test_{number}.py ....... [ok]\n" for number in range(3000)) + ROUNDING_FAILURE
    told = viewer.daemon.hook("codex", "UserPromptSubmit", {"session_id": "log", "cwd": str(repo), "prompt": log})
    # In one piece, as by pasting: Chromium takes seconds to type this many lines.
    page.get_by_label("Prompt").evaluate("(field, log) => { field.value = log }", log)
    page.get_by_label("Prompt").press("Space")
    assert page.get_by_label("Prompt").input_value().strip() == log
    expect(page.get_by_role("heading", name="With this prompt")).to_be_visible()
    assert page.locator("#injection").text_content() == told["hookSpecificOutput"]["additionalContext"]


def test_an_excluded_project_gets_nothing_and_why(viewer, repo, page, go):
    fixed(viewer, repo)
    observer("projects", "exclude", repo)
    go("/context")
    expect(page.locator(".empty")).to_contain_text("This project is excluded")
    assert viewer.daemon.get("context", project=str(repo))["text"] == ""


def test_the_preview_stays_with_its_project(viewer, repo, page, go):
    fixed(viewer, repo)
    go("/context", project="")
    other = make_repo(repo.with_name("elsewhere"))
    viewer.ingest(story(other).user("Tidy up the changelog, please").answer("Done."))
    expect(page.locator("option", has_text="elsewhere")).to_be_attached()
    expect(page.locator("h1")).to_contain_text(str(repo))
    expect(page.locator("#injection")).to_contain_text("parse_price")


def test_a_running_session_is_named_found_and_keeps_the_readers_place(repo, user_home, page, go):
    shelve(repo, "A lesson")
    running = story(repo).user("Find out why the gizmo export hangs").run("make", "\n".join(map(str, range(120))))
    running.save(user_home / ".claude")
    go("/sessions", q="gizmo hangs")
    follow(page.get_by_role("link", name="Find out why the gizmo export hangs"))
    page.locator(".call summary").click()
    page.locator(".output").evaluate("output => { output.scrollTop = 300 }")
    page.locator(".typed").dblclick(position={"x": 10, "y": 10})
    running.run("make again", "done").save(user_home / ".claude")
    expect(page.locator(".call")).to_have_count(2)
    assert page.locator(".output").first.evaluate("output => output.scrollTop") == 300
    assert page.evaluate("getSelection().toString()").strip() == "Find"
    expect(page.get_by_text("Live", exact=True)).to_be_visible()

    observer("forget", "--session", running.session, "--yes", cwd=repo)
    expect(page.get_by_text("There is no such session")).to_be_visible()
    expect(page.locator("#connection")).to_be_empty()


def test_the_chosen_file_stays_chosen(repo, page, go):
    shelve(repo, "One", type=DEAD_END, files=("chosen.py",))
    go("/dead-ends")
    page.keyboard.press("j")
    shelve(repo, "Two", "Three", type=DEAD_END, files=("above.py",))
    expect(page.locator(".tally a")).to_have_text(["above.py", "chosen.py"])
    page.keyboard.press("Enter")
    expect(page.get_by_label("File", exact=True)).to_have_value("chosen.py")


def test_counts_of_dead_ends_equal_their_lists(repo, page, go):
    for path in ("tests/", "tests/a.py", "tests/b.py", "shop/c.py"):
        shelve(repo, f"About {path}", type=DEAD_END, files=(path,))
    for place, count in enumerate((3, 2, 2)):
        go("/dead-ends")
        page.get_by_label("Filter by file").fill("tests")
        expect(page.locator(".tally > span")).to_have_text(["3", "2", "2"])
        page.locator(".tally a").nth(place).click()
        expect(page.locator(".row")).to_have_count(count)


def test_a_search_of_sessions_leads_to_the_passage_and_a_lesson_shows_once(viewer, repo, page, go):
    long = story(repo, ago=3600).user("Go through the modules one by one")
    for number in range(195):
        long.read(f"module{number}.py")
    viewer.ingest(invoice_rounding(long.answer("All read.")))
    go("/sessions", q="xqzv blorptang")
    expect(page.get_by_text("No session matches")).to_be_visible()
    page.get_by_role("searchbox").fill("half cents rounded down")
    expect(page.locator(".row")).to_contain_text("so half cents were rounded down")
    page.locator(".row a").click()
    expect(page.locator(":target")).to_contain_text("so half cents were rounded down")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.locator(".learned")).to_have_count(3)
    page.get_by_role("link", name="Earlier").click()
    expect(page.get_by_role("link", name="Later")).to_be_visible()
    expect(page.locator(".learned")).to_have_count(0)


def test_an_edit_keeps_all_that_was_typed(viewer, repo, page, go):
    number = fixed(viewer, repo)["id"]
    go(f"/lessons/{number}")
    assert page.locator(".symptom > span").evaluate("label => label.scrollWidth <= label.clientWidth")
    edit = page.get_by_role("link", name="Edit", exact=True)
    follow(edit)
    page.get_by_label("Symptom").fill("A cent is missing")
    page.go_back()
    follow(edit)
    expect(page.get_by_label("Symptom")).to_have_value("A cent is missing")
    page.get_by_label("Its outcome").last.fill("It got slower")
    follow(button(page, "Save"))
    expect(page.get_by_role("alert")).to_contain_text("An outcome has no attempt")
    page.locator("[name=what-2]").fill("A cache")
    follow(button(page, "Save"))
    expect(page.locator(".way")).to_contain_text(re.compile("A cent is missing.*A cache.*It got slower", re.DOTALL))
    assert page.evaluate("sessionStorage.length") == 0


def test_a_double_click_invalidates_once_and_the_reason_outlasts_reopening(repo, page, go):
    go(f"/lessons/{shelve(repo, 'Prices are floats').id}")
    page.evaluate(
        "addEventListener('submit', (e) => (sessionStorage.sent = +(sessionStorage.sent ?? 0) + !e.defaultPrevented))"
    )
    button(page, "That is wrong").click()
    page.get_by_label("What is wrong with it?").fill("They are decimals")
    button(page, "Invalidate").evaluate("button => { button.click(); button.click() }")
    expect(page.get_by_text("Closed as invalid")).to_be_visible()
    assert page.evaluate("sessionStorage.sent") == "1"
    button(page, "Reopen").click()
    expect(page.get_by_text("Reopened.")).to_be_visible()
    expect(page.locator("aside").get_by_text("They are decimals")).to_be_visible()


def test_the_feed_finds_a_files_name_and_a_lessons_number(repo, page, go):
    lesson = shelve(repo, "Pushes are retried", files=("cmd/git/push.go",))
    shelve(repo, "Forcing is refused", files=("cmd/forcepush.go",))
    for query in ({"file": "push.go"}, {"file": "push.go", "q": "retried"}, {"q": f"#{lesson.id}"}):
        go("/", **query)
        expect(page.locator(".row .title a")).to_have_text([lesson.title])


def test_a_run_says_what_went_into_what_and_its_undoing_takes_its_proposals(viewer, repo, page, go):
    for number in range(15):
        shelve(repo, "The ledger rounds half to even", session=f"ledger-{number}", why="Banks do.")
    run = viewer.job("consolidate")["id"]
    for _ in range(20):
        viewer.job("consolidate")
    go("/review")
    expect(page.get_by_text("keeps being learned")).to_be_visible()
    for link in ("All runs", "Older", f"Run {run}"):
        page.get_by_role("link", name=link, exact=True).click()
    expect(page.locator(".question", has_text="half to even").get_by_text("Took in")).to_have_count(14)
    expect(page.get_by_text("cannot bring back")).to_be_visible()
    button(page, "Undo").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert len(viewer.daemon.search(repo)) == 15


def test_review_shows_all_stays_on_its_page_and_takes_a_rejection_back(viewer, repo, page, go):
    told = {"facts": ("Port 81 is taken",), "tried": (Attempt("Port 82", "Also taken"),), "symptom": "EADDRINUSE"}
    last = shelve(repo, *(f"Lesson {'x' * number}" for number in range(22)), held=True, **told)
    go("/")
    expect(page.locator(".empty")).to_contain_text("Waiting for your review: 22")
    go("/review", page=2)
    expect(page.locator(".question").last).to_contain_text(re.compile("EADDRINUSE.*81.*82.*Also taken", re.DOTALL))
    button(page, "Reject").last.click()
    expect(page.locator(".question")).to_have_count(1)
    button(page, "Accept").click()
    expect(page.locator(".question")).to_have_count(20)

    go(f"/lessons/{last.id}")
    button(page, "Reopen").click()
    expect(page.get_by_text("Agents can be told this again")).to_be_visible()
    assert last.id in [lesson["id"] for lesson in viewer.daemon.search(repo)]


def test_a_page_past_the_last_says_so(repo, page, go):
    shelve(repo, "One", type=DEAD_END, files=("a.py",))
    for path in ("/", "/sessions", "/review", "/runs", "/dead-ends"):
        go(path, page=9)
        expect(page.get_by_role("alert")).to_have_text("This list ends before page 9.")
    page.get_by_role("link", name="Go to its first page").click()
    expect(page.get_by_role("link", name="a.py")).to_be_visible()


def test_health_names_missing_wiring_waiting_trust_and_each_agents_use(viewer, repo, page, go):
    async def use(memory):
        async with memory.db.write() as tx:
            await spend.add(tx, "agent:codex", "observe", spend.Spend(to_day(time.time()), 3, 1000, 234))

    observer("share", shelve(repo, "Deploys need the tunnel").id, cwd=repo)
    theirs = make_repo(repo.with_name("theirs"))
    (repo / ".observer").rename(theirs / ".observer")
    for file in (theirs / ".observer/lessons").iterdir():
        file.write_text(re.sub("[0-9a-f]{32}", "a" * 32, file.read_text()))
    observer("context", cwd=theirs)
    with_memory(use)
    save_settings(viewer.daemon.home, "model", {"provider": "agent"})
    go("/health")
    expect(page.locator("#use tbody")).to_contain_text(re.compile(r"Codex.*3\s+1,234", re.DOTALL))
    expect(page.get_by_text("No agent is wired")).to_be_visible()
    expect(page.get_by_text("no problems")).to_have_count(0)
    expect(page.get_by_text(f"observer projects trust {theirs}")).to_be_visible()


def test_markdown_questions_and_to_dos_are_shown_as_such(viewer, repo, page, go):
    options = [{"label": label, "description": "word " * 200} for label in ("Postgres", "SQLite")]
    todos = [{"content": "Add the index", "status": "completed"}, {"content": "Measure", "status": "pending"}]
    told = story(repo, ago=60).user("Choose a database for the shop")
    told._call(
        "AskUserQuestion", {"questions": [{"question": "Which?", "options": options}]}, "", {}, action=Action.OTHER
    )
    told._call("TodoWrite", {"todos": todos}, "", {}, action=Action.OTHER)
    words = "[docs](https://example.com) [bad](javascript:alert(1)) [file](/a.py)"
    words += " ![](https://example.com/a.png) __init__.py"
    viewer.ingest(told.answer(f"| Name |\n| --: |\n| SQLite |\n\n```\n<b>fenced</b>\n```\n{words} <img src=x>"))
    go("/sessions")
    page.locator(".row a").click()
    expect(page.locator(".outline li")).to_contain_text(["Which?", "Postgres", "Add the index", "Measure"])
    expect(page.locator(".outline .completed")).to_have_text("Add the index")
    expect(page.locator(".markdown td, .markdown pre")).to_have_text(["SQLite", "<b>fenced</b>"])
    expect(page.locator(".markdown")).to_contain_text("__init__.py <img src=x>")
    expect(page.locator(".markdown :is(img, a[href]:not([href^='https://example.com']))")).to_have_count(0)
    expect(page.get_by_role("link", name="docs")).to_have_attribute("href", "https://example.com")


def test_from_the_first_page_to_related_lessons_a_files_reasons_and_the_hand_over(viewer, repo, page, go):
    fix = fixed(viewer, repo)
    hook = {"session_id": "later", "cwd": str(repo), "prompt": ROUNDING_FAILURE}
    viewer.daemon.hook("codex", "UserPromptSubmit", hook)
    go("/")
    page.locator(".glance li", has_text="Codex, with a prompt").get_by_role("link").click()
    expect(page).to_have_url(re.compile(f"/lessons/{fix['id']}\\b"))
    expect(page.locator("h2:text('Related') + .rows .kind")).to_have_text(2 * ["dead end"])

    message = "Keep prices exact\n\nFloats lose half cents, because they are binary fractions, so the ledger disagreed."
    commit(repo, {"shop/prices.py": FILES["shop/prices.py"] + "EXACT = True\n"}, message)
    page.locator("aside a", has_text="shop/prices.py").first.click()
    expect(page.locator(".row", has_text="Keep prices exact")).to_contain_text(re.compile("commit [0-9a-f]{8}"))

    page.go_back()
    page.locator("aside dd a[href*='/sessions/']").click()
    follow(page.get_by_role("link", name="Hand over"))
    assert "off by a cent" in copy(page)


def test_the_first_page_leads_to_the_handbook(viewer, repo, page, go):
    rules = (story(repo, name, ago=600).user("Always use uv, never pip.") for name in "ab")
    viewer.ingest(*(each.run("uv run pytest", "8 passed").answer("They pass.") for each in rules))
    go("/")
    expect(page.locator(".glance")).to_contain_text("uv run pytest")
    page.locator(".glance").get_by_role("link", name="Handbook").click()
    expect(page.get_by_role("row")).to_contain_text(re.compile("uv run pytest.*2 sessions", re.DOTALL))
    expect(page.locator(".row").first).to_contain_text("Always use uv")


def test_a_new_token_is_not_called_offline(viewer, page):
    daemon = viewer.daemon
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    save_settings(daemon.home, "viewer", {"port": int(viewer.url.rpartition(":")[2])})
    daemon.stop()
    expect(page.get_by_text("Offline")).to_be_visible()
    daemon.home.token.unlink()
    daemon.start()
    expect(page.get_by_text("Signed out: run observer view")).to_be_visible()
