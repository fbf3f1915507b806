"""Records as Codex writes them."""

import json

PARENT, FIRST_TURN, CHILD, SECOND_TURN = (f"019d0000-{part}000-7000-8000-000000000000" for part in "1234")


def record(outer, at="2026-12-01T10:00:00Z", **payload):
    return {"timestamp": at, "type": outer, "payload": payload}


def message(kind, **payload):
    return record("event_msg", type=kind, **payload)


def opening(thread=PARENT, turn=FIRST_TURN):
    return [record("session_meta", id=thread, cwd="/work/shop"), message("task_started", turn_id=turn)]


def call(call_id, name, arguments, output):
    asked = {"type": "custom_tool_call", "input": arguments}
    if not isinstance(arguments, str):
        asked = {"type": "function_call", "arguments": json.dumps(arguments)}
    return [
        record("response_item", call_id=call_id, name=name, **asked),
        record("response_item", type=asked["type"] + "_output", call_id=call_id, output=output),
    ]


def exited(code, output=""):
    return f"Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
