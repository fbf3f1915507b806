"""Exact nearest neighbours over int8 vectors. A project's vectors are read on first use, then follow the store."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from observer.store import vectors
from observer.store.index import Kind
from observer.store.keywords import Field
from observer.store.sql import Sql

PAGE = 2048
_BLOCK = 256  # rows widened to float32 at a time; they stay in the processor's cache


class _Page(NamedTuple):
    """Up to PAGE vectors. They stay in pages so that growing never copies, or briefly doubles, the whole.

    A page is never widened to floats as a whole: the allocator would keep those megabytes.
    """

    subjects: NDArray[np.int64]
    is_open: NDArray[np.bool_]
    matrix: NDArray[np.int8]
    scales: NDArray[np.float32]  # each makes its row's length one

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]]) -> "_Page":
        """Each row ends in a subject, whether it is open, and its vector."""
        *_, subjects, is_open, data = zip(*rows, strict=True)
        matrix = np.frombuffer(b"".join(data), np.int8).reshape(len(rows), -1)
        scales = np.einsum("ij,ij->i", matrix, matrix, dtype=np.float32) ** -0.5
        return cls(np.array(subjects, np.int64), np.array(is_open, np.bool_), matrix, scales)

    def without(self, subjects: NDArray[np.int64]) -> "_Page":
        kept = ~np.isin(self.subjects, subjects)
        return self if kept.all() else _Page._make(column[kept] for column in self)

    def joined(self, other: "_Page") -> "_Page":
        return _Page._make(np.concatenate([ours, other[place]]) for place, ours in enumerate(self))

    def cosines(self, query: NDArray[np.float32], rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Of these rows only, so that a filter saves the work too."""
        matrix = self.matrix if len(rows) == len(self.matrix) else self.matrix.take(rows, axis=0)
        products, wide = np.empty(len(rows), np.float32), np.empty((_BLOCK, len(query)), np.float32)
        for at in range(0, len(rows), _BLOCK):
            block = wide[: len(rows) - at]
            block[:] = matrix[at : at + _BLOCK]
            np.dot(block, query, out=products[at : at + _BLOCK])
        cosines: NDArray[np.float32] = products * self.scales[rows]
        return cosines


class ExactIndex:
    fault = ""

    def __init__(self, sql: Sql, width: int) -> None:
        self._sql = sql
        self._width = width
        self._seq = 0
        self._shelves: dict[tuple[Kind, int], list[_Page]] = {}
        self._projects: dict[Kind, set[int]] = {}
        self._updating = asyncio.Lock()

    async def follow(self) -> None:
        async with self._updating:
            latest = (await vectors.head(self._sql)).seq
            # After a restore, or so many changes that reading again is less work.
            if not self._shelves or not self._seq <= latest <= self._seq + 8 * PAGE:
                self._seq, self._shelves, self._projects = latest, {}, {}
            while self._seq < latest and (entries := await vectors.after(self._sql, self._seq, self._width, PAGE)):
                self._shelves = await asyncio.to_thread(self._with, entries)
                self._seq = entries[-1].seq
                for entry in entries:
                    self._projects.get(entry.kind, set()).add(entry.project_id)

    async def nearest(self, query: NDArray[np.float32], within: Field, limit: int) -> list[int]:
        await self.follow()
        async with self._updating:
            if within.projects is None and within.kind not in self._projects:
                self._projects[within.kind] = set(await vectors.projects(self._sql, within.kind))
            projects = self._projects[within.kind] if within.projects is None else within.projects
            pages = [page for project in projects for page in await self._shelf(within.kind, project)]
        return await asyncio.to_thread(_nearest, pages, query, within.only, limit) if pages else []

    async def close(self) -> None:
        async with self._updating:
            self._shelves = {}

    async def _shelf(self, kind: Kind, project_id: int) -> list[_Page]:
        if (kind, project_id) not in self._shelves:
            pages, seq = [], 0
            while rows := await vectors.of_project(self._sql, kind, project_id, seq, self._width, PAGE):
                # What came after `_seq` is left to `follow`, so that no subject is here twice.
                if settled := [row for row in rows if row[0] <= self._seq]:
                    pages.append(_Page.of(settled))
                seq = rows[-1][0]
            self._shelves[kind, project_id] = pages
        return self._shelves[kind, project_id]

    def _with(self, entries: list[vectors.Entry]) -> dict[tuple[Kind, int], list[_Page]]:
        """New shelves, since a search may be reading the old ones."""
        shelves = {}
        for (kind, project_id), old in self._shelves.items():
            changed = [entry for entry in entries if entry.kind == kind]
            subjects = np.array([entry.subject for entry in changed], np.int64)
            pages = [rest for page in old if len((rest := page.without(subjects)).subjects)] if changed else old
            if rows := [(e.subject, e.open, e.vector) for e in changed if e.vector and e.project_id == project_id]:
                fits = pages and len(pages[-1].subjects) + len(rows) <= PAGE
                pages.append(pages.pop().joined(_Page.of(rows)) if fits else _Page.of(rows))
            shelves[kind, project_id] = pages
        return shelves


def _nearest(pages: list[_Page], query: NDArray[np.float32], only: list[int] | None, limit: int) -> list[int]:
    subjects = np.concatenate([page.subjects for page in pages])
    admitted = np.concatenate([page.is_open for page in pages]) if only is None else np.isin(subjects, only)
    shares = np.split(admitted, np.cumsum([len(page.subjects) for page in pages])[:-1])
    cosines = [page.cosines(query, np.flatnonzero(share)) for page, share in zip(pages, shares, strict=True)]
    subjects, distances = subjects[admitted], -np.concatenate(cosines)
    best = np.argpartition(distances, limit)[:limit] if len(subjects) > limit else np.arange(len(subjects))
    found: list[int] = subjects[best[np.argsort(distances[best])]].tolist()
    return found
