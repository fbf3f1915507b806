"""The real clients find what the installer gave them, and get their work done when observer is broken."""

import json
import os
import shutil
import signal

import pytest

from observer.cli.install.dialogue import converse
from tests.support import CHECKOUT
from tests.support.harness.drive import load
from tests.support.installed import daemon_pid, eventually

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

SMOKE = load("smoke")["turns"][0]
NOTE = "Refunds go through the ledger service"
REASON = "the gateway rounds half cents down"
SKILL_TEXT = "Each step costs more"
TOOL_NAMES = {
    "claude-code": "mcp__observer__{}",
    "plugin": "mcp__plugin_observer_observer__{}",
    "gemini": "mcp_observer_{}",
    "opencode": "observer_{}",
    "copilot": "observer-{}",
}


def call(client, tool, **arguments):
    if client == "codex":
        script = f"text(await tools.mcp__observer__{tool}({json.dumps(arguments)}));"
        return {"calls": [{"tool": "raw", "name": "exec", "input": script}]}
    return {"calls": [{"tool": "raw", "name": TOOL_NAMES[client].format(tool), "input": arguments}]}


def use_the_tools(lab, client, names=None):
    number = json.loads(lab.observer("remember", NOTE, "--why", REASON, "--type", "discovery", "--json"))["id"]
    steps = [
        call(names or client, "search", query="refunds"),
        call(names or client, "timeline", anchor=number),
        call(names or client, "get_observations", ids=[number]),
        call(names or client, "remember", text="Invoices are numbered per country"),
        {"say": "Done."},
    ]
    result = lab.finish(client, {"prompt": "Hello.", "steps": steps})
    seen = [request.text for request in result.requests if request.label.startswith("main:")]
    assert [text.count(NOTE) - seen[0].count(NOTE) for text in seen[:4]] == [0, 1, 2, 3]
    assert seen[3].count(REASON) > seen[2].count(REASON)
    assert json.loads(lab.observer("search", "invoices numbered", "--json"))[0]["source"] == "agent"
    return result


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini", "opencode", "copilot"])
def test_the_client_calls_the_tools_and_finds_mem_search(lab_with, client):
    lab = lab_with(client)
    lab.clients[client].asks_before_mcp_calls = True
    result = use_the_tools(lab, client)

    turn = {"prompt": "$mem-search refunds" if client == "codex" else "/mem-search refunds", "steps": [{"say": "Yes."}]}
    if client == "opencode":
        turn["argv"] = ["run", "--command", "mem-search", "refunds"]
    if client == "gemini":  # headless, a briefing is put before the prompt, which then is no command
        lab.move_to_new_repo(lab.repo.with_name("new"))
    if client == "copilot":
        assert result.first_seen("Search what earlier agent sessions") == "main:0"
    else:
        assert lab.finish(client, turn).first_seen(SKILL_TEXT) == "main:0"


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_the_client_finishes_whatever_became_of_the_daemon(lab_with, client):
    lab = lab_with(client)
    killed = daemon_pid(lab.data)
    os.kill(killed, signal.SIGKILL)
    lab.finish(client, SMOKE)
    restarted = eventually(lambda: daemon_pid(lab.data))
    assert restarted != killed

    os.kill(restarted, signal.SIGSTOP)
    lab.finish(client, SMOKE)
    os.kill(restarted, signal.SIGKILL)

    shutil.rmtree(lab.data.path)  # deleted, with its entries still in the settings
    lab.finish(client, SMOKE)

    lab.observer("uninstall")
    result = lab.finish(client, SMOKE)
    assert not result.first_seen("mem-search")
    assert not lab.data.path.exists()


@pytest.mark.parametrize("plugin_first", [True, False])
def test_the_plugin_works_alone_and_doubles_nothing(lab_with, plugin_first):
    lab = lab_with("claude-code", install=not plugin_first)
    for folder in (CHECKOUT, CHECKOUT / "observer" / "cli" / "install" / "plugin"):
        assert "Validation passed\n" in lab.run(["claude", "plugin", "validate", folder]).stdout
    assert lab.run(["claude", "plugin", "marketplace", "add", CHECKOUT]).ok
    assert lab.run(["claude", "plugin", "install", "observer@observer"]).ok
    if plugin_first:
        lab.finish("claude-code", SMOKE)  # without the program
        lab.observer("install", "--yes")
    lab.observer("remember", "Always write dates as ISO 8601", "--type", "preference")

    result = use_the_tools(lab, "claude-code", "plugin" if plugin_first else None)
    first = next(request for request in result.requests if request.label == "main:0").text
    assert first.count("Always write dates as ISO 8601") == 1
    # The client does not wait for its servers to connect, so only a later request is sure to name their tools.
    last = [request for request in result.requests if request.label.startswith("main:")][-1].text
    assert ("mcp__observer__search" in last) != ("mcp__plugin_observer_observer__search" in last)
    lab.observer("doctor")

    lab.observer("upgrade")
    assert "observer-hook" not in (lab.home / ".claude" / "settings.json").read_text()
    assert lab.finish("claude-code", SMOKE).first_seen("ISO 8601") == "main:0"


async def test_doctor_spots_untrusted_codex_hooks_and_an_upgrade_keeps_the_trust(lab_with):
    lab = lab_with("codex")
    assert "does not trust" in lab.observer("doctor", code=1)

    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(lab.repo)]}},
    ]
    codex = shutil.which("codex", path=lab.env["PATH"])
    hooks = (await converse([codex, "app-server"], messages, lab.repo, lab.env))["data"][0]["hooks"]
    with (lab.home / ".codex" / "config.toml").open("a") as config:  # what Codex saves when the user approves
        config.writelines(
            f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n' for hook in hooks
        )
    lab.observer("upgrade")
    lab.observer("doctor")
    lab.observer("remember", "Always write dates as ISO 8601", "--type", "preference")
    lab.clients["codex"].bypass_hook_trust = False
    assert lab.finish("codex", SMOKE).first_seen("ISO 8601") == "main:0"

    os.remove(codex)  # without Codex to ask, its settings tell
    lab.observer("doctor")
