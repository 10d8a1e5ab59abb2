"""Sending starts to their attractors, and discovering the attractors on the way."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers, frozen, whole_number
from plrnn_widgets.dynamics.attractor import Attractor
from plrnn_widgets.dynamics.flock import DIVERGED, UNDECIDED, Flock, Labels
from plrnn_widgets.dynamics.sampling import scattered
from plrnn_widgets.dynamics.scouting import Found, Scout, natural_scale
from plrnn_widgets.dynamics.traps import Traps
from plrnn_widgets.models.base import Model

MAX_STEPS = 20_000
MAX_ATTRACTORS = 256

_OVERFLOW = 1e300
_FIRST_LEG = 128
_MOST_WIDENINGS = 6


class Survey:
    """The attractors of a model found so far, from starts whose entries are within ±`reach`."""

    def __init__(
        self, model: Model, reach: float, known: Iterable[Attractor], max_steps: int
    ) -> None:
        self.horizon = whole_number("max_steps", max_steps, 1, 10**9)
        self.attractors = list(known)
        for attractor in self.attractors:
            if not isinstance(attractor, Attractor):
                raise ValueError(f"known must hold attractors, got {type(attractor).__name__}")
            if attractor.model is not model and attractor.model != model:
                raise ValueError(f"known must hold attractors of {model!r}, got another model's")
        self._known = len(self.attractors)
        self._widenings = 0
        scale = natural_scale(model) or reach or 1.0
        sizes = [scale, reach, *(np.abs(each.points).max() for each in self.attractors)]
        self._flock = Flock(model, min(1e8 * float(max(sizes)), _OVERFLOW))
        self._scout = Scout(self._flock, scale, self.attractors, self.horizon)
        self._first_leg, self._latest = _FIRST_LEG, 0
        self._traps = self._all_traps()

    def _all_traps(self) -> Traps:
        return Traps.none(self._flock.model.size).plus(*(each.trap for each in self.attractors))

    def rehearse(self, total: int, starts_at: Callable[[Integers], Floats]) -> None:
        """Try a few of `total` starts, so that the rest meet traps and get the steps they need."""
        starts = starts_at(scattered(total, min(256, 8 + total // 16)))
        labels = self.settle(starts.copy(), patient=total > 2048)
        if not self._keep_growing(starts[labels == DIVERGED][:8]):
            self._flock.bound = _OVERFLOW
            labels = self.settle(starts.copy())
        if total > 2048 and np.mean(labels == UNDECIDED) > 0.05:  # more steps would not help
            self.horizon = min(self.horizon, max(3 * self._latest, 4 * _FIRST_LEG))
        self._first_leg = max(self._latest, _FIRST_LEG)

    def _keep_growing(self, states: Floats) -> bool:
        """Whether states that passed the bound go on growing, rather than level off or return."""
        flock, traps = Flock(self._flock.model, _OVERFLOW), Traps.none(states.shape[1])
        flock.follow(states, self._latest, traps)
        before = np.abs(states).max(axis=1)
        fates, _ = flock.follow(states, self._latest + 64, traps)
        return bool(((fates == DIVERGED) | (np.abs(states).max(axis=1) / 4 > before)).all())

    def settle(self, states: Floats, patient: bool = True) -> Labels:
        """The label of each of `states` (n, M), which are overwritten."""
        horizon = self.horizon if patient else min(self.horizon, 4 * _FIRST_LEG)
        age, leg = 0, min(self._first_leg, horizon)
        labels, running = np.empty(0, np.int32), None
        while leg:
            fates, decided = self._flock.follow(states, leg, self._traps)
            if decided:
                self._latest = max(self._latest, age + decided)
            age += leg
            left = np.flatnonzero(fates == UNDECIDED)
            if running is None:
                labels, running = fates, left
            else:
                labels[running], running = fates, running[left]
            if not len(left):
                break
            states = states[left]
            discovered = self._explore(states, age, thorough=patient and age >= horizon)
            leg = max(min(3 * age, horizon - age), 2 * _FIRST_LEG * discovered)
        return labels

    def _explore(self, states: Floats, age: int, thorough: bool) -> bool:
        """Look for attractors where some of these undecided states are heading."""
        cheap = self._flock.cost < 4000
        candidates = states[scattered(len(states), 64 if cheap else 16)]
        before, misses, fresh = self._traps, 0, bool(self.attractors)
        while misses < (6 if thorough and cheap else 2) and len(self.attractors) < MAX_ATTRACTORS:
            if fresh:
                head_start = min(max(age, _FIRST_LEG) * (4 if cheap else 1), 8192)
                head_start = max(head_start, 48 * int(self._traps.patience.max()))  # to be sighted
                fates, _ = self._flock.follow(candidates, head_start, self._traps)
                candidates = candidates[fates == UNDECIDED]
            if not len(candidates):
                break
            quick = age < 4 * _FIRST_LEG and not thorough
            fresh = self._add(self._scout.identify(candidates[0], 0 if quick else age, self._traps))
            candidates, misses = candidates[1:], misses + (not fresh)
        return self._traps is not before

    def _add(self, found: Found | None) -> bool:
        """Keep a new attractor, or widen the trap of the known one that it has entered."""
        if found is None:
            return False
        attractor, entered = found
        if entered is None:
            self.attractors.append(attractor)
        elif self._widenings < _MOST_WIDENINGS and len(self.attractors[entered].cloud) < 100_000:
            self.attractors[entered] = self.attractors[entered].widened(attractor)
            self._widenings += 1
        else:
            return False
        self._traps = self._all_traps()
        return True

    def tidy(self, fates: Labels) -> tuple[tuple[Attractor, ...], NDArray[np.int16]]:
        """The known and the reached attractors in their standard order, and labels into them."""
        found = range(len(self.attractors))
        kept = [index for index in found if index < self._known or (fates == index).any()]
        kept.sort(key=lambda index: self.attractors[index].rank)
        table = np.array([*found, UNDECIDED, DIVERGED], np.int16)
        table[kept] = range(len(kept))
        return tuple(self.attractors[index] for index in kept), frozen(table.take(fates))
