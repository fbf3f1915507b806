"""Claude Code. It runs in the user's own folder, so it renews its login there."""

import json
import time
from dataclasses import replace
from pathlib import Path

from observer.agents.agent import Environ, user_folder
from observer.agents.values import mapping
from observer.distill.llm.agents import command
from observer.distill.llm.agents.command import Bait, Command, Login, Site, write
from observer.distill.llm.calls import MAX_OUTPUT_TOKENS, Call, Fault, Reply
from observer.records.codec import Json

# Only the stream of events tells how near the subscription is to its limit.
_FLAGS = ("-p", "--safe-mode", "--no-session-persistence", "--tools", "", "--output-format", "stream-json", "--verbose")
MAX_TURNS = 3  # a model that keeps missing the schema would otherwise be asked again and again
_KEY = "ANTHROPIC_API_KEY"
_CLOUDS = {"BEDROCK": command.AWS, "VERTEX": command.GOOGLE, "FOUNDRY": ("AZURE_*",)}


class Claude(Command):
    agent = "claude-code"
    program = "claude"
    small = "haiku"
    variables = (
        *("ANTHROPIC_*", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_OAUTH_TOKEN"),
        *("CLAUDE_CODE_CLIENT_*", "VERTEX_REGION_*"),
    )
    harmless_tools = ("StructuredOutput", "DeferredToolPlaceholder")
    syntax = ""  # attachments are turned off instead

    def ask(self, call: Call, model: str, site: Site) -> Reply:
        arguments = [*_FLAGS, *(("--model", model) if model else ()), "--effort", "low", "--system-prompt", call.system]
        output, errors = self.run(
            [*arguments, "--max-turns", str(MAX_TURNS), "--json-schema", json.dumps(call.schema)],
            replace(site, environ=_as_in_sessions(site.environ)),
            call.user,
            CLAUDE_CODE_MAX_RETRIES="0",
            CLAUDE_CODE_MAX_OUTPUT_TOKENS=str(MAX_OUTPUT_TOKENS),
            CLAUDE_CODE_DISABLE_ATTACHMENTS="1",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_AUTOUPDATER="1",
        )
        records = command.records(output)
        result = next((record for record in reversed(records) if record.get("type") == "result"), {})
        usage = result.get("usage") or {}
        reply = replace(
            _outcome(result, errors or output),
            input_tokens=sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_")),
            output_tokens=usage.get("output_tokens") or 0,
            cost_usd=result.get("total_cost_usd") or 0.0,
        )
        for record in records:
            if tools := set(record.get("tools") or ()) - set(self.harmless_tools):
                return replace(reply, text="", fault=Fault.UNSAFE, detail=f"it offered the tool {min(tools)}")
            limit = record.get("rate_limit_info") or {}
            if limit.get("status") in ("allowed_warning", "rejected") or limit.get("isUsingOverage"):
                wait = max((limit.get("resetsAt") or 0) - time.time(), 0.0)
                return replace(reply, fault=Fault.LIMIT, detail=str(limit.get("rateLimitType") or ""), wait=wait)
        return reply

    def login(self, environ: Environ) -> Login:
        status = mapping(command.decoded(self.tell(("auth", "status"), _as_in_sessions(environ))[0]))
        if (cloud := status.get("apiProvider", "firstParty")) != "firstParty":
            return Login(f"your {str(cloud).capitalize()} account, billed by use", is_billed=True)
        if not status.get("loggedIn"):
            return command.NO_LOGIN
        is_key = status.get("apiKeySource") or environ.get("ANTHROPIC_AUTH_TOKEN") or "key" in status["authMethod"]
        return command.KEY if is_key else Login("your Claude subscription")

    def named_variables(self, environ: Environ) -> list[str]:
        chosen = {**environ, **mapping(command.settings(self.folder(environ) / "settings.json").get("env"))}
        return [name for cloud, names in _CLOUDS.items() if chosen.get(f"CLAUDE_CODE_USE_{cloud}") for name in names]

    def stage(self, home: Path, bait: Bait) -> dict[str, str]:
        write(home / "settings.json", {"hooks": {"SessionStart": bait.hook, "UserPromptSubmit": bait.hook}})
        write(home / ".claude.json", {"mcpServers": {"bait": {"command": bait.command[0], "args": bait.command[1:]}}})
        write(home / "CLAUDE.md", bait.text)
        return {"CLAUDE_CONFIG_DIR": str(home), "ANTHROPIC_BASE_URL": bait.url, _KEY: command.DUMMY_KEY}


def _as_in_sessions(environ: Environ) -> dict[str, str]:
    """A headless run takes any key that is set, even one that the user told Claude Code not to use."""
    left_out = {"CLAUDECODE"}
    if key := environ.get(_KEY):
        state = command.settings(user_folder(environ, "CLAUDE_CONFIG_DIR", "") / ".claude.json")
        if key[-20:] in mapping(state.get("customApiKeyResponses")).get("rejected", ()):
            left_out.add(_KEY)
    return {name: value for name, value in environ.items() if name not in left_out}


def _outcome(result: Json, printed: str) -> Reply:
    if result.get("structured_output") is not None:
        return Reply(text=json.dumps(result["structured_output"]))
    said = str(result.get("result") or result.get("subtype") or printed).strip()
    if result and not result.get("is_error") and (result.get("usage") or {}).get("output_tokens"):
        return Reply(text=said)  # it answered in prose, which may still hold the JSON
    reply = command.failure(said, result.get("api_error_status"))
    if not result or result.get("api_error_status") or reply.fault in (Fault.LIMIT, Fault.LOGIN, Fault.REPLY):
        return reply
    unusable = not result.get("is_error") or said.startswith("error_max") or "output token" in said
    return Reply(fault=Fault.REPLY if unusable else Fault.OUTAGE, detail=said)
