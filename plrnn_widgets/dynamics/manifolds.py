"""The stable and unstable manifolds of saddles in the plane."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, interval, real_number
from plrnn_widgets.dynamics.arrangement import regions
from plrnn_widgets.dynamics.catalogue import balanced
from plrnn_widgets.dynamics.cycle import Cycle
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.dynamics.segments import (
    Segments,
    clipped,
    cut_and_map,
    in_box,
    joined,
    length_of,
    pieces,
    span,
)
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import checkpoint
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

MAX_HIDDEN = 400
_MOST_SEGMENTS = 4000  # for each manifold of each saddle
_MOST_GENERATIONS = 600


@dataclass(frozen=True, eq=False, repr=False)
class Manifolds(Result):
    """`stable` and `unstable` are points (n, 2) along curves, with a row of NaN between curves."""

    saddles: tuple[Cycle, ...]
    stable: Floats
    unstable: Floats

    def __repr__(self) -> str:
        return f"Manifolds({counted(len(self.saddles), 'saddle')})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frames = []
        for kind, points in ("stable", self.stable), ("unstable", self.unstable):
            gaps = np.isnan(points[:, 0])
            columns = {"curve": gaps.cumsum(), "z1": points[:, 0], "z2": points[:, 1]}
            frames.append(pd.DataFrame({"manifold": kind, **columns})[~gaps])
        return pd.concat(frames, ignore_index=True)


def is_saddle(cycle: Cycle) -> bool:
    """Whether one multiplier is outside the unit circle and one inside, away from any border."""
    return "saddle" in cycle.kind and not (cycle.continuum or cycle.on_border)


def saddle_manifolds(
    model: Model,
    saddles: Cycle | Iterable[Cycle] | None = None,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    length: float = 80,
) -> Manifolds:
    """The points that tend to the `saddles` forwards in time (stable) and backwards (unstable).

    The stable manifold of a saddle on the edge of a basin is that basin's boundary. For a
    piecewise-linear map both are exact broken lines, and the stable one includes the preimages
    under every piece, so it may fall into parts. For tanh they are fine polygons.

    `saddles` defaults to the first eight of period up to 8; cycles that are no saddles are
    ignored. The curves are cut to the view, by default a box around the saddles. Those of each
    kind grow until they are about `length` view widths long in all.

    >>> manifolds = pw.saddle_manifolds(pw.examples.two_and_three_cycle())
    >>> manifolds.saddles
    (Cycle(R, period 1, flip saddle), Cycle(RRL, period 3, regular saddle))
    """
    form = require_model(model).form
    if model.size != 2:
        raise ValueError(f"expected a model with 2 units, got {model.size}")
    if len(form.h2) > MAX_HIDDEN:
        raise ValueError(f"expected at most {MAX_HIDDEN} hidden units, got {len(form.h2)}")
    if real_number("length", length) <= 0:
        raise ValueError(f"length must be positive, got {length}")
    if saddles is None:
        saddles = list(filter(is_saddle, find_cycles(model, 8, budget=0.1)))[:8]
    given = [saddles] if isinstance(saddles, Cycle) else list(saddles)
    for cycle in given:
        if not isinstance(cycle, Cycle) or not _is_cycle_of(model, cycle):
            raise ValueError(f"saddles must be cycles of {model!r}, got {cycle!r}")
    chosen = tuple(filter(is_saddle, given))
    view = _view(chosen, xlim, ylim)
    stable, unstable = [np.empty((0, 2, 2))], [np.empty((0, 2, 2))]
    if chosen:
        maps = _SmoothMaps(model, view) if form.smooth else _ExactMaps(model, view, chosen)
    with np.errstate(all="ignore"):
        for saddle in chosen:
            unstable += _grow(*maps.seeds(saddle, 0), maps.images, view, length / len(chosen))
            stable += _grow(*maps.seeds(saddle, 1), maps.preimages, view, length / len(chosen))
        return Manifolds(chosen, joined(stable, view), joined(unstable, view))


def _is_cycle_of(model: Model, cycle: Cycle) -> bool:
    if cycle.points.shape[1] != 2:
        return False
    misses = model.step(cycle.points) - np.roll(cycle.points, -1, axis=0)
    return bool(
        np.abs(misses).max() <= 1e-6 * np.abs(cycle.points).max() + 1e-12 * model.form.smooth
    )


def _view(saddles: tuple[Cycle, ...], xlim: Any, ylim: Any) -> Floats:
    """The rows (x_low, y_low) and (x_high, y_high)."""
    points = np.concatenate([saddle.points for saddle in saddles] or [np.zeros((1, 2))])
    margin = 2 * np.abs(points).max() or 1.0
    around = np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
    for axis, (name, limits) in enumerate({"xlim": xlim, "ylim": ylim}.items()):
        if limits is not None:
            around[:, axis] = interval(name, limits)
    return around


def _grow(
    inner: Segments, front: Segments, spread: Callable[[Segments], Segments], view: Floats,
    length: float,
) -> list[Segments]:  # fmt: skip
    """Generations of segments: `inner`, `front`, and what `spread` makes of the last one."""
    generations, count, width = [inner], 0, view[1] - view[0]
    seen: set[bytes] = set()
    speck = 1e-3 * min(0.1, max((length_of(each, width) for each in front[:, None]), default=0))
    for _ in range(_MOST_GENERATIONS):
        checkpoint()
        keys = np.ascontiguousarray(front, np.float32).ravel().view("V16").tolist()
        if not seen.isdisjoint(keys):
            front = front[[key not in seen for key in keys]]
        front = front[: _MOST_SEGMENTS - count]
        seen.update(keys)
        generations.append(front)
        length, count = length - length_of(clipped(front, view), width), count + len(front)
        if length <= 0 or length_of(front, width) <= speck:
            break
        front = spread(front)
    return generations


class _Maps(ABC):
    """What grows a manifold. Each kind of model adds `images` and `preimages` of segments."""

    def __init__(self, model: Model, half_width: float) -> None:
        self.form, self.stepper = model.form, model.stepper
        self.box = half_width * np.array([[-1, -1], [1, 1]])

    @abstractmethod
    def reach(self, saddle: Cycle, directions: Floats) -> Floats:
        """The range of t for which the points z_j + t directions[j] follow the linearised map."""

    def strays(self, segments: Segments, saddle: Cycle) -> Segments:
        """The preimages of a segment through each next point, other than that through this one."""
        return segments[:0]

    def seeds(self, saddle: Cycle, which: int) -> tuple[Segments, Segments]:
        """The straight parts along eigenvector `which`, and the front from which the rest grows.

        The front is what one round adds to the straight part, forwards or backwards in time.
        """
        values, vectors = np.linalg.eig(saddle.monodromy)
        chosen = np.argsort(-np.abs(values))[which]
        multiplier, directions = values[chosen].real, [vectors[:, chosen].real]
        for jacobian in self.form.linear_part(saddle.slopes):
            directions.append(jacobian @ directions[-1])
        along = np.array(directions)
        ends = self.reach(saddle, along[:-1])
        if multiplier < 0:
            ends = np.abs(ends).min() * np.array([-1, 1])
        points = saddle.points[np.arange(len(along)) % saddle.period]
        straight = points[:, None] + ends[:, None] * along[:, None]
        after = ends * abs(multiplier)
        front = (
            points[0] + np.array([[after[0], ends[0]], [ends[1], after[1]]])[..., None] * along[0]
        )
        if which == 1:
            front = np.concatenate([front, self.strays(straight[1:], saddle)])
        return straight[:-1], front


class _ExactMaps(_Maps):
    def __init__(self, model: Model, view: Floats, saddles: tuple[Cycle, ...]) -> None:
        extent = max(np.abs(view).max(), *(np.abs(saddle.points).max() for saddle in saddles))
        super().__init__(model, 1000 * extent)
        self.patterns = regions(balanced(model))
        self.jacobians, self.offsets = self.form.piece(self.patterns)

    def reach(self, saddle: Cycle, directions: Floats) -> Floats:
        signs = np.where(saddle.slopes, 1, -1)
        margins, rates = (
            signs * self.form.arguments(saddle.points),
            signs * (directions @ self.form.W2.T),
        )
        return span(margins.ravel(), rates.ravel()).clip(self.box[0, 0], self.box[1, 0])

    def images(self, segments: Segments) -> Segments:
        segments, wiring = clipped(segments, self.box), self.stepper.wiring
        images = np.empty((len(segments) * (wiring.hidden + 1), 2, 2))
        signals, arguments = np.zeros(wiring.signals), self.form.arguments(segments)
        return images[: cut_and_map(wiring, signals, segments, arguments, images)].copy()

    def preimages(self, segments: Segments) -> Segments:
        count = max(1, 200_000 // (self.patterns.size + len(self.patterns)))
        found = [segments[:0]]
        for first in range(0, len(segments), count):
            checkpoint()
            found.append(self._pulled_back(segments[first : first + count], slice(None)))
        return np.concatenate(found)

    def strays(self, segments: Segments, saddle: Cycle) -> Segments:
        others = (self.patterns != saddle.slopes[:, None]).any(axis=2)
        return np.concatenate(list(map(self._pulled_back, segments[:, None], others)))

    def _pulled_back(self, segments: Segments, chosen: Any) -> Segments:
        """Under each chosen piece z ↦ J z + b, singular or not, a line comes from a line."""
        jacobians, signs = self.jacobians[chosen], np.where(self.patterns[chosen], 1, -1)
        tangents = segments[:, 1] - segments[:, 0]
        lengths = np.hypot(*tangents.T)[:, None]
        frames = np.stack([tangents, tangents[:, ::-1] * [-1, 1]]) / lengths
        along, across = np.einsum("fni,rij->fnrj", frames, jacobians)
        start, level = np.einsum("fni,nri->fnr", frames, segments[:, :1] - self.offsets[chosen])
        norms = np.hypot(across[..., 0], across[..., 1])[..., None]
        origins, directions = (
            across / norms * level[..., None] / norms,
            across[..., ::-1] * [1, -1] / norms,
        )
        travelled, rate = (along * origins).sum(axis=2) - start, (along * directions).sum(axis=2)
        rate[np.abs(rate) < 1e-13 * norms[..., 0]] = 0
        on_segment = span(np.stack([travelled, lengths - travelled], 2), np.stack([rate, -rate], 2))
        in_region = span(
            signs * self.form.arguments(origins), signs * (directions @ self.form.W2.T)
        )
        parts = pieces(
            origins, directions, on_segment, in_region, in_box(origins, directions, self.box)
        )
        return parts[np.isfinite(parts).all(axis=(1, 2))]


class _SmoothMaps(_Maps):
    def __init__(self, model: Model, view: Floats) -> None:
        super().__init__(model, max(3 * np.abs(view).max(), 3))
        self.spacing = min((view[1] - view[0]).min() / 100, 0.02)

    def reach(self, saddle: Cycle, directions: Floats) -> Floats:
        return np.array([-1, 1]) * self.spacing / 4 / np.abs(directions).max()

    def _step(self, points: Floats) -> Floats:
        """`model.step`, but NaN passes through."""
        silence = np.zeros((1, self.form.C.shape[1]))
        return self.stepper.orbits(points.reshape(-1, 2), silence)[1].reshape(points.shape)

    def _step_back(self, targets: Floats) -> Floats:
        """One preimage of each target by Newton's method, or NaN."""
        z = targets.copy()
        for _ in range(60):
            misses = self._step(z) - targets
            unsettled = np.abs(misses).max(axis=-1, keepdims=True) > 1e-11
            if not unsettled.any():
                break
            (a, b), (c, d) = np.moveaxis(self.form.jacobian(z), (-2, -1), (0, 1))
            x, y = np.moveaxis(misses, -1, 0)
            move = np.stack([d * x - b * y, a * y - c * x], axis=-1) / (a * d - b * c)[..., None]
            z -= move / np.maximum(1, 2 * np.abs(move).max(axis=-1, keepdims=True))
        return np.where(unsettled, np.nan, z)

    def _mapped(self, segments: Segments, mapping: Callable[[Floats], Floats]) -> Segments:
        """Halve the segments until their images are short, and drop those that stay long."""
        for _ in range(10):
            images = mapping(segments)
            long = ~(np.abs(images[:, 1] - images[:, 0]).max(axis=1) <= self.spacing)
            split = long & (np.abs(images) < self.box[1]).all(axis=2).any(axis=1)
            if not split.any() or len(segments) > _MOST_SEGMENTS:
                break
            segments = segments.repeat(1 + split, axis=0)
            first = np.flatnonzero(split) + np.arange(split.sum())
            segments[first, 1] = segments[first + 1, 0] = segments[first].mean(axis=1)
        images = clipped(images[~long], self.box)
        return images[np.abs(images[:, 1] - images[:, 0]).max(axis=1) > 1e-5 * self.spacing]

    def images(self, segments: Segments) -> Segments:
        return self._mapped(segments, self._step)

    def preimages(self, segments: Segments) -> Segments:
        return self._mapped(segments, self._step_back)
