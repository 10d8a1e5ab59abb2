"""The loss over a plane of two parameters."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, frozen, raster_size, within_memory
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import lane_rows, load, store
from plrnn_widgets.models.addresses import read_plane
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import checkpoint, slices, spread
from plrnn_widgets.results import Result
from plrnn_widgets.training.forcing import read_interval, read_strength
from plrnn_widgets.training.layout import Graph, Layout, weights_at
from plrnn_widgets.training.parameters import Packing
from plrnn_widgets.training.sweeps import sweep_forward
from plrnn_widgets.training.trials import Trials

if TYPE_CHECKING:
    import pandas as pd

_LANES = 16
_COST_OF_A_CALL = 4_000_000
_BLOCKS = 64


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
    within_memory("a landscape", len(across.values) * len(up.values))
    scan = _Scan(
        model, (across.address, up.address), trials, alpha, read_interval(forcing_interval)
    )
    pixels = np.array(np.meshgrid(across.values, up.values)).reshape(2, -1)
    rows = max(-(-pixels.shape[1] // (_LANES * _BLOCKS)), min(256, scan.rows_per_call))
    blocks = [pixels[:, block] for block in slices(pixels.shape[1], rows * _LANES)]
    squares = np.concatenate(spread(scan, blocks, "loss landscape", executor))
    loss = np.where(squares < np.inf, squares, np.inf) / (
        (trials.lengths - 1).sum() * trials.observed
    )
    return Landscape(
        frozen(across.values),
        frozen(up.values),
        frozen(loss.reshape(len(up.values), -1)),
        (across.address, up.address),
        alpha,
    )


class _Scan:
    """Gives the sum of squared errors at each (x, y) in the columns of an array."""

    def __init__(
        self, model: Model, addresses: tuple[str, str], trials: Trials, alpha: float, interval: int
    ) -> None:
        packing = Packing(model)
        axes = [~packing.free(address) for address in addresses]
        layout = Layout(packing, axes[0] | axes[1], trials, _LANES)
        values = layout.values(packing.vector(model.parameters) * ~(axes[0] | axes[1]))
        self.layout, self.forcing, self.series = layout, (alpha, interval), trials.series.ravel()
        self.weights, self.panels = (weights_at(p, values) for p in (layout.listed, layout.packed))
        rest = layout.values(np.zeros(packing.count))
        self.slopes = np.array([weights_at(layout.listed, layout.values(a) - rest) for a in axes])
        steps = max(1, _COST_OF_A_CALL // layout.cost)
        self.calls = _stretches(trials, steps)
        self.rows_per_call = max(1, steps // int(trials.lengths.sum()))

    def __call__(self, pixels: Floats) -> Floats:
        count = pixels.shape[1]
        xs, ys, squares = (lane_rows(-(-count // _LANES), _LANES) for _ in range(3))
        xs.ravel()[:count], ys.ravel()[:count] = pixels
        weights = lane_rows(len(self.weights), _LANES)
        weights.reshape(-1, _LANES)[:] = self.weights[:, None]
        frame = self.layout.frame()
        varying = np.flatnonzero(self.slopes.any(axis=0))
        for rows in slices(len(xs), self.rows_per_call):
            for stretches in self.calls:
                checkpoint()
                _add_squares(
                    self.layout.graph, weights, self.panels, self.slopes, varying, xs[rows],
                    ys[rows], self.series, stretches, *self.forcing, frame, squares[rows],
                )  # fmt: skip
        return squares.ravel()[:count]


def _stretches(trials: Trials, steps: int) -> list[NDArray[np.int64]]:
    """The data in parts of about `steps` steps. Rows are (a trial's place, first time, last)."""
    stretches = np.array(
        [
            (start * trials.series.shape[1], part.start, part.stop)
            for start, length in zip(trials.starts.tolist(), trials.lengths.tolist(), strict=True)
            for part in slices(length - 1, steps)
        ]
    )
    parts = ((stretches[:, 2] - stretches[:, 1]).cumsum() - 1) // steps
    return np.split(stretches, np.flatnonzero(np.diff(parts)) + 1)


@kernel(_nrt=False)
def _add_squares(
    graph: Graph, weights: Floats, panels: Floats, slopes: Floats, varying: NDArray[np.int64],
    xs: Floats, ys: Floats, series: Floats, stretches: NDArray[np.int64], alpha: float,
    interval: int, frame: Floats, squares: Floats,
) -> None:  # fmt: skip
    """Each `varying` weight is ±x or ±y, as its `slopes` say."""
    for row in range(len(xs)):
        x, y = load(xs, row), load(ys, row)
        for entry in varying:
            store(weights, entry, slopes[0, entry] * x + slopes[1, entry] * y)
        for i in range(len(stretches)):
            sweep_forward(
                graph, weights, panels, series, stretches[i], None, alpha, interval,
                stretches[i, 1], stretches[i, 2], frame, None, squares[row:],
            )  # fmt: skip
