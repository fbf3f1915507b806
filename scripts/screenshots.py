"""Takes screenshots of the viewer with Chromium.

    python -m scripts.screenshots                      docs/viewer.png, from the demo's data
    python -m scripts.screenshots --every-view FOLDER  each view in light and dark, wide and at phone width
    ... --data FOLDER                                  from that data folder; no daemon may be running on it

The daemon that it starts watches no agent.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from playwright.sync_api import Browser

from observer.cli import demo
from observer.cli.view import sign_in_link
from observer.memory.facade import Memory
from observer.store.home import Home
from tests.support import CHECKOUT
from tests.support.browsers import PHONE, WIDE, chromium, walk


async def fill(home: Home, transcript: Path) -> None:
    async with Memory(home) as memory:
        await memory.ingest([transcript])
        await demo.meet_the_failure_again(memory, await demo.check_out(memory))
        await demo.furnish(memory)


def for_the_readme(browser: Browser, home: Home) -> None:
    page = browser.new_page(viewport={"width": 1360, "height": 900}, device_scale_factor=1.5)
    page.goto(sign_in_link(home)["url"])
    page.get_by_text("Live", exact=True).wait_for()
    page.screenshot(path=CHECKOUT / "docs" / "viewer.png")


def of_every_view(browser: Browser, home: Home, folder: Path) -> None:
    for width, viewport in (("wide", WIDE), ("phone", PHONE)):
        page = browser.new_page(viewport=viewport)
        page.goto(sign_in_link(home)["url"])
        for view in walk(page):
            for theme in ("light", "dark"):
                page.emulate_media(color_scheme=theme)
                page.screenshot(path=folder / f"{view}-{width}-{theme}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--every-view", type=Path, metavar="FOLDER")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if options.data and not options.every_view:
        parser.error("The README's picture shows only the demo's data. Add --every-view.")
    with tempfile.TemporaryDirectory() as folder:
        home, transcript = demo.prepare(Path(folder))
        if options.data:
            home = Home.at(options.data)
        else:
            asyncio.run(fill(home, transcript))
        with demo.serving(home, Path(folder)), chromium() as browser:
            if options.every_view:
                of_every_view(browser, home, options.every_view)
            else:
                for_the_readme(browser, home)


if __name__ == "__main__":
    main()
