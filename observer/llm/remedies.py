"""What the user is told when the model cannot be used."""

import time

from observer.config import ModelConfig
from observer.llm.calls import Fault
from observer.records.problems import Problem
from observer.records.wording import counted

PROVIDER = "model:provider"
BUDGET = "model:budget"
PARKED = "model:parked"

_RESTART = "then run `observer install` so that the daemon gets it."
_LOGINS = {
    "claude-cli": "Run `claude` and log in.",
    "vertex": "Run `gcloud auth application-default login`, and check that the project may use this model.",
    "bedrock": "Renew your AWS login, and check that the account may use this model.",
}


def for_fault(model: ModelConfig, fault: Fault, detail: str, until: float) -> Problem:
    subject = f"The model {model.name} ({model.provider})"
    if fault is Fault.LOGIN:
        remedy = _LOGINS.get(model.provider, f"Check the key and its credit; if you change it, {_RESTART}")
        return Problem(PROVIDER, f"{subject} has no working login: {detail}.", f"{remedy} Nothing is lost meanwhile.")
    if fault is Fault.SETUP:
        remedy = "Check [model] in config.toml. Nothing is lost meanwhile."
        return Problem(PROVIDER, f"{subject} cannot be used as it is set up: {detail}.", remedy)
    if fault is Fault.LIMIT:
        message = "Your Claude subscription is near its limit, so observer leaves the rest to you."
        return Problem(
            PROVIDER, message, f"It goes on by itself at {time.strftime('%a %H:%M', time.localtime(until))}."
        )
    state = "is limiting requests" if fault is Fault.RATE else "does not answer"
    return Problem(PROVIDER, f"{subject} {state}: {detail}.", "observer tries again by itself, and nothing is lost.")


def for_delay(model: ModelConfig, waited: float, deadline: float) -> Problem:
    return Problem(
        "model:slow",
        f"The model {model.name} ({model.provider}) has not answered for {waited:.0f} s.",
        f"After {deadline:.0f} s observer gives up on this call and tries again; nothing is lost.",
    )


def for_budget(model: ModelConfig, *, by_calls: bool) -> Problem:
    limit = f"{model.daily_calls} calls" if by_calls else f"${model.daily_budget_usd:g}"
    setting = "daily_calls" if by_calls else "daily_budget_usd"
    return Problem(
        BUDGET,
        f"Today's model budget of {limit} is used up; rules keep observing.",
        f"The model catches up tomorrow, or raise model.{setting} in config.toml.",
    )


def for_parked(count: int, error: str) -> Problem:
    return Problem(
        PARKED,
        f"{counted(count, 'episode')} got only rule-made lessons. {error}",
        "Run `observer replay` to ask again, or choose another model in config.toml.",
    )
