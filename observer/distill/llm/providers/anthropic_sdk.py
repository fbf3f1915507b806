"""Claude through the anthropic SDK: direct, on Vertex AI or on Bedrock. The SDK never retries; the queue does."""

import functools
import os
from typing import Any

import anthropic

from observer.distill.llm import catalog, dialect
from observer.distill.llm.calls import MAX_OUTPUT_TOKENS, Call, Fault, Reply, refusal
from observer.store.config import ModelConfig

_NEVER_SENT = ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")


def ask(call: Call, key: str) -> Reply:
    client = _client(call.model, key)
    if client is None:
        return Reply(fault=Fault.LOGIN, detail="ANTHROPIC_API_KEY is not set")
    output: Any = {}
    if dialect.output(call.model) is dialect.Output.SCHEMA:
        output["format"] = {"type": "json_schema", "schema": call.schema}
    if effort := dialect.effort(call.model):
        output["effort"] = effort
    try:
        message = client.messages.create(
            model=call.model.name,
            max_tokens=MAX_OUTPUT_TOKENS,
            system=dialect.system(call),
            messages=[{"role": "user", "content": call.user}],
            output_config=output or anthropic.omit,
            timeout=call.seconds,
        )
    except anthropic.APIStatusError as error:
        return refusal(error.status_code, _said(error), error.response.headers.get("retry-after"))
    except anthropic.APIConnectionError as error:
        fault = Fault.OUTAGE if type(error.__cause__).__name__ in _NEVER_SENT else Fault.SILENCE
        return Reply(fault=fault, detail=str(error.__cause__ or error))
    if not getattr(message, "usage", None):  # a portal's or proxy's page
        return Reply(fault=Fault.OUTAGE, detail="the answer was not from a model")
    usage = message.usage
    finished = message.stop_reason in ("end_turn", "stop_sequence", None)
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        input_tokens=usage.input_tokens + (usage.cache_creation_input_tokens or 0),
        output_tokens=usage.output_tokens,
        fault=None if finished else Fault.REPLY,
        detail="" if finished else f"it stopped with {message.stop_reason}",
    )


@functools.cache
def _client(
    model: ModelConfig, key: str
) -> anthropic.Anthropic | anthropic.AnthropicVertex | anthropic.AnthropicBedrock | None:
    common: dict[str, Any] = {"base_url": model.base_url or None, "max_retries": 0, "open_telemetry": False}
    if model.provider == "vertex":
        region = os.environ.get("CLOUD_ML_REGION") or "global"
        return anthropic.AnthropicVertex(region=region, access_token=key or None, **common)
    if model.provider == "bedrock":
        return anthropic.AnthropicBedrock(api_key=key or None, **common)
    if key := key or os.environ.get("ANTHROPIC_API_KEY", "").strip():
        return anthropic.Anthropic(api_key=key, **common)
    if token := os.environ.get("ANTHROPIC_AUTH_TOKEN"):
        return anthropic.Anthropic(auth_token=token, **common)
    # Given no key, the SDK would borrow a login from disk.
    return anthropic.Anthropic(api_key="unused", **common) if catalog.is_on_loopback(model) else None


def _said(error: anthropic.APIStatusError) -> str:
    inner = error.body.get("error", error.body) if isinstance(error.body, dict) else None
    return str(inner.get("message", error.message)) if isinstance(inner, dict) else error.message
