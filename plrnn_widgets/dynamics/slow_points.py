"""Slow points: the near misses of fixed points, where orbits linger."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, frozen, whole_number
from plrnn_widgets.dynamics.catalogue import balanced, form_of
from plrnn_widgets.dynamics.cycle import Patterns, point_frame
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form, gated
from plrnn_widgets.parallel import checkpoint, slices
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

_STILL = 1e-7  # a step this short, on the model's own scale, is that of a fixed point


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
    widths = np.zeros(len(form.h2))
    if not form.smooth:
        scale = balanced(model).scale
        unit = scale.max()
        widths = np.abs(form.W2 * scale / unit).max(axis=1)
        form = form._replace(h1=form.h1 / unit, h2=form.h2 / unit)
        points *= np.resize([1.0, 4.0, 16.0], (starts, 1)) * scale / unit
    with np.errstate(all="ignore"):
        roots = [_newton_finds_a_root(form, points[block]) for block in slices(starts, affordable)]
    points = points[~np.concatenate(roots)]
    speeds, settled = np.empty(len(points)), np.empty(len(points), bool)
    for block in slices(len(points), affordable):
        for rounding in [0.0] if form.smooth else 0.01 ** np.arange(1, 5):
            speeds[block], settled[block] = _descend(form, points[block], rounding * widths)
    kept: list[int] = []
    for i in np.argsort(speeds).tolist():
        near = np.abs(points[kept] - points[i]).max(axis=1) < 1e-4 * (1 + np.abs(points[i]).max())
        level = np.abs(speeds[kept] - speeds[i]) < 1e-12 * speeds[i]
        if (
            settled[i]
            and speeds[i] > _STILL
            and not near.any()
            and not (level.any() and _flat(form, points[i]))
        ):
            kept.append(i)
    return SlowPoints(frozen(points[kept] * unit), frozen(speeds[kept] * unit))


def _flat(form: Form, point: Floats) -> bool:
    """Whether the step is the same all along a line through a point of a ReLU network."""
    values = np.linalg.svd(form.jacobian(point) - np.eye(len(point)), compute_uv=False)
    return not form.smooth and values[-1] < 1e-10


def _newton_finds_a_root(form: Form, points: Floats) -> Patterns:
    """The starts from which full Newton steps lead downhill all the way to a fixed point.

    That takes a few solves, and spares them the descent.
    """
    speeds, moving, z = np.full(len(points), np.inf), np.arange(len(points)), points
    while len(moving):
        checkpoint()
        arguments = form.arguments(z)
        step = _step(form, z, _activation(form, arguments, 0.0)[0])
        now = np.linalg.norm(step, axis=1)
        going = (now < 0.9 * speeds[moving]) & (now > _STILL)
        speeds[moving], moving = now, moving[going]
        change = form.linear_part(form.slopes(arguments[going])) - np.eye(len(form.h1))
        try:
            z = z[going] - np.linalg.solve(change, step[going, :, None])[..., 0]
        except np.linalg.LinAlgError:
            break
    return speeds <= _STILL


def _step(form: Form, z: Floats, activity: Floats) -> Floats:
    return z @ form.A.T + activity @ form.W1.T + form.h1 - z


def _activation(form: Form, arguments: Floats, width: Any) -> tuple[Floats, Floats]:
    """φ of the hidden units, and the root in ReLU ≈ (a + √(a² + width²)) / 2."""
    if form.smooth:
        return np.tanh(arguments), arguments
    root = np.sqrt(arguments * arguments + width * width)
    return 0.5 * (arguments + root), root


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


def _descend(form: Form, points: Floats, rounding: Floats) -> tuple[Floats, Patterns]:
    """Move `points` downhill in place. Returns their speeds, and which have reached a minimum."""
    identity, width = np.eye(len(form.h1)), rounding + 1e-100
    speeds = np.empty(len(points))
    damping, moving = np.full(len(points), 1e-3), np.arange(len(points))
    for _ in range(200):
        checkpoint()
        z = points[moving]
        activity, root = _activation(form, form.arguments(z), width)
        step = _step(form, z, activity)
        speeds[moving] = np.linalg.norm(step, axis=1)
        slopes = 1 - activity**2 if form.smooth else activity / root
        bends = -2 * activity * slopes if form.smooth else 0.5 * (width / root) ** 2 / root
        change = form.linear_part(slopes) - identity
        curvatures = bends * (step @ form.W1)
        if not form.smooth:  # a kink that bends down holds no minimum
            curvatures = curvatures.clip(0)
        hessian = change.mT @ change + gated(form.W2.T, curvatures, form.W2)
        downhill = _newton_steps(hessian, (step[:, None] @ change).mT, damping[moving], form.smooth)
        trial = z + downhill
        activity = _activation(form, form.arguments(trial), width)[0]
        trial_speeds = np.linalg.norm(_step(form, trial, activity), axis=1)
        better = trial_speeds < speeds[moving]
        points[moving[better]], speeds[moving[better]] = trial[better], trial_speeds[better]
        damping[moving] = np.maximum(damping[moving] * np.where(better, 0.1, 10), 1e-15)
        moving = moving[np.abs(downhill).max(axis=1) > 1e-10]
        if not len(moving):
            break
    return speeds, ~np.isin(np.arange(len(points)), moving)
