import http.server
import threading
import time

import pytest
from playwright.sync_api import expect

from tests.support import CHECKOUT
from tests.support.browsers import PHONE, WIDE, copy, follow, walk
from tests.support.installed import eventually, observer
from tests.support.stories import Story, invoice_rounding
from tests.support.upkept import rounding_fixed

pytestmark = pytest.mark.full

AXE = CHECKOUT / ".cache/clients/node_modules/axe-core/axe.min.js"
SERIOUS = """async () => (await axe.run()).violations
    .filter((found) => ["serious", "critical"].includes(found.impact))
    .map((found) => [found.id, found.nodes[0].html, found.nodes[0].failureSummary])"""
PROMPT = "Why is the invoice total off by a cent again?"

expect.set_options(timeout=30_000)


@pytest.fixture
def page(viewer, browser):
    """Signed in. The test fails if the console shows an error, or anything is asked of another address."""
    faults = []
    with browser.new_page(viewport=WIDE, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(viewer.url) or faults.append(request.url))
        page.goto(viewer.link())
        yield page
        assert faults == []


def assert_accessible(page, view):
    page.evaluate(AXE.read_text())
    for theme, viewport in (("dark", PHONE), ("light", WIDE)):
        page.emulate_media(color_scheme=theme, reduced_motion="reduce")  # a fading row has no one contrast
        page.set_viewport_size(viewport)
        assert page.evaluate(SERIOUS) == [], (view, theme)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"], view


def test_every_view_is_accessible_in_both_themes_and_fits_a_phone(fix, viewer, repo, page):
    viewer.ingest(
        rounding_fixed(repo, 9), Story(repo, session="rule", at="2026-01-05").user("Always use uv, never pip.")
    )
    viewer.job("consolidate")
    viewer.daemon.hook("codex", "UserPromptSubmit", {"session_id": "later", "cwd": str(repo), "prompt": PROMPT})
    page.reload()
    for view in walk(page):
        assert_accessible(page, view)


def test_a_lesson_arrives_live_and_correcting_it_changes_what_agents_get(viewer, repo, user_home, page):
    expect(page.get_by_text("Nothing learned yet")).to_be_visible()
    assert_accessible(page, "empty")
    invoice_rounding(Story(repo, at=time.time())).save(user_home / ".claude")
    page.locator(".row", has=page.locator(".kind.bugfix")).get_by_role("link").click()

    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("Why").fill("The invoice total lost a cent because prices were parsed as binary fractions.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert "binary fractions" in observer("context", "--prompt", PROMPT, cwd=repo).stdout

    page.wait_for_load_state()
    page.get_by_role("button", name="That is wrong").click()
    assert_accessible(page, "invalidate")
    page.get_by_label("What is wrong with it?").fill("The ledger was at fault")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Closed as invalid")).to_be_visible()
    assert "binary fractions" not in observer("context", "--prompt", PROMPT, cwd=repo).stdout


def test_keys_typing_and_back(fix, viewer, page):
    rows = page.locator(".row")
    page.keyboard.press("/")
    page.keyboard.type("parse_price")
    expect(page).to_have_url(f"{viewer.site}/?q=parse_price")
    expect(page.get_by_text("Best matches")).to_be_visible()
    page.get_by_role("radio", name="dead end").check()
    expect(page).to_have_url(f"{viewer.site}/?q=parse_price&type=dead-end")
    expect(page.locator(".row .kind.bugfix")).to_have_count(0)
    with page.expect_event("load"):
        page.go_back()
    expect(page.get_by_role("radio", name="All")).to_be_checked()
    expect(page.get_by_role("searchbox")).to_have_value("parse_price")
    with page.expect_event("load"):
        page.go_back()
    expect(rows).to_have_count(3)
    expect(page.get_by_role("searchbox")).to_have_value("")

    page.get_by_role("heading", name="Lessons").click()
    for key in "jjk":
        page.keyboard.press(key)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{viewer.site}/lessons/{fix['id']}")
    follow(page.locator("aside a[href*='/sessions/']"))
    assert copy(page) == viewer.daemon.sessions()[0]["resume"]


def test_a_page_left_open_keeps_up_and_keeps_its_search(viewer, repo, page):
    page.evaluate("window.isSamePage = true")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{viewer.site}/#main")

    viewer.ingest(rounding_fixed(repo, 2))
    expect(page.locator(".row")).to_have_count(3)
    page.get_by_role("combobox", name="Agent").select_option("claude-code")
    page.get_by_role("searchbox").fill("floats")
    expect(page.get_by_text("Best matches")).to_be_visible()

    viewer.post("/health/pause", paused="true")
    expect(page.get_by_role("link", name="Health")).to_contain_text("paused")
    assert page.evaluate("window.isSamePage")

    with page.expect_navigation():
        page.get_by_role("combobox", name="Project").select_option(str(repo))
    expect(page.get_by_role("heading", level=1)).to_contain_text(str(repo))
    expect(page.get_by_role("searchbox")).to_have_value("floats")
    expect(page.get_by_role("combobox", name="Agent")).to_have_value("claude-code")


def test_an_open_page_outlasts_a_failed_update(viewer, repo, browser):
    with browser.new_page() as page:
        page.clock.install()
        page.goto(viewer.link())
        page.route(f"{viewer.site}/", lambda route: route.fulfill(status=503, content_type="text/html", body="Held up"))
        viewer.ingest(rounding_fixed(repo, 2))
        expect(page.get_by_text("Not updating")).to_be_visible()
        page.unroute_all(behavior="wait")
        # A turn is skipped if it comes while a failing update is still under way.
        eventually(lambda: page.clock.fast_forward("01:01") or page.locator(".row").count() == 3)
        expect(page.get_by_text("Live", exact=True)).to_be_visible()


def test_another_local_server_is_sent_nothing_that_opens_the_viewer(viewer, browser):
    heard = []

    class DevServer(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers)
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), DevServer) as server, browser.new_page() as page:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(viewer.link())
        with page.expect_navigation():
            page.evaluate(f"location.href = 'http://127.0.0.1:{server.server_port}/'")
        assert page.evaluate("document.cookie + document.referrer") == ""
        server.shutdown()
    own = f"http://127.0.0.1:{server.server_port}/"  # its page asks for its own icon
    assert heard and not any(headers["cookie"] for headers in heard)
    assert {headers["referer"] for headers in heard} <= {None, own}
