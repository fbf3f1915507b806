"""The installer changes only its own entries, and takes them out again without a trace."""

import codecs
import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from observer.agents import AGENTS
from observer.agents.settings import permission
from observer.agents.settings.file import SettingsFile
from observer.agents.settings.record import Record, load_record
from observer.agents.wiring import Part
from observer.cli.install import installer, launchers, wire
from observer.cli.install.clients import CLIENTS, site_of
from observer.distill.llm.prompts import SHIPPED
from observer.store.home import Home
from tests.support import CHECKOUT

THEIR_HOOK = {"type": "command", "command": "notify-send done"}
THEIR_FILES = {
    ".claude/settings.json": json.dumps({"hooks": {"Stop": [{"hooks": [THEIR_HOOK]}]}, "permissions": {"allow": []}}),
    ".claude.json": '{\n\t"mcpServers": {\n\t\t"other": {"command": "é"}\n\t}\n}',
    ".codex/config.toml": '# my model\nmodel = "o" # fast\n\n[mcp_servers.other]\ncommand = "x"\n',
    ".gemini/settings.json": '{\n  // my theme\n  "theme": "dark" /* for now */\n}\n',
    ".config/opencode/opencode.jsonc": '{\n  "mcp": {}, // none yet\n}\n',
    ".cursor/hooks.json": '{"version": 1, "hooks": {"stop": [{"command": "say done"}]}}\n',
}
FORMS = {
    "plain": str.encode,
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


def connect(home, *names):
    home.create()
    record = load_record(home) or Record(version="1")
    reports = {CLIENTS[name]: wire.Report() for name in names or CLIENTS}
    for each, report in reports.items():
        wire.wire(home, record, each.name, each.entries(site_of(each, home, os.environ)), report)
    return list(reports.values())


def put(user_home, name, content):
    (user_home / name).parent.mkdir(parents=True, exist_ok=True)
    (user_home / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return user_home / name


def snapshot(user_home, home):
    paths = (path for path in user_home.rglob("*") if not path.is_relative_to(home.path))
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode, path.is_symlink()) for path in paths}


@pytest.mark.parametrize("form", FORMS)
def test_installing_twice_and_uninstalling_restores_every_byte(user_home, home, form):
    for name, text in THEIR_FILES.items():
        put(user_home, name, FORMS[form](text)).chmod(0o640)
    before = snapshot(user_home, home)

    assert all(wired.changed_files and not (wired.notes or wired.failures) for wired in connect(home))
    installed = snapshot(user_home, home)
    assert not any(wired.changed_files for wired in connect(home))
    assert snapshot(user_home, home) == installed
    backups = {path.read_bytes() for path in (home.backups / "settings").iterdir()}
    assert backups == {FORMS[form](text) for text in THEIR_FILES.values()}

    assert not installer.uninstall(home, os.environ).failures
    assert snapshot(user_home, home) == before


def test_symlinked_settings_stay_symlinks(user_home, home):
    target = put(user_home, "dotfiles/claude.json", "{}\n")
    (user_home / ".claude").mkdir()
    (link := user_home / ".claude" / "settings.json").symlink_to(target)
    connect(home, "claude-code")
    assert link.is_symlink() and "observer-hook" in target.read_text()
    installer.uninstall(home, os.environ)
    assert link.is_symlink() and target.read_text() == "{}\n"


@pytest.mark.parametrize(
    ("agent", "name", "content"),
    [
        ("claude-code", ".claude/settings.json", b'{"model": "opus"'),
        ("claude-code", ".claude/settings.json", b"[]"),
        ("claude-code", ".claude.json", b'{"name": "Zo\xeb"}'),
        ("codex", ".codex/config.toml", b"model = opus"),
    ],
)
def test_a_file_that_does_not_parse_is_named_and_left_alone(user_home, home, agent, name, content):
    file = put(user_home, name, content)
    [wired] = connect(home, agent)
    assert [str(file) in failure and "left alone" in failure for failure in wired.failures] == [True]
    assert file.read_bytes() == content
    assert len(wired.changed_files) == 2
    assert (agent in load_record(home).may_remember) == (name == ".claude.json")


