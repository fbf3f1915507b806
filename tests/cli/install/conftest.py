import os
import shutil
import sys

import pytest

from observer.memory import client
from tests.support import CHECKOUT
from tests.support.installed import CACHE, run


@pytest.fixture(autouse=True)
def programs(user_home, home, tmp_path_factory):
    """All that is on PATH, so that this machine's agents and service manager are never found. Ends the daemon."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("sh", "git", "uname", "cat"):
        (folder / name).symlink_to(shutil.which(name))
    os.environ["PATH"] = str(folder)
    yield folder
    client.stop_daemon(home)


@pytest.fixture
def clone(tmp_path, programs):
    """A repository of the working tree's files, and a uv that installs from what scripts/setup has cached."""
    for name in ("dirname", "mkdir", "ln", "readlink", "basename", "sed"):
        (programs / name).symlink_to(shutil.which(name, path=os.defpath))
    (programs / "uv").symlink_to((CACHE / "bin" / "uv").resolve(strict=True))
    (programs / "python3").symlink_to(os.path.realpath(sys.executable))
    os.environ.update(UV_OFFLINE="1", UV_CACHE_DIR=str(CACHE / "packages"), UV_LINK_MODE="symlink")
    folder = tmp_path / "clone"
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Release"]):
        run("git", *arguments, cwd=folder)
    return folder
