"""The background runner: the newest request wins, and a stale result is never drawn."""

import contextvars
import dataclasses
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from numba.core import event

from plrnn_widgets.parallel import cancelled_by, checkpoint

# Held by whoever changes a widget: the kernel's threads in callbacks, the runners when they draw.
# Waiting on it lets go of it, so a callback may wait for a picture.
SCREEN = threading.Condition(threading.RLock())


@dataclasses.dataclass(eq=False)
class _Request:
    runner: "Runner"
    job: Callable[[], Iterable[Any]]
    draw: Callable[[Any], object]
    stale: threading.Event = dataclasses.field(default_factory=threading.Event)
    shown: threading.Event = dataclasses.field(default_factory=threading.Event)


_running: contextvars.ContextVar[_Request | None] = contextvars.ContextVar("request", default=None)
_unshown: set[_Request] = set()


class Runner:
    """Runs one job at a time on a thread of its own, and draws each result that the job yields."""

    def __init__(self, on_status: Callable[[], object]) -> None:
        self.error: Exception | None = None
        self.compiling = False
        self._on_status = on_status
        self._newest: _Request | None = None
        self._waiting = 0
        self.busy = False

    def submit(
        self, job: Callable[[], Iterable[Any]], draw: Callable[[Any], object], urgent: bool = True
    ) -> None:
        """Replace whatever is running or waiting. `draw` is called with `SCREEN` held."""
        with SCREEN:
            self.cancel()
            self._newest = _Request(self, job, draw)
            if urgent:
                _unshown.add(self._newest)
            if not self.busy:
                self.busy = True
                # Some kernels route a thread's widget messages by the context that started it.
                context = contextvars.copy_context()
                threading.Thread(target=context.run, args=(self._drain,), daemon=True).start()
            self._on_status()

    def cancel(self) -> None:
        with SCREEN:
            if self._newest is not None:
                self._newest.stale.set()
                _mark_shown(self._newest)
            self._newest, self.error = None, None

    def wait(self, timeout: float | None = None) -> None:
        """Block until the newest request is done."""
        if (request := _running.get()) is not None and request.runner is self:
            raise RuntimeError("a widget cannot wait() for itself while it draws")
        with SCREEN:
            self._waiting += 1
            try:
                if not SCREEN.wait_for(lambda: not self.busy, timeout):
                    raise TimeoutError(f"the widget was still computing after {timeout} s")
            finally:
                self._waiting -= 1

    def _drain(self) -> None:
        request = None
        while True:
            with SCREEN:
                if self._newest is request:
                    self._newest = None
                request = self._newest
                if request is None:
                    self.busy = False
                    SCREEN.notify_all()
                    self._on_status()
                    return
            self._serve(request)

    def _serve(self, request: _Request) -> None:
        _running.set(request)
        try:
            with cancelled_by(request.stale, only=True):
                for result in request.job():
                    with SCREEN:
                        checkpoint()
                        request.draw(result)
                        _mark_shown(request)
                    _give_way_to_first_pictures(request)
        except CancelledError:
            pass
        except Exception as error:
            with SCREEN:
                if not request.stale.is_set():
                    self.error = error
        finally:
            with SCREEN:
                self.compiling = False
                _mark_shown(request)


def _mark_shown(request: _Request) -> None:
    request.shown.set()
    _unshown.discard(request)


def _give_way_to_first_pictures(request: _Request) -> None:
    """There is one compiler, and a widget that shows nothing yet needs it more."""
    while not request.runner._waiting and any(each.runner.compiling for each in _unshown.copy()):
        request.stale.wait(0.02)
        checkpoint()


def let_pictures_catch_up(patience: float = 0.06) -> None:
    """Wait briefly for the first picture of each request.

    While the kernel is busy the browser merges a drag's values into one. Without this pause a fast
    drag would cancel every picture before it is drawn.
    """
    deadline = time.monotonic() + patience
    with SCREEN:
        requests = list(_unshown)
    for request in requests:
        request.shown.wait(max(0, deadline - time.monotonic()))


def rest(seconds: float = 0.3) -> None:
    """In a job: go on only if the user does nothing for a while. `wait()` skips the pause."""
    request, deadline = _running.get(), time.monotonic() + seconds
    while request and not request.runner._waiting and time.monotonic() < deadline:
        request.stale.wait(0.02)
        checkpoint()


class Ladder:
    """The resolutions at which to draw a raster, coarse to fine.

    It starts at the finest one that the last run suggests will be ready within `first` seconds.
    """

    def __init__(self, full: int, coarsest: int = 32, first: float = 0.035) -> None:
        self.full, self.coarsest, self.first = full, min(coarsest, full), first
        self._seconds_per_pixel = first / 128**2

    def __iter__(self) -> Iterator[int]:
        resolution, patience = self.coarsest, self.first
        while resolution <= self.full:
            affordable = (patience / self._seconds_per_pixel) ** 0.5
            resolution = max(resolution, int(affordable))
            if resolution > 0.75 * self.full:
                resolution = self.full
            start = time.perf_counter()
            yield resolution
            self._seconds_per_pixel = (time.perf_counter() - start) / resolution**2
            if resolution == self.full:
                return
            resolution, patience = min(3 * resolution, self.full), 10 * patience


class _CompileListener(event.Listener):
    """Tells a runner when its job makes numba compile, which a cache hit does not."""

    def on_start(self, event: Any) -> None:
        request = _running.get()
        if request is not None and not request.runner.compiling:
            request.runner.compiling = True
            request.runner._on_status()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
