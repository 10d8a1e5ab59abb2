"""Basins of attraction on a raster."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from plrnn_widgets.checks import Floats, frozen, interval, raster_size
from plrnn_widgets.dynamics.attractor import Attractor
from plrnn_widgets.dynamics.attractors import Fates
from plrnn_widgets.dynamics.flock import DIVERGED, UNDECIDED
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.dynamics.survey import MAX_STEPS, Survey
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import progress, slices

__all__ = ["DIVERGED", "UNDECIDED", "Attractor", "Basins", "find_basins"]

_ENTRIES_PER_BATCH = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Basins(Fates):
    """`labels[row, column]` is the fate of the state `plane.embed(x[column], y[row])`."""

    x: Floats
    y: Floats
    plane: Plane

    def __repr__(self) -> str:
        return f"Basins({len(self.x)}×{len(self.y)}: {self._outcomes()})"


def find_basins(
    model: Model,
    xlim: tuple[float, float],
    ylim: tuple[float, float] | None = None,
    resolution: int | tuple[int, int] = 512,
    plane: Plane | None = None,
    known: Iterable[Attractor] = (),
    max_steps: int = MAX_STEPS,
) -> Basins:
    """Label the centre of each cell of a raster with the attractor that its orbit reaches.

    The raster has `resolution` cells each way, or `(columns, rows)`. It lies in `plane`: by
    default that of the first two units, with the others at zero. A one-unit model has no `ylim`
    and one row. An input that is not held is zero.

    Labels index `attractors`, or are `DIVERGED`, or `UNDECIDED` for an orbit that has reached no
    attractor after `max_steps`. `known` takes the attractors of an earlier call on the same
    model: they are not searched for again, and stay in the list even with a share of zero.

    >>> basins = pw.find_basins(pw.examples.two_and_three_cycle(), (-2, 2), (-2, 2), 200)
    >>> basins, basins.shares.round(2)
    (Basins(200×200: 2-cycle RL, 3-cycle RLL), array([0.18, 0.82]))
    """
    size = require_model(model).size
    columns, rows = raster_size(resolution)
    if size == 1 and ylim is not None:
        raise ValueError(f"expected no ylim for a one-unit model, got {ylim!r}")
    if size > 1 and ylim is None:
        raise ValueError(f"expected a range ylim for a model with {size} units, got None")
    x = cell_centres(*interval("xlim", xlim), columns)
    y = np.zeros(1) if ylim is None else cell_centres(*interval("ylim", ylim), rows)
    view = Plane.of_units(size) if plane is None else plane
    if not isinstance(view, Plane) or view.size != size:
        raise ValueError(f"plane must be a Plane in {size} dimensions, got {plane!r}")

    along_x, along_y = np.outer(view.directions[0], x), view.embed(0, y).T
    reach = np.abs(along_x).max() + np.abs(along_y).max()
    survey = Survey(model, reach, known, max_steps)
    survey.rehearse(x.size * y.size, lambda i: view.embed(x[i % columns], y[i // columns]))
    fates = np.empty((len(y), columns), np.int32)
    batches = slices(len(y), max(1, _ENTRIES_PER_BATCH // (columns * size)))
    with progress("Basins" if len(batches) > 1 else None, len(batches)) as advance:
        for batch in batches:
            states = np.empty((*fates[batch].shape, size))
            for unit in range(size):
                np.add(along_y[unit, batch, None], along_x[unit], out=states[..., unit])
            fates[batch] = survey.settle(states.reshape(-1, size)).reshape(-1, columns)
            advance(1)
    return Basins(*survey.tidy(fates), frozen(x), frozen(y), view)
