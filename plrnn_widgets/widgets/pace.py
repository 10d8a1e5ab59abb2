"""Sizing a first picture whose cost cannot be foreseen, by how long the last one took."""

import contextlib
from collections.abc import Iterator
from time import perf_counter

_QUICK, _LONG, _LATE = 0.018, 0.045, 0.065  # seconds


class Pace:
    """`size` moves between `least` and `most` in steps, so that it holds still in a drag.

    While even the least is `late`, or nothing is known yet, a widget shows something else first.
    """

    def __init__(self, least: int, most: int, size: int) -> None:
        self.size, self.late, self._least, self._most = size, True, least, most

    @contextlib.contextmanager
    def timed(self) -> Iterator[int]:
        """Work that is cancelled counts only if it has taken too long already."""
        start, finished = perf_counter(), False
        try:
            yield self.size
            finished = True
        finally:
            seconds = perf_counter() - start
            if seconds > _LONG:
                self.late |= seconds > _LATE * self.size / self._least
                self.size = max(self._least, self.size // (2 if seconds < 2 * _LONG else 4))
            elif finished:
                self.late = False
                self.size = min(self._most, self.size * 2 if seconds < _QUICK else self.size)
