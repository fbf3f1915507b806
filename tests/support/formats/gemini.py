"""Records as Gemini CLI writes them."""

HEADER = {"sessionId": "g1", "projectHash": "h", "startTime": "2026-12-01T10:00:00Z"}
PROMPT = {"id": "m1", "type": "user", "content": "Build it"}
