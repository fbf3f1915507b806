import pytest

from observer import Memory
from observer.store.config import save_settings
from observer.store.lock import Lock
from tests.support import fake_claude
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo
from tests.support.upkept import FILES, as_told


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", FILES)


@pytest.fixture
def keywords_only(home):
    save_settings(home, "search", {"embedding_model": "none"})


@pytest.fixture
async def memory(home, keywords_only):
    """The holder of the lock, as the daemon is."""
    lock = Lock(home)
    assert lock.take("command")
    async with Memory(home, lock=lock) as opened:
        yield opened
    lock.release()


@pytest.fixture
async def model(memory, home):
    with ModelServer(default=as_told()) as server:
        fake_claude.install()
        await memory.reconfigure(save_settings(home, "model", server.settings("claude-cli")))
        yield server
