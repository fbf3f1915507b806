from contextlib import AsyncExitStack

import pytest

from tests.support.hubs import Hub, Machine
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def hub(postgres, user_home):
    with Hub(postgres) as hub:
        yield hub


@pytest.fixture
async def machine(hub, user_home):
    """Makes a machine of that person's, connected to the hub and joined to the shop."""
    async with AsyncExitStack() as stack:

        async def make(person, name="laptop", *, right="writer", join=True, url=None, **settings):
            made = await stack.enter_async_context(Machine(user_home / f"{person}-{name}"))
            made.token = await hub.token(person, right)
            await made.connect(url or hub.replica.url, made.token, **settings)
            if join:
                await made.join()
            return made

        yield make
