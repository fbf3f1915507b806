"""The one decision on what may be kept, and on what may leave this machine.

`exclude` and `local_only` list folders, and mean the same by them. A path is covered under any of its names: as it
was written, as it really is, and as it would be in each other checkout of its repository. Those checkouts include the
places where the repository was when a restriction reached it, so a rename or a second clone lifts nothing.
"""

import glob
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Self

from observer.capture.scope import Place, locate, normalise, real_path, repository
from observer.capture.scope.projects import ensure_project
from observer.capture.touched import touched
from observer.records.events import Event, Kind
from observer.store import barred_turns, choices, meta, projects, trust
from observer.store.barred_turns import Turn
from observer.store.choices import Choices, Exclusion
from observer.store.config import CaptureConfig, Config
from observer.store.database import Database
from observer.store.projects import Sighting
from observer.store.sql import Sql


class Restrictions:
    """Holds for one batch of decisions, since it remembers what it found on the disk."""

    def __init__(self, config: Config, chosen: Choices, known: dict[str, list[str]]) -> None:
        """`known` leads from each stored path to those of its project's clones."""
        self._exclude = _spelt(config.capture.exclude)
        self._local_only = _spelt(config.capture.local_only)
        self._chosen = chosen
        self._restricted = chosen.restricted
        self._known = known
        self._roots = {*known, *(root for seen in chosen.restricted for root in seen.worktrees)}
        self._checkouts: dict[str, tuple[str, set[str]]] = {}
        self._met: dict[str, Place] = {}
        self._remembered: list[Sighting] = []

    @classmethod
    async def load(cls, sql: Sql, config: Config) -> Self:
        chosen = choices.read(sql.folder)
        is_needed = config.capture.exclude or config.capture.local_only or chosen.exclusions
        return cls(config, chosen, await projects.clones_by_path(sql) if is_needed else {})

    def excludes(self, *paths: str) -> bool:
        return bool(self._entries(self._exclude, paths))

    def excludes_event(self, event: Event) -> bool:
        return bool(self._exclude) and self.excludes(event.cwd, *touched(event))

    def restricts(self, *paths: str) -> bool:
        return bool(self._entries(self._exclude | self._local_only, paths))

    def keeps_local(self, *folders: str) -> bool:
        """Lessons are not kept apart by folder, so a local-only folder within a project holds all of it back."""
        return self.restricts(*folders) or any(
            _lies_within(self._local_only, name, folder) for folder in folders for name in self._names(folder)
        )

    def local_entries(self, event: Event) -> set[str]:
        """The entries of `local_only` that cover something which the event touched."""
        return self._entries(self._local_only, (event.cwd, *touched(event))) if self._local_only else set()

    async def admitted(self, tx: Sql, events: Sequence[Event]) -> list[Event]:
        """The events that overlap no pause, less every turn that touched something excluded.

        The whole turn goes because the request and the answer speak of what the call touched.
        """
        pauses = await meta.pauses(tx)
        sessions: defaultdict[tuple[str, str], list[Event]] = defaultdict(list)
        for event in events if self._exclude else ():
            sessions[event.agent, event.session].append(event)
        barred = {key: await self._barred(tx, *key, group) for key, group in sessions.items()}
        return [
            event
            for event in events
            if not any(start <= max(event.at, event.ended_at) and event.at < end for start, end in pauses)
            if not any(start <= event.at < end for start, end in barred.get((event.agent, event.session), ()))
        ]

    async def without_lifted(self, tx: Sql, events: Sequence[Event]) -> Sequence[Event]:
        """Less what happened under an exclusion that has since been lifted. That is read only if the user asks."""
        for lifted in self._chosen.exclusions:
            if during := [event for event in events if lifted.start <= event.at < (lifted.end or 0)]:
                then = Restrictions(Config(capture=CaptureConfig(exclude=(lifted.entry,))), self._chosen, self._known)
                kept = {event.uid for event in await then.admitted(tx, during) if not then.excludes(event.cwd)}
                barred = {event.uid for event in during} - kept
                events = [event for event in events if event.uid not in barred]
        return events

    def record_restricted(self, tx: Sql) -> None:
        """Records the repositories that these decisions met and a restriction reaches, for when they have moved."""
        if self.has_news():
            chosen = choices.read(tx.folder)
            choices.write(tx, replace(chosen, restricted=self._with_met(chosen.restricted)))

    def has_news(self) -> bool:
        return self._with_met(self._restricted) != tuple(self._restricted)

    def survey(self, sighted: Iterable[Sighting]) -> None:
        """Meets the repositories that the entries name: on the disk, and among those that were `sighted` earlier."""
        for spelling in self._exclude | self._local_only:
            for folder in (spelling, *glob.glob(spelling)) if spelling.startswith("/") else ():
                for each in (folder, *glob.glob(f"{glob.escape(folder)}/*/.git")):
                    self._names(each)
        self._remembered = [seen for seen in sighted if seen.birth and self._reaches(seen.path)]

    def former_paths(self, folder: str) -> set[str]:
        """Where the folder's repository was when a restriction reached it."""
        return {seen.path for seen in self._sightings(locate(folder))}

    async def _barred(self, tx: Sql, agent: str, session: str, events: list[Event]) -> list[tuple[float, float]]:
        turns = [
            turn for turn in await barred_turns.of_session(tx, agent, session) if turn.entry in self._exclude.values()
        ]
        calls = (event for event in events if event.kind is Kind.CALL)
        touches = [(c.at, entry) for c in calls for entry in self._entries(self._exclude, (c.cwd, *touched(c)))]
        if not (turns or touches):
            return []
        prompts = [event.at for event in events if event.kind is Kind.PROMPT]
        prompts += [*await barred_turns.prompt_times(tx, agent, session), *(turn.since for turn in turns)]

        def end_of(turn: Turn) -> float:
            return min((at for at in prompts if at > turn.touched_at), default=math.inf)

        for touched_at, entry in touches:
            turn = Turn(max((at for at in prompts if at <= touched_at), default=0), touched_at, entry)
            if not any((known.since, known.entry) == (turn.since, entry) for known in turns):
                await barred_turns.bar(tx, agent, session, turn, end_of(turn))
                turns.append(turn)
        return [(turn.since, end_of(turn)) for turn in turns]

    def _entries(self, listed: dict[str, str], paths: Iterable[str]) -> set[str]:
        names = {name for path in set(paths) if path for name in self._names(path)} if listed else ()
        return {entry for spelling, entry in listed.items() if any(_covers(spelling, name) for name in names)}

    def _names(self, path: str) -> set[str]:
        written = normalise(path)
        real = real_path(written)
        folder = real if os.path.isdir(real) or real in self._roots else os.path.dirname(real)
        if folder not in self._checkouts:
            self._checkouts[folder] = self._checkout(folder)
        root, others = self._checkouts[folder]
        return {written, real, *(other + real.removeprefix(root) for other in others)}

    def _checkout(self, folder: str) -> tuple[str, set[str]]:
        """The checkout that a folder is or was in, and the other paths of that project."""
        place = locate(folder) if folder.startswith("/") else Place(project=folder, worktree=folder)
        if not place.exists:
            for root in (folder, *map(str, PurePosixPath(folder).parents)):
                owners = {seen.path for seen in self._restricted if root in seen.worktrees}
                if (owners or root in self._known) and not os.path.isdir(root):
                    known = self._known.get(root, ())
                    return root, {*owners, *known, *(path for other in known for path in self.former_paths(other))}
            place = repository.above(folder) or place
        others = {place.project, *self._known.get(place.project, ()), *(seen.path for seen in self._sightings(place))}
        outer, name = os.path.split(place.project)
        if place.git and name:
            self._met[place.project] = place
            others |= {os.path.join(each, name) for each in self._names(outer)}  # as a submodule moves with its parent
        return place.worktree, others

    def _sightings(self, place: Place) -> list[Sighting]:
        return [seen for seen in self._restricted if _is_again(seen, place)]

    def _reaches(self, root: str) -> bool:
        entries = self._exclude | self._local_only
        return any(_covers(spelling, root) or _rests_below(spelling, root) for spelling in entries)

    def _with_met(self, restricted: Iterable[Sighting]) -> tuple[Sighting, ...]:
        found = list(restricted)
        met = [repository.sight(place) for place in self._met.values() if self._reaches(place.project)]
        for new in (*met, *self._remembered):
            if not any((seen.path, seen.birth) == (new.path, new.birth) for seen in found):
                found.append(new)
        for place in self._met.values():
            for index, seen in enumerate(found):
                if _is_again(seen, place):
                    now = repository.sight(place, seen)
                    found[index] = replace(
                        seen,
                        remote=seen.remote or now.remote,
                        commits=seen.commits or now.commits,
                        # A later name or a clone may be gone too by the time its sessions are read again.
                        worktrees=tuple(sorted({*now.worktrees, place.project} - {seen.path})),
                    )
        return tuple(found)


