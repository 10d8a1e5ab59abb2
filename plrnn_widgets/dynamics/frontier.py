"""The edges of the regions that have been traced, and the itineraries to which they lead."""

from collections.abc import Iterable, Iterator

import numpy as np

from plrnn_widgets.checks import Integers
from plrnn_widgets.dynamics.flooding import fingerprint
from plrnn_widgets.dynamics.words import Key, patterns_of

Seeds = tuple[Key, Integers]  # an itinerary, and pixels where it may hold
Edges = tuple[Key, Integers]  # rows (pixel, lead) where it ends, as in a `Growth`


class Frontier:
    """An edge is settled once the itinerary that it leads to is known to hold there."""

    def __init__(self, pixels: int) -> None:
        self._holder = np.zeros(pixels, np.int32)  # the fingerprint of the latest at each pixel
        self._keys: dict[int, Key] = {}
        self._scouted: set[int] = set()
        self._waiting: list[Edges] = []

    def learn(self, key: Key) -> int:
        mark = fingerprint(patterns_of(key).copy(), key[0])
        self._keys[mark] = key
        return mark

    def cover(self, key: Key, pixels: Integers, edges: Integers) -> None:
        self._holder[pixels] = self.learn(key)
        self._waiting.append((key, edges))

    def strangers(self, edges: Iterable[Edges]) -> list[Seeds]:
        """One pixel for each lead that is not known, with the itinerary that ends there."""
        jobs = []
        for key, pixels, leads in self._unsettled(edges):
            some = dict(zip(leads.tolist(), pixels.tolist(), strict=True))
            if new := [n for n in some if n > 0 and n not in self._keys and n not in self._scouted]:
                self._scouted.update(new)
                jobs.append((key, np.array([some[lead] for lead in new])))
        return jobs

    def neighbours(self, edges: Iterable[Edges]) -> list[Seeds]:
        """The known itineraries that these edges lead to."""
        return [
            (self._keys[lead], pixels[leads == lead])
            for _, pixels, leads in self._unsettled(edges)
            for lead in np.unique(leads).tolist()
            if lead in self._keys
        ]

    def leftovers(self) -> list[Seeds]:
        """Take all the edges that are still unsettled, each pixel once for each lead."""
        tried, jobs = np.zeros_like(self._holder), []
        for key, pixels, leads in self._unsettled(self._waiting):
            if (new := (leads < 0) | (tried[pixels] != leads)).any():
                tried[pixels] = leads
                jobs.append((key, pixels[new]))
        self._waiting = []
        return jobs

    def _unsettled(self, edges: Iterable[Edges]) -> Iterator[tuple[Key, Integers, Integers]]:
        for key, rows in edges:
            pixels, leads = rows[self._holder[rows[:, 0]] != rows[:, 1]].T
            yield key, pixels, leads
