"""Nearest neighbours by exact cosine. A project's int8 vectors are read on first use, then follow the store.

Among many vectors, only a shortlist gets a cosine: those that lie on the query's side of the centre in most dimensions,
which takes one bit a dimension to tell.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observer.store import vectors
from observer.store.index import Kind
from observer.store.keywords import Field
from observer.store.sql import Sql

PAGE = 2048
# The shortlist is as long as the largest of these makes it.
SHORTLIST = 1000
SHORTLIST_SHARE = 0.01
SHORTLIST_PER_WANTED = 10


@dataclass(slots=True)
class _Page:
    """Up to PAGE vectors. They stay in pages so that growing never copies, or briefly doubles, the whole."""

    subjects: NDArray[np.int64]
    is_open: NDArray[np.bool_]
    matrix: NDArray[np.int8]
    sides: NDArray[np.uint64] | None = None  # of the centre, once a shortlist has needed them

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]]) -> "_Page":
        """Each row ends in a subject, whether it is open, and its vector."""
        *_, subjects, is_open, data = zip(*rows, strict=True)
        matrix = np.frombuffer(b"".join(data), np.int8).reshape(len(rows), -1)
        return cls(np.array(subjects, np.int64), np.array(is_open, np.bool_), matrix)

    def without(self, subjects: NDArray[np.int64]) -> "_Page":
        kept = ~np.isin(self.subjects, subjects)
        return self if kept.all() else _Page(self.subjects[kept], self.is_open[kept], self.matrix[kept])

    def joined(self, other: "_Page") -> "_Page":
        subjects, is_open = np.append(self.subjects, other.subjects), np.append(self.is_open, other.is_open)
        return _Page(subjects, is_open, np.vstack([self.matrix, other.matrix]))


class ExactIndex:
    fault = ""

    def __init__(self, sql: Sql, width: int) -> None:
        self._sql = sql
        self._width = width
        self._seq = 0
        self._shelves: dict[tuple[Kind, int], list[_Page]] = {}
        self._centre: NDArray[np.int8] | None = None
        self._updating = asyncio.Lock()

    async def follow(self) -> None:
        async with self._updating:
            latest = (await vectors.head(self._sql)).seq
            # After a restore, or so many changes that reading again is less work.
            if not self._shelves or not self._seq <= latest <= self._seq + 8 * PAGE:
                self._seq, self._shelves, self._centre = latest, {}, None
            while self._seq < latest and (entries := await vectors.after(self._sql, self._seq, self._width, PAGE)):
                self._shelves = await asyncio.to_thread(self._with, entries)
                self._seq = entries[-1].seq

    async def nearest(self, query: NDArray[np.float32], within: Field, limit: int) -> list[int]:
        if within.seq != self._seq:
            await self.follow()
        projects = within.projects or await vectors.projects(self._sql)
        async with self._updating:
            pages = [page for project in projects for page in await self._shelf(within.kind, project)]
            return await asyncio.to_thread(self._nearest, pages, query, within, limit) if pages else []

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

    def _nearest(self, pages: list[_Page], query: NDArray[np.float32], within: Field, limit: int) -> list[int]:
        subjects = np.concatenate([page.subjects for page in pages])
        chosen = np.concatenate([p.is_open for p in pages]) if within.only is None else np.isin(subjects, within.only)
        if within.but:
            chosen &= ~np.isin(subjects, within.but)
        count = np.count_nonzero(chosen)
        if count > (room := max(SHORTLIST, int(SHORTLIST_SHARE * count), SHORTLIST_PER_WANTED * limit)):
            misses = self._misses(pages, query)
            chosen &= misses <= np.partition(misses[chosen], room)[room]
        parts = np.split(chosen, np.cumsum([len(page.subjects) for page in pages])[:-1])
        rows = np.concatenate([page.matrix.compress(part, axis=0) for page, part in zip(pages, parts, strict=True)])
        # einsum widens them to floats bit by bit. As a whole, the allocator would keep those megabytes.
        cosines = np.einsum("ij,j->i", rows, query) / np.einsum("ij,ij->i", rows, rows, dtype=np.float32) ** 0.5
        found: list[int] = subjects[chosen][np.argsort(-cosines)[:limit]].tolist()
        return found

    def _misses(self, pages: list[_Page], query: NDArray[np.float32]) -> NDArray[np.uint16]:
        """For each vector, in how many of the query's strongest dimensions it lies on the other side of the centre."""
        if self._centre is None:  # some models put all texts to one side of zero
            total = sum(page.matrix.sum(axis=0) for page in pages)
            self._centre = np.rint(total / sum(len(page.matrix) for page in pages)).astype(np.int8)
        offset = query[np.newaxis] * (127 / np.abs(query).max()) - self._centre
        sides, strongest = _bits(offset > 0), _bits(np.abs(offset) >= np.median(np.abs(offset)))
        misses = []
        for page in pages:
            if page.sides is None:
                page.sides = _bits(page.matrix > self._centre)
            misses.append(np.bitwise_count((page.sides ^ sides) & strongest).sum(axis=0, dtype=np.uint16))
        return np.concatenate(misses)


def _bits(rows: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Each row of flags as a column of words, since numpy is quick along a long axis and slow along a short one."""
    packed = np.packbits(rows, axis=1)
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64).T.copy()
