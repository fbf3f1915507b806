import pytest

from observer import Memory
from observer.store.config import save_settings
from observer.store.lock import Lock


@pytest.fixture(autouse=True)
def keywords_only(home):
    save_settings(home, "search", {"embedding_model": "none"})


@pytest.fixture
async def memory(home):
    """The holder of the lock, as the daemon is."""
    lock = Lock(home)
    assert lock.take("command")
    async with Memory(home, lock=lock) as opened:
        yield opened
    lock.release()
