"""Validation of users' arguments. Each error says what was expected and what arrived."""

import math
import numbers
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_RESOLUTION = 4096
MAX_UNITS = 15_000
MAX_ARRAY_ENTRIES = 250_000_000  # 2 GB of float64


def real_array(name: str, value: Any, shape: tuple[int | str, ...] | None = None) -> Floats:
    """A finite, C-ordered float64 copy. A word in `shape` names a length that may be anything."""
    if hasattr(value, "toarray"):  # SciPy sparse
        within_memory(name, math.prod(value.shape))
        value = value.toarray()
    try:
        given = np.asarray(value)
    except ValueError:
        raise ValueError(
            f"{name} must have rows of one length, got {reprlib.repr(value)}"
        ) from None
    if given.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got {reprlib.repr(value)}")
    array = np.array(given, dtype=np.float64, order="C")
    if shape is not None and not _fits(array.shape, shape):
        wanted = f"have shape {shape}".replace("'", "") if shape else "be a single number"
        raise ValueError(f"{name} must {wanted}, got shape {array.shape}")
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        place = f" at {list(index)}" if index else ""
        raise ValueError(f"{name} must be finite, got {array[index]}{place}")
    return array


def _fits(actual: tuple[int, ...], wanted: tuple[int | str, ...]) -> bool:
    return len(actual) == len(wanted) and all(
        length > 0 if isinstance(want, str) else length == want
        for length, want in zip(actual, wanted, strict=True)
    )


def _is_plain(value: Any) -> bool:
    """Whether it is a finite number that needs no array to tell."""
    return (
        math.isfinite(value)
        if isinstance(value, float)
        else type(value) is int and abs(value) < 2**53
    )


def real_number(name: str, value: Any) -> float:
    return float(value if _is_plain(value) else real_array(name, value, ()))


def whole_number(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    whole = isinstance(value, (int, numbers.Integral)) or (
        isinstance(value, numbers.Real) and float(value).is_integer()
    )
    if not whole or isinstance(value, bool) or value < low or (high is not None and value > high):
        bounds = f"of at least {low}" if high is None else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be a whole number {bounds}, got {reprlib.repr(value)}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if np.ndim(value) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, got {reprlib.repr(value)}")
    return bool(value)


def interval(name: str, value: Any) -> tuple[float, float]:
    plain = isinstance(value, tuple) and len(value) == 2 and all(map(_is_plain, value))
    low, high = map(float, value) if plain else real_array(name, value, (2,)).tolist()
    if not low < high:
        raise ValueError(f"{name} must be a range with low < high, got ({low:g}, {high:g})")
    return low, high


def raster_size(resolution: Any) -> tuple[int, int]:
    """`(columns, rows)` from one number or a pair."""
    pair = (
        (resolution,) * 2 if np.isscalar(resolution) or np.shape(resolution) != (2,) else resolution
    )
    columns, rows = (whole_number("resolution", count, 1, MAX_RESOLUTION) for count in pair)
    return columns, rows


def within_memory(what: str, entries: int) -> None:
    """Refuse a result of more than `MAX_ARRAY_ENTRIES` numbers before it is allocated."""
    if entries > MAX_ARRAY_ENTRIES:
        raise ValueError(f"{what} may hold {MAX_ARRAY_ENTRIES:,} numbers, but needs {entries:,}")


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """The same array, made read-only."""
    array.setflags(write=False)
    return array
