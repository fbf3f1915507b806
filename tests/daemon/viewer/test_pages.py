import datetime
import re
import time
from html.parser import HTMLParser

from observer.records.problems import Problem
from observer.records.review import ReviewKind
from observer.store import problems, review, spend
from observer.store.config import save_settings
from tests.support import shelf
from tests.support.repos import make_repo
from tests.support.stories import Story
from tests.support.upkept import rounding_fixed

MARKUP = "<img src=x onerror=alert(1)>\"'><marquee>{{7*7}}"
EMPTY_VIEWS = ("/", "/sessions", "/dead-ends", "/review", "/context", "/health", "/handbook")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


def listed(html):
    return [int(number) for number in re.findall(r'id="lesson-(\d+)"', html)]


def test_an_empty_store_says_what_to_do_and_bad_addresses_name_their_cause(viewer):
    for path in EMPTY_VIEWS:
        assert "<code>observer " in viewer.page(path)
    assert "Choose one" in viewer.page("/", 404, project="/no/such")
    for path in ("/runs/7", "/lessons/7", "/lessons/x", f"/lessons/{10**30}", "/sessions/7", "/nowhere"):
        assert "There is no" in viewer.page(path, 404)
    for path in ("/review/7/accept", "/runs/7/undo", "/lessons/7/forget"):
        assert "There is no" in viewer.post(path, 404)
    for name in ("type", "status", "since", "page"):
        assert 'role="alert"' in viewer.page("/", 400, **{name: "nonsense"})
    for query in ('say "hi', "*", "a\0b", "用户"):
        assert "No lesson matches" in viewer.page("/", q=query, file=query, agent=query)
        viewer.page("/sessions", q=query)
        viewer.page("/context", prompt=query)
    assert viewer.http.get("/api/nothing").json()["error"]


def test_markup_anywhere_shows_as_text(viewer, user_home):
    repo, path = make_repo(user_home / MARKUP), f"shop/{MARKUP}.py"
    story = Story(repo, branch=MARKUP, at=time.time() - 600).user(f"Fix {MARKUP}")
    story.run("pytest", f"KeyError: {MARKUP}", code=1).edit(path, "a = 1", f"b = {MARKUP}").run("pytest", "1 passed")
    cause = f"The root cause was that the parser looked up `{MARKUP}` before the table was loaded, so it was missing."
    viewer.ingest(story.run(f"echo {MARKUP}", MARKUP).answer(cause))
    number = viewer.lessons(type="bugfix")[0]["id"]
    as_learned = viewer.page(f"/lessons/{number}")
    typed = {
        "type": "dead-end",
        "title": MARKUP,
        "why": f"`{MARKUP}` **{MARKUP}**",
        "facts": f"</textarea>{MARKUP}",
        "what-0": MARKUP,
    }
    viewer.post(f"/lessons/{number}/edit", revision=viewer.lesson(number)["revision"], **typed)
    viewer.daemon.hook("codex", "SessionStart", {"session_id": MARKUP, "cwd": str(repo), "source": "startup"})

    pages = [viewer.page(path, project=str(repo)) for path in EMPTY_VIEWS]
    pages += [viewer.page(path) for path in (f"/lessons/{number}", f"/lessons/{number}/edit", "/sessions/1")]
    pages += [viewer.page("/sessions/1/handover"), viewer.page("/why", place=path)]
    pages += [viewer.page(path, q=MARKUP, prompt=MARKUP, file=MARKUP, agent=MARKUP) for path in EMPTY_VIEWS]
    pages += [viewer.page("/", 400, type=MARKUP), viewer.post(f"/lessons/{number}/edit", 409, **typed)]
    pages += [as_learned, viewer.post(f"/lessons/{number}/invalidate", reason=MARKUP)]
    for html in pages:
        page = Parsed(html)
        assert not page.names & {"onerror", "marquee", "style"}
        assert MARKUP in Parsed(html.partition("</header>")[0]).text
    for html in (pages[0], pages[1], pages[2], pages[4], *pages[7:10]):
        assert MARKUP in Parsed(html.partition("</h1>")[2]).text


def test_what_only_looks_like_markdown_loses_no_character(viewer, repo):
    plain = (
        "[key: string]: number",
        r"C:\Users\me\.claude and \d+\.\d+",
        "Write &lt; there",
        "src/**/*.ts and lib/**/*.js",
        "**/*.ts and dist/**",
        "2**3 + 4**5",
        "handlers[0](event)",
    )
    table = "| Code | Means |\n| - | - |\n| `x || y` | **either** |"
    viewer.ingest(Story(repo).user("Explain the matcher").answer("\n\n".join((*plain, table))))
    html = viewer.page("/sessions/1").partition('class="markdown"')[2].partition("</div>")[0]
    assert [line for line in plain if line not in Parsed(html).text] == []
    assert "<td><code>x || y</code></td>\n<td><strong>either</strong></td>" in html


