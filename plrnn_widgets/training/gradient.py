"""The loss under teacher forcing and its gradient, by backpropagation through time."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, Integers, within_memory
from plrnn_widgets.lanes import QUAD, lane_rows
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import checkpoint, slices, spread
from plrnn_widgets.training.forcing import read_interval, read_strength
from plrnn_widgets.training.layout import Layout
from plrnn_widgets.training.one_lane import MOST_FRAMES
from plrnn_widgets.training.parameters import Frozen, Packing
from plrnn_widgets.training.places import add_to_places, take_from_places
from plrnn_widgets.training.products import OVERHANG, room_to_choose
from plrnn_widgets.training.sums import TILE
from plrnn_widgets.training.sweeps import sweep_backward, sweep_forward
from plrnn_widgets.training.trials import Trials

_COST_OF_A_BLOCK = 4_000_000
_WEIGHTS_WORTH_A_THREAD = 400_000  # parameters times steps
_LIGHT_GROUPS_WORTH_A_THREAD = 4
_MOST_SHARES = 16
_LEAST_SAMPLES, _MOST_SAMPLES = 32, 128  # in one product for the dense weights' gradient


class Batch(NamedTuple):
    """The first row of each sequence in the series, and its steps. The longest comes first."""

    starts: Integers
    steps: Integers

    @classmethod
    def of(cls, starts: Integers, lengths: Integers) -> "Batch":
        order = (-lengths).argsort(kind="stable")
        return cls(starts[order], lengths[order] - 1)


class _Workspace:
    """The memory for one group of sequences, kept from one update to the next."""

    def __init__(self, layout: Layout, steps: int) -> None:
        graph, lanes = layout.graph, layout.lanes
        records = steps * (graph.taped + graph.observed)
        within_memory("the record of a sequence", records * lanes)
        turned = int((graph.outers[:, 3] - graph.outers[:, 2]).max(initial=0))
        samples = min(max(2 * turned, _LEAST_SAMPLES), _MOST_SAMPLES)
        self.depth = min(samples // lanes, MOST_FRAMES)
        stride = 2 * graph.signals + OVERHANG + 1  # odd, so that frames share no cache sets
        self.frame, self.chosen = layout.frame(), room_to_choose(graph.signals)
        self.frames = lane_rows(self.depth * stride + graph.size, lanes)
        self.turned = lane_rows(self.depth * lanes * -(-max(turned, TILE) // QUAD), QUAD)
        self.tape, self.steps, self.squares = (lane_rows(n, lanes) for n in (records, 1, 1))
        self.starts = self.steps.astype(np.int64)
        self.gradient = lane_rows(len(layout.trained) // QUAD, QUAD)


class Objective:
    """The loss of one model structure on one data set, as a function of the parameter vector.

    Each batch has so many `sequences`, none with more than `steps` steps.
    """

    def __init__(
        self, packing: Packing, free: NDArray[np.bool_], trials: Trials, interval: int,
        sequences: int, steps: int,
    ) -> None:  # fmt: skip
        self._interval, self._steps = read_interval(interval), steps
        heavy = packing.count * steps > _WEIGHTS_WORTH_A_THREAD
        widest = 8 if heavy else 16  # so that two threads can share the usual batch
        lanes = next(lanes for lanes in (1, 4, 8, 16) if lanes >= min(sequences, widest))
        self.layout = layout = Layout(packing, free, trials, lanes)
        groups = slices(sequences, lanes)
        count = np.clip(
            len(groups) // (1 if heavy else _LIGHT_GROUPS_WORTH_A_THREAD), 1, _MOST_SHARES
        )
        sums = np.empty((count, len(layout.values)))
        self._shares = [(groups[first::count], sums[first]) for first in range(count)]
        self._block, self._frozen = max(1, _COST_OF_A_BLOCK // layout.cost), np.flatnonzero(~free)
        overrun = np.zeros(np.ptp(trials.lengths) * layout.graph.width)  # read by silent lanes
        self._series = np.concatenate([trials.series.ravel(), overrun])
        self._weights, self._panels = (lane_rows(len(p), 1) for p in (layout.listed, layout.packed))
        self._threads = threading.local()

    def __call__(self, vector: Floats, batch: Batch, alpha: float) -> tuple[float, Floats]:
        """The loss, and its gradient until the next call. Use `np.errstate` if it may diverge."""
        layout, values = self.layout, self.layout.values
        values[layout.parameters] = vector
        take_from_places(layout.listed, values, self._weights)
        take_from_places(layout.packed, values, self._panels)
        starts, steps = (batch.starts * layout.graph.width).tolist(), batch.steps.tolist()

        def sweep(share: tuple[list[slice], Floats]) -> tuple[float, Floats]:
            if not hasattr(self._threads, "space"):
                self._threads.space = _Workspace(layout, self._steps)
            space, (groups, by_value) = self._threads.space, share
            by_value.fill(0)
            space.gradient.fill(0)
            squares = sum(
                self._sweep(space, starts[group], steps[group], alpha) for group in groups
            )
            add_to_places(layout.trained, space.gradient.ravel(), by_value)
            return squares, by_value[layout.parameters]

        (squares, gradient), *others = spread(sweep, self._shares)
        for more_squares, more_gradient in others:
            squares += more_squares
            gradient += more_gradient
        entries = layout.graph.observed * sum(steps)
        gradient *= 2 / entries
        gradient[self._frozen] = 0
        return squares / entries if squares < np.inf else np.inf, gradient

    def _sweep(self, space: _Workspace, starts: list[int], steps: list[int], alpha: float) -> float:
        """A group's sum of squared errors. The gradient of half that sum is added to `space`'s."""
        spare, blocks = self.layout.lanes - len(starts), slices(steps[0], self._block)
        space.starts.ravel()[:] = starts + starts[:1] * spare
        space.steps.ravel()[:] = steps + [0] * spare
        space.squares.fill(0)
        network = self.layout.graph, self._weights, self._panels
        for block in blocks:
            checkpoint()
            sweep_forward(
                *network, self._series, space.starts, space.steps, alpha, self._interval,
                block.start, block.stop, space.frame, space.chosen, space.tape, space.squares,
            )  # fmt: skip
        for block in reversed(blocks):
            checkpoint()
            sweep_backward(
                *network, steps[0], alpha, self._interval, block.start, block.stop,
                space.frames, space.depth, space.tape, space.turned, space.chosen, space.gradient,
            )  # fmt: skip
        return sum(space.squares.ravel().tolist())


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
    packing, batch = Packing(model), Batch.of(trials.starts, trials.lengths)
    shape = len(batch.starts), int(batch.steps[0])
    objective = Objective(packing, packing.free(frozen), trials, forcing_interval, *shape)
    layout = objective.layout
    with np.errstate(all="ignore"):
        loss, gradient = objective(layout.values[layout.parameters], batch, alpha)
    named = packing.named(gradient)
    return loss, {name: value if value.ndim else float(value) for name, value in named.items()}
