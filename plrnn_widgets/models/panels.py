"""The compiled step of the common form on groups of four states, or of a state and its tangents."""

from typing import NamedTuple, Self

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepping import tanh
from plrnn_widgets.models.tiles import GROUPS, LANES, Indices, Tiles, multiply, padded


class Panels(NamedTuple):
    """A form's two layers as tiles over the signals [z, 1, s, φ, z'].

    The constant signal carries the biases. With 0 there, a vector is mapped as a tangent.
    """

    inner: Tiles  # gives the hidden units' arguments
    outer: Tiles  # gives the next state
    size: int
    first_hidden: int
    first_output: int
    smooth: bool
    groups: Floats  # work space: the signals of four vectors in each row
    lists: Indices

    @classmethod
    def of(cls, form: Form, vectors: int = 1) -> Self:
        (size, inputs), hidden = form.C.shape, len(form.h2)
        first = size + 1 + inputs
        inner = (0, form.W2), (size, form.h2[:, None]), (size + 1, form.C2)
        outer = (0, form.A), (size, form.h1[:, None]), (size + 1, form.C), (first, form.W1)
        layers = Tiles.of(hidden, inner), Tiles.of(size, outer)
        no_room = np.zeros((0, 0)), np.zeros((0, 0), np.uint32)
        panels = cls(*layers, size, first, first + padded(hidden), form.smooth, *no_room)
        return panels.with_room(vectors)

    def with_room(self, vectors: int) -> Self:
        """The same weights with a fresh work space for so many vectors. Each thread needs one."""
        count, width = -(-vectors // LANES), LANES * (self.first_output + padded(self.size))
        memory = np.zeros(count * width + 8)
        aligned = memory[-memory.ctypes.data // 8 % 8 :][: count * width]
        lists = np.empty((GROUPS, self.first_output + 1), np.uint32)
        return self._replace(groups=aligned.reshape(count, width), lists=lists)


@kernel(fastmath={"contract"}, _nrt=False)
def _step_groups(panels: Panels, groups: Floats) -> None:
    multiply(panels.inner, groups, panels.first_hidden, panels.lists)
    for group in range(len(groups)):
        hidden = groups[group, LANES * panels.first_hidden : LANES * panels.first_output]
        if panels.smooth:
            for i in range(len(hidden)):
                hidden[i] = tanh(hidden[i])
        else:
            for i in range(len(hidden)):
                hidden[i] = 0.0 if hidden[i] < 0 else hidden[i]
    finish_step(panels, groups)


@kernel(_nrt=False)
def finish_step(panels: Panels, groups: Floats) -> None:
    """Replace z by the next state, once φ is in place."""
    multiply(panels.outer, groups, panels.first_output, panels.lists)
    for group in range(len(groups)):
        state, following = groups[group], groups[group, LANES * panels.first_output :]
        for i in range(LANES * panels.size):
            state[i] = following[i]


@kernel(_nrt=False)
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
            _step_groups(panels, groups)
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
            _step_groups(panels, groups)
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