@pytest.mark.parametrize(
    ("agent", "name", "old", "new"),
    [
        ("claude-code", ".claude/settings.json", '"allow"', '"ask": ["mcp__observer__remember"], "allow"'),
        ("claude-code", ".claude/settings.json", '"allow"', '"deny": ["mcp__observer__*"], "allow"'),
        ("claude-code", ".claude/settings.json", "mcp__observer__remember", "Read"),
        ("codex", ".codex/config.toml", 'remember.approval_mode = "approve"', 'remember.approval_mode = "prompt"'),
        ("gemini", ".gemini/policies/observer.toml", "allow", "ask_user"),
        ("opencode", ".config/opencode/opencode.json", 'remember": "allow"', 'remember": "ask"'),
    ],
)
def test_a_permission_that_the_user_takes_back_is_noticed(user_home, home, tmp_path, agent, name, old, new):
    connect(home, agent)
    assert permission.may_remember(home, agent, str(tmp_path))
    put(user_home, name, (user_home / name).read_text().replace(old, new))
    assert not permission.may_remember(home, agent, str(tmp_path))
    taken_back = (user_home / name).read_text()
    for _ in range(2):
        connect(home, agent)
        assert (user_home / name).read_text() == taken_back and not permission.may_remember(home, agent, str(tmp_path))


def test_a_removed_permission_stays_out_when_it_was_there_before_or_the_plugin_takes_over(user_home, home):
    file = put(user_home, ".claude/settings.json", '{"permissions": {"allow": ["mcp__observer__timeline"]}}')
    connect(home, "claude-code")
    settings = json.loads(file.read_text())
    for tool in ("timeline", "remember"):
        settings["permissions"]["allow"].remove(f"mcp__observer__{tool}")
    for plugins in ({}, {"observer@observer": True}):
        file.write_text(json.dumps(settings | {"enabledPlugins": plugins}))
        connect(home, "claude-code")
        allowed = json.loads(file.read_text())["permissions"]["allow"]
        assert [name.rpartition("__")[2] for name in allowed] == ["search", "get_observations", "why", "find_sessions"]
        assert load_record(home).may_remember == []


def test_a_removed_server_comes_back_without_its_permissions(user_home, home):
    connect(home, "codex")
    file = put(user_home, ".codex/config.toml", "")
    for _ in range(2):
        connect(home, "codex")
        assert tomllib.loads(file.read_text())["mcp_servers"]["observer"].keys() == {"command", "args"}


@pytest.mark.parametrize(
    "name",
    [".claude/skills/mem-search/SKILL.md", ".gemini/policies/observer.toml", ".config/opencode/plugins/observer.js"],
)
def test_a_file_of_ours_that_the_user_edited_outlives_upgrades_and_the_uninstall(user_home, home, name):
    connect(home)
    edited = put(user_home, name, (user_home / name).read_text() + "# mine\n").read_text()
    put(home.prompts, "mem-search.md", "A newer skill")
    connect(home)
    assert "A newer skill" in (user_home / ".codex/skills/mem-search/SKILL.md").read_text()
    assert any(name in note for note in installer.uninstall(home, os.environ).notes)
    connect(home)
    assert (user_home / name).read_text() == edited


def test_what_the_user_has_under_our_names_is_kept(user_home, home):
    put(user_home, ".claude.json", '{"mcpServers": {"observer": {"command": "mine"}}}')
    put(user_home, ".claude/skills/mem-search/SKILL.md", "My own skill")
    put(user_home, ".claude/settings.json", '{"hooks": [], "permissions": {"allow": ["mcp__observer__search"]}}')
    put(user_home, ".config/opencode/opencode.json", '{"permission": "ask"}')
    before = snapshot(user_home, home)
    claude, opencode = connect(home, "claude-code", "opencode")
    assert claude.agents == {"claude-code": [Part.PERMISSIONS]}
    assert len(claude.notes) == 3 and len(opencode.notes) == 1
    assert load_record(home).may_remember == ["claude-code"]
    installer.uninstall(home, os.environ)
    assert snapshot(user_home, home) == before


