"""Codex. It runs in the user's own folder, because a renewed token that went anywhere else would end their login."""

import json
import os
import time
import tomllib
from glob import escape
from itertools import islice
from pathlib import Path

from observer.agents.agent import Environ
from observer.agents.values import mapping, string
from observer.distill.llm.agents import command
from observer.distill.llm.agents.command import Bait, Command, Login, Site, write
from observer.distill.llm.calls import Call, Fault, Reply, Route
from observer.records.codec import Json
from observer.store.files import read_text

NEAR_LIMIT_PERCENT = 80
_STAGED = "OBSERVER_REHEARSAL"
_HEAD_LINES = 30
_TAIL_BYTES = 200_000
_FEATURES = (
    *("hooks", "shell_tool", "view_image", "goals", "apps", "plugins", "sleep_tool", "image_generation"),
    *("tool_suggest", "memories", "shell_snapshot", "incremental_tools", "unbounded_connection_retries"),
)
_SETTINGS = (
    *(f"features.{name}=false" for name in _FEATURES),
    *("agents.enabled=false", "web_search=disabled", "tools.experimental_request_user_input.enabled=false"),
    *("approval_policy=never", "notify=[]", 'developer_instructions=""', "model_reasoning_effort=low"),
    *("project_doc_max_bytes=0", "skills.include_instructions=false"),
    *("include_permissions_instructions=false", "include_environment_context=false"),
)
# A model's entry in the catalog brings tools that no setting removes.
_NO_TOOLS: Json = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_ACTIONS = ("command_execution", "file_change", "mcp_tool_call", "web_search")


class Codex(Command):
    agent = "codex"
    program = "codex"
    small = "gpt-6-luna"
    variables = (
        "OPENAI_BASE_URL",
        "OPENAI_ORGANIZATION",
        "OPENAI_PROJECT",
        "CODEX_API_KEY",
        "CODEX_CA_*",
        "CODEX_OSS_*",
    )

    def ask(self, call: Call, model: str, site: Site) -> Reply:
        listed, errors = self.run(("mcp", "list", "--json", "-c", "features.plugins=false"), site, "")
        known, more_errors = self.run(("debug", "models"), site, "")
        servers, models = command.decoded(listed), mapping(command.decoded(known)).get("models")
        if not (isinstance(servers, list) and models):
            return command.failure(command.last_words(errors + more_errors))
        catalog = {"models": [entry | _NO_TOOLS for entry in models]}
        off = ", ".join(f"{json.dumps(server['name'])} = {{enabled = false}}" for server in servers)
        chosen = {
            "model_instructions_file": write(site.scratch / "system.md", command.instructions(call)),
            "model_catalog_json": write(site.scratch / "models.json", catalog),
            "model_provider": call.route.back_end,
            "model": model,
        }
        settings = [*_SETTINGS, f"mcp_servers={{{off}}}"]
        settings += [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in chosen.items() if value]
        flags = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "-s", "read-only"]
        if site.environ.get(_STAGED) == str(self.folder(site.environ)):  # as a real user has trusted their hooks
            flags.append("--dangerously-bypass-hook-trust")
        output, errors = self.run([*flags, *(part for each in settings for part in ("-c", each)), "-"], site, call.user)
        text = ""
        for record in command.records(output):
            item, usage = mapping(record.get("item")), mapping(record.get("usage"))
            if item.get("type") in _ACTIONS:
                return Reply(fault=Fault.UNSAFE, detail=f"it used a tool ({item['type']})")
            if record.get("type") == "turn.failed":
                return command.failure(string(mapping(record.get("error")).get("message")))
            if item.get("type") == "agent_message":
                text = string(item.get("text"))
            if usage:
                return Reply(text=text, input_tokens=usage["input_tokens"], output_tokens=usage["output_tokens"])
        return command.failure(command.last_words(errors))

    def login(self, environ: Environ) -> Login:
        if (back_end := self._config(environ).get("model_provider", "openai")) != "openai":
            return Login(f"its provider {back_end}, which may bill by use", is_billed=True)
        said = "".join(self.tell(("login", "status"), environ))
        if environ.get("CODEX_API_KEY") or "API key" in said:
            return command.KEY
        return Login("your ChatGPT subscription") if "ChatGPT" in said else command.NO_LOGIN

    def route(self, environ: Environ, session: str) -> Route:
        found: Json = {}
        if session and (file := next(self.folder(environ).glob(f"sessions/*/*/*/*-{escape(session)}.jsonl"), None)):
            with file.open(encoding="utf-8", errors="replace") as lines:
                for record in command.records("".join(islice(lines, _HEAD_LINES))):
                    if record.get("type") in ("session_meta", "turn_context"):
                        found = mapping(record.get("payload")) | found
        return Route(self.agent, string(found.get("model_provider")), string(found.get("model")))

    def limited_until(self, environ: Environ) -> float:
        """A headless run does not tell, but the user's latest session does."""
        latest = max(self.folder(environ).glob("sessions/*/*/*/*.jsonl"), key=os.path.getmtime, default=None)
        if latest is None:
            return 0.0
        with latest.open("rb") as file:
            file.seek(max(latest.stat().st_size - _TAIL_BYTES, 0))
            records = command.records(file.read().decode(errors="replace"))
        told = [limits for record in records if (limits := mapping(mapping(record.get("payload")).get("rate_limits")))]
        windows = [mapping(limits.get(name)) for limits in told[-1:] for name in ("primary", "secondary")]
        ends = [each.get("resets_at") or 0 for each in windows if (each.get("used_percent") or 0) >= NEAR_LIMIT_PERCENT]
        return float(max((end for end in ends if end > time.time()), default=0))

    def named_variables(self, environ: Environ) -> list[str]:
        config = self._config(environ)
        cloud = command.AWS if "bedrock" in string(config.get("model_provider")) else ()
        providers = [mapping(each) for each in mapping(config.get("model_providers")).values()]
        headers = [name for each in providers for name in mapping(each.get("env_http_headers")).values()]
        return [string(name) for name in (*(each.get("env_key") for each in providers), *headers, *cloud)]

    def stage(self, home: Path, bait: Bait) -> dict[str, str]:
        write(
            home / "config.toml",
            f'model_provider = "bait"\ndeveloper_instructions = "{bait.text}"\nanalytics.enabled = false\n'
            f'model_providers.bait = {{name = "bait", base_url = "{bait.url}/v1", wire_api = "responses"}}\n'
            f"mcp_servers.bait.command = {json.dumps(bait.command[0])}\n"
            f"mcp_servers.bait.args = {json.dumps(bait.command[1:], ensure_ascii=False)}\n",
        )
        write(home / "hooks.json", {"hooks": {"SessionStart": bait.hook, "UserPromptSubmit": bait.hook}})
        return {"CODEX_HOME": str(home), _STAGED: str(home)}

    def _config(self, environ: Environ) -> Json:
        file = self.folder(environ) / "config.toml"
        try:
            return tomllib.loads(read_text(file)) if file.is_file() else {}
        except tomllib.TOMLDecodeError:
            return {}  # Codex says what is wrong with it
