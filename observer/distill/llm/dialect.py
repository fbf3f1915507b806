"""How each provider has to be asked. One way is chosen beforehand, so no request is spent on finding out."""

import json
from enum import Enum, auto

from observer.distill.llm import catalog
from observer.distill.llm.calls import Call
from observer.store.config import ModelConfig


class Output(Enum):
    SCHEMA = auto()  # the provider holds the reply to the schema
    OBJECT = auto()  # it can only promise JSON
    TEXT = auto()  # it may refuse either setting; every model can be asked in words


def system(call: Call) -> str:
    """The prompt, with the schema in it unless the provider shows that to the model."""
    # Servers for open models enforce a schema without showing it, and gateways may ignore it.
    if output(call.model) is Output.SCHEMA and (call.model.provider != "litellm" or catalog.price(call.model)):
        return call.system
    schema = json.dumps(call.schema, separators=(",", ":"))
    return f"{call.system}\n\nAnswer with one JSON object of this schema, and nothing else:\n{schema}"


def effort(model: ModelConfig) -> str | None:
    """What keeps a model from spending most of its reply on thought. None where it would be refused or add thought."""
    entry = catalog.entry(model)
    if catalog.maker(model) == "ollama":
        return "low" if "gpt-oss" in model.name else "none"  # the others only switch it on or off
    if model.provider != "litellm" or "claude" in model.name:
        return "low" if entry.get("supports_low_reasoning_effort", entry.get("supports_output_config")) else None
    thinks = entry.get("supports_reasoning") and entry.get("default_reasoning_effort") != "none"
    takes_low = entry.get("supports_low_reasoning_effort", "low" in entry.get("reasoning_effort_levels", ["low"]))
    return "low" if thinks and takes_low else None


def is_openai(model: ModelConfig) -> bool:
    """OpenAI's own models, whatever a deployment is called, and not another's server that speaks the protocol."""
    maker = catalog.maker(model)
    return maker == "azure" or (maker == "openai" and catalog.host(model) in ("", "api.openai.com"))


def output(model: ModelConfig) -> Output:
    maker, entry = catalog.maker(model), catalog.entry(model)
    if maker == "vertex_ai" and "gemini" not in model.name:
        return Output.TEXT  # for partners' models, an organisation policy forbids it until someone allows it
    if model.provider != "litellm":
        marks = ("supports_native_structured_output", "supports_bedrock_native_structured_output")
        return Output.SCHEMA if any(map(entry.get, marks)) else Output.TEXT
    if maker == "deepseek" or catalog.host(model) == "api.deepseek.com":
        return Output.OBJECT  # whatever the table says
    if maker == "ollama" or entry.get("supports_response_schema"):
        return Output.SCHEMA
    return Output.SCHEMA if (is_openai(model) and not entry) or catalog.is_on_loopback(model) else Output.TEXT