def test_what_the_user_adds_later_outlives_an_upgrade_and_the_uninstall(user_home, home):
    connect(home, "claude-code", "cursor")
    file = user_home / ".claude" / "settings.json"
    settings = json.loads(file.read_text())
    settings["hooks"]["Stop"][0]["hooks"].append(THEIR_HOOK)
    settings["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] = 30
    settings["permissions"]["allow"].append("Bash")
    file.write_text(json.dumps(settings))
    cursor = json.loads((user_home / ".cursor" / "hooks.json").read_text())
    cursor["hooks"]["stop"].insert(0, {"command": "say done"})
    put(user_home, ".cursor/hooks.json", json.dumps(cursor))

    assert not any(wired.changed_files for wired in connect(home, "claude-code", "cursor"))
    installer.uninstall(home, os.environ)
    assert json.loads(file.read_text()) == {
        "hooks": {"Stop": [{"hooks": [THEIR_HOOK]}]},
        "permissions": {"allow": ["Bash"]},
    }
    assert (user_home / ".cursor" / "hooks.json").read_text().strip() == THEIR_FILES[".cursor/hooks.json"].strip()


def test_another_data_folder_takes_over_and_is_not_undone_by_the_first(user_home, home):
    other = Home(user_home / "other")
    connect(home, "codex")
    connect(other, "codex")
    assert (user_home / ".codex" / "hooks.json").read_text().count(" codex Stop ") == 1
    installer.uninstall(home, os.environ)
    codex = CLIENTS["codex"]
    entries = codex.entries(site_of(codex, other, os.environ))
    assert {entry.part for entry in entries if not SettingsFile(Path(entry.file)).has(entry)} <= {Part.COMMAND}


@pytest.mark.parametrize("record", [None, "{ damaged"])
def test_entries_are_removed_even_if_the_record_is_lost(user_home, home, record):
    connect(home)
    home.install_record.write_text(record) if record else home.install_record.unlink()
    installer.uninstall(home, os.environ)
    assert not [path for path, state in snapshot(user_home, home).items() if state and b"observer" in state[0]]


def test_a_change_by_the_running_agent_is_not_overwritten(user_home, home):
    file = put(user_home, ".claude.json", "{}")
    claude = CLIENTS["claude-code"]
    settings = SettingsFile(file)
    settings.add(next(entry for entry in claude.entries(site_of(claude, home, os.environ)) if entry.part is Part.MCP))
    file.write_text('{"numStartups": 2}')
    assert not settings.save()
    assert file.read_text() == '{"numStartups": 2}'


def test_folder_overrides_are_honoured(user_home, home, tmp_path):
    os.environ.update(CLAUDE_CONFIG_DIR=str(tmp_path / "claude"), CODEX_HOME=str(tmp_path / "codex"))
    before = snapshot(user_home, home)
    connect(home, "claude-code", "codex")
    assert snapshot(user_home, home) == before
    assert json.loads((tmp_path / "claude" / ".claude.json").read_text())["mcpServers"].keys() == {"observer"}
    tools = tomllib.loads((tmp_path / "codex" / "config.toml").read_text())["mcp_servers"]["observer"]["tools"]
    assert "remember" in tools and "invalidate" not in tools


def test_the_definition_of_a_codex_hook_never_changes(user_home, home):
    """Users would have to trust it again, and until they did Codex would skip it in silence."""
    connect(home, "codex")
    command = f"{home.path}/bin/observer-hook codex Stop 2>/dev/null || true"
    hooks = json.loads((user_home / ".codex" / "hooks.json").read_text())["hooks"]
    assert hooks["Stop"] == [{"hooks": [{"type": "command", "command": command, "timeout": 3}]}]


@pytest.mark.parametrize("name", AGENTS)
def test_hook_commands_succeed_in_silence_once_observer_is_deleted(name, user_home):
    command = site_of(CLIENTS[name], Home(user_home / "Zoë's $(data)"), os.environ).hook("Stop")
    result = subprocess.run(command, shell=True, input=b"{}", capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_the_plugin_offers_the_same_and_stands_aside_for_the_settings(home):
    plugin = CHECKOUT / "observer" / "cli" / "install" / "plugin"
    assert tuple(json.loads((plugin / "hooks" / "hooks.json").read_text())["hooks"]) == tuple(
        AGENTS["claude-code"].hooks
    )
    assert (plugin / "skills" / "mem-search" / "SKILL.md").read_text() == (SHIPPED / "mem-search.md").read_text()

    def start():
        return subprocess.run(["sh", plugin / "run", "hook", "SessionStart"], capture_output=True, text=True).stdout

    assert "scripts/install" in json.loads(start())["systemMessage"]
    launchers.write(home)
    (launchers.folder(home) / "observer-hook").write_text('#!/bin/sh\necho "$@"')
    assert start() == "claude-code SessionStart\n"
    launchers.mark_wired_directly(home, True)
    assert start() == ""
