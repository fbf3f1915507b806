"""Records as Copilot CLI writes them."""


def record(kind, subagent="", **data):
    return {"type": kind, "data": data, "timestamp": "2026-12-01T10:00:00Z", "agentId": subagent}


START = record("session.start", sessionId="p1", context={"cwd": "/work/shop", "branch": "main"})
