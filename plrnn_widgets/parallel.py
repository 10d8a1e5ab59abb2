"""Spreading blocks of work over threads, with progress, interrupts and cancelling between them."""

import contextlib
import contextvars
import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

Block = TypeVar("Block")
Value = TypeVar("Value")

_PATIENCE = 2.0  # seconds before a progress bar appears
_stop_signals: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar(
    "stop_signals", default=()
)


class unlocked_property(functools.cached_property[Value]):
    """Before Python 3.12, a `cached_property` is computed for one instance at a time."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = contextlib.nullcontext()


@functools.cache
def _usable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # no container, or a quota of "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cpus = min(cpus, math.ceil(int(quota) / int(period)))
    return cpus


def thread_count() -> int:
    """`PLRNN_WIDGETS_THREADS` if set, otherwise the CPUs that affinity and the quota allow."""
    return max(1, int(os.environ.get("PLRNN_WIDGETS_THREADS") or _usable_cpus()))


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(max(_usable_cpus(), 4), thread_name_prefix="plrnn_widgets")


@contextlib.contextmanager
def cancelled_by(signal: threading.Event, only: bool = False) -> Iterator[None]:
    """Inside this block, `checkpoint` and `spread` raise `CancelledError` once `signal` is set.

    The signals of enclosing blocks count as well, unless `only`.
    """
    token = _stop_signals.set((signal,) if only else (*_stop_signals.get(), signal))
    try:
        yield
    finally:
        _stop_signals.reset(token)


def checkpoint() -> None:
    """Stop here if the caller no longer wants the result."""
    for signal in _stop_signals.get():
        if signal.is_set():
            raise CancelledError


def slices(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into blocks. Never size them by the thread count: results would vary."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@contextlib.contextmanager
def progress(label: str | None, total: int | None) -> Iterator[Callable[[int], Any]]:
    """Yield `advance(n)`. A bar appears after a while, and never inside a widget or a block."""
    if label is None or _stop_signals.get() or os.environ.get("TQDM_DISABLE"):
        yield lambda _: None
        return
    due, lock, done, bar = time.monotonic() + _PATIENCE, threading.Lock(), 0, None

    def advance(count: int) -> None:
        nonlocal done, bar
        with lock:
            done += count
            if bar is not None:
                bar.update(count)
            elif time.monotonic() > due:  # in a notebook even a hidden bar takes milliseconds
                from tqdm.auto import tqdm

                bar = tqdm(desc=label, total=total, initial=done, leave=False, disable=False)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


def spread(
    work: Callable[[Block], Value],
    blocks: Iterable[Block],
    label: str | None = None,
    executor: Executor | None = None,
    threads: bool = True,
) -> list[Value]:
    """`[work(block) for block in blocks]` on all threads, or on `executor`, which must pickle both.

    A block should take a few milliseconds: that is how long an interrupt waits. Blocks that are
    mostly Python only fight for the GIL, and are quicker without `threads`.
    """
    blocks = list(blocks)
    if len(blocks) == 1 and executor is None:
        checkpoint()
        return [work(blocks[0])]
    with progress(label, len(blocks)) as advance:
        if executor is None:
            return _on_threads(work, blocks, advance, thread_count() if threads else 1)
        values = []
        for value in executor.map(work, blocks):
            checkpoint()
            advance(1)
            values.append(value)
        return values


def _on_threads(
    work: Callable[[Block], Value], blocks: list[Block], advance: Callable[[int], Any], count: int
) -> list[Value]:
    """The caller works too and never waits for a helper to start, so calls can nest."""
    values: list[Any] = [None] * len(blocks)
    queue = enumerate(blocks)
    failed = threading.Event()
    errors: list[BaseException] = []

    def drain() -> None:
        try:
            with cancelled_by(failed):
                for index, block in queue:
                    checkpoint()
                    values[index] = work(block)
                    advance(1)
        except BaseException as error:
            errors.append(error)
            failed.set()

    helpers = [
        _pool(os.getpid()).submit(contextvars.copy_context().run, drain)
        for _ in range(min(count, len(blocks)) - 1)
    ]
    try:
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        failed.set()
    if errors:
        raise errors[0]
    return values
