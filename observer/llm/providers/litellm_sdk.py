"""Any other model through litellm, local servers included. litellm never retries; the queue does."""

import json
import os

import litellm

from observer.llm import catalog
from observer.llm.calls import Call, Fault, Reply, refusal

litellm.suppress_debug_info = True
litellm.telemetry = False


def ask(call: Call, key: str) -> Reply:
    model = call.model
    system = call.system
    if catalog.price(model) is None:
        # Local servers enforce a schema without showing it to the model, or ignore it.
        system += f"\n\nAnswer with one JSON object of this schema:\n{json.dumps(call.schema, separators=(',', ':'))}"
    if not key and catalog.is_local(model) and not os.environ.get(f"{model.name.partition('/')[0].upper()}_API_KEY"):
        key = "unused"  # the OpenAI client insists on one
    try:
        response = litellm.completion(
            model=model.name,
            messages=[{"role": "system", "content": system}, {"role": "user", "content": call.user}],
            response_format={"type": "json_schema", "json_schema": {"name": "reply", "schema": call.schema}},
            reasoning_effort="low" if catalog.takes_low_effort(model) else None,
            max_tokens=call.max_tokens,
            api_base=model.base_url or None,
            api_key=key or None,
            timeout=call.seconds,
            max_retries=0,
            drop_params=True,
        )
    except litellm.Timeout as error:
        return Reply(fault=Fault.SILENCE, detail=str(error))
    except litellm.ContentPolicyViolationError as error:
        return Reply(fault=Fault.REPLY, detail=str(error))
    except tuple(litellm.LITELLM_EXCEPTION_TYPES) as error:
        headers = getattr(error, "litellm_response_headers", None) or {}
        return refusal(getattr(error, "status_code", None) or 500, str(error), headers.get("retry-after"))
    choice, usage = response.choices[0], getattr(response, "usage", None)
    finished = choice.finish_reason not in ("length", "content_filter")
    return Reply(
        text=choice.message.content or "",
        input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
        output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        fault=None if finished else Fault.REPLY,
        detail="" if finished else f"it stopped with {choice.finish_reason}",
    )