async def catch_up(db: Database, config: Config) -> None:
    """Gives a new or restored database the user's choices, and notes which repositories the settings name now."""
    restrictions = await Restrictions.load(db.read, config)
    if config.capture.exclude or config.capture.local_only:
        restrictions.survey(await projects.sightings(db.read))
    before = choices.read(db.home.path).exclusions
    exclusions = _with_listed(before, config.capture.exclude, db.home.config)
    if exclusions != before or restrictions.has_news() or not await choices.are_settled(db.read):
        async with db.write() as tx:
            await choices.settle(tx)
            choices.write(tx, replace(choices.read(tx.folder), exclusions=exclusions))
            restrictions.record_restricted(tx)
    if await trust.missed(db.read):
        async with db.write() as tx:
            for given in await trust.missed(tx):
                project, place = await projects.by_uid(tx, given.project), locate(given.repository.path)
                if project is None and repository.is_same(given.repository, place):
                    project = await ensure_project(tx, place)
                await trust.apply(tx, given, project)


def _with_listed(known: tuple[Exclusion, ...], listed: Sequence[str], settings: Path) -> tuple[Exclusion, ...]:
    at = settings.stat().st_mtime if settings.exists() else time.time()
    going_on = {each.entry for each in known if each.end is None}
    ended = (replace(each, end=at) if each.end is None and each.entry not in listed else each for each in known)
    return (*ended, *(Exclusion(entry, at) for entry in dict.fromkeys(listed) if entry not in going_on))


