"""What the echo panel draws: an input's result, with the orbits seen in two coordinates."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Self

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.dynamics.sampling import thinned
from plrnn_widgets.echo import EchoIndex, SwitchedSystem, echo_index
from plrnn_widgets.echo.drive import step_cost
from plrnn_widgets.echo.words import Symbols
from plrnn_widgets.widgets.canvas import Key, padded_range
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import DIVERGED, category_colour

MOST_KEYS = 6
_FIRST_SECONDS = 0.015
_KEEPING_SECONDS = 3e-8  # for each state
_OTHER_ORBITS = 40  # pilots, shadows and the probes of the scale
_PILOTS, _PILOT_STEPS = 6, 200
_FAR = 1e6  # if all diverge, even the starts can lie beyond this, and then set no range
_MOST_STATES = 100  # for the principal components of a larger network


@dataclasses.dataclass(frozen=True)
class Run:
    """An input and its result, with the orbits in the two coordinates on show.

    Until the run is `complete`, the result and the orbits cover only the beginning of the input.
    """

    symbols: Symbols
    n_symbols: int
    result: EchoIndex
    labels: tuple[str, str]
    paths: Floats  # (steps + 1, starts, 2)
    limits: tuple[Range, Range]

    @classmethod
    def of(
        cls, system: SwitchedSystem, symbols: Symbols, steps: int, starts: int, seed: int
    ) -> Self:
        plane = _plane(system, symbols[: min(steps, _PILOT_STEPS)], seed)
        result = echo_index(system, symbols[:steps], starts, seed=seed, orbits=plane.directions)
        assert result.orbits is not None
        paths = result.orbits - plane.directions @ plane.origin
        labels = plane.labels if system.size > 1 else ("start", "z")
        if system.size == 1:
            paths[..., 1], paths[..., 0] = paths[..., 0], paths[0, :, 0].copy()
        limits = _limits(paths[..., 0], result), _limits(paths[..., 1], result)
        return cls(symbols, system.n_symbols, result, labels, paths, limits)

    @property
    def complete(self) -> bool:
        return self.result.steps == len(self.symbols)

    @functools.cached_property
    def colours(self) -> list[str]:
        """The colour of each start: that of the response or cluster in which it ends."""
        return [DIVERGED if k < 0 else _colour(k) for k in self.result.labels]

    def keys(self) -> list[Key]:
        result = self.result
        noun = "response" if result.settled else "cluster"
        keys = [
            Key(f"{noun} {k + 1}: {response.share:.0%}", _colour(k), "●")
            for k, response in enumerate(result.responses)
        ]
        if len(keys) > MOST_KEYS:
            keys = [Key(f"colours: {len(keys)} {noun}s", symbol="●")]
        return keys + [Key(f"diverged: {result.diverged:.0%}", DIVERGED, "●")] * (
            result.diverged > 0
        )


def lengthening_runs(
    system: SwitchedSystem, symbols: Symbols, starts: int, seed: int
) -> Iterator[Run]:
    """The run of the whole input. If that takes long, ever longer beginnings of it come first."""
    seconds_a_step = (starts + _OTHER_ORBITS) * (seconds_per_step(system) + _KEEPING_SECONDS)
    steps = max(4, int(_FIRST_SECONDS / seconds_a_step))
    while steps < len(symbols) / 1.5:
        yield Run.of(system, symbols, steps, starts, seed)
        steps *= 10
    yield Run.of(system, symbols, len(symbols), starts, seed)


def seconds_per_step(system: SwitchedSystem) -> float:
    """What one step of one orbit nominally takes. It is counted, so that pictures do not vary."""
    return 8e-11 * (step_cost(system.model) + 10 * system.size)


def _limits(values: Floats, result: EchoIndex) -> Range:
    """A range for the starts and the orbits, but not for a flight to infinity."""
    if result.diverged:
        values = np.append(values[:3], values[:, result.labels >= 0])
    return padded_range(values[np.abs(values) < _FAR] if result.diverged == 1 else values, 0.05)


def _colour(label: int) -> str:
    """Blue first and then pink, like two coexisting fixed points in a phase portrait."""
    return category_colour(1 - label if label < 2 else label)


def _plane(system: SwitchedSystem, symbols: Symbols, seed: int) -> Plane:
    """The units themselves, or the principal components of a few orbits once they are under way."""
    if system.size <= 2:
        return Plane.of_units(system.size)
    pilot = echo_index(system, symbols, _PILOTS, seed=seed, orbits=True)
    assert pilot.orbits is not None
    if pilot.diverged == 1:
        return Plane.of_units(system.size)
    cloud = pilot.orbits[len(pilot.orbits) // 10 :, pilot.labels >= 0].reshape(-1, system.size)
    large = system.size > _MOST_STATES
    return Plane.of_principal_components(thinned(cloud, _MOST_STATES) if large else cloud)
