"""Fills the templates. Every value is escaped, and Jinja is loaded only when the first page is asked for."""

import functools
import re
import shlex
import time
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from observer.agents import AGENTS
from observer.records.times import DAY, HOUR, MINUTE, from_iso, to_iso
from observer.records.wording import counted

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")

_CODE = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
_BOLD = re.compile(r"(?<![\w*/])\*\*(?![\s/])((?:[^*<\n]|<code>[^<]*</code>){1,200})(?<![\s/])\*\*(?![\w*/])")


def render(template: str, values: Mapping[str, Any]) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup, escape

    from observer.daemon.viewer.transcript import markdown, outline

    def prose(text: str) -> Markup:
        """For a title or a reason, which is text but for its code and bold. Their tags are added after escaping."""
        return Markup(_BOLD.sub(r"<b>\1</b>", _CODE.sub(_as_code, str(escape(text)))))

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        prose=prose,
        markdown=markdown,
        outline=outline,
        shell=shlex.quote,
        agent=agent_label,
        ago=ago,
        day=day,
        clock=lambda at: f"{datetime.fromtimestamp(at):%H:%M}",
        moment=lambda at: f"{day(at)}, {datetime.fromtimestamp(at):%H:%M}",
        iso=to_iso,
        seconds=from_iso,
        duration=duration,
        counted=counted,
        number="{:,}".format,
        dollars=dollars,
    )
    return environment


def _as_code(match: re.Match[str]) -> str:
    return f"<code>{match[1].replace('*', '&#42;')}</code>"  # stars in code are not bold


def agent_label(name: str) -> str:
    return AGENTS[name].label if name in AGENTS else name


def dollars(amount: float) -> str:
    return f"${amount:,.3f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def day(at: float) -> str:
    then, today = date.fromtimestamp(at), date.today()
    near = {0: "Today", 1: "Yesterday"}.get((today - then).days)
    return near or (f"{then:%a} {then.day} {then:%b}" if then.year == today.year else f"{then.day} {then:%b %Y}")


def duration(seconds: float) -> str:
    if seconds < MINUTE:
        return f"{max(seconds, 0):.0f} s"
    if seconds < HOUR:
        return f"{seconds // MINUTE:.0f} min"
    return f"{seconds // HOUR:.0f} h" if seconds < 2 * DAY else f"{seconds // DAY:.0f} days"


def ago(at: float) -> str:
    since = time.time() - at
    if not -MINUTE < since < 7 * DAY:
        return day(at)
    return "just now" if since < MINUTE else f"{duration(since)} ago"
