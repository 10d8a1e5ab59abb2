"""Fixed points: the real ones, and the virtual ones of other regions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, frozen
from plrnn_widgets.dynamics.arrangement import regions, regions_seconds
from plrnn_widgets.dynamics.catalogue import balanced, form_of
from plrnn_widgets.dynamics.cycle import Patterns, point_frame, spell
from plrnn_widgets.dynamics.cycles import Cycles, find_cycles
from plrnn_widgets.dynamics.itineraries import Batch, solve_each
from plrnn_widgets.dynamics.verification import verify
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.parallel import checkpoint, slices
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

_MAX_REGION_SECONDS = 5.0


def find_fixed_points(
    model: Model | Form, method: str = "auto", seed: int = 0, **options: Any
) -> Cycles:
    """The fixed points, stable or not: `find_cycles` for period 1, with the same options.

    For a tanh network they come from Newton's method, started all over [−1, 1]ⁿ.

    >>> network = pw.examples.echo_network().with_input([0.25, 0.05])
    >>> [(point.kind, point.points[0].round(3).tolist()) for point in pw.find_fixed_points(network)]
    [('node', [0.437, 0.933]), ('regular saddle', [0.437, -0.067]), ('node', [0.437, -0.914])]
    """
    return find_cycles(model, 1, method, seed, **options)


@dataclass(frozen=True, eq=False, repr=False)
class VirtualFixedPoints(Result):
    """`points[i]` is fixed under the affine map of region `patterns[i]`, but lies outside it."""

    points: Floats
    patterns: Patterns
    form: Form

    def __len__(self) -> int:
        return len(self.points)

    @property
    def names(self) -> tuple[str, ...]:
        """The regions in words, such as "L" or "01"."""
        return spell(self.patterns)

    @property
    def attracting(self) -> Patterns:
        """Whether orbits head for the point for as long as they stay in its region."""
        radii = [np.abs(np.linalg.eigvals(self.form.linear_part(on))).max() for on in self.patterns]
        return np.array(radii) < 1

    def __repr__(self) -> str:
        return f"VirtualFixedPoints({counted(len(self), 'point')})"

    def to_frame(self) -> "pd.DataFrame":
        return point_frame(self.points).assign(region=self.names)


def virtual_fixed_points(model: Model | Form) -> VirtualFixedPoints:
    """The solutions of z = J z + b that lie outside the linear region to which J and b belong.

    Patterns that no state has, and regions where I − J is singular, have none.

    >>> virtual = pw.virtual_fixed_points(pw.examples.skew_tent())
    >>> virtual.names, virtual.points
    (('L',), array([[1.25]]))
    """
    form = form_of(model)
    if form.smooth:
        raise ValueError("expected a piecewise-linear model, got a tanh network: try slow_points")
    system, (hidden, size) = balanced(model), form.W2.shape
    if hidden > 2 and regions_seconds(system, exact=True) > _MAX_REGION_SECONDS:
        raise ValueError(
            f"expected at most a few hundred thousand linear regions, got {hidden} rectified units "
            f"in {size} dimensions. scyfi_trace shows the virtual points that a search visits."
        )
    patterns = regions(system, exact=True)
    points, virtual = np.empty((len(patterns), size)), np.empty(len(patterns), bool)
    for block in slices(len(patterns), 1 + int(0.01 / system.seconds_per_solve(1))):
        checkpoint()
        batch = Batch(patterns[block], np.arange(block.stop - block.start + 1))
        points[block], virtual[block] = solutions = solve_each(system, *batch)
        virtual[block][verify(system, batch, *solutions).order] = False
    points, patterns = points.compress(virtual, 0), patterns.compress(virtual, 0)
    return VirtualFixedPoints(frozen(points * system.scale), frozen(patterns), form)
