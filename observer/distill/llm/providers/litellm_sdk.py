"""Any other model through litellm, local servers included. litellm never retries; the queue does."""

import os
import re
from typing import Any

import litellm

from observer.distill.llm import catalog, dialect
from observer.distill.llm.calls import MAX_OUTPUT_TOKENS, Call, Fault, Reply, refusal
from observer.distill.llm.dialect import Output
from observer.records.tokens import count_tokens

litellm.suppress_debug_info = True
litellm.telemetry = False

_OWN_LOGINS = ("azure", "bedrock", "gemini", "vertex_ai")  # a stand-in key would hide what litellm finds
_CONTEXT_STEP = 8192  # Ollama loads the model anew for each size
_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}")  # tokenizers keep these apart, so a text has more tokens than pieces


def ask(call: Call, key: str) -> Reply:
    model, system = call.model, dialect.system(call)
    maker = catalog.maker(model)
    has_key = key or maker in _OWN_LOGINS or os.environ.get(f"{maker.upper()}_API_KEY")
    if not has_key and catalog.is_on_loopback(model):
        key = "unused"  # the OpenAI client insists on one
    try:
        response = litellm.completion(
            messages=[{"role": "system", "content": system}, {"role": "user", "content": call.user}],
            api_base=catalog.address(model) or None,
            api_key=key or None,
            timeout=call.seconds,
            max_retries=0,
            drop_params=True,
            **_options(call, system),
        )
    except litellm.Timeout as error:
        return Reply(fault=Fault.SILENCE, detail=str(error))
    except litellm.ContentPolicyViolationError as error:
        return Reply(fault=Fault.REPLY, detail=str(error))
    except tuple(litellm.LITELLM_EXCEPTION_TYPES) as error:
        headers = getattr(error, "litellm_response_headers", None) or {}
        return refusal(getattr(error, "status_code", None) or 500, str(error), headers.get("retry-after"))
    choice, usage = response.choices[0], getattr(response, "usage", None)
    read = getattr(usage, "prompt_tokens", 0) or 0
    detail = ""
    if _was_cut(system + call.user, read, is_listed=bool(catalog.price(model))):
        detail = f"it read only {read} tokens of the request; give it a larger context"
    elif choice.finish_reason in ("length", "content_filter"):
        detail = f"it stopped with {choice.finish_reason}"
    return Reply(
        text=choice.message.content or "",
        input_tokens=read,
        output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        cost_usd=cost if isinstance(cost := getattr(usage, "cost", None), int | float) and cost > 0 else 0.0,
        fault=Fault.REPLY if detail else None,
        detail=detail,
    )


def _options(call: Call, system: str) -> dict[str, Any]:
    model = call.model
    formats = {
        Output.SCHEMA: {"type": "json_schema", "json_schema": {"name": "reply", "schema": call.schema, "strict": True}},
        Output.OBJECT: {"type": "json_object"},
    }
    options: dict[str, Any] = {
        "model": model.name,
        "response_format": formats.get(dialect.output(model)),
        "reasoning_effort": dialect.effort(model),
        # Reasoning models refuse the older name, and a deployment's name does not tell whether it is one.
        "max_completion_tokens" if dialect.is_openai(model) else "max_tokens": MAX_OUTPUT_TOKENS,
    }
    if catalog.maker(model) == "ollama":
        needed = count_tokens(system + call.user) * 3 // 2 + MAX_OUTPUT_TOKENS
        options["model"] = f"ollama_chat/{model.name.partition('/')[2]}"  # `ollama/` would not keep the roles apart
        options["num_ctx"] = max(2, -(-needed // _CONTEXT_STEP)) * _CONTEXT_STEP
        options["extra_body"] = {"truncate": False, "shift": False}  # for a model whose own context is smaller
    return options


def _was_cut(request: str, read: int, *, is_listed: bool) -> bool:
    """Some servers drop what does not fit and answer as usual. Only their count of what they read shows it."""
    fills_a_context = read > 2000 and -read % 2048 <= 1
    return bool(read) and (read < 0.9 * len(_PIECE.findall(request)) or (fills_a_context and not is_listed))
