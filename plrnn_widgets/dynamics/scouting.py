"""Finding out what one orbit settles on: a stable cycle, an aperiodic attractor, or neither."""

from dataclasses import replace

import numpy as np

from plrnn_widgets.checks import Floats, Integers, frozen
from plrnn_widgets.dynamics.attractor import Attractor
from plrnn_widgets.dynamics.cycle import Cycle, Patterns
from plrnn_widgets.dynamics.flock import DIVERGED, UNDECIDED, Flock
from plrnn_widgets.dynamics.lyapunov import lyapunov_spectrum
from plrnn_widgets.dynamics.sampling import flows, thinned
from plrnn_widgets.dynamics.solving import cycles_with, polish_cycle
from plrnn_widgets.dynamics.steppers import DETUNING
from plrnn_widgets.dynamics.traps import Traps, cloud_trap, cycle_trap, ranges
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.networks import ShallowPLRNN
from plrnn_widgets.parallel import slices

NEUTRAL_GROWTH = 8.0  # over a whole sample, a log stretch below this is bounded, not exponential
_WORK_PER_LEG = 3_000_000
# What rounding leaves of a step from a resting origin, beside its terms and beside a threshold.
_CANCELLED, _RESIDUE = 1e-6, 1e-13
_GLANCE = 96  # steps
_SAMPLE = 4096  # successive points of an aperiodic attractor
_FARTHER = 2.0  # how many times farther from a set than from its own past an orbit has left it
_ROLL_CALLS = 8  # looks at whether the orbits that left a set have come back


Found = tuple[Attractor, int | None]  # and the known trap that its orbits enter, if any


def natural_scale(model: Model) -> float:
    """A length in state space that goes with the biases: zero if the map has none of its own."""
    form = model.form
    if form.smooth:
        return 1.0
    pushes, gains = form.W1 * np.maximum(form.h2, 0), np.abs(form.W2).max(axis=1)
    first_step = np.abs(form.h1 + pushes.sum(axis=1)).max()
    thresholds = np.abs(form.h2[gains > 0] / gains[gains > 0])
    thresholds = thresholds[thresholds > _RESIDUE * thresholds.max(initial=0)]
    nearest = float(thresholds.min()) if len(thresholds) else 0.0
    at_rest = first_step <= max(_CANCELLED * np.abs(pushes).max(initial=0), _RESIDUE * nearest)
    return nearest if at_rest else float(first_step)


def _same(cycle: Cycle, other: Cycle) -> bool:
    if not cycle.form.smooth or cycle.period != other.period:
        return cycle.key == other.key
    return bool(np.abs(other.points - cycle.points[0]).max(axis=1).min() < 1e-6)


def _packed(patterns: Patterns) -> tuple[bytes, int]:
    """An itinerary as text to search in, and the bytes that each step takes."""
    text = np.packbits(patterns, axis=1).tobytes() or bytes(len(patterns))
    return text, len(text) // len(patterns)


