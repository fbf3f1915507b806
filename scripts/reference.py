"""Writes docs/commands.md from the program itself: `python -m scripts.reference`. A test fails when they differ."""

from pathlib import Path

import typer

from observer.cli.app import COMMANDS, app

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
INTRODUCTION = """# Commands

Results go to stdout, and progress and messages to stderr. The exit code is 0 when done (no match included), 1 on
failure and 2 on bad usage. This page is generated from the program."""


def reference():
    root = typer.main.get_group(app)
    context = typer.Context(root, info_name="observer", terminal_width=110, max_content_width=110)
    parts = [INTRODUCTION]
    for title, section in COMMANDS.items():
        parts.append(f"## {title}")
        for name in section:
            parts += [f"### {name}", *_helps(root.get_command(context, name), name, context)]
    return "\n\n".join(parts) + "\n"


def _helps(command, name, parent):
    context = typer.Context(command, info_name=name, parent=parent)
    lines = [line.rstrip() for line in command.get_help(context).splitlines() if not line.startswith("  --help ")]
    yield "```\n" + "\n".join(lines).removesuffix("Options:").strip() + "\n```"
    for subname, subcommand in getattr(command, "commands", {}).items():
        yield from _helps(subcommand, subname, context)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
