"""Reading and spelling sequences of input symbols."""

import re
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Symbols = NDArray[np.int32]

MAX_STEPS = 10_000_000

_RUN = r"(\d)(?:\^(\d{1,9}))?[\s,]*"


def read_symbols(name: str, value: Any, n_symbols: int | None = None) -> Symbols:
    """Validate a sequence of symbols, or a text in which "0^3 11" means 0, 0, 0, 1, 1."""
    symbols = _parse(name, value) if isinstance(value, str) else np.asarray(value)
    if symbols.ndim != 1 or not len(symbols) or symbols.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a sequence of symbols, got {reprlib.repr(value)}")
    _require_length(name, len(symbols))
    last = np.iinfo(np.int32).max if n_symbols is None else n_symbols - 1
    valid = (symbols >= 0) & (symbols <= last)
    if symbols.dtype.kind == "f":
        valid &= symbols == np.floor(symbols)
    if not valid.all():
        place = valid.argmin()
        raise ValueError(
            f"{name} must hold the symbols 0 to {last}, got {symbols[place]} at step {place}"
        )
    return symbols.astype(np.int32, copy=False)


def _parse(name: str, text: str) -> Symbols:
    if not re.fullmatch(rf"\s*(?:{_RUN})++", text):
        raise ValueError(f'{name} must read like "0011" or "0^10 1^17", got {reprlib.repr(text)}')
    symbols, lengths = np.array([(int(s), int(n or 1)) for s, n in re.findall(_RUN, text)]).T
    _require_length(name, lengths.sum())
    return np.repeat(symbols, lengths)


def _require_length(name: str, steps: int) -> None:
    if steps > MAX_STEPS:
        raise ValueError(f"{name} may have {MAX_STEPS:,} steps, got {steps:,}")


def runs(symbols: Any) -> tuple[Symbols, NDArray[np.intp]]:
    """The symbol and the length of each run of equal symbols.

    >>> symbols, lengths = pw.echo.runs("0001100")
    >>> symbols.tolist(), lengths.tolist()
    ([0, 1, 0], [3, 2, 2])
    """
    sequence = read_symbols("symbols", symbols)
    firsts = np.flatnonzero(np.diff(sequence, prepend=-1))
    return sequence[firsts], np.diff(firsts, append=len(sequence))


def spell(symbols: Any) -> str:
    """A word by its runs, in the notation that every function here reads.

    >>> pw.echo.spell([0, 0, 0, 1])
    '0^3 1'
    """
    return " ".join(f"{s}^{n}" if n > 1 else f"{s}" for s, n in zip(*runs(symbols), strict=True))