def _away(tails: Floats, home: Floats) -> Integers:
    """The orbits in `tails` (steps, n, M) that keep nearer to their own past than to `home`."""
    away, steps, centre = np.arange(tails.shape[1]), len(tails), home[0]
    home = home - centre
    squares = np.einsum("ij,ij->i", home, home)
    for time in range(steps - 1, steps * 5 // 8, -(steps // 12)):
        states = tails[time, away] - centre
        gaps = tails[: steps // 2].take(away, axis=1) - tails[time, away]
        to_past = np.einsum("tij,tij->ti", gaps, gaps).min(axis=0)
        to_home = (squares - 2 * states @ home.T).min(axis=1) + (states**2).sum(axis=1)
        if not len(away := away[to_home > _FARTHER**2 * to_past]):
            break
    return away


def _staggered(orbit: Floats, count: int) -> Floats:
    """States along an orbit. If it flows they lie between its steps, which may nearly repeat."""
    states, following = thinned(orbit[:-1], count), thinned(orbit[1:], count)
    return states + flows(orbit) * np.arange(count)[:, None] / count * (following - states)


class Scout:
    """Follows single orbits for long enough to name their attractor and to trap it."""

    def __init__(self, flock: Flock, scale: float, known: list[Attractor], max_steps: int) -> None:
        self._flock, self._model, self._scale = flock, flock.model, scale
        self._generator = np.random.default_rng(0)
        self._solved: dict[bytes, Cycle | None] = {}
        self._trapped = [attractor.cycle for attractor in known if attractor.cycle is not None]
        self._affordable = int(np.clip(4e7 // flock.cost, 2048, 32768))
        self._wait = min(max_steps, max(5 * self._affordable, max_steps // 3))

    def identify(self, state: Floats, age: int, traps: Traps) -> Found | None:
        """The attractor that `state` is on, and which of `traps` belongs to it too, if any does.

        Older states get a longer look; at `age` 0 it is a glance for short cycles only.
        """
        length = min(max(2 * age, 8192), self._affordable) if age else _GLANCE
        return self._look(state, length, traps, waited=self._model.size <= 2)

    def _look(
        self, state: Floats, length: int, traps: Traps, waited: bool, moved: bool = False
    ) -> Found | None:
        """Judge `length` steps of an orbit. One that is aperiodic may be a long transient: it is
        followed further unless it has `waited`, and given up for an escort that leaves it for
        good unless it has `moved` in that way before."""
        if (settled := self._settled_orbit(state, length)) is None:
            return None
        (before, orbit), glance = settled, length == _GLANCE
        word = self._repeated_word(orbit)
        cycle = (word is not None and self._cycle_with(word)) or self._cycle_by_return(orbit, 1e-9)
        if cycle is None:
            if glance:
                return None
            if self._drifts(orbit):  # with a word, it is passing through
                return self._slow_cycle(orbit) if word is None else None
            if waited:
                return self._aperiodic(orbit, traps, None if moved else before)
            stops = traps if self._affordable <= 8192 else None  # too costly to widen a trap for
            later = self._advanced(orbit[-1:], max(self._wait - 2 * length, 0), stops)
            return self._look(later[0], length, traps, waited=True) if len(later) else None
        if cycle.stable:
            return self._periodic(cycle)
        size = max(self._scale, np.abs(cycle.points).max())
        if cycle.continuum or np.abs(cycle.points - orbit[-1]).max(axis=1).min() > 1e-13 * size:
            return None
        if cycle.on_border and self._attracts_from_one_side(cycle, size):
            return self._periodic(cycle)
        return None if glance else self._after_collapse(state, length, traps)

    def _settled_orbit(self, state: Floats, length: int) -> tuple[Floats, Floats] | None:
        """The end of a transient from beside `state` and the orbit after it, unless it diverges."""
        parts = [self._nudged(state[None])[None]]
        for leg in slices(length * 3 // 2, max(128, _WORK_PER_LEG // self._flock.cost)):
            parts.append(self._model.orbit(parts[-1][-1], leg.stop - leg.start)[1:])
            if not np.abs(parts[-1][-length:]).max() <= self._flock.bound:
                return None
        states = np.concatenate(parts)[:, 0]
        return states[-length - min(length // 4, 1024) : -length], states[-length:]

    def _advanced(self, states: Floats, steps: int, traps: Traps | None = None) -> Floats:
        """Where those of `states` (n, M) that neither diverge nor are trapped are after `steps`."""
        states = states.copy()
        fates, _ = self._flock.follow(states, steps, traps or Traps.none(self._model.size))
        return states[fates == UNDECIDED]

    def _deserter(self, tails: Floats, home: Floats) -> Floats | None:
        """The last state of an orbit in `tails` that has left `home` and does not come back."""
        for _ in range(_ROLL_CALLS):
            if not len(states := tails[-1, _away(tails, home)[:3]]):
                return None
            if not len(states := self._advanced(states, self._wait // _ROLL_CALLS)):
                return None
            tails = self._model.orbit(states, len(tails) - 1)
        return next(iter(tails[-1, _away(tails, home)]), None)

    def _attracts_from_one_side(self, cycle: Cycle, size: float) -> bool:
        """Whether some of the orbits that start beside the cycle stay near it and converge."""
        offsets = 1e-8 * size * self._generator.normal(size=(16, self._model.size))
        starts = cycle.points[0] + np.vstack([offsets, -offsets])
        orbits = self._model.orbit(starts, cycle.period * (1 + 256 // cycle.period))
        misses = np.abs(orbits[:: cycle.period] - cycle.points[0]).max(axis=2)
        return bool(((misses.max(axis=0) < 1e-5 * size) & (misses[-1] < misses[0] / 10)).any())

    def _after_collapse(self, state: Floats, length: int, traps: Traps) -> Found | None:
        """The chaos that rounding hides. Slopes such as 1 and −2 shift an orbit's bits out, until
        it lands exactly on an unstable cycle. Slightly different slopes refill them."""
        A, W1, W2, h1, h2 = self._model.form[:5]
        if self._model.form.smooth or not len(h2):
            return None
        flock = Flock(ShallowPLRNN(DETUNING * A, DETUNING * W1, W2, h1, h2), self._flock.bound)
        scout = Scout(flock, self._scale, [], self._wait)
        _, orbit = scout._settled_orbit(state, length) or (None, None)
        found = orbit is not None and not self._drifts(orbit) and scout._aperiodic(orbit, traps)
        if not found or found[0].kind != "chaotic":
            return None
        return replace(found[0], model=self._model), found[1]

    def _nudged(self, states: Floats) -> Floats:
        """The states moved off any stable manifold or invariant subspace that they lie in."""
        sizes = np.where(states == 0, self._scale, np.abs(states))
        return states + 1e-6 * sizes * self._generator.normal(size=states.shape)

    def _repeated_word(self, orbit: Floats) -> Patterns | None:
        """The regions that the end of the orbit repeats, long before its states do."""
        form = self._model.form
        if form.smooth:
            return None
        patterns = form.arguments(orbit[len(orbit) // 3 :]) > 0
        text, width = _packed(patterns)
        ending = text[len(patterns) // 2 * width :]
        place = text.rfind(ending, 0, len(text) - width)
        while place > 0 and place % width:
            place = text.rfind(ending, 0, place + len(ending) - 1)
        if place < 0:
            return None
        return patterns[-((len(text) - len(ending) - place) // width) :]

    def _cycle_with(self, patterns: Patterns) -> Cycle | None:
        """The cycle with this itinerary, which is solved once for all its rotations."""
        word, width = _packed(patterns)
        for solved, cycle in self._solved.items():
            if len(solved) == len(word) and (2 * solved).find(word) in range(0, len(word), width):
                return cycle
        found = cycles_with(self._model, [patterns])
        return self._solved.setdefault(word, found[0] if found else None)

    def _cycle_by_return(self, orbit: Floats, tolerance: float) -> Cycle | None:
        """The cycle near the orbit's end, if that comes back to within a relative `tolerance`."""
        gaps = np.abs(orbit[-2 : len(orbit) // 2 : -1].T - orbit[-1:].T, order="C").max(axis=0)
        if gaps.min() > tolerance * max(self._scale, np.abs(orbit[-1]).max()):
            return None
        period = 1 + int(np.argmax(gaps <= max(4 * gaps.min(), 1e-12 * self._scale)))
        return polish_cycle(self._model, orbit[-period:])

    def _periodic(self, cycle: Cycle) -> Found | None:
        """The attractor of a cycle, unless it has been found before."""
        if any(_same(cycle, other) for other in self._trapped):
            return None
        with np.errstate(divide="ignore"):
            exponent = float(np.log(cycle.spectral_radius)) / cycle.period
        self._trapped.append(cycle)
        trap = cycle_trap(self._model, cycle, self._scale)
        points = cycle.points
        return Attractor(self._model, points, "periodic", exponent, cycle, trap, points), None

    def _aperiodic(self, orbit: Floats, traps: Traps, before: Floats | None = None) -> Found | None:
        """Accept an orbit without drift from whose surroundings no other orbit leaves.

        If one leaves the states just `before` the orbit for good, look where that went instead.
        """
        model, length = self._model, len(orbit)
        steps = min(length, 6000)
        spectrum = lyapunov_spectrum(model, orbit[0], steps, count=min(model.size, 3))
        growth = spectrum.exponents * steps
        chaotic = growth[0] > NEUTRAL_GROWTH
        neutral = np.sum(np.abs(growth) <= (1e-3 if chaotic else NEUTRAL_GROWTH))
        if not chaotic and (found := self._slow_cycle(orbit)):
            return found
        if not growth[0] >= -NEUTRAL_GROWTH or neutral == model.size or self._keeps_volume(orbit):
            return None

        count = 32 if self._affordable > 8192 else 12
        escorts = self._nudged(thinned(orbit, count) if chaotic else _staggered(orbit, count))
        starts, journey = escorts.copy(), length // (2 if count == 32 else 4)
        fates, _ = self._flock.follow(escorts, journey, traps)
        entered = np.unique(fates[fates != UNDECIDED]).tolist()
        if DIVERGED in entered or (traps.patience[entered] == 1).any():
            return None
        if entered:  # a trapped escort is not moved to where it was caught
            escorts = starts
            self._flock.follow(escorts, journey, Traps.none(model.size))
        tails = self._model.orbit(escorts, length // count)
        if not np.abs(tails).max() <= self._flock.bound:
            return None
        gaps = np.abs(np.moveaxis(tails[:-1] - tails[-1], 2, 0), order="C").max(axis=0)
        if gaps.min() < 1e-11 * np.abs(tails).max():
            tail = self._model.orbit(tails[-1:, gaps.min(axis=0).argmin()], length // 8)[:, 0]
            if (cycle := self._cycle_by_return(tail, 1e-9)) and cycle.stable:
                return self._periodic(cycle)
        if before is not None and (deserter := self._deserter(tails, before)) is not None:
            return self._look(deserter, length, traps, waited=True, moved=True)

        cloud = np.concatenate([orbit, tails.reshape(-1, model.size)])
        trap = cloud_trap(cloud)
        if neutral > (not chaotic) and not entered and not self._draws_back(trap, orbit):
            return None
        exponent = spectrum.largest if chaotic else self._weak_exponent(orbit[-1])
        if not exponent >= 0:  # it is creeping towards a long cycle
            return None
        points = frozen(orbit[:_SAMPLE].copy())
        kind = "chaotic" if exponent else "quasiperiodic"
        return Attractor(model, points, kind, exponent, None, trap, cloud), next(
            iter(entered), None
        )

    def _weak_exponent(self, state: Floats) -> float:
        """The largest exponent if a longer look tells it from zero, and otherwise 0."""
        steps = int(np.clip(3e7 // self._flock.cost, 2048, 40_000))
        exponent = lyapunov_spectrum(self._model, state, steps, count=1).largest
        return 0.0 if abs(exponent) * steps <= NEUTRAL_GROWTH else exponent

    def _slow_cycle(self, orbit: Floats) -> Found | None:
        """A stable cycle that the orbit is still creeping towards."""
        cycle = polish_cycle(self._model, orbit[-1:])
        if cycle is None or not cycle.stable or not self._nears(cycle, orbit):
            cycle = self._cycle_by_return(orbit[-1024:], 1e-3)
        if cycle is None or not cycle.stable or not self._nears(cycle, orbit):
            return None
        return self._periodic(cycle)

    @staticmethod
    def _nears(cycle: Cycle, orbit: Floats) -> bool:
        distances = np.abs(orbit - cycle.points[0]).max(axis=1)
        half = len(orbit) // 2
        return bool(distances[half:].min() < 0.9 * distances[:half].min())

    def _drifts(self, orbit: Floats) -> bool:
        """Whether some unit's range has moved, shrunk or grown between the start and the end."""
        third = len(orbit) // 3
        low, high = np.stack([ranges(orbit[:third]), ranges(orbit[-third:])], axis=1)
        shared, whole = high.min(axis=0) - low.max(axis=0), high.max(axis=0) - low.min(axis=0)
        return bool(((shared < 0.1 * whole) & (whole > 1e-6 * whole.max())).any())

    def _keeps_volume(self, orbit: Floats) -> bool:
        """Whether |det J| = 1 along the orbit, as in a conservative map, where nothing attracts."""
        if self._model.size > 32:
            return False
        jacobians = self._model.form.jacobian(thinned(orbit, 32))
        return bool(np.abs(np.linalg.slogdet(jacobians)[1]).max() < 1e-12)

    def _draws_back(self, trap: Traps, orbit: Floats) -> bool:
        """Whether orbits pushed out of the trap return, as they do not in a family of tori."""
        probes = thinned(orbit, 32)
        sizes = np.minimum(6 / trap.balls[0, -1], trap.boxes[0, 1] - trap.boxes[0, 0])
        probes += sizes * self._generator.choice([-1, 1], probes.shape)
        self._flock.follow(probes, len(orbit), Traps.none(orbit.shape[1]))
        return bool(np.mean(self._flock.follow(probes, 1024, trap)[0] == 0) > 0.45)
