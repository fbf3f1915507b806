import time

import pytest

from observer.distill.llm.gate import Gate
from tests.support.model_server import ModelServer


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def server():
    with ModelServer(default={"word": "yes"}) as server:
        yield server


@pytest.fixture
async def open_gate(db, home, clock):
    gates = []

    def open_gate(config):
        gates.append(Gate(db, home, config, clock=clock))
        return gates[-1]

    yield open_gate
    for gate in gates:
        await gate.close()
