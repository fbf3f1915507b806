"""Monday's and Thursday's turns, for real clients."""

from tests.support.harness.drive import load

RING = ("claude-code", "codex", "gemini", "opencode", "copilot")
MONDAY = load("flaky_webhook")["turns"][0]
THURSDAY = {
    "prompt": "Get the release ready.",
    "steps": [
        {"calls": [{"tool": "shell", "command": "python3 -B -m unittest tests.test_webhooks", "why": "Run tests"}]},
        {"say": "One test fails."},
    ],
}
FAILURE = "FAILED (errors=1)"


def after_the_failure(result):
    """What comes with the failing test's output in the very next request to the model."""
    request = next(request for request in result.requests if request.label == "main:1")
    assert FAILURE in request.text
    # Codex runs the command from a script, and puts a hook's text between that script and its output.
    return request.text.partition(
        'await tools.exec_command({"cmd": "python3' if "/responses" in request.path else FAILURE
    )[2]
