"""A periodic orbit, and what its multipliers say about it."""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, frozen
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.parallel import checkpoint, slices
from plrnn_widgets.results import Result, superscript

if TYPE_CHECKING:
    import pandas as pd

Patterns = NDArray[np.bool_]

NEUTRAL = 1e-11  # a multiplier this close to the unit circle is on it
_LONGEST_NAME = 24


def spell(patterns: Patterns) -> tuple[str, ...]:
    """One word for each on/off pattern: "L" or "R" with one border, otherwise its bits."""
    letters = "LR" if patterns.shape[1] == 1 else "01"
    return tuple("".join([letters[on] for on in pattern]) for pattern in patterns.tolist())


def name_of(patterns: Patterns) -> str:
    """The name of the cycle with this itinerary."""
    period, hidden = patterns.shape
    if hidden == 1:
        return "".join(spell(patterns))
    if 0 < hidden <= _LONGEST_NAME:
        runs = [(word, len(list(run))) for word, run in itertools.groupby(spell(patterns))]
        name = " ".join(word + (superscript(n) * (n > 1)) for word, n in runs)
        if len(name) <= _LONGEST_NAME:
            return name
    return _label(period, patterns.tobytes())


def _label(period: int, identity: bytes) -> str:
    noun = "point" if period == 1 else f"{period}-cycle"
    return f"{noun} {zlib.crc32(identity) & 0xFFFFFF:06x}"


def point_frame(points: Floats) -> "pd.DataFrame":
    """States as a table with the columns z1, z2 …"""
    import pandas as pd

    return pd.DataFrame(points, columns=[f"z{unit + 1}" for unit in range(points.shape[1])])


@dataclass(frozen=True, eq=False, repr=False)
class Linearised(Result):
    """Points z₁ … z_k, and the slopes of the hidden units that give the Jacobian at each."""

    points: Floats
    slopes: NDArray[Any]
    form: Form

    @property
    def period(self) -> int:
        return len(self.points)

    @property
    def patterns(self) -> Any:
        """Which hidden units are on at each point, shape (period, hidden). None under tanh."""
        return None if self.form.smooth else self.slopes

    @cached_property
    def itinerary(self) -> tuple[str, ...] | None:
        """The region of each point, such as ("R", "L", "L") or ("10", "11"). None under tanh."""
        return None if self.form.smooth else spell(self.slopes)

    @property
    def monodromy(self) -> Floats:
        """The Jacobian of one round from `points[0]`: J_k ⋯ J₂ J₁."""
        with np.errstate(over="ignore"):
            return np.ldexp(*_monodromies(self.form, self.slopes[None]))[0]

    @cached_property
    def multipliers(self) -> NDArray[np.complex128]:
        """The eigenvalues of the monodromy matrix, largest modulus first."""
        return _multipliers(self.form, self.slopes[None])[0]

    @property
    def spectral_radius(self) -> float:
        return float(abs(self.multipliers[0]))

    def to_frame(self) -> "pd.DataFrame":
        frame = point_frame(self.points).rename_axis("step")
        return frame if self.itinerary is None else frame.assign(region=self.itinerary)


@dataclass(frozen=True, eq=False, repr=False)
class Cycle(Linearised):
    """A periodic orbit at its least period, verified against the map. A fixed point has period 1.

    The points start where the itinerary is lexicographically largest ("RLL", not "LRL"). A unit
    whose argument is zero counts as off, and makes the cycle `on_border`. If `dimension` is
    positive, the points are one member of a continuum of cycles with this itinerary.

    >>> cycle = pw.find_cycles(pw.examples.skew_tent(), 2)[1]
    >>> cycle
    Cycle(RL, period 2, node)
    >>> cycle.points.ravel().round(4), cycle.multipliers.real
    (array([ 0.8571, -0.7143]), array([-0.4]))
    """

    model: Model | None = None
    touching: Patterns | None = None  # (period, hidden): the arguments that are zero, if any are
    dimension: int = 0
    ends: Floats | None = None  # (2, period, size): where a one-dimensional continuum ends

    @property
    def continuum(self) -> bool:
        return self.dimension > 0

    @property
    def on_border(self) -> bool:
        return self.touching is not None

    @property
    def outside_clamp(self) -> bool:
        """Whether a point lies beyond the box that the network was clamped to in training."""
        return self.model is not None and bool(self.model.outside_clamp(self.points).any())

    @cached_property
    def key(self) -> tuple[int, bytes]:
        """Hashable identity: the itinerary, so it survives a change of parameters.

        A tanh network has no itineraries, and there it stands for the points to six decimals.
        """
        identity = self.points.round(6) + 0.0 if self.form.smooth else self.slopes
        return len(identity), identity.tobytes()

    @cached_property
    def name(self) -> str:
        """The word "RLL" with one border, "11 10³" with a few, or else like "9-cycle 3fa2c0"."""
        return _label(*self.key) if self.form.smooth else name_of(self.slopes)

    @cached_property
    def stable(self) -> bool:
        """Whether every nearby orbit converges to it: all multipliers inside the unit circle.

        On a border the multipliers describe one side only, so perturbations are followed instead.
        """
        return self._tendency < 0

    @cached_property
    def _tendency(self) -> int:
        """−1, 0 or 1, as the worst small perturbation shrinks, keeps its size or grows."""
        kinked = self.touching is not None and (self.touching & self.form.W1.any(axis=0)).any()
        if self.touching is not None and kinked and not self.continuum:
            return _one_sided_tendency(self.form, self.slopes, self.touching)
        margin = 1e-7 if self.continuum else NEUTRAL  # a double multiplier splits by √rounding
        radius = self.spectral_radius
        return 1 if radius > 1 + margin else 0 if self.continuum or radius >= 1 - margin else -1

    @cached_property
    def kind(self) -> str:
        """One of "node", "focus", "regular saddle", "flip saddle", "repeller" and "centre".

        The largest multiplier decides: complex for a focus, negative for a flip saddle, and on
        the unit circle for a centre.
        """
        largest, smallest = self.multipliers[0], self.multipliers[-1]
        if self.stable:
            return "focus" if abs(largest.imag) > 1e-7 * abs(largest) else "node"
        if self._tendency == 0:
            return "centre"
        if abs(smallest) >= 1 - NEUTRAL:
            return "repeller"
        return "flip saddle" if largest.imag == 0 and largest.real < -1 else "regular saddle"

    @property
    def remarks(self) -> tuple[str, ...]:
        """What sets it apart: "continuum", "on a border", "outside the clamp"."""
        facts = {
            "continuum": self.continuum,
            "on a border": self.on_border,
            "outside the clamp": self.outside_clamp,
        }
        return tuple(remark for remark, holds in facts.items() if holds)

    def __repr__(self) -> str:
        name = [] if self.form.smooth else [self.name]
        return f"Cycle({', '.join([*name, f'period {self.period}', self.kind, *self.remarks])})"


