"""No sequence of calls made in one project shows or changes anything of another."""

import asyncio
import itertools
import tempfile
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from observer import Memory
from observer.daemon.tools import Tools
from observer.records.filters import EVERYWHERE
from observer.records.hooks import HookEvent, Moment
from observer.records.observations import Source
from observer.records.problems import ObserverError
from observer.store.config import save_settings
from observer.store.home import Home
from observer.store.lock import Lock
from scripts.faults import workload
from tests.support.repos import add_worktree, make_repo
from tests.support.stories import Story

# Whatever is said in a project carries its mark. All else is alike: folder names, remote, files, errors, session ids.
MARKS = ("aardvark", "bumblebee", "cormorant")
MARCH = 1_740_800_000

projects = st.sampled_from(MARKS)
ids = st.integers(1, 12)
sessions = st.sampled_from(["one", "two"])
queries = st.sampled_from(["", "off by a cent", "shop/invoice.py", "what did we do in March 2025?", "rounding up"])
criteria = st.sampled_from([{}, {"history": True}, {"session": "one"}, {"file": "shop/invoice.py"}, {"as_of": "today"}])


class Calls(RuleBasedStateMachine):
    def __init__(self, folders, scratch):
        super().__init__()
        self.folders, self.scratch, self.serial = folders, Path(tempfile.mkdtemp(dir=scratch)), itertools.count()
        self.forgotten = set()  # each a project and a session
        home = Home.at(self.scratch / "observer")
        save_settings(home, "search", {"embedding_model": "none"})
        self.lock, self.runner = Lock(home), asyncio.Runner()
        assert self.lock.take("command")
        self.memory = self.runner.run(Memory(home, lock=self.lock).__aenter__())

    @initialize()
    def begin(self):
        for mark in MARKS:
            self.debug(mark, "one")

    def teardown(self):
        self.runner.run(self.memory.__aexit__())
        self.runner.close()
        self.lock.release()

    def within(self, mark, call):
        """Makes `call(folder)` from one of the project's folders, and checks what it shows and what it leaves."""
        folder = self.folders[mark][next(self.serial) % len(self.folders[mark])]
        before = self.stored()
        try:
            shown = repr(self.runner.run(call(folder)))
        except ObserverError as refusal:
            shown = str(refusal)
        after = self.stored()
        for other in set(MARKS) - {mark}:
            assert other not in shown and self.folders[other][0] not in shown
            assert after[other] == before[other]

    def stored(self):
        """Each project's observations, having checked that none holds another's words."""
        found = {mark: [] for mark in MARKS}
        for o in self.runner.run(self.memory.observations(range(1, 200), project=EVERYWHERE)):
            (mark,) = [mark for mark in MARKS if self.folders[mark][0] == o.project]
            assert not any(other in repr(o) for other in set(MARKS) - {mark})
            found[mark].append(o.revision)
        return found

    @rule(mark=projects, session=sessions)
    def debug(self, mark, session):
        async def ingest(folder):
            number = next(self.serial)
            story = workload.debug(Story(folder, session=f"{number}", at=MARCH + 100 * number), "invoice")
            story.user(f"Is the {mark} fine?").answer(f"The {mark} is fine.")
            text = story.transcript.replace("half cents", f"{mark} cents").replace("same way", f"same {mark} way")
            path = self.scratch / f"{number}.jsonl"
            path.write_text(text.replace(f'"sessionId": "{number}"', f'"sessionId": "{session}"'))
            assert (await self.memory.ingest([path]))["events"] or (mark, session) in self.forgotten

        self.within(mark, ingest)

    @rule(
        mark=projects, link=st.sampled_from([None, "supersedes", "revises"]), number=ids, source=st.sampled_from(Source)
    )
    def remember(self, mark, link, number, source):
        text, links = f"Use Decimal instead of float for the {mark} invoice", {link: number} if link else {}
        self.within(
            mark, lambda folder: self.memory.remember(text, project=folder, type="decision", source=source, **links)
        )

    @rule(mark=projects, number=ids, verb=st.sampled_from(["invalidate", "edit", "pin", "forget", "accept", "reject"]))
    def correct(self, mark, number, verb):
        async def call(folder):
            scope, corrections, upkeep = await self.memory.scope(folder), self.memory.corrections, self.memory.upkeep
            match verb:
                case "invalidate":
                    return await self.memory.invalidate(number, f"The {mark} changed", project=folder)
                case "edit":
                    (current,) = await self.memory.observations([number], project=EVERYWHERE) or [None]
                    return await corrections.edit(scope, number, current.revision if current else "", title=mark)
                case "pin":
                    return await corrections.pin(scope, number)
                case "forget":
                    return await corrections.forget(scope, [number])
                case _:
                    return await getattr(upkeep, verb)(scope, number)

        self.within(mark, call)

    @rule(mark=projects, session=sessions)
    def forget_a_session(self, mark, session):
        self.forgotten.add((mark, session))

        async def call(folder):
            return await self.memory.corrections.forget(await self.memory.scope(folder), session=session)

        self.within(mark, call)
        self.debug(MARKS[MARKS.index(mark) - 1], session)

    @rule()
    def consolidate(self):
        self.runner.run(self.memory.run_job("consolidate"))
        self.stored()

    @rule(mark=projects, query=queries, given=criteria, number=ids)
    def read(self, mark, query, given, number):
        async def call(folder):
            memory, scope = self.memory, await self.memory.scope(folder)
            found = await memory.observations(range(1, 200), project=folder)
            return [
                await memory.search(query, project=folder, **given),
                await memory.search(" ".join(MARKS), project=folder, **given),
                await memory.sessions(query, project=folder, **given),
                await memory.coverage(project=folder, **given),
                await memory.context(query or None, project=folder),
                await memory.context(project=folder, last=True),
                [(await memory.record(o, evidence=True), await memory.history(o)) for o in found],
                (await memory.why("shop/invoice.py", project=scope)).reasons,
                await memory.upkeep.inbox(scope),
                await memory.upkeep.digests(scope),
            ]

        self.within(mark, call)
        self.within(mark, lambda folder: self.memory.timeline(number, project=folder))

    @rule(mark=projects, query=queries, moment=st.sampled_from(Moment))
    def hook(self, mark, query, moment):
        def call(folder):
            failed = Story(folder).run("pytest tests/test_invoice.py", workload.failure("invoice"), code=1).events[0]
            session = f"new-{next(self.serial)}"
            return self.memory.answer_hook(
                HookEvent(
                    agent="claude-code",
                    name="",
                    moment=moment,
                    session=session,
                    cwd=folder,
                    can_inject=True,
                    prompt=query,
                    call=failed,
                )
            )

        self.within(mark, call)

    @rule(
        mark=projects,
        tool=st.sampled_from(["search", "timeline", "get_observations", "find_sessions", "remember", "invalidate"]),
        query=queries,
        given=criteria,
        number=ids,
        named=st.sampled_from(["", "*", "shop", "..", *MARKS]),
    )
    def use_a_tool(self, mark, tool, query, given, number, named):
        arguments = {"query": query, "anchor": number, "id": number, "ids": list(range(1, 50)), "all_projects": True}
        arguments |= {"text": f"The {mark} is slow", "reason": f"The {mark} changed", "supersedes": number, **given}
        arguments["project"] = self.folders[named][0] if named in MARKS else named
        self.within(mark, lambda folder: Tools(self.memory, folder, "codex").call(tool, arguments))


def test_no_sequence_of_calls_crosses_projects(tmp_path):
    folders = {}
    for mark, name in zip(MARKS, ["a/shop", "b/shop", "a-shop"], strict=True):
        repo = make_repo(tmp_path / name, {"shop/invoice.py": "\n"}, remote="https://example.com/shop.git")
        worktree = add_worktree(repo, tmp_path / f"worktree-{len(folders)}", "side")
        folders[mark] = [str(repo), str(repo / "shop"), str(worktree)]
    run_state_machine_as_test(
        lambda: Calls(folders, tmp_path),
        settings=settings(max_examples=5, stateful_step_count=30, phases=[Phase.generate]),
    )
