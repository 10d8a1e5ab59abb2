"""The loss under teacher forcing and its gradient, by backpropagation through time."""

import threading
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, within_memory
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import checkpoint, slices, spread
from plrnn_widgets.training.forcing import read_interval, read_strength
from plrnn_widgets.training.lanes import LANES, lane_rows
from plrnn_widgets.training.parameters import Frozen, Packing, pull_back
from plrnn_widgets.training.sweeps import Layout, sweep_backward, sweep_forward
from plrnn_widgets.training.trials import Trials

_WEIGHTS_PER_BLOCK = 2_000_000
_WEIGHTS_WORTH_A_THREAD = 200_000

# The first rows of up to LANES sequences in the series, and their common length.
Group = tuple[NDArray[np.int64], int]


def grouped(starts: NDArray[np.int64], lengths: int | NDArray[np.int64]) -> list[Group]:
    if isinstance(lengths, int):
        return [(starts[block], lengths) for block in slices(len(starts), LANES)]
    distinct = np.unique(lengths).tolist()
    return [group for length in distinct for group in grouped(starts[lengths == length], length)]


class _Workspace:
    """The memory for one group of sequences, kept from one update to the next."""

    def __init__(self, layout: Layout, trials: Trials, length: int) -> None:
        graph, self.length = layout.graph, length
        records = (length - 1) * (graph.size + graph.observed)
        within_memory("the record of a sequence", (records + length * graph.width) * LANES)
        self.windows = sliding_window_view(trials.series.ravel(), length * graph.width)
        self.series, self.tape = lane_rows(length * graph.width), lane_rows(records)
        self.signals, self.adjoints = lane_rows(layout.signals), lane_rows(layout.signals)
        self.signals[graph.size + graph.inputs] = 1
        self.squares, self.scale = lane_rows(1), lane_rows(1)
        self.blocks = slices(length - 1, max(1, _WEIGHTS_PER_BLOCK // len(graph.columns)))


class Objective:
    """The loss of one model structure on one data set, as a function of the parameter vector."""

    def __init__(self, model: Model, trials: Trials, interval: int, frozen: Frozen) -> None:
        self.trials, self.interval, self.packing = trials, read_interval(interval), Packing(model)
        self.free = self.packing.free(frozen)
        self.start = self.packing.vector(model.parameters)
        # At generic values, an entry of the form is zero only if no update can change that.
        generic = np.random.default_rng(0).uniform(0.1, 0.9, self.packing.count)
        form = self.packing.form(self.packing.named(np.where(self.free, generic, self.start)))
        self.layout = Layout([form], trials.readout, trials.observed)
        self._threads = threading.local()

    def __call__(self, vector: Floats, groups: list[Group], alpha: float) -> tuple[float, Floats]:
        """The loss and its gradient. Call under `np.errstate` if the run may diverge."""
        named = self.packing.named(vector)
        weights = self.layout.weights(self.packing.form(named))

        def sweep(group: Group) -> tuple[float, Floats]:
            return self._sweep(weights, *group, alpha)

        heavy = len(groups) > 1 and len(weights) * groups[0][1] > _WEIGHTS_WORTH_A_THREAD
        squares, gradients = zip(
            *(spread(sweep, groups) if heavy else map(sweep, groups)), strict=True
        )
        entries = self.trials.observed * sum(
            len(starts) * (length - 1) for starts, length in groups
        )
        by_weight = sum(gradients[1:], gradients[0]) * (2 / entries)
        by_name = pull_back(self.packing.model, named, self.layout.form(by_weight))
        loss = sum(squares) / entries
        return loss if loss < np.inf else np.inf, np.where(
            self.free, self.packing.vector(by_name), 0.0
        )

    def _sweep(
        self, weights: Floats, starts: NDArray[np.int64], length: int, alpha: float
    ) -> tuple[float, Floats]:
        """A group's sum of squared errors, and the gradient of half that sum in the weights."""
        space = getattr(self._threads, "space", None)
        if space is None or space.length != length:
            space = self._threads.space = _Workspace(self.layout, self.trials, length)
        graph, count = self.layout.graph, len(starts)
        space.series[:, :count] = space.windows[starts * graph.width].T
        space.scale[0, :count] = 1
        if count < LANES:  # spare lanes repeat a sequence and count for nothing
            space.series[:, count:], space.scale[0, count:] = space.series[:, :1], 0
        space.squares[:] = space.adjoints[:] = 0
        gradient = np.zeros(len(weights))
        forced = graph, weights, space.series, alpha, self.interval
        for block in space.blocks:
            checkpoint()
            sweep_forward(
                *forced, block.start, block.stop, space.signals, space.tape, space.squares
            )
        for block in reversed(space.blocks):
            checkpoint()
            state = space.signals, space.tape, space.scale, space.adjoints
            sweep_backward(*forced, block.start, block.stop, *state, gradient)
        return float(space.squares[0, :count].sum()), gradient


def loss_and_gradient(
    model: Model,
    data: ArrayLike,
    teacher_forcing: float = 0.15,
    *,
    inputs: ArrayLike | None = None,
    forcing_interval: int = 1,
    frozen: Frozen = (),
) -> tuple[float, dict[str, Any]]:
    """The mean squared prediction error, and its gradient keyed like `model.parameters`.

    A trial starts in its first data state z̄₀. Then z_t = F(z̃_{t−1}, s_{t−1}) predicts x_t, and
    the forced state is z̃_t = (1 − α) z_t + α z̄_t. With a readout B the prediction is B z_t and
    z̄_t = B⁺ x_t. Without one the first units are observed; the others start at zero and run freely.

    Parameters
    ----------
    data : (time, observed), (trial, time, observed), or a list of trials of any lengths.
    teacher_forcing : α, from 0 (the model runs freely) to 1 (it predicts a single step).
    inputs : laid out like the data; `inputs[t]` drives the step from time t. None is zero input.
    forcing_interval : force only every so many steps. With α = 1 this is sparse teacher forcing.
    frozen : addresses such as `["A", "W[0,0]"]`, or masks such as `{"W": np.eye(3)}`, whose
        gradient is zero.

    A run that diverges has an infinite loss. On a border a unit counts as off.

    >>> model = pw.SkewTentMap(a_l=0.2, a_r=-0.5, h=1)
    >>> pw.loss_and_gradient(model, [1, -1])
    (2.25, {'a_l': 0.0, 'a_r': 3.0, 'h': 3.0})
    """
    trials, alpha = Trials.of(model, data, inputs), read_strength(teacher_forcing)
    objective = Objective(model, trials, forcing_interval, frozen)
    groups = grouped(trials.starts, trials.lengths)
    with np.errstate(all="ignore"):
        loss, gradient = objective(objective.start, groups, alpha)
    named = objective.packing.named(gradient)
    return loss, {name: value if value.ndim else float(value) for name, value in named.items()}
