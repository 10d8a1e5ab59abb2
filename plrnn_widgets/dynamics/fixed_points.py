"""Fixed points: the real ones, the virtual ones of other regions, and the slow near misses."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, frozen, whole_number
from plrnn_widgets.dynamics.arrangement import regions, regions_seconds
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.catalogue import form_of
from plrnn_widgets.dynamics.cycle import Patterns, point_frame, spell
from plrnn_widgets.dynamics.cycles import Cycles, find_cycles
from plrnn_widgets.dynamics.itineraries import solve_each
from plrnn_widgets.dynamics.solving import follows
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
        radii = [np.abs(np.linalg.eigvals(self.form.piece(on)[0])).max() for on in self.patterns]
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
    system, (hidden, size) = Balanced.of(form), form.W2.shape
    if hidden > 2 and regions_seconds(system, exact=True) > _MAX_REGION_SECONDS:
        raise ValueError(
            f"expected at most a few hundred thousand linear regions, got {hidden} rectified units "
            f"in {size} dimensions. scyfi_trace shows the virtual points that a search visits."
        )
    patterns = regions(system, exact=True)
    points, virtual = np.empty((len(patterns), size)), np.empty(len(patterns), bool)
    for block in slices(len(patterns), 1 + int(0.01 / system.seconds_per_solve(1))):
        checkpoint()
        bounds = np.arange(block.stop - block.start + 1)
        points[block], solved = solve_each(system, patterns[block], bounds)
        with np.errstate(all="ignore"):
            virtual[block] = solved & ~follows(system, patterns[block], points[block])
    return VirtualFixedPoints(
        frozen(points[virtual] * system.scale), frozen(patterns[virtual]), form
    )


@dataclass(frozen=True, eq=False, repr=False)
class SlowPoints(Result):
    """Local minima of the step length ‖F(z) − z‖ that are not fixed points, slowest first."""

    points: Floats
    speeds: Floats

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"SlowPoints({counted(len(self), 'point')})"

    def to_frame(self) -> "pd.DataFrame":
        return point_frame(self.points).assign(speed=self.speeds)


def default_starts(form: Form) -> int:
    hidden, size = form.W2.shape
    return int(np.clip(4e7 // (size**2 * (size + hidden)), 2, 128))


def slow_points(model: Model | Form, starts: int | None = None, seed: int = 0) -> SlowPoints:
    """Where orbits linger without stopping: the ghosts of fixed points that a bifurcation removed.

    ‖F(z) − z‖² is minimised by damped Newton steps from `starts` random states (by default 128,
    fewer in large networks). In a ReLU network such a minimum lies on a border, so the kink is
    rounded off and then sharpened.

    >>> slow = pw.slow_points(pw.examples.echo_network().with_input([-0.25, -0.5]))
    >>> slow.points.round(4), slow.speeds.round(4)
    (array([[-0.437 ,  0.7334]]), array([0.0197]))
    """
    form = form_of(model)
    size, affordable = len(form.h1), default_starts(form)
    starts = affordable if starts is None else whole_number("starts", starts, 1, 100_000)
    generator = np.random.default_rng(whole_number("seed", seed, 0))
    points, unit = generator.uniform(-1, 1, (starts, size)), 1.0
    if not form.smooth:
        unit = Balanced.of(form).scale.max()
        form = form._replace(h1=form.h1 / unit, h2=form.h2 / unit)
        points *= np.resize([1.0, 4.0, 16.0], (starts, 1))
    speeds, settled = np.empty(starts), np.empty(starts, bool)
    for block in slices(starts, affordable):
        for rounding in [0.0] if form.smooth else 0.01 ** np.arange(1, 5):
            speeds[block], settled[block] = _descend(form, points[block], rounding)
    kept: list[int] = []
    for i in np.argsort(speeds).tolist():
        near = np.abs(points[kept] - points[i]).max(axis=1) < 1e-4 * (1 + np.abs(points[i]).max())
        level = np.abs(speeds[kept] - speeds[i]) < 1e-12 * speeds[i]
        if (
            settled[i]
            and speeds[i] > 1e-7
            and not near.any()
            and not (level.any() and _flat(form, points[i]))
        ):
            kept.append(i)
    return SlowPoints(frozen(points[kept] * unit), frozen(speeds[kept] * unit))


def _flat(form: Form, point: Floats) -> bool:
    """Whether the step is the same all along a line through a point of a ReLU network."""
    values = np.linalg.svd(form.jacobian(point) - np.eye(len(point)), compute_uv=False)
    return not form.smooth and values[-1] < 1e-10


def _activation(form: Form, points: Floats, rounding: float) -> tuple[Floats, Floats, Floats]:
    """φ, φ' and φ'' of the hidden units. ReLU is (a + √(a² + ε²)) / 2."""
    arguments = form.arguments(points)
    if form.smooth:
        value = np.tanh(arguments)
        return value, 1 - value**2, -2 * value * (1 - value**2)
    width = rounding * np.abs(form.W2).max(axis=1) + 1e-100
    root = np.hypot(arguments, width)
    return (arguments + root) / 2, (1 + arguments / root) / 2, (width / root) ** 2 / root / 2


def _newton_steps(hessians: Floats, gradients: Floats, damping: Floats, indefinite: bool) -> Floats:
    """−(|H| + damping)⁻¹ g, which leads away from saddles. Only an indefinite H needs its axes."""
    if indefinite:
        values, axes = np.linalg.eigh(hessians)
        return -(axes @ (axes.mT @ gradients / (np.abs(values) + damping[:, None])[..., None]))[
            ..., 0
        ]
    damping = damping + 1e-15 * np.trace(hessians, axis1=1, axis2=2)  # never singular
    damped = hessians + np.multiply.outer(damping, np.eye(hessians.shape[1]))
    return -np.linalg.solve(damped, gradients)[..., 0]


def _descend(form: Form, points: Floats, rounding: float) -> tuple[Floats, Patterns]:
    """Move `points` downhill in place. Returns their speeds, and which have reached a minimum."""
    identity = np.eye(len(form.h1))

    def step_from(z: Floats) -> Floats:
        return z @ form.A.T + _activation(form, z, rounding)[0] @ form.W1.T + form.h1 - z

    speeds = np.linalg.norm(step_from(points), axis=1)
    damping, moving = np.full(len(points), 1e-3), np.arange(len(points))
    for _ in range(200):
        checkpoint()
        z = points[moving]
        step, (_, slopes, bends) = step_from(z), _activation(form, z, rounding)
        change = form.piece(slopes)[0] - identity
        curvatures = bends * (step @ form.W1)
        if not form.smooth:  # a kink that bends down holds no minimum
            curvatures = curvatures.clip(0)
        hessian = change.mT @ change + (form.W2.T * curvatures[:, None]) @ form.W2
        downhill = _newton_steps(hessian, (step[:, None] @ change).mT, damping[moving], form.smooth)
        trial = z + downhill
        trial_speeds = np.linalg.norm(step_from(trial), axis=1)
        better = trial_speeds < speeds[moving]
        points[moving[better]], speeds[moving[better]] = trial[better], trial_speeds[better]
        damping[moving] = np.maximum(damping[moving] * np.where(better, 0.1, 10), 1e-15)
        moving = moving[np.abs(downhill).max(axis=1) > 1e-10]
        if not len(moving):
            break
    return speeds, ~np.isin(np.arange(len(points)), moving)
