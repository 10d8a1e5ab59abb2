"""A model's layers as one table of terms, and their signals along a run, for `adjoints.py`."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import load
from plrnn_widgets.models.stepping import tanh
from plrnn_widgets.training.layers import LINEAR, TANH, Layers, Term, structure
from plrnn_widgets.training.parameters import Packing
from plrnn_widgets.training.places import Places

_FIELDS = "first", "height", "source", "width", "shift", "at", "activation", "kept"


class Terms(NamedTuple):
    """The terms of all layers, in order. Wide ones are matrices; the others have one column.

    In the `table`, signal `first + r` gains signal `source + shift * r + k` times weight
    `at + k * height + r`, for each k below `width`. A layer's last term has its `activation`.
    `kept` counts the rows of the earlier terms of the same kind, `narrow` and `wide` in all.
    """

    table: NDArray[Any]
    places: Places
    given: int  # the signals [1, z, s]
    following: int  # the first signal of z'
    signals: int
    narrow: int
    wide: int

    @classmethod
    def of(cls, packing: Packing) -> "Terms":
        """Kept until another structure is asked for, since a parameter is usually swept."""
        if (terms := _latest.get(key := structure(packing.model))) is None:
            _latest.clear()
            terms = _latest[key] = cls._build(Layers(packing))
        return terms

    @classmethod
    def _build(cls, layers: Layers) -> Self:
        table, parts, at, kept = [], [], 0, [0, 0]
        for rows, terms, activation, origin in layers:
            if origin:
                terms = [Term(np.array(1), range(origin, origin + len(rows))), *terms]
            for later, (places, source) in enumerate(terms, 1 - len(terms)):
                width = len(source) if places.ndim == 2 else 1
                shape = rows.start, len(rows), source.start, width, width < len(source)
                table.append((*shape, at, LINEAR if later else activation, kept[width > 1]))
                parts.append(np.broadcast_to(places.T, (width, len(rows))))
                at += parts[-1].size
                kept[width > 1] += len(rows)
        records = np.array(table, [(name, np.int64) for name in _FIELDS])
        counts = layers.inputs.stop, layers.following.start, layers.signals
        return cls(records, np.concatenate(parts, axis=None, dtype=np.int32), *counts, *kept)


_latest: dict[Any, Terms] = {}


@kernel(fastmath={"contract"}, _nrt=False)
def fill_signals(
    terms: Terms, weights: Floats, steps: Floats, signals: Floats, gains: Floats, signal: Floats
) -> None:
    """The `signals` (signal, step) before z', and `gains` (step, signal), their slopes.

    A step is a row [z, s], followed by the slopes of the hidden units if they are prescribed.
    """
    for t in range(len(steps)):
        for i in range(terms.following):
            signal[i] = 1.0 if i == 0 else steps[t, i - 1] if i < terms.given else 0.0
            gains[t, i] = 1.0
        prescribed = terms.given - 1
        for term in terms.table:
            if term.first >= terms.following:
                break
            sums, source, height = signal[term.first :], term.source, term.height
            for k in range(term.width):
                column, factor = weights[term.at + k * height :], signal[source + k]
                for r in range(height if term.shift else 0):
                    sums[r] += column[r] * load(signal, source + r)
                for r in range(0 if term.shift else height):
                    sums[r] += column[r] * factor
            for r in range(height if term.activation != LINEAR else 0):
                smooth = term.activation == TANH
                phi = tanh(sums[r]) if smooth else sums[r]
                slope = 1.0 - phi * phi if smooth else 1.0 * (phi > 0)
                if prescribed < steps.shape[1]:
                    slope, prescribed = steps[t, prescribed], prescribed + 1
                sums[r], gains[t, term.first + r] = phi if smooth else slope * phi, slope
        for i in range(terms.following):
            signals[i, t] = signal[i]
