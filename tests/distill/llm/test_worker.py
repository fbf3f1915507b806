import asyncio
import os
import subprocess
import sys

import psutil
import pytest

from observer.distill.llm import catalog
from observer.distill.llm.calls import Call, Unavailable
from observer.distill.llm.worker import Worker
from observer.store.config import save_settings
from observer.store.lock import Lock
from tests.support import fake_claude
from tests.support.asking import SCHEMA, YES, ask, eventually, is_gone

HANGS_WITH_A_CHILD = """
if not (child := os.fork()):
    time.sleep(300)
open(os.environ["HOME"] + "/pids.new", "w").write(f"{os.getppid()} {os.getpid()} {child}")
os.rename(os.environ["HOME"] + "/pids.new", os.environ["HOME"] + "/pids")
time.sleep(300)
"""
SAVES_AS_IT_ENDS = """
import signal
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.1), open(os.environ["HOME"] + "/saved", "w"), os._exit(0)))
"""
ASKS = """
import asyncio
from observer import Memory
async def main():
    async with Memory() as memory:
        await memory.gate.ask("", "", {}, project_id=None, purpose="test")
asyncio.run(main())
"""


def pids(user_home):
    return [int(pid) for pid in (user_home / "pids").read_text().split()]


async def test_a_hanging_command_and_its_child_are_gone_after_the_deadline(server, open_gate, user_home):
    fake_claude.install()
    gate = open_gate(server.config("claude-cli"))
    await ask(gate)  # so that the deadline does not pass while the worker starts
    fake_claude.install(f"import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN){HANGS_WITH_A_CHILD}")
    gate._deadline = 4
    with pytest.raises(Unavailable, match="no answer"):
        await ask(gate)
    assert not psutil.pid_exists(pids(user_home)[0]), "the worker must be waited for"
    await eventually(lambda: all(map(is_gone, pids(user_home))))
    assert (await gate.spend_today()).calls == 2


async def test_a_cancelled_command_may_finish_saving_its_login(server, open_gate, user_home):
    fake_claude.install(SAVES_AS_IT_ENDS + HANGS_WITH_A_CHILD)
    asking = asyncio.create_task(ask(open_gate(server.config("claude-cli"))))
    await eventually((user_home / "pids").exists)
    asking.cancel()
    await asyncio.wait([asking])
    assert (user_home / "saved").exists()


async def test_the_worker_ends_gently_with_its_parent_even_during_a_call(server, home, user_home):
    fake_claude.install(SAVES_AS_IT_ENDS + HANGS_WITH_A_CHILD)
    save_settings(home, "model", server.settings("claude-cli"))
    with subprocess.Popen([sys.executable, "-c", ASKS]) as parent:
        try:
            await eventually((user_home / "pids").exists)
        finally:
            parent.kill()
    await eventually(lambda: all(map(is_gone, pids(user_home))))
    assert (user_home / "saved").exists()


async def test_one_worker_serves_all_calls_and_holds_no_lock(server, open_gate, home):
    fake_claude.install()
    lock = Lock(home)
    assert lock.take("command")
    gate = open_gate(server.config("claude-cli"))
    assert [await ask(gate), await ask(gate)] == [YES, YES]
    (pid,) = {request.body["worker"] for request in server.requests}
    worker = psutil.Process(pid)
    assert worker.open_files() == [] and worker.net_connections() == []
    lock.release()

    worker.kill()
    await eventually(lambda: not psutil.pid_exists(pid))
    assert await ask(gate) == YES
    await gate.close()
    assert not psutil.pid_exists(server.requests[-1].body["worker"])


async def test_an_idle_worker_exits(server, tmp_path):
    fake_claude.install()
    model = catalog.named(server.config("claude-cli").model)
    worker = Worker(tmp_path / "worker", idle_seconds=0.05)
    await worker.run(Call(model=model, system="", user="", schema=SCHEMA, seconds=60))
    await eventually(lambda: not psutil.pid_exists(server.requests[0].body["worker"]))
    await worker.close()


def test_no_sdk_is_loaded_outside_the_worker():
    code = "import sys, observer.distill.model_stage, observer.distill.llm.detect as d; "
    code += "d.detect({'OPENAI_API_KEY': 'x'}); "
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}print(*sys.modules)"], env=os.environ, text=True)
    assert not {"anthropic", "litellm"} & set(loaded.split())
