"""What older Pythons, SQLites and installers need of us."""

import re
import sqlite3
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from observer.store.database import Database
from observer.store.sql import StoreError
from tests.support import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
NEEDS = {need.name: need for need in map(Requirement, PROJECT["dependencies"])}


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5 matches `(?:...)*+` wrongly. `(?>(?:...)*)` means the same, and works."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,{}]+\})\+")
    sources = {file: file.read_text(encoding="utf-8") for file in (CHECKOUT / "observer").rglob("*.py")}
    assert [
        f"{file}: {line}" for file in sources for line in sources[file].split("\n") if possessive.search(line)
    ] == []


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "has_wheel"),
    [
        ("linux", "x86_64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.55-1 (2023-09-29)", True),
        ("darwin", "arm64", "Darwin Kernel Version 23.1.0: Mon Oct  9 21:27:24 PDT 2023", True),
        ("darwin", "arm64", "Darwin Kernel Version 22.6.0: Wed Jul  5 22:22:05 PDT 2023", False),
        ("darwin", "x86_64", "Darwin Kernel Version 24.0.0: Tue Sep 24 23:36:30 PDT 2024", False),
    ],
)
def test_onnxruntime_is_chosen_without_reading_the_kernel_as_a_version(system, machine, kernel, has_wheel):
    platform = {"sys_platform": system, "platform_machine": machine, "platform_version": kernel}
    assert NEEDS["onnxruntime"].marker.evaluate(platform | {"python_version": "3.12"}) is has_wheel
    assert not any("platform_release" in str(need.marker) for need in NEEDS.values())


def test_tokenizers_with_another_interface_is_kept_out():
    assert "1.0.1" not in NEEDS["tokenizers"].specifier


async def test_an_old_sqlite_is_named_before_anything_is_written(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs 3\.35 .*scripts/install"):
        await Database(home).__aenter__()
    assert not home.database.exists()


@pytest.mark.parametrize(("version", "is_fetched"), [((3, 34, 1), True), ((3, 35, 0), False)])
def test_the_installer_brings_a_python_if_sqlite_is_too_old(tmp_path, version, is_fetched):
    (tmp_path / "sqlite3.py").write_text(f"sqlite_version_info = {version}")
    uv = tmp_path / "uv" / "bin" / "uv"
    uv.parent.mkdir(parents=True)
    uv.write_text(
        '#!/bin/sh\ncase "$1 ${2:-}" in\n"--version ") echo uv 0.9.0 ;;\n'
        '"python install") mkdir "$UV_PYTHON_INSTALL_DIR" ;;\n"python find") ls -d "$UV_PYTHON_INSTALL_DIR" ;;\nesac\n'
    )
    uv.chmod(0o755)
    script = ["sh", "-euc", '. scripts/setup-uv; find_uv "$1"; printf %s "$python"', "sh", tmp_path / "uv"]
    environment = {"PATH": "/usr/bin:/bin", "PYTHON": sys.executable, "PYTHONPATH": str(tmp_path)}
    chosen = subprocess.check_output(script, cwd=CHECKOUT, env=environment, text=True)
    assert chosen == (f"{tmp_path}/uv-python" if is_fetched else sys._base_executable)