def test_the_feed_filters_searches_and_tells_projects_apart(viewer, fix, repo, user_home):
    other = make_repo(user_home / "client" / "shop")
    viewer.ingest(rounding_fixed(other, 9))
    html = viewer.page("/")
    assert len(listed(html)) == 6 and f"<span>{repo}</span>" in html and f"<span>{other}</span>" in html

    def found(**query):
        return listed(viewer.page("/", project=str(repo), **query))

    (rounding_up,) = found(type="dead-end", file="shop/invoice.py")
    assert len(found()) == len(found(agent="claude-code", until="2026-03-02")) == 3
    assert found(q="parse_price floats")[0] == fix["id"]
    assert found(type="bugfix") == [fix["id"]]
    assert found(agent="codex") == found(since="2026-03-03") == found(status="stale") == found(status="pinned") == []

    (repo / "shop/prices.py").write_text("def parse_price(text):\n    return int(text)\n")
    assert found(status="stale") == found(status="stale", q="floats") == [fix["id"]]
    assert fix["id"] in listed(viewer.page("/", status="stale"))
    assert "the cited lines of shop/prices.py have changed" in viewer.page(f"/lessons/{fix['id']}")

    viewer.post(f"/lessons/{rounding_up}/invalidate", reason="It does work")
    assert found(status="invalid") == found(status="invalid", q="rounding") == [rounding_up]
    assert rounding_up not in found() and rounding_up in found(status="all")
    assert "shop/invoice.py" not in viewer.page("/dead-ends", project=str(repo))
    assert "shop/invoice.py" in viewer.page("/dead-ends", project=str(other))


async def test_pages_of_the_feed_neither_skip_nor_repeat(viewer, db):
    project_id = await shelf.add_project(db, "/work/api")
    await shelf.save(db, *(shelf.lesson(project_id, f"Lesson {'x' * number}") for number in range(45)))
    first, second = viewer.page("/"), viewer.page("/", page=2)
    assert listed(first) + listed(second) == list(range(45, 0, -1))
    assert 'rel="next"' in first and 'rel="next"' not in second


def test_a_bugfix_shows_the_way_there_its_session_and_who_was_told(viewer, fix, repo):
    prompt = "Why is the invoice total off by a cent again?"
    preview = Parsed(viewer.page("/context", project=str(repo), prompt=prompt)).text
    assert viewer.daemon.get("context", project=str(repo), prompt=prompt)["text"] in preview
    assert fix["title"] in preview and "No agent has been told" in viewer.page(f"/lessons/{fix['id']}")

    viewer.daemon.hook("codex", "UserPromptSubmit", {"session_id": "later", "cwd": str(repo), "prompt": prompt})
    assert "Codex, with a prompt" in viewer.page("/context")
    html = viewer.page(f"/lessons/{fix['id']}")
    assert re.findall(r'<li class="(symptom|attempt|cause|fix)"', html) == ["symptom", *2 * ["attempt"], "cause", "fix"]
    for shown in (
        "<code>parse_price</code>",
        "<ins>    return Decimal(text)</ins>",
        "no change found",
        "with a prompt",
    ):
        assert shown in html
    session = viewer.page(re.search(r'href="/\w+(/sessions/\d+)"', html)[1])
    assert "claude --resume fix-2" in session and session.count('class="learned"') == 3
    assert "off by a cent" in viewer.page("/sessions", q="invoice cent")


def test_an_edit_over_a_newer_version_is_refused_and_keeps_the_text(viewer, fix):
    path = f"/lessons/{fix['id']}/edit"
    viewer.post(
        path,
        revision=fix["revision"],
        title="Prices are decimals",
        facts="One\r\n\r\nTwo",
        **{"what-0": "", "outcome-0": ""},
    )
    edited = viewer.lesson(fix["id"])
    assert (edited["title"], edited["facts"], edited["tried"]) == (
        "Prices are decimals",
        ["One", "Two"],
        fix["tried"][1:],
    )

    refused = viewer.post(path, 409, revision=fix["revision"], title="From an old tab")
    assert 'value="From an old tab"' in refused and "Prices are decimals" in refused
    assert ">Kept</textarea>" in viewer.post(path, 400, revision=edited["revision"], title=" ", why="Kept")
    assert "1 MB" in viewer.post(path, 400, revision=edited["revision"], why="x" * 2**20)
    assert viewer.lesson(fix["id"]) == edited