async def is_local_only(sql: Sql, config: Config, project_id: int) -> bool:
    """Whether its text must stay on this machine. What was captured before something was excluded stays, too."""
    listed = config.capture.local_only + config.capture.exclude
    if not listed:
        return False
    restrictions, project = await Restrictions.load(sql, config), await projects.get(sql, project_id)
    if restrictions.keeps_local(*await projects.paths(sql, project_id)):
        return True
    if not set(listed).isdisjoint(await barred_turns.holding_back(sql, project_id)):
        return True
    # What it touched before that was listed.
    paths = [os.path.join(project.path, path) for path in await projects.touched(sql, project_id)] if project else []
    return restrictions.restricts(*paths)


def covers(entries: Iterable[str], path: str) -> bool:
    """By this spelling of the path alone."""
    return any(_covers(spelling, path) for spelling in _spelt(entries))


def _is_again(seen: Sighting, place: Place) -> bool:
    # Asking git costs a process, and is needed only for a repository that has left its place.
    return repository.is_same(seen, place, by_history=not os.path.isdir(seen.path))


def _spelt(entries: Iterable[str]) -> dict[str, str]:
    """Each way to spell an entry, and that entry."""
    spellings: dict[str, str] = {}
    for entry in filter(None, entries):
        written = os.path.expanduser(entry).rstrip("/")
        is_relative = written and not written.startswith(("/", "*")) and ":" not in written
        spellings |= dict.fromkeys((written, normalise(written), real_path(written)), entry)
        if is_relative:
            spellings[os.path.realpath(written)] = entry
    return spellings


def _covers(spelling: str, path: str) -> bool:
    return f"{path}/".startswith(f"{spelling}/") or fnmatchcase(f"{path}/", f"{spelling}/*")


def _rests_below(spelling: str, root: str) -> list[str]:
    """What is left of an entry, for each way in which its beginning names this folder."""
    parts = spelling.split("/")
    splits = (("/".join(parts[:at]), "/".join(parts[at:])) for at in range(1, len(parts)))
    return [rest for start, rest in splits if start == root or fnmatchcase(root, start)]


def _lies_within(entries: Iterable[str], name: str, folder: str) -> bool:
    """Whether an entry names something inside the folder, which goes by that name. A wildcard must find something."""
    return any(
        spelling.startswith(f"{name}/") or glob.glob(rest, root_dir=folder, include_hidden=True)
        for spelling in entries
        for rest in _rests_below(spelling, name)
    )
