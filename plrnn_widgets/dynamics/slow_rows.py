"""The rows of an orbit diagram whose exponents are too near zero for a transient to decide."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.cycle import Cycle
from plrnn_widgets.dynamics.orbit_rows import Rows, Run, without_repeats
from plrnn_widgets.dynamics.solving import polish_cycle
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.parallel import checkpoint, slices

_ZERO = 1e-3  # how far above zero the measured exponent of an orbit that is not chaotic can lie
_ROUNDING = 1e-9  # of a multiplier
_STEPS = 2048
_ENTRIES = 500_000  # of the orbits that are held at once
_LONGEST, _LONGEST_SMOOTH = 200, 16  # of the periods that are solved for


class SlowRows:
    """Replaces an orbit that neither repeats nor is chaotic by the cycle that it approaches.

    One that approaches none stays only if it comes back to where it was, as on
    an invariant circle or a very long cycle. Otherwise it is in a transient.
    """

    def __init__(self, model: Model, address: str, run: Run) -> None:
        self.model, self.address, self.run = model, address, run
        self.same = 0.1 * run.floor  # states this close cannot be told apart in the picture
        self.cycles: dict[int, list[Cycle]] = defaultdict(list)

    def resolved(self, rows: Rows) -> Rows:
        """`rows` without those that still grow or drift, and with the cycles that they lead to."""
        slow = (rows.periods == 0) & (rows.exponents < np.where(rows.growing, 0, _ZERO))
        kept, solved = ~rows.growing, {}
        for row, orbit in self._orbits(rows, slow, _STEPS):
            place = int(rows.places[row])
            if any(_gap(each, rows.states[row]) < self.same for each in self.cycles[place]):
                kept[row] = False  # that cycle has its row already
                continue
            if not np.abs(orbit).max() <= self.run.bound:
                kept[row] = False
                continue
            with np.errstate(all="ignore"):
                if cycle := self._cycle_near(place, orbit):
                    solved[id(cycle)] = place, cycle
                    kept[row] &= not self._nears(orbit, cycle)
                kept[row] = kept[row] and self._returns(place, orbit, rows.exponents[row])
        return Rows.joined(rows.where(kept), *(self._row(*each) for each in solved.values()))

    def without_repellers(self, rows: Rows) -> Rows:
        """A start that is carried onto a barely unstable cycle stays there, and looks settled."""
        suspect = (rows.periods > 0) & (rows.exponents > _ROUNDING)
        kept = ~suspect
        for row, orbit in self._orbits(rows, suspect, self.run.window):
            cycle = _through(self._form_at(rows.places[row]), orbit[: rows.periods[row]])
            kept[row] = cycle.spectral_radius < 1 + _ROUNDING or cycle.stable
        return rows.where(kept)

    def without_twins(self, rows: Rows) -> Rows:
        """At a bifurcation of a tanh network a cycle is a multiple root, and known less well."""
        if not self.cycles or not self.model.form.smooth:
            return rows
        neutral = (rows.periods > 0) & (np.abs(rows.exponents) < _ROUNDING)
        lenient = self.run._replace(floor=1.0)
        return Rows.joined(rows.where(~neutral), without_repeats(rows.where(neutral), lenient))

    def _form_at(self, place: int) -> Form:
        return self.model.form_with({self.address: self.run.values[place]})

    def _orbits(self, rows: Rows, mask: Any, steps: int) -> Iterator[tuple[int, Floats]]:
        """The chosen rows, each with its next states."""
        chosen = np.flatnonzero(mask)
        for block in slices(len(chosen), 4 + _ENTRIES // (steps * self.model.size)):
            group = chosen[block]
            orbits = self._onward(rows.places[group], rows.states[group], steps)
            for row, orbit in zip(group.tolist(), orbits, strict=True):
                checkpoint()
                yield row, np.asfortranarray(orbit)  # NumPy wants long runs

    def _onward(self, places: Any, states: Floats, steps: int) -> Floats:
        """Orbits of shape (rows, steps, units)."""
        values, everything = self.run.values[places], np.eye(self.model.size)
        return self.run.sweep.record(values, states.T.copy(), steps, everything).transpose(2, 0, 1)

    def _cycle_near(self, place: int, orbit: Floats) -> Cycle | None:
        """An attracting cycle, solved for from the orbit's closest return or from its centre."""
        known = self.cycles[place]
        if cycle := next((each for each in known if self._nears(orbit, each)), None):
            return cycle
        smooth = self.model.form.smooth
        longest = _LONGEST_SMOOTH if smooth else _LONGEST
        gaps = np.abs(orbit[-2 : -2 - longest : -1] - orbit[-1]).max(axis=1)
        circling = smooth and gaps.min() > 0.02 * gaps.max()
        guess = orbit.mean(axis=0)[None] if circling else orbit[-1 - gaps.argmin() :]
        if not (smooth or self._repeats_its_regions(place, orbit[-_STEPS // 2 :], len(guess))):
            return None
        form = self._form_at(place)
        if _through(form, guess).spectral_radius > 1 + (0.02 if form.smooth else _ROUNDING):
            return None  # cheaper than solving, and under ReLU the regions alone decide it
        cycle = polish_cycle(form, guess)
        if cycle is None:
            return None
        # At a bifurcation of a tanh network the cubic terms attract, as the orbit shows.
        if not (cycle.stable or (cycle.form.smooth and cycle.spectral_radius < 1 + _ROUNDING)):
            return None
        for each in known:
            if each.period == cycle.period and _gap(each, cycle.points[0]) < self.same:
                return each
        known.append(cycle)
        return cycle

    def _repeats_its_regions(self, place: int, orbit: Floats, period: int) -> bool:
        """Near a cycle they repeat long before the states do."""
        fixed_borders = self.run.sweep.kind == "planar"
        regions = (self.model.form if fixed_borders else self._form_at(place)).arguments(orbit) > 0
        return bool((regions[period:] == regions[:-period]).all())

    def _nears(self, orbit: Floats, cycle: Cycle) -> bool:
        """Whether the distance falls at half the rate that the multipliers predict, or faster."""
        point = cycle.points[np.abs(cycle.points - orbit[-1]).max(axis=1).argmin()]
        distances = np.linalg.norm(orbit[:: -cycle.period] - point, axis=1)
        late, early = np.array_split(distances, 2)
        fall = min(cycle.spectral_radius, 1) ** (len(late) / 2)
        return bool(late.max() < fall * early.max() + 1e-6 * self.run.floor)

    def _returns(self, place: int, orbit: Floats, exponent: float) -> bool:
        """Whether it passes its first state again: closely, unless it may be weakly chaotic."""
        first, extent = orbit[0], 0.0
        for _ in range(16 if self.run.sweep.cost < 20_000 else 2):
            checkpoint()
            gaps = np.linalg.norm(orbit - first, axis=1)
            extent = max(extent, gaps.max())
            if gaps[_STEPS // 2 :].min() < (0.25 if exponent > 0 else 0.01) * extent:
                return True
            orbit = self._onward([place], orbit[-1:], _STEPS)[0]
            if not np.abs(orbit).max() <= self.run.bound:
                break
        return False

    def _row(self, place: int, cycle: Cycle) -> Rows:
        seen, point = self.run.probes @ cycle.points.T, cycle.points[-1]
        with np.errstate(divide="ignore"):
            exponent = np.log(cycle.spectral_radius) / cycle.period
        ranges = np.append(seen.min(axis=1), seen.max(axis=1))
        fields = place, cycle.period, exponent, False, ranges, point, point, (0, 0)
        return Rows._make(np.array([field]) for field in fields)


def _through(form: Form, points: Floats) -> Cycle:
    """Points that nearly close, taken as a cycle."""
    return Cycle(points, form.slopes(form.arguments(points)), form)


def _gap(cycle: Cycle, state: Floats) -> float:
    return float(np.abs(cycle.points - state).max(axis=1).min())
