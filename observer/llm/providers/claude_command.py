"""Claude through the user's logged-in `claude` command, with no tools, hooks, MCP servers or saved session."""

import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import replace

from observer.llm.calls import Call, Fault, Reply, refusal
from observer.records.codec import Json

# Only the stream of events tells how near the subscription is to its limit.
_FLAGS = ("-p", "--safe-mode", "--no-session-persistence", "--tools", "", "--output-format", "stream-json", "--verbose")
MAX_TURNS = 3  # a model that keeps missing the schema would otherwise be asked again and again
_LOGGED_OUT = re.compile(r"not logged in|/login|invalid api key|token has expired|authenticat", re.IGNORECASE)
_AT_LIMIT = re.compile(r"(?:hit|reached) your .{0,20}limit|limit reached", re.IGNORECASE)


def ask(call: Call, key: str) -> Reply:
    command = shutil.which("claude")
    if command is None:
        return Reply(fault=Fault.SETUP, detail="the `claude` command is not on the daemon's PATH")
    arguments = [command, *_FLAGS, "--model", call.model.name, "--effort", "low", "--system-prompt", call.system]
    # The deadline is the parent's, which kills this process together with the command and its children.
    run = subprocess.run(
        [*arguments, "--max-turns", str(MAX_TURNS), "--json-schema", json.dumps(call.schema)],
        input=call.user.encode(errors="replace"),
        capture_output=True,
        env=_environment(call, key),
        check=False,
    )
    records = _records(run.stdout)
    result = next((record for record in reversed(records) if record.get("type") == "result"), {})
    usage = result.get("usage") or {}
    reply = replace(
        _outcome(result, (run.stderr or run.stdout).decode(errors="replace")),
        input_tokens=sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_")),
        output_tokens=usage.get("output_tokens") or 0,
        cost_usd=(result.get("total_cost_usd") or 0.0) if key else 0.0,
    )
    for record in records:
        limit = record.get("rate_limit_info") or {}
        if limit.get("status") in ("allowed_warning", "rejected") or limit.get("isUsingOverage"):
            wait = max((limit.get("resetsAt") or 0) - time.time(), 0.0)
            return replace(reply, fault=Fault.LIMIT, detail=str(limit.get("rateLimitType") or ""), wait=wait)
    return reply


def _environment(call: Call, key: str) -> dict[str, str]:
    # A key that happens to be set would be billed in place of the subscription that the user chose.
    left_out = ("ANTHROPIC_API_KEY", "CLAUDECODE")
    environment = {name: value for name, value in os.environ.items() if name not in left_out}
    chosen = {"ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": call.model.base_url}
    limits = {"CLAUDE_CODE_MAX_RETRIES": "0", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(call.max_tokens)}
    return environment | limits | {name: value for name, value in chosen.items() if value}


def _records(output: bytes) -> list[Json]:
    records = []
    for line in output.splitlines():
        try:
            records.append(json.loads(line))
        except ValueError:
            continue
    return [record for record in records if isinstance(record, dict)]


def _outcome(result: Json, printed: str) -> Reply:
    if result.get("structured_output") is not None:
        return Reply(text=json.dumps(result["structured_output"]))
    said = str(result.get("result") or result.get("subtype") or printed).strip()
    if result and not result.get("is_error") and (result.get("usage") or {}).get("output_tokens"):
        return Reply(text=said)  # it answered in prose, which may still hold the JSON
    if _AT_LIMIT.search(said):
        return Reply(fault=Fault.LIMIT, detail=said)
    if _LOGGED_OUT.search(said):
        return Reply(fault=Fault.LOGIN, detail=said)
    if isinstance(status := result.get("api_error_status"), int):
        return refusal(status, said)
    if not result:
        return Reply(fault=Fault.SETUP, detail=said or "the `claude` command printed nothing")
    unusable = not result.get("is_error") or said.startswith("error_max") or "output token" in said
    return Reply(fault=Fault.REPLY if unusable else Fault.OUTAGE, detail=said)
