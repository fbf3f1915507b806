"""`observer view`: opens the viewer in the browser, signed in by a link that works once."""

import os
import sys
import threading
import webbrowser
from typing import Annotated
from urllib.parse import urlencode

import typer

from observer.cli.common import print_json, say, show, with_memory
from observer.cli.options import AllProjectsOption, JsonOption, ProjectOption
from observer.memory import client
from observer.memory.facade import Memory
from observer.records.codec import Json
from observer.records.problems import NotFoundError
from observer.store.home import Home

LAUNCH_SECONDS = 3


def view(
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the link.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Open the viewer in your browser, on this project if observer knows it. Starts the daemon if need be."""
    home = Home.locate()
    chosen = None if all_projects else with_memory(lambda memory: _known_path(memory, project))
    if client.start_daemon(home):
        say("observer was not running, and is now watching your agents.")
    link = sign_in_link(home, chosen)
    if as_json:
        print_json(link)
    elif not no_open and open_browser(link["url"]):
        say(f"The viewer is open in your browser, at {link['url'].partition('?')[0]}")
    else:
        show(link["url"])
        say(f"Open this link in a browser. It works once, within {link['expires_in'] // 60} minutes.")


def sign_in_link(home: Home, project: str | None = None) -> Json:
    link: Json = client.request(home, "POST", "/api/sign-in")
    return link | {"url": f"{link['url']}&{urlencode({'project': project}, safe='/')}"} if project else link


def open_browser(url: str) -> bool:
    """False where there is no desktop: a text browser would take over the terminal, and use up the link."""
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")
    if sys.platform != "darwin" and not any(map(os.environ.get, signs)):
        return False
    # A browser named in BROWSER is waited for until it is closed.
    outcome: list[bool] = []
    launch = threading.Thread(target=lambda: outcome.append(webbrowser.open(url)), daemon=True)
    launch.start()
    launch.join(LAUNCH_SECONDS)
    return all(outcome)


async def _known_path(memory: Memory, project: str | None) -> str | None:
    scope = await memory.scope(project)
    found = next((known for known in await memory.browse.projects() if known.id == scope.project_id), None)
    if project and not found:
        raise NotFoundError(f"Nothing is remembered of {project}. `observer projects` lists what is known.")
    return found.path if found else None
