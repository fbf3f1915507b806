"""What the user is told when the model cannot be used."""

import time

from observer.agents import AGENTS
from observer.distill.llm.agents import COMMANDS
from observer.distill.llm.calls import Fault
from observer.records.problems import Problem
from observer.store.config import ModelConfig

BUDGET = "model:budget"

_RESTART = "then run `observer install` so that the daemon gets it."
_LOGINS = {
    "vertex": "Run `gcloud auth application-default login`, and check that the project may use this model.",
    "bedrock": "Renew your AWS login, and check that the account may use this model.",
}


def key_of(agent: str) -> str:
    return f"model:{agent or 'provider'}"


def for_fault(model: ModelConfig, agent: str, fault: Fault, detail: str, until: float) -> Problem:
    command = COMMANDS.get("claude-code" if model.provider == "claude-cli" else agent)
    label = AGENTS[command.agent].label if command else model.provider
    key, subject = key_of(agent), f"{label}'s model" if agent else f"The model {model.name} ({model.provider})"
    if fault is Fault.LOGIN:
        remedy = _LOGINS.get(model.provider, f"Check the key and its credit; if you change it, {_RESTART}")
        if command:
            remedy = f"Run `{command.program}` and log in." + f" If it uses a key, set that, {_RESTART}" * bool(agent)
        return Problem(key, f"{subject} has no working login: {detail}.", f"{remedy} Nothing is lost meanwhile.")
    if fault is Fault.SETUP:
        remedy = "Run `observer install` in a shell where that agent works" if agent else "Check [model] in config.toml"
        message = f"{subject} cannot be used as it is set up: {detail}."
        return Problem(key, message, f"{remedy}. Nothing is lost meanwhile.")
    if fault is Fault.UNSAFE:
        message = f"This version of {label} cannot be kept to observer's restrictions, so it is not used: {detail}."
        return Problem(key, message, "Upgrade observer or the agent, or choose another provider. Nothing is lost.")
    if fault is Fault.LIMIT:
        message = f"Your {label} plan is near its limit, so observer leaves the rest to you."
        return Problem(key, message, f"It goes on by itself at {time.strftime('%a %H:%M', time.localtime(until))}.")
    state = "is limiting requests" if fault is Fault.RATE else "does not answer"
    return Problem(key, f"{subject} {state}: {detail}.", "observer tries again by itself, and nothing is lost.")


def for_delay(model: ModelConfig, waited: float, deadline: float) -> Problem:
    subject = "An agent's model" if model.provider == "agent" else f"The model {model.name} ({model.provider})"
    return Problem(
        "model:slow",
        f"{subject} has not answered for {waited:.0f} s.",
        f"After {deadline:.0f} s observer gives up on this call and tries again; nothing is lost.",
    )


def for_budget(model: ModelConfig, setting: str) -> Problem:
    limits = {"daily_calls": f"{model.daily_calls} calls", "daily_tokens": f"{model.daily_tokens:,} tokens"}
    limit = limits.get(setting, f"${model.daily_budget_usd:g}")
    return Problem(
        BUDGET,
        f"Today's model budget of {limit} is used up; rules keep observing.",
        f"The model catches up tomorrow, or raise model.{setting} in config.toml.",
    )
