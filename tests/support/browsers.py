"""The system's Chromium, and a walk through every view as a person would click it."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

WIDE = {"width": 1360, "height": 1000}
PHONE = {"width": 375, "height": 1000}


@contextlib.contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "Chromium is missing. Run scripts/setup --all."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        with contextlib.closing(browser):
            yield browser


def follow(link):
    """Clicks, and waits until the next page's script has run, which a plain click does not."""
    with link.page.expect_navigation():
        link.first.click()


def copy(page):
    """What the page's Copy button copies."""
    page.evaluate("void (window.setTimeout = () => {})")  # or a busy machine could miss the moment of "Copied"
    page.get_by_role("button", name="Copy").click()
    page.get_by_role("button", name="Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def walk(page):
    """Starts at the feed of a store that has a bugfix, and yields the name of each view while it is shown."""

    def go(name):
        follow(page.get_by_role("navigation", name="Views").get_by_role("link", name=name))

    yield "feed"
    page.get_by_role("radio", name="bugfix").check()
    page.locator(".row .kind:not(.bugfix)").first.wait_for(state="detached")
    title = page.locator(".row .title a").first.inner_text()
    follow(page.locator(".row .title a"))
    yield "lesson"
    project = page.locator("aside dd a").first.get_attribute("title")
    follow(page.locator("aside a[href*='/why']"))
    yield "why"
    page.go_back()
    follow(page.get_by_role("link", name="Edit", exact=True))
    yield "edit"
    go("Sessions")
    yield "sessions"
    follow(page.locator(".row .title a"))
    yield "session"
    follow(page.get_by_role("link", name="Hand over"))
    yield "handover"
    for name in ("Handbook", "Dead ends", "Health", "Review"):
        go(name)
        yield name.lower().replace(" ", "-")
    if page.locator(".runs a").count():
        follow(page.locator(".runs a"))
        yield "run"
    go("What the agent sees")
    with page.expect_navigation():
        page.get_by_role("combobox", name="Project").select_option(project)
    yield "briefing"
    page.get_by_role("textbox", name="Prompt").fill(title)
    page.get_by_role("heading", name="At session start").wait_for(state="detached")
    yield "prompt"
