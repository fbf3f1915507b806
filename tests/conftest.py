"""Every test gets a temporary home, an environment without real keys, and no way out of this machine."""

import pytest
from hypothesis import HealthCheck, settings

from observer.store.home import Home
from tests.support.daemons import Daemon
from tests.support.homes import living_in
from tests.support.repos import make_repo

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def user_home(tmp_path_factory):
    """The user's home folder. Child processes inherit the scrubbed environment and the network guard."""
    with living_in(tmp_path_factory.mktemp("home").resolve()) as folder:
        yield folder


@pytest.fixture
def home(user_home):
    """observer's data folder."""
    return Home.locate()


@pytest.fixture
async def db(home):
    """An empty, migrated store."""
    from observer.store.database import Database

    async with Database(home) as database:
        yield database


@pytest.fixture
def daemon(home):
    """Not yet started: call `start()`. Whichever daemon has the data folder at the end is stopped."""
    handle = Daemon(home)
    yield handle
    handle.stop()


@pytest.fixture
def repo(user_home):
    return make_repo(user_home / "work" / "shop")