def with_multipliers(cycles: Iterable[Cycle]) -> Iterator[Cycle]:
    """The same cycles of one model, with their multipliers computed many at a time."""
    for period, run in itertools.groupby(cycles, lambda cycle: cycle.period):
        group = list(run)
        form = group[0].form
        for rows in slices(len(group), 1 + 200_000 // (period * form.A.size + form.W1.size)):
            if pending := [cycle for cycle in group[rows] if "multipliers" not in vars(cycle)]:
                checkpoint()
                values = _multipliers(form, np.array([cycle.slopes for cycle in pending]))
                for cycle, multipliers in zip(pending, values, strict=True):
                    vars(cycle)["multipliers"] = multipliers
            yield from group[rows]


def _monodromies(form: Form, slopes: NDArray[Any]) -> tuple[Floats, NDArray[np.int64]]:
    """For slopes (cycles, period, hidden), products as matrix × 2^exponent, against overflow."""
    count, period = slopes.shape[:2]
    exponents, factors = np.zeros((count, 1, 1), np.int64), np.empty((count, 0, *form.A.shape))
    for steps in slices(period, 2 + 200_000 // (count * (form.A.size + form.W1.size))):
        factors = np.concatenate([factors, form.linear_part(slopes[:, steps])], axis=1)
        while factors.shape[1] > 1:  # in pairs, so that a long cycle takes few rounds
            even = factors.shape[1] // 2 * 2
            pairs = factors[:, 1:even:2] @ factors[:, :even:2]
            factors = np.concatenate([pairs, factors[:, even:]], axis=1)
            if period > 8:
                shifts = np.frexp(np.abs(factors).max(axis=(2, 3), keepdims=True))[1]
                factors, exponents = np.ldexp(factors, -shifts), exponents + shifts.sum(axis=1)
    return factors[:, 0], exponents


def _multipliers(form: Form, slopes: NDArray[Any]) -> NDArray[np.complex128]:
    products, exponents = _monodromies(form, slopes)
    values = np.linalg.eigvals(products).astype(complex)
    values = values[np.arange(len(values))[:, None], np.lexsort((-values.imag, -np.abs(values)))]
    with np.errstate(all="ignore"):
        values = np.ldexp(values.view(float), exponents[:, 0]).view(complex)
        sizes = np.abs(values)
        if len(form.A) == 2 and (lost := sizes[:, 1] < 1e-6 * sizes[:, 0]).any():
            # Rounding has swamped the small multiplier; the determinants still know it.
            signs, logs = np.linalg.slogdet(form.linear_part(slopes[lost]))
            small = np.exp(logs.sum(axis=1) - np.log(sizes[lost, 0]))
            values[lost, 1] = signs.prod(axis=1) * np.sign(values[lost, 0].real) * small
    return frozen(values)


def _one_sided_tendency(form: Form, patterns: Patterns, touching: Patterns) -> int:
    """Iterate the one-sided derivative, in which the units on their border stay rectified."""
    directions = np.random.default_rng(0).normal(size=(len(form.h1), 16))
    directions = np.hstack([directions, -directions])
    low = np.where(patterns, -np.inf, 0)[..., None]
    high = np.where(patterns | touching, np.inf, 0)[..., None]
    growth = np.zeros((max(24, 384 // len(patterns)), directions.shape[1]))
    for step in range(len(growth) * len(patterns)):
        round_, t = divmod(step, len(patterns))
        active = np.minimum(np.maximum(form.W2 @ directions, low[t]), high[t])
        directions = form.A @ directions + form.W1 @ active
        if step % 4 == 3:
            lengths = np.sqrt(np.einsum("ij,ij->j", directions, directions)) + 1e-100
            directions /= lengths
            growth[round_] += np.log(lengths)
    weights = np.hanning(len(growth)) ** 3  # a smooth window averages out transients and turning
    return int(np.sign((weights @ growth / weights.sum()).max().round(5)))
