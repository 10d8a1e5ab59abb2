"""Where the cycle of one word, such as RL², exists and is stable, in closed form."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import real_array, within_memory
from plrnn_widgets.dynamics.closed_forms import WordConditions, conditions
from plrnn_widgets.dynamics.cycle import Patterns, name_of
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.one_border import all_words
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.dynamics.solving import read_itinerary
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.models.form import Form

Key = tuple[int, bytes]  # as `Cycle.key`

MOST_PARAMETERS = 8
_POWER = re.compile(r"([RL]|[01]+)(?:\^(\d{1,4})|([⁰¹²³⁴⁵⁶⁷⁸⁹]{1,4}))")


def read_word(form: Form, word: Any) -> Patterns:
    """An itinerary that may be written with powers ("RL²", "RL^2"), and does not repeat itself."""

    def written_out(power: re.Match[str]) -> str:
        return f"{power[1]} " * int(unicodedata.normalize("NFKC", power[2] or power[3]))

    patterns = read_itinerary(
        form, _POWER.sub(written_out, word) if isinstance(word, str) else word
    )
    if (period := key_of(patterns)[0]) < len(patterns):
        raise ValueError(
            f"expected a word at its least period, such as {name_of(patterns[:period])!r}, "
            f"got {word!r}"
        )
    return patterns


def key_of(patterns: Patterns) -> Key:
    """The identity of an itinerary: its largest rotation, at its least period."""
    (period, hidden), letters = patterns.shape, patterns.tobytes()
    rotations = {letters[t * hidden :] + letters[: t * hidden] for t in range(period)}
    return len(rotations), max(rotations)[: len(rotations) * hidden]


def patterns_of(key: Key) -> Patterns:
    return np.frombuffer(key[1], bool).reshape(key[0], len(key[1]) // key[0])


@functools.cache
def every_word(max_period: int) -> tuple[Key, ...]:
    """Of a map with one border."""
    words = all_words(max_period)
    pairs = zip(words.letters, words.lengths.tolist(), strict=True)
    return tuple((k, row[:k].tobytes()) for row, k in pairs)


def every_itinerary(hidden: int, period: int) -> set[Key]:
    """Those whose least period divides this one."""
    flat = itertools.product((False, True), repeat=hidden * period)
    return {key_of(np.array(bits, bool).reshape(period, hidden)) for bits in flat}


def in_order(keys: Any) -> list[Key]:
    """By period and then R before L, as `find_cycles` lists them."""
    return sorted(sorted(keys, reverse=True), key=lambda key: key[0])


def _read(model: Model, word: Any, changes: Mapping[str, Any]) -> tuple[Any, ...]:
    """The itinerary's pieces, and the arrays of values."""
    patterns = read_word(require_model(model, piecewise_linear=True).form, word)
    values = {str(model.locate_number(name)): real_array(name, changes[name]) for name in changes}
    if len(values) > MOST_PARAMETERS:
        raise ValueError(f"expected at most {MOST_PARAMETERS} parameters, got {len(values)}")
    try:
        count = np.broadcast(0, *values.values()).size
    except ValueError:
        shapes = {name: array.shape for name, array in values.items()}
        raise ValueError(f"expected values whose shapes broadcast, got {shapes}") from None
    family = Family.of(model, values)
    within_memory("the conditions", count * (3 * patterns.size + 6 * family.size**2))
    return Pieces(family, patterns), *values.values()


def word_conditions(
    model: Model, word: str, changes: Mapping[str, ArrayLike] | None = None, /, **named: ArrayLike
) -> WordConditions:
    """The closed forms of the cycle with this word, for a map of the line or plane with one border.

    The word gives the side of each point in turn: "R", "RL", "RL²" or "RL^2", "RRLRL" … Values of
    parameters, by name or address, may be arrays, which broadcast; the others are the model's.
    For R, L, RL, RL² and R²L this gives the equations (15) to (60) of the bifurcation paper.

    >>> three = pw.word_conditions(pw.examples.overlapping_cycles(), "RL²")
    >>> three, (three.numerators / three.at_plus_one).round(3)
    (WordConditions(RLL, stable), array([ 2.477, -6.472, -0.12 ]))
    >>> pw.word_conditions(pw.examples.skew_tent(), "RL", a_r=[-6, -5, -2]).at_minus_one
    array([-0.2,  0. ,  0.6])
    """
    pieces, *values = _read(model, word, {**(changes or {}), **named})
    if not pieces.family.one_border:
        raise ValueError(
            f"expected a map with one border in one or two dimensions, got {model!r}; "
            "existence_region and stability_region take any piecewise-linear model"
        )
    return WordConditions(pieces, tuple(values))


def existence_region(
    model: Model, word: Any, changes: Mapping[str, ArrayLike] | None = None, /, **named: ArrayLike
) -> NDArray[np.bool_]:
    """Where the cycle with this word exists, for values as in `word_conditions`.

    Any piecewise-linear model will do, with an itinerary such as "10 11" for the word.

    >>> pw.existence_region(pw.examples.skew_tent(), "RL", a_r=[-6, -2, -0.5])
    array([ True,  True, False])
    """
    return conditions(*_read(model, word, {**(changes or {}), **named})).exists


def stability_region(
    model: Model, word: Any, changes: Mapping[str, ArrayLike] | None = None, /, **named: ArrayLike
) -> NDArray[np.bool_]:
    """Where it exists and all its multipliers lie inside the unit circle.

    A cycle on a border, such as the origin without biases, is judged by following perturbations.

    >>> pw.stability_region(pw.examples.skew_tent(), "RL", a_r=[-6, -2, -0.5])
    array([False,  True, False])
    """
    return conditions(*_read(model, word, {**(changes or {}), **named})).stable
