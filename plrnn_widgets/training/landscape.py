"""The loss over a plane of two parameters."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, Integers, frozen, raster_size, within_memory
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import lane_rows, load, store
from plrnn_widgets.models.addresses import read_plane
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import checkpoint, slices, spread
from plrnn_widgets.results import Result
from plrnn_widgets.training.forcing import read_interval, read_strength
from plrnn_widgets.training.layout import Graph, Layout
from plrnn_widgets.training.parameters import Packing
from plrnn_widgets.training.places import weights_at
from plrnn_widgets.training.products import room_to_choose
from plrnn_widgets.training.sums import Chosen
from plrnn_widgets.training.sweeps import sweep_forward
from plrnn_widgets.training.trials import Trials

if TYPE_CHECKING:
    import pandas as pd

_LANES = 16  # pixels in a row of lanes
_COST_OF_A_CALL = 4_000_000  # as in `Layout.cost`, for each lane
_SECONDS_PER_COST = 6e-11
_BLOCKS, _ROWS_IN_A_BLOCK = 64, 256  # a block gets more rows only to keep to so many blocks


@dataclass(frozen=True, eq=False, repr=False)
class Landscape(Result):
    """`loss[row, column]` is the loss at `y[row]` and `x[column]`, or inf if it overflows."""

    x: Floats
    y: Floats
    loss: Floats
    addresses: tuple[str, str]
    teacher_forcing: float

    @property
    def minimum(self) -> dict[str, float]:
        """The parameters of the lowest pixel, ready for `model.replace`."""
        row, column = np.unravel_index(self.loss.argmin(), self.loss.shape)
        return {self.addresses[0]: float(self.x[column]), self.addresses[1]: float(self.y[row])}

    def __repr__(self) -> str:
        axes = f"{len(self.x)} × {len(self.y)} over {' and '.join(self.addresses)}"
        return f"Landscape({axes}, teacher_forcing={self.teacher_forcing:g})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = *np.meshgrid(self.x, self.y), self.loss
        names = *self.addresses, "loss"
        return pd.DataFrame({name: c.ravel() for name, c in zip(names, columns, strict=True)})


def loss_landscape(
    model: Model,
    data: ArrayLike,
    x: Any,
    y: Any,
    teacher_forcing: float = 0.15,
    resolution: int | tuple[int, int] = 256,
    *,
    inputs: ArrayLike | None = None,
    forcing_interval: int = 1,
    executor: Executor | None = None,
) -> Landscape:
    """The loss of `loss_and_gradient` over two parameters, with the others as in `model`.

    Each axis is `(address, low, high)` or `(address, values)`.

    >>> teacher = pw.examples.skew_tent(a_r=-2)
    >>> pw.training.loss_landscape(
    ...     teacher, teacher.orbit(0, 50), x=("a_l", [0, 0.2, 0.4]), y=("a_r", [-3, -2, -1])
    ... ).minimum
    {'a_l': 0.2, 'a_r': -2.0}
    """
    trials, alpha = Trials.of(model, data, inputs), read_strength(teacher_forcing)
    across, up = read_plane(x, y, model, raster_size(resolution))
    plane = LossPlane(model, trials, (across.address, up.address), read_interval(forcing_interval))
    return plane.landscape(across.values, up.values, alpha, executor=executor)


class LossPlane:
    """The loss as a function of two parameters, prepared for any number of landscapes."""

    def __init__(
        self, model: Model, trials: Trials, addresses: tuple[str, str], interval: int
    ) -> None:
        self.addresses, self._trials, self._interval = addresses, trials, interval
        packing = Packing(model)
        axes = [~packing.free(address) for address in addresses]  # each marks one parameter
        self._layout = layout = Layout(packing, axes[0] | axes[1], trials, _LANES)
        self._weights = weights_at(layout.listed, layout.values)
        self._panels = weights_at(layout.packed, layout.values)
        places = [layout.parameters.start + axis.argmax() for axis in axes]
        self._slopes = np.sign(layout.listed) * np.equal.outer(places, np.abs(layout.listed)) * 1.0
        self.steps = int((trials.lengths - 1).sum())
        self.seconds_per_step = layout.cost * _SECONDS_PER_COST  # of one pixel, roughly

    def landscape(
        self, x: Floats, y: Floats, alpha: float, steps: int | None = None,
        executor: Executor | None = None,
    ) -> Landscape:  # fmt: skip
        """At these values, on all the data or on their first `steps` steps."""
        within_memory("a landscape", len(x) * len(y))
        steps, per_call = steps or self.steps, max(1, _COST_OF_A_CALL // self._layout.cost)
        pixels = np.array(np.meshgrid(x, y)).reshape(2, -1)
        rows_per_call = max(1, per_call // steps)
        scan = partial(self._squares, alpha, _parts(self._trials, steps, per_call), rows_per_call)
        rows = max(-(-pixels.shape[1] // (_LANES * _BLOCKS)), min(_ROWS_IN_A_BLOCK, rows_per_call))
        blocks = [pixels[:, block] for block in slices(pixels.shape[1], rows * _LANES)]
        squares = np.concatenate(spread(scan, blocks, "loss landscape", executor))
        loss = np.where(squares < np.inf, squares, np.inf) / (steps * self._trials.observed)
        return Landscape(
            frozen(x), frozen(y), frozen(loss.reshape(len(y), -1)), self.addresses, alpha
        )

    def _squares(
        self, alpha: float, parts: list[Integers], rows_per_call: int, pixels: Floats
    ) -> Floats:
        """The sum of squared errors at each (x, y) in the columns of `pixels`."""
        count = pixels.shape[1]
        xs, ys, squares = (lane_rows(-(-count // _LANES), _LANES) for _ in range(3))
        xs.ravel()[:count], ys.ravel()[:count] = pixels
        weights, frame = lane_rows(len(self._weights), _LANES), self._layout.frame()
        weights.reshape(-1, _LANES)[:] = self._weights[:, None]
        varying, series = np.flatnonzero(self._slopes.any(axis=0)), self._trials.series.ravel()
        chosen = room_to_choose(len(frame))
        network = self._layout.graph, weights, self._panels, self._slopes, varying
        for rows in slices(len(xs), rows_per_call):
            for stretches in parts:
                checkpoint()
                _add_squares(
                    *network, xs[rows], ys[rows], series, stretches, alpha, self._interval, frame,
                    chosen, squares[rows],
                )  # fmt: skip
        return squares.ravel()[:count]


def _parts(trials: Trials, steps: int, size: int) -> list[Integers]:
    """The first `steps` steps, about `size` at a time, as rows (trial's place, from, to)."""
    taken = np.diff(np.minimum((trials.lengths - 1).cumsum(), steps), prepend=0)
    places = trials.starts * trials.series.shape[1]
    stretches = np.array(
        [
            (place, times.start, times.stop)
            for place, count in zip(places.tolist(), taken.tolist(), strict=True)
            for times in slices(count, size)
        ]
    )
    parts = ((stretches[:, 2] - stretches[:, 1]).cumsum() - 1) // size
    return np.split(stretches, np.flatnonzero(np.diff(parts)) + 1)


@kernel(_nrt=False)
def _add_squares(
    graph: Graph, weights: Floats, panels: Floats, slopes: Floats, varying: Integers,
    xs: Floats, ys: Floats, series: Floats, stretches: Integers, alpha: float,
    interval: int, frame: Floats, chosen: Chosen, squares: Floats,
) -> None:  # fmt: skip
    """Each `varying` weight is ±x or ±y, as its `slopes` say."""
    for row in range(len(xs)):
        x, y = load(xs, row), load(ys, row)
        for entry in varying:
            store(weights, entry, slopes[0, entry] * x + slopes[1, entry] * y)
        for i in range(len(stretches)):
            sweep_forward(
                graph, weights, panels, series, stretches[i], None, alpha, interval,
                stretches[i, 1], stretches[i, 2], frame, chosen, None, squares[row:],
            )  # fmt: skip