def test_a_closed_lesson_says_so_when_edited_and_can_be_reopened(viewer, fix):
    path = f"/lessons/{fix['id']}"
    assert ">Reopen<" not in viewer.page(path)
    assert ">Reopen<" in viewer.post(f"{path}/invalidate", reason="A mistake")
    assert 'id="type-bugfix"' in viewer.page("/", status="invalid")

    refused = viewer.post(f"{path}/edit", 409, revision=fix["revision"], title="From an old tab", files="")
    assert '<span class="badge">invalid</span>' in refused and "shop/prices.py" in refused
    saved = viewer.post(f"{path}/edit", revision=viewer.lesson(fix["id"])["revision"], title="Prices are decimals")
    assert "still closed" in saved

    assert "Reopened" in viewer.post(f"{path}/reopen")
    assert fix["id"] in listed(viewer.page("/"))


def test_types_are_counted_only_where_the_counts_are_those_of_the_list(viewer, fix):
    assert "dead end <span>2</span>" in viewer.page("/", type="bugfix")
    for narrowed in ({"q": "floats"}, {"agent": "codex"}, {"status": "pinned"}):
        assert "dead end</label>" in viewer.page("/", **narrowed)


def test_pin_make_global_and_forget(viewer, fix):
    path = f"/lessons/{fix['id']}"
    assert "Unpin" in viewer.post(f"{path}/pin", pinned="true")
    assert listed(viewer.page("/", status="pinned")) == [fix["id"]]
    viewer.post(f"{path}/pin", pinned="false")
    assert not viewer.lesson(fix["id"])["pinned"]

    viewer.post(f"{path}/global")
    (general,) = [lesson for lesson in viewer.lessons() if lesson["project"] is None]
    assert listed(viewer.page("/", status="superseded")) == [fix["id"]]
    assert "Erased" in viewer.post(f"/lessons/{general['id']}/forget")
    viewer.page(f"/lessons/{general['id']}", 404)


async def test_review_accepts_rejects_and_undoes(viewer, fix, repo, db):
    first, second = (lesson["id"] for lesson in viewer.lessons(type="dead-end"))
    async with db.write() as tx:
        await review.file(tx, ReviewKind.CONTRADICTION, first, fix["id"])
        await review.file(tx, ReviewKind.CONTRADICTION, second, fix["id"])
    one, other = re.findall(r'action="/\w+(/review/\d+)/accept"', viewer.page("/review"))
    viewer.post(f"{one}/accept")
    assert "Nothing waits" in viewer.post(f"{other}/reject")
    assert [viewer.lesson(number)["status"] for number in (first, second)] == ["superseded", "active"]

    viewer.ingest(rounding_fixed(repo, 9))
    before = len(viewer.lessons())
    viewer.job("consolidate")
    assert len(viewer.lessons()) < before
    assert "undone" in viewer.post("/runs/1/undo")
    assert len(viewer.lessons()) == before


async def test_health_shows_what_was_recorded_and_pauses(viewer, repo, db, home):
    viewer.ingest(rounding_fixed(repo, 2))
    project_id, today = await shelf.add_project(db, "/work/api"), datetime.date.today().isoformat()
    await shelf.save(db, shelf.lesson(project_id, "Learned just now", valid_from=time.time()))
    save_settings(home, "model", {"daily_budget_usd": 0.75})
    async with db.write() as tx:
        await spend.add(tx, "small", "observe", spend.Spend(today, calls=3, cost_usd=0.21))
        await problems.report(tx, Problem("capture:test", "A file is unreadable.", "Check its owner."))
    html = viewer.page("/health")
    for shown in ("Check its owner.", "4 open lessons", "1 in 30 days", "Daily budget $0.75", f"{today}: $0.21"):
        assert shown in html

    assert "Resume capture" in viewer.post("/health/pause", paused="true")
    assert viewer.daemon.get("status")["paused_since"]
    assert "Pause capture" in viewer.post("/health/pause", paused="false")


def test_the_stream_tells_of_a_change_and_does_not_hold_up_a_stop(viewer, repo, home):
    with viewer.http.stream("GET", "/live") as stream:
        versions = (line for line in stream.iter_lines() if line.startswith("data: "))
        first = next(versions)
        viewer.ingest(rounding_fixed(repo, 2))
        assert next(versions) != first
        viewer.daemon.stop()
        list(versions)
    assert "ERROR" not in home.log.read_text()
