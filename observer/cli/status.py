"""`observer status`, which answers even when the daemon, the settings or the store are what is wrong."""

from observer.cli.common import print_json, show, styled, with_memory
from observer.cli.options import JsonOption
from observer.cli.printing import local_time, print_field
from observer.memory import client
from observer.records.codec import Json
from observer.records.problems import NOT_WIRED, ObserverError, Problem
from observer.records.wording import counted
from observer.store.home import Home
from observer.store.lock import holder

PATIENCE_SECONDS = 5


def status(as_json: JsonOption = False) -> None:
    home = Home.locate()
    report = _report(home)
    if as_json:
        print_json(report)
        return
    if report["running"]:
        show(styled("observer is running", "green", bold=True), f" (pid {report['pid']}, version {report['version']})")
    else:
        show(styled("observer is not running", "yellow", bold=True), "; `observer start` starts it")
    if "agents" in report:
        _print_details(report)
        if not home.install_record.exists():
            print_field("Recall", str(NOT_WIRED))
    for problem in report["problems"]:
        show(styled("! ", "red", bold=True), styled(problem["message"]), " ", styled(problem["remedy"], bold=True))


def _report(home: Home) -> Json:
    daemon = holder(home) if client.is_running(home) else None
    try:
        if daemon:
            return dict(client.request(home, "GET", "/api/status", timeout=PATIENCE_SECONDS))
        return with_memory(lambda memory: memory.status())
    except ObserverError as error:
        from observer.memory import health

        report = health.stopped([Problem("status", str(error), "")])
        return report | {"running": True, "pid": daemon.pid} if daemon else report


def _print_details(report: Json) -> None:
    watched = [
        f"{agent['agent']} in {', '.join(agent['folders'])}: {counted(agent['transcripts'], 'transcript')}, "
        + (f"last capture {local_time(agent['last_capture'])}" if agent["last_capture"] else "no new activity yet")
        + (f", {counted(agent['skipped_records'], 'unreadable record')}" if agent["skipped_records"] else "")
        for agent in report["agents"]
        if agent["folders"]
    ]
    label = "Watching" if report["running"] else "Agents"
    print_field(label, *watched or ["no agent has a transcript folder yet; one that appears is picked up"])
    if report["paused_since"]:
        print_field("Paused", f"since {local_time(report['paused_since'])}; `observer resume` continues")
    since = f"; watching since {local_time(report['watching_since'])}" if report["watching_since"] else ""
    print_field("Memory", f"{counted(report['observations'], 'observation')} in {report['home']}{since}")
    queue = report["queue"]
    waiting = (
        queue["transcripts"] and f"{counted(queue['transcripts'], 'transcript')} to read",
        # A daemon of the last release, which runs until `observer upgrade`, reports neither.
        queue.get("history") and f"{counted(queue['history'], 'earlier transcript')} to read (newest first)",
        queue.get("repositories") and "earlier commits to read",
        queue["turns"] and f"{counted(queue['turns'], 'turn')} under way",
        queue["vectors"] and f"{queue['vectors']:,} to embed",
        queue["model"] and f"{counted(queue['model'], 'episode')} for the model",
        queue["parked"] and f"{queue['parked']:,} parked (`observer replay`)",
    )
    print_field("Queue", ", ".join(filter(None, waiting)) or "empty")
    model, spend = report["model"], report["spend"]
    if model["provider"] == "none":
        print_field("Model", "none: rules write the lessons, at no cost; `observer install --provider agent` adds one")
    elif model["provider"] == "agent":
        tokens = spend["input_tokens"] + spend["output_tokens"]
        today = f"{spend['calls']:,} of {model['daily_calls']:,} calls, {tokens:,} of {model['daily_tokens']:,} tokens"
        billed = f", ${spend['cost_usd']:.4f} of ${spend['budget_usd']:.2f}" if spend["cost_usd"] else ""
        print_field("Model", f"each session's own agent; today {today}{billed}")
        print_field("", *map(_use, model["agents"]))
    else:
        today = f"{counted(spend['calls'], 'call')}, ${spend['cost_usd']:.4f} of ${spend['budget_usd']:.2f}"
        print_field("Model", f"{' '.join(filter(None, (model['provider'], model['name'])))}; today {today}")
    print_field("Viewer", report["url"] and f"{report['url']} (`observer view` signs you in)")


def _use(use: Json) -> str:
    tokens = counted(use["input_tokens"] + use["output_tokens"], "token")
    return (
        f"{use['agent']} ({use['model'] or 'its default model'}): {counted(use['calls'], 'call')}, {tokens}"
        + (f", ${use['cost_usd']:.4f}" if use["cost_usd"] else "")
        + (f"; waits until {local_time(use['waits_until'])}" if use["waits_until"] else "")
    )
