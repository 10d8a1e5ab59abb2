"""Choosing a first picture whose cost cannot be foreseen, by how long the last one took."""

import contextlib
from collections.abc import Iterator
from time import perf_counter

_QUICK, _LONG, _LATE = 0.018, 0.045, 0.065  # seconds
PROMPT = 0.3  # a stand-in that lasts less than this is only a flicker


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


class Promptness:
    """Whether to wait for the real picture, with the old one dimmed, rather than show a stand-in.

    In a fast drag no request is answered, so stand-ins follow the mouse.
    """

    def __init__(self) -> None:
        self._asked, self._prompt = 0.0, False

    def ask(self) -> bool:
        """Start the clock, and say whether the request before this one was answered promptly."""
        prompt, self._prompt, self._asked = self._prompt, False, perf_counter()
        return prompt

    def answer(self) -> None:
        self._prompt |= perf_counter() - self._asked < PROMPT
