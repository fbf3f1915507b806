"""The worker process, which passes each call to its provider's SDK."""

import importlib
import os

from observer.distill.llm.calls import Call, Fault, Reply
from observer.records import codec
from observer.store.serving import serve

_MODULES = {"agent": "agent_command", "claude-cli": "agent_command", "litellm": "litellm_sdk"}


def answer(call: Call) -> Reply:
    key_name = call.model.api_key_env
    key = os.environ.get(key_name, "").strip()
    if key_name and not key:
        # The name is left out: people paste the key itself there.
        return Reply(fault=Fault.LOGIN, detail="the variable that model.api_key_env names is not set")
    try:
        module = _MODULES.get(call.model.provider, "anthropic_sdk")
        reply: Reply = importlib.import_module(f"observer.distill.llm.providers.{module}").ask(call, key)
    except Exception as error:  # the SDKs pass on what their cloud libraries raise
        detail = f"{type(error).__name__}: {error}"
        return Reply(fault=Fault.LOGIN if "credential" in detail.lower() else Fault.SETUP, detail=detail)
    return reply


def ask(call: codec.Json) -> object:
    return codec.to_plain(answer(codec.from_plain(Call, call)))


if __name__ == "__main__":
    serve(ask)
