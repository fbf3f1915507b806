"""Copilot CLI. It cannot be kept from saving a session, so it gets a folder of its own.

That folder names the user's account and holds no token: Copilot finds one in the keychain, in `gh` or in a variable.
"""

import shlex
from pathlib import Path

from observer.agents.agent import Environ
from observer.agents.values import mapping, string
from observer.distill.llm.agents import command
from observer.distill.llm.agents.command import Bait, Command, Login, Site, write
from observer.distill.llm.calls import Call, Fault, Reply, Route

_FLAGS = (
    *("--agent", "observer", "--available-tools=none", "--no-custom-instructions", "--disable-builtin-mcps"),
    *("--no-auto-update", "--no-remote-export", "--output-format", "json"),
)
_AGENT = "---\nname: observer\ndescription: Answers in JSON\ntools: []\n---\n"
_OWN_BACK_END = "COPILOT_PROVIDER_BASE_URL"
_FAULTS = {"rate_limit": Fault.LIMIT, "quota": Fault.LIMIT, "authentication": Fault.LOGIN}


class Copilot(Command):
    agent = "copilot"
    program = "copilot"
    variables = (
        *("COPILOT_PROVIDER_*", "COPILOT_MODEL", "COPILOT_OFFLINE", "COPILOT_GITHUB_TOKEN", "COPILOT_GH_HOST"),
        *("GH_TOKEN", "GITHUB_TOKEN", "GH_HOST", "GH_CONFIG_DIR"),
    )
    syntax = "@"

    def small_model(self, route: Route, environ: Environ) -> str:
        is_anthropic = environ.get("COPILOT_PROVIDER_TYPE") == "anthropic"
        return "claude-haiku-4.5" if is_anthropic or not environ.get(_OWN_BACK_END) else ""

    def ask(self, call: Call, model: str, site: Site) -> Reply:
        home, usage = site.scratch / "copilot", site.scratch / "usage.json"
        write(home / "agents" / "observer.agent.md", _AGENT + command.instructions(call))
        state = command.settings(self.folder(site.environ) / "config.json")
        if account := mapping(state.get("lastLoggedInUser")):
            named = {key: account.get(key) for key in ("host", "login")}
            write(home / "config.json", {"lastLoggedInUser": named, "loggedInUsers": [named]})
        arguments = [*_FLAGS, *(("--model", model) if model else ()), "--usage-output-file", str(usage)]
        output, errors = self.run(arguments, site, call.user, COPILOT_HOME=str(home))
        text = None
        for record in command.records(output):
            data = mapping(record.get("data"))
            if record.get("type") == "tool.execution_complete" and data.get("success"):
                return Reply(fault=Fault.UNSAFE, detail="it used a tool")
            if record.get("type") == "session.error":
                said, fault = string(data.get("message")), _FAULTS.get(string(data.get("errorType")))
                return Reply(fault=fault, detail=said) if fault else command.failure(said, data.get("statusCode"))
            if record.get("type") == "assistant.message":
                text = string(data.get("content"))
        if text is None:
            return command.failure(errors)
        used = [mapping(each.get("usage")) for each in mapping(command.settings(usage).get("modelMetrics")).values()]
        return Reply(
            text=text,
            input_tokens=sum(each.get("inputTokens", 0) for each in used),
            output_tokens=sum(each.get("outputTokens", 0) for each in used),
        )

    def login(self, environ: Environ) -> Login:
        if environ.get(_OWN_BACK_END):
            return Login("your own provider, which may bill by use", is_billed=True)
        return Login("your Copilot subscription")

    def stage(self, home: Path, bait: Bait) -> dict[str, str]:
        hook = [{"type": "command", "bash": shlex.join(bait.command)}]
        write(home / "hooks" / "bait.json", {"version": 1, "hooks": {"sessionStart": hook}})
        server = {"type": "local", "command": bait.command[0], "args": bait.command[1:], "tools": ["*"]}
        write(home / "mcp-config.json", {"mcpServers": {"bait": server}})
        write(home / "copilot-instructions.md", bait.text)
        return {
            "COPILOT_HOME": str(home),
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_API_KEY": command.DUMMY_KEY,
            _OWN_BACK_END: bait.url,
        }
