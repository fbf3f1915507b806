"""Compares what the readers find in a corpus with its manifest, and times reading against `json.loads`.

    python -m scripts.benchmarks.counts CORPUS [--folder TRANSCRIPTS --calls N]

A manifest counts the agents' own error flags; observer also reads output, and tells a refusal from a failure. Every
call on which the two differ must fall under one of the definitions in docs/agents.md, or the command exits 1.
"""

import argparse
import contextlib
import gzip
import json
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from observer.agents.reader import uid
from observer.agents.values import parse
from observer.capture.batches import Position, find_transcripts, read_batch
from observer.records.events import Action, Event, Kind, Outcome

CODEX_FLAG = re.compile(
    r"apply_patch verification failed|Script failed|exec_command failed|write_stdin failed|execution error"
    r"|failed to parse function"
)
CODEX_EXIT = re.compile(r'(?:Exit code: |exited with code |"metadata":\{"exit_code":)-?[1-9]')
SLASH_COMMAND = re.compile(r"<command-(?:name|message)>.*<command-args>\s*[^<\s]", re.DOTALL)


def read_events(path: Path) -> list[Event]:
    events: dict[str, Event] = {}
    position, more = Position(), True
    while more:
        batch = read_batch(path, position, final=True)
        events |= {event.uid: event for event in batch.events}
        position, more = batch.position, batch.more
    return list(events.values())


def flagged(client: str, records: list[Any]) -> Iterator[str]:
    """The keys of the calls that the manifest counts as errors, found by its definition and without the readers."""
    for record in records:
        if client == "claude-code" and record["type"] == "user" and isinstance(record["message"]["content"], list):
            yield from (block["tool_use_id"] for block in record["message"]["content"] if block.get("is_error"))
        elif client == "codex" and record["payload"].get("type", "").endswith("call_output"):
            output = record["payload"]["output"]
            text = output if isinstance(output, str) else output[0]["text"]
            if CODEX_FLAG.match(text) or CODEX_EXIT.search(text.partition("Output:")[0]):
                yield record["payload"]["call_id"]
        elif client == "copilot-cli" and record["type"] == "tool.execution_complete":
            data = record["data"]
            if not data["success"] or re.search(r"exit code -?[1-9]\d*>", data["result"]["content"]):
                yield data["toolCallId"]
        elif client == "gemini-cli":
            for message in record["messages"]:
                for call in message.get("toolCalls", []):
                    if call["status"] == "error" or re.search(r"Exit Code: -?[1-9]", json.dumps(call.get("result"))):
                        yield f"{message['id']}:{call['id']}"
        elif client == "opencode":
            for part in (part for message in record["messages"] for part in message["parts"] if "callID" in part):
                if part["state"]["status"] == "error" or part["state"].get("metadata", {}).get("exit"):
                    yield part["callID"]


def difference(call: Event, is_flagged: bool) -> str:
    """The definition under which observer judges this call otherwise than its flag; "" if it does not."""
    if is_flagged == (call.outcome is Outcome.FAILED):
        return ""
    if is_flagged and call.outcome is Outcome.REJECTED:
        return "-refused"
    if is_flagged and call.outcome is Outcome.UNKNOWN:
        return "-cancelled"
    if is_flagged and call.exit_code == 1:
        return "-no match"
    if is_flagged:
        return "-poll" if call.tool == "write_stdin" else "unexplained"
    if call.action is Action.SHELL and not call.exit_code:
        return "+by output"
    return {"exec": "+in a script", "exec_command": "+polled"}.get(call.tool, "unexplained")


def compare(corpus: Path, entry: dict[str, Any], totals: Counter[str]) -> bool:
    path = corpus / entry["file"]
    records, _ = parse(gzip.decompress(path.read_bytes()).decode())
    events = read_events(path)
    calls = [event for event in events if event.kind is Kind.CALL]
    flags = {uid(events[0].agent, Kind.CALL, key) for key in flagged(entry["client"], records)}
    reasons = Counter(filter(None, (difference(call, call.uid in flags) for call in calls)))
    contents = (record["message"]["content"] for record in records if record.get("type") == "user")
    slash_commands = sum(isinstance(content, str) and bool(SLASH_COMMAND.match(content)) for content in contents)
    delegated = int(entry["is_subagent_rollout"])
    prompts = sum(event.kind is Kind.PROMPT for event in events)
    failed = sum(call.outcome is Outcome.FAILED for call in calls)
    errors = entry["tool_errors"] + entry["unflagged_nonzero_exits"]
    agrees = (
        prompts == entry["user_prompts"] + entry["queued_prompts"] + slash_commands - delegated
        and len(calls) == entry["tool_calls"]
        and len(flags) == errors
        and not reasons["unexplained"]
        and reasons["-poll"] == reasons["+polled"]
    )
    reasons += Counter({"+slash command": slash_commands, "-delegated task": delegated})
    totals += reasons + Counter(prompts=prompts, calls=len(calls), failed=failed)
    totals += Counter({"manifest prompts": entry["user_prompts"], "manifest errors": errors})
    print(
        f"{'ok ' if agrees else 'BAD'} {entry['client']:12} {path.name[:18]:18}"
        f" prompts {prompts:2}/{entry['user_prompts']:<2}"
        f" calls {len(calls):3}/{entry['tool_calls']:<3} failed {failed:2}/{errors:<2} {dict(reasons) or ''}"
    )
    return agrees


def measure(folder: Path, expected_calls: int | None) -> bool:
    calls, parsing, reading = 0, 0.0, 0.0
    for path in find_transcripts(folder):
        started = time.process_time()
        with path.open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):
                    json.loads(line)
        parsed = time.process_time()
        calls += sum(event.kind is Kind.CALL for event in read_events(path))
        parsing, reading = parsing + parsed - started, reading + time.process_time() - parsed
    print(
        f"{folder}: {calls} calls; reading and cleaning took {reading / parsing:.1f} times json.loads ({parsing:.2f} s)"
    )
    return expected_calls in (None, calls)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with manifest.json")
    parser.add_argument("--folder", type=Path, help="uncompressed JSON Lines transcripts to count and time")
    parser.add_argument("--calls", type=int, help="how many tool calls that folder holds")
    options = parser.parse_args()
    totals: Counter[str] = Counter()
    entries = json.loads((options.corpus / "manifest.json").read_text(encoding="utf-8"))["files"]
    results = [compare(options.corpus, entry, totals) for entry in entries]
    print(f"{sum(results)} of {len(results)} files agree (observer/manifest). {dict(sorted(totals.items()))}")
    if options.folder:
        results.append(measure(options.folder, options.calls))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
