"""Whether Gemini CLI will run hooks in a folder. In one that the user has not trusted it runs none."""

from pathlib import Path

from observer.agents.settings.file import SettingsFile
from observer.agents.values import mapping
from observer.agents.wiring import Site


def is_trusted(site: Site, folder: Path) -> bool | None:
    """None if the user has yet to say. Of the rules that cover the folder, the one with the longest path decides."""
    if (forced := site.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return forced == "true"
    if SettingsFile(site.folder / "settings.json").document.get(("security", "folderTrust", "enabled")) is False:
        return True
    file = Path(site.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or site.folder / "trustedFolders.json")
    rules = mapping(SettingsFile(file).document.get(()))
    covering = [
        path
        for path, level in rules.items()
        if folder.resolve().is_relative_to((Path(path).parent if level == "TRUST_PARENT" else Path(path)).resolve())
    ]
    return rules[max(covering, key=len)] != "DO_NOT_TRUST" if covering else None
