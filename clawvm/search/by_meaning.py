"""Searches by meaning: compares a query's vector with that of every passage. It needs NumPy."""

from __future__ import annotations

import base64
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]

_LARGEST_BYTE = 127
# So many rows are widened to floats at a time, which keeps them in the CPU's cache.
_BLOCK_ROWS = 512


class Place(NamedTuple):
    """The passage that a vector stands for."""

    page: str
    revision: str
    start: int
    end: int
    title: str
    asks: bool
    """Its page is one question and nothing else."""


def unit(vector: Vector) -> Vector:
    """Scale a vector to a length of 1, unless it has none."""
    return vector / np.float32(np.linalg.norm(vector) or 1)


def pack(vector: Vector) -> str:
    """Spell a vector's direction in one byte for each dimension, as base 64."""
    scaled = np.rint(vector * (_LARGEST_BYTE / (np.abs(vector).max() or 1)))
    return base64.b64encode(scaled.astype(np.int8).tobytes()).decode()


class Vectors:
    """One scope's vectors of one length. It never changes, so threads share it without a lock."""

    def __init__(self, places: Sequence[Place], matrix: NDArray[np.int8], norms: Vector) -> None:
        self._places, self._matrix, self._norms = places, matrix, norms

    @classmethod
    def empty(cls, dimensions: int) -> Vectors:
        return cls((), np.empty((0, dimensions), np.int8), np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self._places)

    @property
    def dimensions(self) -> int:
        return int(self._matrix.shape[1])

    def replacing(self, pages: Collection[str], packed: Sequence[tuple[Place, str]]) -> Vectors:
        """Return these without some memory pages, and with these passages in place of their like.

        Raises `ValueError` if a new vector has another length.
        """
        if not (pages or packed):
            return self
        raw = b"".join(base64.b64decode(vector) for _, vector in packed)
        new = np.frombuffer(raw, np.int8).reshape(len(packed), self.dimensions)
        norms = np.sqrt(np.einsum("ij,ij->i", new, new, dtype=np.float32)).clip(1)
        again = {place for place, _ in packed}
        gone = (p in again or bool(p.revision and p.page in pages) for p in self._places)
        kept = ~np.fromiter(gone, bool, len(self))
        return Vectors(
            [*compress(self._places, kept), *(place for place, _ in packed)],
            np.concatenate([self._matrix[kept], new]),
            np.concatenate([self._norms[kept], norms]),
        )

    def cosines(self, query: Vector) -> Vector:
        """Compare each passage with a unit vector."""
        products = np.empty(len(self), np.float32)
        for at in range(0, len(self), _BLOCK_ROWS):
            block = self._matrix[at : at + _BLOCK_ROWS].astype(np.float32)
            products[at : at + _BLOCK_ROWS] = block @ query
        return products / self._norms

    def place(self, row: int) -> Place:
        return self._places[row]


def nearest(
    scopes: Sequence[Vectors],
    query: Vector,
    least: float,
    admits: Callable[[int, Place], bool],
    per_page: int,
) -> Iterator[tuple[float, int, Place]]:
    """Yield the passages of several scopes, nearest first, each with its cosine and its scope.

    A cosine must be above `least`. `admits` is given a scope's index and a passage.
    """
    if not scopes:
        return
    cosines = np.concatenate([each.cosines(query) for each in scopes])
    starts = np.cumsum([0, *map(len, scopes)])
    near = np.flatnonzero(cosines > least)
    taken: Counter[tuple[int, str, str]] = Counter()
    for row in near[np.argsort(-cosines[near], kind="stable")]:
        scope = int(np.searchsorted(starts, row, "right")) - 1
        place = scopes[scope].place(int(row - starts[scope]))
        page = scope, place.page, place.revision
        if taken[page] < per_page and admits(scope, place):
            taken[page] += 1
            yield float(cosines[row]), scope, place
