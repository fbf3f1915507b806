import pytest

from observer.store.config import save_settings
from scripts.faults.machine import Machine


@pytest.fixture
def machine(user_home):
    """The test's own home, searching by keywords alone. Its daemon is not yet started."""
    with Machine(user_home) as made:
        save_settings(made.home, "search", {"embedding_model": "none"})
        yield made
