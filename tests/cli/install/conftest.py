import os
import shutil

import pytest

from observer.memory import client


@pytest.fixture(autouse=True)
def programs(user_home, home, tmp_path_factory):
    """All that is on PATH, so that this machine's agents and service manager are never found. Ends the daemon."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("sh", "git", "uname", "cat"):
        (folder / name).symlink_to(shutil.which(name))
    os.environ["PATH"] = str(folder)
    yield folder
    client.stop_daemon(home)
