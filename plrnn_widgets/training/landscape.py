"""The loss over a plane of two parameters."""

import functools
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, frozen, raster_size, within_memory
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.addresses import read_plane
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import checkpoint, slices, spread
from plrnn_widgets.results import Result
from plrnn_widgets.training.forcing import read_interval, read_strength
from plrnn_widgets.training.lanes import LANES, lane_rows, load, store
from plrnn_widgets.training.sweeps import Graph, Layout, sweep_forward
from plrnn_widgets.training.trials import Trials

if TYPE_CHECKING:
    import pandas as pd

_WEIGHTS_PER_CALL = 1_000_000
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
    corners = [model.form_with({across.address: i, up.address: j}) for j in (0, 1) for i in (0, 1)]
    layout = Layout(corners, trials.readout, trials.observed)
    w00, w10, w01, w11 = map(layout.weights, corners)
    terms = np.array([w00, w10 - w00, w01 - w00, (w11 - w01) - (w10 - w00)])
    scan = functools.partial(
        _scan, layout.graph, layout.signals, terms, trials, alpha, read_interval(forcing_interval)
    )
    pixels = np.array(np.meshgrid(across.values, up.values)).reshape(2, -1)
    size = max(-(-pixels.shape[1] // _BLOCKS), LANES, min(4096, _WEIGHTS_PER_CALL // len(w00)))
    blocks = [pixels[:, block] for block in slices(pixels.shape[1], size)]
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


def _scan(
    graph: Graph, signal_count: int, terms: Floats, trials: Trials, alpha: float, interval: int,
    pixels: Floats,
) -> Floats:  # fmt: skip
    """The sum of squared errors at each (x, y) in the columns of `pixels`."""
    count = pixels.shape[1]
    xs, ys = np.pad(pixels, ((0, 0), (0, -count % LANES)), "edge").reshape(2, -1, LANES).copy()
    weights, signals, squares = map(lane_rows, (terms.shape[1], signal_count, len(xs)))
    signals[graph.size + graph.inputs] = 1
    varying = np.flatnonzero(terms[1:].any(axis=0))
    weights[:] = terms[0, :, None]
    series, ends = trials.series.ravel(), trials.starts + trials.lengths
    for rows in slices(len(xs), max(1, _WEIGHTS_PER_CALL // (len(weights) * int(ends[-1])))):
        checkpoint()
        _fill_squares(
            graph, terms, varying, series, ends, alpha, interval, xs[rows], ys[rows], weights,
            signals, squares[rows],
        )  # fmt: skip
    return squares.ravel()[:count]


@kernel(_nrt=False)
def _fill_squares(
    graph: Graph, terms: Floats, varying: NDArray[np.int64], series: Floats,
    ends: NDArray[np.int64], alpha: float, interval: int, xs: Floats, ys: Floats, weights: Floats,
    signals: Floats, squares: Floats,
) -> None:  # fmt: skip
    """A weight is `terms[:, entry]` · (1, x, y, xy): a form is affine in each parameter."""
    for row in range(len(xs)):
        x, y = load(xs, row), load(ys, row)
        for entry in varying:
            slope = terms[1, entry] + terms[3, entry] * y
            store(weights, entry, terms[0, entry] + terms[2, entry] * y + slope * x)
        start = np.int64(0)
        for end in ends:
            sweep_forward(
                graph, weights, series[start * graph.width :], alpha, interval, np.int64(0),
                end - start - 1, signals, signals[:0], squares[row:],
            )  # fmt: skip
            start = end
