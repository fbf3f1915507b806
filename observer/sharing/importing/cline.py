"""A Cline memory bank: the Markdown files of a project's `memory-bank` folder. Each section is an observation."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from observer.capture.scope import locate
from observer.sharing.importing import findings
from observer.sharing.importing.findings import Finding, Reading

AGENT = "cline"
FOLDERS = ("memory-bank", "cline_docs")
CORE = ("projectbrief", "productcontext", "activecontext", "systempatterns", "techcontext", "progress")


def files(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.parent.name in FOLDERS or path.stem.lower() in CORE else []
    is_bank = path.name in FOLDERS or sum(file.stem.lower() in CORE for file in path.glob("*.md")) > 1
    banks = [path] if is_bank else [path / name for name in FOLDERS]
    return [file for bank in banks for file in findings.markdown_files(bank)]


def read(paths: list[Path], reading: Reading) -> Iterator[Finding]:
    for page in reading.pages(paths):
        bank = next((folder for folder in page.path.parents if folder.name in FOLDERS), page.path.parent)
        place = locate(str(bank))
        folder = place.worktree if place.is_repository else str(bank.parent)
        subject = re.sub("(?<=[a-z])(?=[A-Z])", " ", page.path.stem).capitalize()
        for key, draft in findings.by_section(page.body, subject, findings.committed_at(page.path)):
            yield Finding(
                key=f"{findings.name_in(folder, page.path)}#{key}",
                folder=folder,
                draft=replace(draft, files=(str(page.path.resolve()),)),
                agent=AGENT,
            )
