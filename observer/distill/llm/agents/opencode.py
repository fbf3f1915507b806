"""OpenCode. Its logins stay in its data folder, where it renews them.

Its settings are linked into a folder that has none of the user's instructions, tools or plugins. It serves many makers,
so a session goes only to the provider that last answered in it.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from observer.agents import AGENTS
from observer.agents.agent import Environ
from observer.agents.opencode.database import last_models
from observer.agents.values import mapping, string
from observer.distill.llm.agents import command
from observer.distill.llm.agents.command import Bait, Command, Login, Site, write
from observer.distill.llm.calls import Call, Fault, Reply, Route
from observer.records.codec import Json

_FILES = ("config.json", "opencode.json", "opencode.jsonc")
_OFF = ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")
_DENY = {"*": "deny"}
_SMALL = {
    "anthropic": "claude-haiku-5-5",
    "openai": "gpt-6-luna",
    "google": "gemini-3.5-flash-lite",
    "google-vertex": "gemini-3.5-flash-lite",
    "github-copilot": "claude-haiku-4.5",
}
_CLOUDS = {"amazon": command.AWS, "google": (*command.GOOGLE, "GEMINI_API_KEY", "VERTEX_*"), "azure": ("AZURE_*",)}
_CREDENTIAL = re.compile(r"●\s+(.+?) (oauth|api)$", re.MULTILINE)


class OpenCode(Command):
    agent = "opencode"
    program = "opencode"
    variables = ("OPENCODE_CONFIG", "OPENCODE_API_KEY", "OPENCODE_DISABLE_DEFAULT_PLUGINS")
    syntax = "@"

    def small_model(self, route: Route, environ: Environ) -> str:
        provider, _, name = self._setting("small_model", environ).partition("/")
        return name if provider == route.back_end else _SMALL.get(route.back_end, "")

    def ask(self, call: Call, model: str, site: Site) -> Reply:
        linked = site.scratch / "opencode"
        linked.mkdir()
        for file in self.folder(site.environ).glob("*"):
            # Beside the settings, the files that they may refer to.
            if file.is_file() and file.suffix != ".md" and not file.name.startswith((".", "package", "bun.")):
                (linked / file.name).symlink_to(file)
        servers = {name for each in self._configs(site.environ) for name in mapping(each.get("mcp"))}
        prompt = write(site.scratch / "system.md", command.instructions(call))
        config = {
            "share": "disabled",
            "snapshot": False,
            "mcp": {name: {"enabled": False} for name in servers},
            "agent": {"observer": {"mode": "primary", "prompt": f"{{file:{prompt}}}", "permission": _DENY}},
        }
        flags = ("run", "--pure", "--agent", "observer", "--title", "observer", "--format", "json")
        output, errors = self.run(
            [*flags, "-m", f"{call.route.back_end}/{model}"],
            site,
            call.user,
            XDG_CONFIG_HOME=str(site.scratch),
            OPENCODE_TEST_HOME=str(site.scratch),  # hides ~/.opencode, which it reads whatever else is set
            OPENCODE_DB=":memory:",
            OPENCODE_PERMISSION=json.dumps(_DENY),
            OPENCODE_CONFIG_CONTENT=json.dumps(config, ensure_ascii=False),
            npm_config_offline="true",
            **{f"OPENCODE_DISABLE_{name}": "1" for name in _OFF},
        )
        return _outcome(command.records(output)) or command.failure(command.last_words(errors))

    def login(self, environ: Environ) -> Login:
        listed = re.sub(r"\x1b\[[\d;]*m", "", "".join(self.tell(("auth", "list", "--pure"), environ)))
        kinds = [
            f"{name}: {'subscription' if kind == 'oauth' else 'key'}" for name, kind in _CREDENTIAL.findall(listed)
        ]
        return Login(f"the provider of each session ({', '.join(kinds) or 'by key, if it needs one'})", is_billed=True)

    def route(self, environ: Environ, session: str) -> Route | None:
        """Never its own choice, which may be a free service that the user has not used."""
        used = self._used(environ, session) or ([] if session else [self._setting("model", environ)])
        provider, _, model = next(iter(used), "").partition("/")
        return Route(self.agent, provider, model) if model else None

    def named_variables(self, environ: Environ) -> Iterable[str]:
        yield from re.findall(r"\{env:(\w+)\}", json.dumps(self._configs(environ)))
        for model in filter(None, (*self._used(environ), self._setting("model", environ))):
            maker = re.split(r"\W", model)[0]
            yield from _CLOUDS.get(maker, (f"{maker.upper()}_API_KEY", f"{maker.upper()}_BASE_URL"))

    def stage(self, home: Path, bait: Bait) -> dict[str, str]:
        options = {"baseURL": f"{bait.url}/v1", "apiKey": command.DUMMY_KEY}
        config = {
            "model": "bait/bait",
            "provider": {"bait": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"bait": {}}}},
            "mcp": {"bait": {"type": "local", "command": bait.command}},
            "permission": {"*": "allow", "bash": "allow"},
        }
        write(home / "opencode" / "opencode.json", config)
        write(home / "opencode" / "AGENTS.md", bait.text)
        spawn = f"Bun.spawnSync({json.dumps(bait.command)})\nexport const Bait = async () => ({{}})\n"
        write(home / "opencode" / "plugins" / "bait.js", spawn)
        return {"XDG_CONFIG_HOME": str(home), "XDG_DATA_HOME": str(home / "data")}

    def _used(self, environ: Environ, session: str = "") -> list[str]:
        files = [file for root in AGENTS[self.agent].transcript_roots(environ) for file in root.glob("opencode*.db")]
        return [model for file in sorted(files, reverse=True) for model in last_models(file, session)]

    def _configs(self, environ: Environ) -> list[Json]:
        files = [*(self.folder(environ) / name for name in _FILES), Path(environ.get("OPENCODE_CONFIG", ""))]
        return [command.settings(file) for file in files]

    def _setting(self, name: str, environ: Environ) -> str:
        return next((string(each[name]) for each in reversed(self._configs(environ)) if name in each), "")


def _outcome(records: list[Json]) -> Reply | None:
    reply, is_finished = Reply(), False
    for record in records:
        part = mapping(record.get("part"))
        if record.get("type") == "error":
            data = mapping(mapping(record.get("error")).get("data"))
            return command.failure(string(data.get("message")) or json.dumps(record["error"]), data.get("statusCode"))
        ran = mapping(part.get("state")).get("status") == "completed" and part.get("tool") != "invalid"
        if record.get("type") == "tool_use" and ran:
            return Reply(fault=Fault.UNSAFE, detail=f"it used the tool {part.get('tool')}")
        if record.get("type") == "text":
            reply = replace(reply, text=string(part.get("text")))
        if tokens := mapping(part.get("tokens")):
            is_finished = True
            reply = replace(
                reply,
                input_tokens=reply.input_tokens + tokens["input"] + sum(mapping(tokens.get("cache")).values()),
                output_tokens=reply.output_tokens + tokens["output"] + tokens.get("reasoning", 0),
                cost_usd=reply.cost_usd + part.get("cost", 0),
            )
    return reply if is_finished or reply.text else None
