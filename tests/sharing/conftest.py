import pytest

from observer import Memory
from observer.store.config import save_settings
from observer.store.home import Home


def keywords_only(home):
    save_settings(home, "search", {"embedding_model": "none"})
    return home


@pytest.fixture
async def memory(home):
    async with Memory(keywords_only(home)) as opened:
        yield opened


@pytest.fixture
async def other(user_home):
    """A second store: a teammate's, or another machine's."""
    async with Memory(keywords_only(Home.at(user_home / "other"))) as opened:
        yield opened
