"""Timing helpers shared by the benchmark scripts."""

import time
from collections.abc import Callable

import numpy as np


def best_time(work: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    """The shortest wall-clock time of `repeats` calls, in seconds."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def warm_allocator() -> None:
    """Once a large array has been freed, glibc reuses NumPy's temporaries: a far quicker peer."""
    np.empty(4_000_000)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def table_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*titles: str) -> None:
    table_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def compare(job: str, ours: float, peer: str, theirs: float, target: float | None = None) -> None:
    """Print a table row for a job timed beside a peer. `target` is the speed-up aimed for."""
    verdict = f"{target:g}×, {'met' if theirs / ours >= target else '**missed**'}" if target else ""
    ratio = f"{theirs / ours:,.1f}×"
    table_row(job, duration(ours), f"{peer}: {duration(theirs)}", ratio, verdict)


def report(job: str, ours: float, limit: float | None = None) -> None:
    """Print a table row for a job with no peer. `limit` is the time aimed for, in seconds."""
    verdict = f"{duration(limit)}, {'met' if ours <= limit else '**missed**'}" if limit else ""
    table_row(job, duration(ours), "", "", verdict)
