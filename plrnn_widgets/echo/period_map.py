"""The attracting orbits of a period map: located by an ensemble, then solved for by Newton."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.echo.drive import Drive
from plrnn_widgets.echo.ensemble import LEAST_EXPONENT, MERGED, Ensemble, Verdict, follow, looks

UNEXPLAINED = -1

_ROUNDS = (256, 2048, 16384)  # steps between attempts to solve
_LAST_ROUND_WORK = 4e9  # multiplications
_NEAR = 0.01  # a return this close is worth Newton's method
_ITERATIONS = 12
_ON_ORBIT = 10 * MERGED


class PeriodicOrbit(NamedTuple):
    """An attracting cycle of the period map. Each of its points starts one response."""

    points: Floats  # (period, size), at the beginning of the word
    multipliers: NDArray[np.complex128]  # over the whole cycle, largest first
    share: float = 0.0  # of the starts

    @property
    def period(self) -> int:
        return len(self.points)


@dataclasses.dataclass
class PeriodMap:
    """The map that applies a word once, and the attracting orbits found so far.

    `_solutions` keeps the points that Newton's method has found, with their Jacobians, by period.
    """

    drive: Drive
    scale: Floats  # (size,)
    max_period: int
    orbits: list[PeriodicOrbit] = dataclasses.field(default_factory=list)
    _solutions: dict[int, list[tuple[Floats, Floats]]] = dataclasses.field(default_factory=dict)

    def explain(self, starts: Floats) -> tuple[Integers, Verdict]:
        """The orbit that each start reaches, and why some reach none."""
        labels, states = np.full(len(starts), UNEXPLAINED), starts
        rows, diverged = np.arange(len(starts)), False  # of `states`; -1 once a start is done
        for steps in _ROUNDS:
            if steps == _ROUNDS[-1]:
                steps = min(steps, int(_LAST_ROUND_WORK / (self.drive.cost * len(states))) + 1)
            drive = self.drive.repeated(-(-steps // self.drive.steps))
            ensemble = follow(
                drive, Ensemble.of(states[None], self.scale[None]), looks(drive.steps)
            )
            diverged |= bool((ensemble.leaders < 0).any())
            separating = bool((ensemble.exponents > 100 * LEAST_EXPONENT).any())
            hopeful = (ensemble.exponents < 0) | (not separating)
            found = np.full(len(hopeful), UNEXPLAINED)
            found[hopeful] = self._identify(ensemble.states[hopeful], eager=not separating)
            rows = np.append(ensemble.places, -1)[rows]
            labels = np.where(rows < 0, labels, np.append(found, UNEXPLAINED)[rows])
            left = found == UNEXPLAINED
            states = ensemble.states[left]
            rows = np.append(np.where(left, left.cumsum() - 1, -1), -1)[rows]
            if not left.any():
                return labels, Verdict.DIVERGED if diverged else Verdict.SETTLED
            if separating and steps > _ROUNDS[0] and len(states) == ensemble.per_cell:
                break
        unsettled = Verdict.CHAOTIC if separating else Verdict.NEUTRAL
        return labels, Verdict.DIVERGED if diverged else unsettled

    def numbers(self, states: Floats) -> Integers:
        """The known orbit on which each state lies."""
        found, nearest = np.full(len(states), UNEXPLAINED), np.full(len(states), _ON_ORBIT)
        for number, orbit in enumerate(self.orbits):
            for point in orbit.points:
                gaps = self._length(states - point)
                found[gaps < nearest], nearest = number, np.fmin(gaps, nearest)
        return found

    def _identify(self, states: Floats, eager: bool) -> Integers:
        """Solve for the orbit that each state approaches, for as long as that mostly succeeds."""
        periods, gaps, later = self._closest_returns(states)
        found, failures = self.numbers(later), 0
        for i in np.argsort(gaps):
            if found[i] != UNEXPLAINED:
                continue
            if failures == 3 or not (eager or gaps[i] < _NEAR):
                break
            alike = np.flatnonzero((found == UNEXPLAINED) & (periods == periods[i]))
            number, followers = self._solve(states[i], int(periods[i]), states[alike])
            if number == UNEXPLAINED:
                failures += 1
                continue
            found[i] = found[alike[followers]] = number
            found = np.where(found == UNEXPLAINED, self.numbers(later), found)
        return found

    def _closest_returns(self, states: Floats) -> tuple[Integers, Floats, Floats]:
        """Each state's first return that no later one clearly beats, its gap, and a late image.

        A state is followed until it has returned or come to rest.
        """
        periods, gaps = np.ones(len(states), np.intp), np.full(len(states), np.inf)
        images, rows = states.copy(), np.arange(len(states))
        for period in range(1, self.max_period + 1):
            if not len(rows):
                break
            before = images[rows]
            images[rows] = after = self.drive.image(before)
            distances = self._length(after - states[rows])
            better = distances < gaps[rows] / 2
            periods[rows[better]], gaps[rows[better]] = period, distances[better]
            rows = rows[(gaps[rows] >= MERGED) & ~(self._length(after - before) < MERGED)]
        return periods, gaps, images

    def _solve(self, state: Floats, period: int, others: Floats) -> tuple[int, Integers]:
        """The attracting orbit whose linear part governs `state`, and which `others` it governs."""
        drive, nothing = self.drive.repeated(period), (UNEXPLAINED, np.zeros(0, np.intp))
        known = self._solutions.setdefault(period, [])
        solution = min(known, key=lambda each: float(self._length(each[0] - state)), default=None)
        if solution is None or not len(self._followers(drive, *solution, state[None])):
            solution = self._newton(drive, state)
            if solution is None or not self._governed(drive, *solution, state[None])[0]:
                return nothing
            known.append(solution)
        if (number := self._add(period, *solution)) == UNEXPLAINED:
            return nothing
        return number, self._followers(drive, *solution, others)

    def _followers(self, drive: Drive, point: Floats, jacobian: Floats, states: Floats) -> Integers:
        """The states in the linear part of a fixed point, by Newton's method with its Jacobian."""
        rows = np.flatnonzero(self._governed(drive, point, jacobian, states))
        guesses = states[rows]
        for _ in range(_ITERATIONS):
            if not (far := ~(self._length(guesses - point) < _ON_ORBIT)).any():
                break
            guesses[far] += self._move(jacobian, drive.image(guesses[far]) - guesses[far])
        return rows[self._length(guesses - point) < _ON_ORBIT]

    def _newton(self, drive: Drive, point: Floats) -> tuple[Floats, Floats] | None:
        """A fixed point of the drive with its Jacobian."""
        for _ in range(_ITERATIONS):
            image, jacobian = self.linearise(drive, point)
            if not np.isfinite(jacobian).all():
                return None
            try:
                move = self._move(jacobian, image - point)
            except np.linalg.LinAlgError:
                return None
            point = point + move
            if np.abs(move / self.scale).max() < 1e-9:
                return point, jacobian
        return None

    @np.errstate(all="ignore")
    def _move(self, jacobian: Floats, residuals: Floats) -> Floats:
        moves = np.linalg.solve(np.eye(len(jacobian)) - jacobian, (residuals / self.scale).T)
        return np.asarray(moves.T * self.scale)

    @np.errstate(all="ignore")
    def _governed(
        self, drive: Drive, point: Floats, jacobian: Floats, states: Floats
    ) -> NDArray[np.bool_]:
        """Which states move as the linear part at a fixed point predicts."""
        following = drive.image(states)
        predicted = point + self.scale * (((states - point) / self.scale) @ jacobian.T)
        error = self._length(following - predicted) / self._length(following - states)
        return (error <= 0.1) | (self._length(states - point) <= MERGED)

    def _add(self, period: int, point: Floats, jacobian: Floats) -> int:
        if (known := int(self.numbers(point[None])[0])) != UNEXPLAINED:
            return known
        points = [point]
        while len(points) < period:
            image = self.drive.image(points[-1][None])[0]
            if self._length(image - point) < MERGED:
                jacobian = self.linearise(self.drive.repeated(len(points)), point)[1]
                break
            points.append(image)
        multipliers = np.linalg.eigvals(jacobian).astype(complex)
        if np.abs(multipliers).max() > 1 - LEAST_EXPONENT / 10:
            return UNEXPLAINED
        self.orbits.append(
            PeriodicOrbit(np.array(points), multipliers[np.argsort(-np.abs(multipliers))])
        )
        return len(self.orbits) - 1

    def linearise(self, drive: Drive, point: Floats) -> tuple[Floats, Floats]:
        """The image of a point, and the Jacobian in units of the scale by central differences."""
        nudges = np.diag(1e-6 * self.scale)
        images = drive.image(np.vstack([point, point + nudges, point - nudges]))
        above, below = np.split(images[1:], 2)
        with np.errstate(all="ignore"):
            return images[0], ((above - below) / (2e-6 * self.scale)).T

    def _length(self, vectors: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scaled = vectors / self.scale
            return np.asarray(np.sqrt(np.einsum("...i,...i", scaled, scaled)))
