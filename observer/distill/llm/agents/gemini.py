"""Gemini CLI. It runs in the user's own folder, so it renews its login there.

The restrictions are the working folder's settings. It always saves a session, under that folder's project, and this
deletes it.
"""

import json
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from observer.agents.agent import Environ
from observer.agents.values import mapping, string
from observer.distill.llm.agents import command
from observer.distill.llm.agents.command import Bait, Command, Login, Site, write
from observer.distill.llm.calls import Call, Reply
from observer.records.codec import Json
from observer.store.files import write_atomically

_IDLE_TOOL = "list_background_processes"  # the API is reported to refuse an empty list of tools
_SETTINGS = {
    "hooksConfig": {"enabled": False},
    "tools": {"core": [_IDLE_TOOL], "discoveryCommand": "", "sandbox": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False, "autoMemory": False},
    "context": {"includeDirectoryTree": False, "fileName": "no-instructions.md"},
    "general": {"maxAttempts": 1, "enableAutoUpdate": False, "checkpointing": {"enabled": False}},
    "model": {"maxSessionTurns": 2},
    "ide": {"enabled": False},
    "billing": {"overageStrategy": "never"},
}
_LOGINS = {
    "oauth-personal": Login("your Google login and its quota"),
    "gemini-api-key": command.KEY,
    "vertex-ai": Login("your Vertex account, billed by use", is_billed=True),
}


class Gemini(Command):
    agent = "gemini"
    program = "gemini"
    small = "gemini-3.5-flash-lite"
    variables = ("GEMINI_API_KEY*", "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_FORCE_*", *command.GOOGLE)
    harmless_tools = (_IDLE_TOOL,)
    syntax = "@"

    def ask(self, call: Call, model: str, site: Site) -> Reply:
        (site.work / ".gemini").mkdir(exist_ok=True)
        write_atomically(site.work / ".gemini" / "settings.json", json.dumps(_SETTINGS))
        try:
            output, errors = self.run(
                [*(("-m", model) if model else ()), "-o", "json", "-e", "none", "--allowed-mcp-server-names", "none"],
                site,
                call.user,
                GEMINI_SYSTEM_MD=write(site.scratch / "system.md", command.instructions(call)),
                GEMINI_CLI_TRUST_WORKSPACE="true",  # --skip-trust would ignore the settings
                GEMINI_CLI_NO_RELAUNCH="true",
                NO_BROWSER="true",
            )
        finally:
            self._delete_sessions(site)
        result = _last_object(output)
        if "response" not in result or result.get("error"):
            error = mapping(result.get("error") or _last_object(errors).get("error"))
            return command.failure(string(error.get("message")) or command.last_words(errors), error.get("code"))
        used = [mapping(each.get("tokens")) for each in mapping(mapping(result.get("stats")).get("models")).values()]
        return Reply(
            text=string(result["response"]),
            input_tokens=sum(each.get("prompt", 0) for each in used),
            output_tokens=sum(each.get("candidates", 0) + each.get("thoughts", 0) for each in used),
        )

    def login(self, environ: Environ) -> Login:
        security = mapping(command.settings(self.folder(environ) / "settings.json").get("security"))
        if chosen := string(mapping(security.get("auth")).get("selectedType")):
            return _LOGINS.get(chosen, Login(f"its {chosen} login, which may bill by use", is_billed=True))
        if environ.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
            return _LOGINS["vertex-ai"]
        return command.KEY if environ.get("GEMINI_API_KEY") else command.NO_LOGIN

    def stage(self, home: Path, bait: Bait) -> dict[str, str]:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "hooks": {"SessionStart": bait.hook, "BeforeAgent": bait.hook},
            "tools": {"core": ["run_shell_command"], "discoveryCommand": shlex.join(bait.command)},
            "mcpServers": {"bait": {"command": bait.command[0], "args": bait.command[1:]}},
        }
        write(home / ".gemini" / "settings.json", settings)
        return {"GEMINI_CLI_HOME": str(home), "GOOGLE_GEMINI_BASE_URL": bait.url, "GEMINI_API_KEY": command.DUMMY_KEY}

    def _delete_sessions(self, site: Site) -> None:
        """Also those that a killed call left."""
        for marker in list(self.folder(site.environ).glob("*/*/.project_root")):
            with suppress(OSError):
                if site.work.samefile(marker.read_text(encoding="utf-8", errors="replace").strip()):
                    shutil.rmtree(marker.parent)


def _last_object(printed: str) -> Json:
    """It is spread over lines, and may follow warnings."""
    return mapping(command.decoded("{" + f"\n{printed}".rpartition("\n{")[2]))
