"""The compiled step of the common form on groups of four states, or of a state and its tangents."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import lane_rows
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepping import tanh
from plrnn_widgets.models.tiles import GROUPS, LANES, Indices, Tiles, multiply, padded


class Panels(NamedTuple):
    """A form's two layers as tiles over the signals [z, 1, s, φ, z', factors].

    The constant signal carries the biases. With 0 there, a vector is mapped as a tangent.
    The factors give each vector a network of its own: `form + Σ factors[k] * slopes[k]`.
    """

    inner: Tiles  # gives the hidden units' arguments
    outer: Tiles  # gives the next state
    varying: Indices  # (terms, 3) the signals (row, factor, column) of each weight of the slopes
    slopes: Floats  # (terms,)
    size: int
    hidden: int
    first_hidden: int
    first_output: int
    first_factor: int
    signals: int
    smooth: bool
    groups: Floats  # work space: the signals of four vectors in each row
    lists: Indices
    sums: Floats

    @classmethod
    def of(cls, form: Form, vectors: int = 1, slopes: Sequence[Form] = ()) -> Self:
        (size, inputs), hidden = form.C.shape, len(form.h2)
        firsts = np.cumsum([size + 1 + inputs, padded(hidden), padded(size), len(slopes)]).tolist()
        inner, outer = _blocks(form)
        terms = [np.empty((0, 4))]
        for k, slope in enumerate(slopes):
            for target, layer in zip(firsts, _blocks(slope), strict=False):
                for first, block in layer:
                    rows, columns = block.nonzero()
                    signals = target + rows, np.full(len(rows), firsts[2] + k), first + columns
                    terms.append(np.column_stack([*signals, block[rows, columns]]))
        table = np.concatenate(terms)
        layers = Tiles.of(hidden, inner), Tiles.of(size, outer)
        varying = table[:, :3].astype(np.uint32), table[:, 3].copy()
        panels = cls._make([*layers, *varying, size, hidden, *firsts, form.smooth, *[None] * 3])
        return panels.with_room(vectors)

    def with_room(self, vectors: int) -> Self:
        """The same weights with a fresh work space for so many vectors. Each thread needs one."""
        count, width = -(-vectors // LANES), LANES * self.signals
        aligned = lane_rows(count * self.signals, LANES)
        lists = np.empty((GROUPS, self.first_output + 1), np.uint32)
        sums = np.zeros((2, max(layer.by_column.shape[1] for layer in (self.inner, self.outer))))
        return self._replace(groups=aligned.reshape(count, width), lists=lists, sums=sums)


def _blocks(form: Form) -> tuple[list[tuple[int, Floats]], list[tuple[int, Floats]]]:
    """The blocks of each layer, with the signals at which they begin."""
    size, inputs = form.C.shape
    inner = [(0, form.W2), (size, form.h2[:, None]), (size + 1, form.C2)]
    outer = [(0, form.A), (size, form.h1[:, None]), (size + 1, form.C)]
    return inner, [*outer, (size + 1 + inputs, form.W1)]


@subroutine(fastmath={"contract"})
def step_panels(panels: Panels, groups: Floats, tangents: int = 0) -> None:
    """Advance z in every lane of `groups`, whose constant, inputs and factors are in place.

    With `tangents`, so many groups of states are followed by as many of their tangent vectors.
    """
    multiply(panels.inner, groups, panels.first_hidden, panels.lists, panels.sums)
    _add_varying(panels, groups, panels.first_hidden, panels.first_output)
    first, count = LANES * panels.first_hidden, LANES * panels.hidden
    for group in range(len(groups) - tangents):
        hidden, change = groups[group, first:], groups[group + tangents, first:]
        if panels.smooth:
            for i in range(count):
                hidden[i] = tanh(hidden[i])
            for i in range(count if tangents else 0):
                change[i] *= 1 - hidden[i] ** 2
        else:
            for i in range(count if tangents else 0):
                change[i] = change[i] if hidden[i] > 0 else 0.0
            for i in range(count):
                hidden[i] = 0.0 if hidden[i] < 0 else hidden[i]
    finish_step(panels, groups)


@subroutine(inline="always")
def finish_step(panels: Panels, groups: Floats) -> None:
    """Replace z by the next state, once φ is in place."""
    multiply(panels.outer, groups, panels.first_output, panels.lists, panels.sums)
    _add_varying(panels, groups, panels.first_output, panels.first_factor)
    for group in range(len(groups)):
        state, following = groups[group], groups[group, LANES * panels.first_output :]
        for i in range(LANES * panels.size):
            state[i] = following[i]


@subroutine(fastmath={"contract"})
def _add_varying(panels: Panels, groups: Floats, first: int, last: int) -> None:
    """Add the slopes' part of a layer, which lies in the signals from `first` to `last`."""
    for term in range(len(panels.slopes)):
        signals, slope = panels.varying[term], panels.slopes[term]
        if first <= signals[0] < last:
            row, factor, column = LANES * signals[0], LANES * signals[1], LANES * signals[2]
            for group in range(len(groups)):
                for i in range(LANES):
                    weight = slope * groups[group, factor + i]
                    groups[group, row + i] += weight * groups[group, column + i]


@subroutine(inline="always")
def advance_panels(panels: Panels, states: Floats, count: int, steps: int) -> None:
    """Step the first `count` columns of `states` at zero input."""
    room = LANES * len(panels.groups)
    for first in range(0, count, room):
        width = min(room, count - first)
        groups = panels.groups[: (width + LANES - 1) // LANES]
        for i in range(LANES * len(groups)):
            vector, column = groups[i // LANES, i % LANES :], first + min(i, width - 1)
            for unit in range(panels.size):
                vector[LANES * unit] = states[unit, column]
            vector[LANES * panels.size] = 1.0
        for _ in range(steps):
            step_panels(panels, groups)
        for i in range(width):
            vector = groups[i // LANES, i % LANES :]
            for unit in range(panels.size):
                states[unit, first + i] = vector[LANES * unit]


@kernel(_nrt=False)
def fill_panel_orbits(panels: Panels, inputs: Floats, orbits: Floats) -> None:
    """`fill_orbits` for panels that have room for all the starts."""
    size, groups = panels.size, panels.groups
    for t in range(len(inputs) + 1):
        if t:
            step_panels(panels, groups)
        for i in range(orbits.shape[1]):
            vector, state = groups[i // LANES, i % LANES :], orbits[t, i]
            for unit in range(size):
                if t:
                    state[unit] = vector[LANES * unit]
                else:
                    vector[LANES * unit] = state[unit]
            vector[LANES * size] = 1.0
            for k in range(inputs.shape[1] if t < len(inputs) else 0):
                vector[LANES * (size + 1 + k)] = inputs[t, k]
