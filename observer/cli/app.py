"""The table of commands. A command's module is imported only when it is run, so that `--help` stays quick."""

import importlib
import inspect
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from observer import __version__

# Section, then name: where it is (module:function or module:Typer), and what it does.
COMMANDS = {
    "Recall": {
        "search": ("search:search", "List the observations that match, or the newest."),
        "timeline": ("search:timeline", "Show what happened around an observation."),
        "show": ("search:show_records", "Print whole records, and the evidence behind them."),
        "sessions": ("search:sessions", "Find past sessions, and how to resume them."),
        "read": ("conversation:read", "Open a session's turns around a place."),
        "handoff": ("conversation:handoff", "Hand a session's work to another agent."),
        "why": ("why:why", "Give the reasons behind a line, a symbol or this branch."),
        "view": ("view:view", "Open the viewer in your browser."),
        "handbook": ("context:handbook", "Print the commands, traps and rules that recur here."),
        "context": ("context:context", "Print exactly what an agent would be given."),
    },
    "Correct": {
        "remember": ("corrections:remember", "Keep a lesson in your own words."),
        "edit": ("corrections:edit", "Reword an observation."),
        "pin": ("corrections:pin", "Keep an observation in every briefing."),
        "invalidate": ("corrections:invalidate", "Close an observation that is wrong."),
        "forget": ("corrections:forget", "Erase observations, a session or a project for good."),
        "review": ("upkeep:review", "Decide on conflicts, stale lessons and proposals."),
    },
    "Capture": {
        "start": ("daemon:start", "Start the daemon in the background."),
        "stop": ("daemon:stop", "Stop the daemon until the next start."),
        "status": ("status:status", "Show what is watched, what waits and what is wrong."),
        "logs": ("daemon:logs", "Print the daemon's log."),
        "pause": ("daemon:pause", "Stop capturing; what is said meanwhile stays out."),
        "resume": ("daemon:resume", "Capture again after a pause."),
        "ingest": ("ingest:ingest", "Read transcript files or folders."),
        "backfill": ("ingest:backfill", "Read what your agents did before observer watched."),
        "replay": ("ingest:replay", "Ask the model again about the work that was parked."),
        "projects": ("projects:app", "List, link, exclude or restrict projects."),
        "daemon": ("daemon:daemon", "Run the daemon in the foreground."),
        "mcp": ("daemon:mcp", "Serve MCP on standard input and output."),
    },
    "Keep": {
        "consolidate": ("upkeep:consolidate", "Merge duplicates, write digests, prune and back up."),
        "digest": ("upkeep:digest", "Print the project's weekly digests."),
        "backup": ("upkeep:backup", "Copy the store to a file."),
        "restore": ("upkeep:restore", "Go back to a backup."),
    },
    "Share": {
        "import": ("transfer:import_", "Bring in another tool's memory, ADRs or an export."),
        "export": ("transfer:export", "Write memory out as JSON Lines or Markdown."),
        "share": ("share:share", "Write lessons into the repository for teammates."),
        "sync": ("sync:sync", "Push to the hub and pull from it now."),
        "hub": ("hub:app", "Join a hub, or run one."),
    },
    "Set up": {
        "install": ("install.commands:install", "Connect observer to your agents, and start it."),
        "doctor": ("install.commands:doctor", "Check that everything works, end to end."),
        "upgrade": ("install.commands:upgrade", "Put a newly installed version to work."),
        "uninstall": ("install.commands:uninstall", "Take observer out of your agents' settings."),
        "demo": ("demo.command:demo", "Run the real pipeline on sample sessions, in a temporary folder."),
    },
}
_BY_NAME = {name: entry for section in COMMANDS.values() for name, entry in section.items()}
# What other tools call it.
_MEANT = {"help": "--help", "version": "--version", "list": "search", "add": "remember", "delete": "forget"}
_PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_BY_NAME)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _BY_NAME:
            ctx.fail(f"No such command {cmd_name!r}.{_suggest(cmd_name)}")
        place, summary = _BY_NAME[cmd_name]
        module, _, attribute = place.partition(":")
        target = getattr(importlib.import_module(f"observer.cli.{module}"), attribute)
        holder = typer.Typer(**_PLAIN)
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name, help=target.info.help or summary)
        else:
            holder.command(cmd_name, help=inspect.getdoc(target) or summary)(target)
        return typer.main.get_group(holder).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _BY_NAME))
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])


def _suggest(typed: str) -> str:
    import difflib

    close = difflib.get_close_matches(typed, [*_BY_NAME, *_MEANT], n=1, cutoff=0.7)
    return f" Did you mean {_MEANT.get(close[0], close[0])!r}?" if close else ""


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"observer {__version__}")
        raise typer.Exit


app = typer.Typer(
    cls=_LazyGroup, no_args_is_help=True, context_settings={"help_option_names": ["--help", "-h"]}, **_PLAIN
)


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A memory of why for coding agents: causes, decisions and dead ends."""
