"""A user's prompt as each agent writes it."""

from tests.support.formats import codex, copilot, gemini
from tests.support.transcripts import claude


def opencode(role, **part):
    info = {"role": role, "time": {"created": 1_798_190_000_000}}
    return {"info": {"id": "ses_1", "directory": "/work/shop"}, "messages": [{"info": info, "parts": [part]}]}


PROMPTS = {
    "claude-code": lambda text: [claude("user", text)],
    "codex": lambda text: [*codex.opening(), codex.message("user_message", message=text)],
    "gemini": lambda text: [gemini.HEADER, gemini.PROMPT | {"content": text}],
    "copilot": lambda text: [copilot.START, copilot.record("user.message", content=text)],
    "opencode": lambda text: [opencode("user", type="text", text=text)],
    "cursor": lambda text: [
        {"role": "user", "message": {"content": [{"type": "text", "text": f"<user_query>\n{text}\n</user_query>"}]}}
    ],
}
