"""A temporary home folder, and an environment without real keys."""

import contextlib
import os
import sys
from pathlib import Path

from tests.support import CHECKOUT
from tests.support.offline import sitecustomize as offline


@contextlib.contextmanager
def living_in(folder):
    (folder / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n")
    outside = dict(os.environ)
    os.environ.clear()
    os.environ.update(
        HOME=str(folder),
        OBSERVER_HOME=str(folder / "observer"),
        PATH=os.pathsep.join([str(Path(sys.executable).parent), "/usr/bin", "/bin", "/usr/sbin", "/sbin"]),
        LANG="C.UTF-8",
        TZ="UTC",
        HF_HOME=str(CHECKOUT / ".cache" / "huggingface"),
        HF_HUB_OFFLINE="1",
        PYTHONPATH=str(Path(offline.__file__).parent),
        PYTEST_CURRENT_TEST=outside.get("PYTEST_CURRENT_TEST", ""),
    )
    with contextlib.chdir(folder):  # `install` and `backfill` would read the commits of this checkout
        yield folder
    os.environ.clear()
    os.environ.update(outside)
