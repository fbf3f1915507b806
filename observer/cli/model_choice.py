"""The part of `observer install` that settles who writes the lessons."""

import re
from collections.abc import Mapping

import typer

from observer.agents import AGENTS
from observer.cli.common import say, with_memory
from observer.cli.install import environment
from observer.cli.install.trial import try_model
from observer.cli.install.wire import Report
from observer.distill.llm import detect
from observer.distill.llm.agents import COMMANDS
from observer.records.problems import UsageError
from observer.store.config import PROVIDERS, load_config
from observer.store.home import Home

RULES_ONLY = "No model: rules write the lessons, at no cost"
_IS_SECRET = re.compile("KEY|TOKEN|SECRET")


def settings_for(provider: str, offers: list[detect.Offer], home: Home) -> dict[str, str]:
    if provider not in PROVIDERS:
        raise UsageError(f"There is no provider {provider!r}. Use one of: {', '.join(PROVIDERS)}.")
    model = load_config(home).model
    if model.provider == provider or (model.provider == "none" and model.name):  # the user has set it up by hand
        return {"provider": provider}
    offer = next((offer for offer in offers if offer.provider == provider), None)
    if offer is None and provider == "litellm":
        raise UsageError(f"litellm needs a model. Set `name` under [model] in {home.config}, then run this again.")
    return offer.settings if offer else {"provider": provider}


def ask(offers: list[detect.Offer], environ: Mapping[str, str], history: str, *, was_declined: bool) -> dict[str, str]:
    """One question. Keys are offered only where no agent can be asked. A yes to the agents covers `history` too."""
    if offers[0].provider == "agent":
        say("A model writes far better lessons than rules do. Each session can go, redacted, to a small model of the")
        say("agent that made it, which has seen it already:")
        for command in COMMANDS.values():
            if command.find(environ):
                say(f"  {AGENTS[command.agent].label}, with {command.login(environ).words}")
        say(f"That takes {offers[0].cost}.")
        if history:
            say(f"It begins with {history}.")
        agrees = typer.confirm("Let your agents write the lessons?", default=not was_declined, err=True)
        return {"provider": "agent" if agrees else "none"}
    say("Which model should write the lessons? It is sent redacted excerpts of your sessions.")
    choices = [f"{offer.label}: {offer.cost}" for offer in offers] + [RULES_ONLY]
    for number, choice in enumerate(choices, 1):
        say(f"  {number}. {choice}")
    preselected = len(choices) if was_declined else 1
    while not 1 <= (number := typer.prompt("Your choice", default=preselected, type=int, err=True)) <= len(choices):
        say(f"Type a number from 1 to {len(choices)}.")
    return offers[number - 1].settings if number <= len(offers) else {"provider": "none"}


def follow_up(home: Home, report: Report, offers: list[detect.Offer], *, was_chosen: bool) -> None:
    """Tries an agent that was just chosen, or says what the user is missing."""
    if report.provider == "none":
        best = f"{offers[0].provider}` ({offers[0].label}: {offers[0].cost})" if offers else "anthropic` with a key set"
        report.notes.append(f"To have a model write the lessons, run `observer install --provider {best}.")
    if was_chosen or (offers and report.provider == "none"):
        with_memory(lambda memory: memory.leave_notice("" if was_chosen else _notice(offers[0])))
    if was_chosen and report.provider in ("agent", "claude-cli"):
        say("Making a test call…")
        checks = with_memory(try_model)
        # An agent that is installed but not in use need not fail the install.
        lines = report.notes if any(check.ok for check in checks) else report.failures
        lines += [f"{check.detail} {check.remedy}".strip() for check in checks]
        if kept := sorted(filter(_IS_SECRET.search, environment.load_variables(home))):
            report.notes.append(f"The daemon gets {', '.join(kept)} from {home.environment}, which only you can read.")


def _notice(offer: detect.Offer) -> str:
    missing = "observer: rules write your lessons, and miss much that a model would catch."
    return f"{missing} `observer install --provider {offer.provider}` turns on {offer.label}. This is said only once."
