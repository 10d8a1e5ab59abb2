"""Everything that a phase portrait shows of one model, computed from coarse to fine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.attractors import find_attractors, sample_starts
from plrnn_widgets.dynamics.basins import Basins, find_basins
from plrnn_widgets.dynamics.cycle import with_multipliers
from plrnn_widgets.dynamics.cycles import Cycles, find_cycles
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.dynamics.slow_points import slow_points
from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.pace import PROMPT
from plrnn_widgets.widgets.portrait_geometry import first_view, landmarks, principal_plane
from plrnn_widgets.widgets.runner import Ladder, rest

_FIRST_BUDGET = 0.003  # nominal seconds of cycle search before the first picture
_FULL_BUDGET = 0.25
_QUICK_WORK = 1e8  # weights × states × steps that take a few milliseconds
_TRAILS = 8
_LARGE = 50  # units, from which a glimpse always comes first
_LARGEST_WITH_SLOW_POINTS = 12


@dataclass(frozen=True)
class Scene:
    """What is known so far. `units` are those on the axes, or None for principal components."""

    model: Model
    units: tuple[int, int] | None
    plane: Plane | None = None
    xlim: Range | None = None
    ylim: Range | None = None
    attractors: tuple[Any, ...] | None = None
    cycles: Cycles | None = None
    basins: Basins | None = None
    slow: Any = None
    deepened: bool = False
    trails: Floats | None = None  # (steps, starts, M): in a glimpse, all that is known

    @property
    def framed(self) -> bool:
        return None not in (self.plane, self.xlim, self.ylim)

    def for_model(self, model: Model) -> "Scene":
        """The same view of another model."""
        return Scene(model, self.units, self.plane, self.xlim, self.ylim)


def basin_ladder(model: Model, resolution: int | None) -> Ladder:
    """By default up to 512 in the plane, and as many starts as the weights allow elsewhere."""
    side = model.stepper.cost**-0.5
    if model.size <= 2:
        full, coarsest = np.clip([20_000 * side, 600 * side], [64, 12], [512, 64])
        return Ladder(resolution or int(full), int(coarsest))
    return Ladder(resolution or int(np.clip(2000 * side, 8, 384)), 12)


def glimpse(scene: Scene, prompt: bool) -> Iterator[Scene | None]:
    """A stand-in for when `develop` is slow to start: the first steps of a few orbits.

    It holds back for as long as a model of this size usually takes, so as not to flicker. If
    `develop` is expected to be `prompt`, None comes first: the old picture is only to be dimmed.
    """
    model = scene.model
    rest(0.07 if model.size <= 2 else 0.035 if model.size < _LARGE else 0)
    if scene.framed and scene.attractors is not None:
        yield replace(scene, basins=None)
        return
    if scene.framed and prompt:
        yield None
        rest(PROMPT)
    if scene.framed:
        assert scene.plane is not None
        angles = 2 * np.pi * (np.arange(_TRAILS) + 0.5) / _TRAILS
        limits = np.array([scene.xlim, scene.ylim])
        ring = 0.4 * np.diff(limits) * [np.cos(angles), np.sin(angles)]
        starts = scene.plane.embed(*(limits.mean(axis=1, keepdims=True) + ring))
    else:
        starts = sample_starts(model, _TRAILS)
    steps = int(np.clip(_QUICK_WORK / (_TRAILS * model.stepper.cost), 4, 60))
    trails = model.orbit(starts, steps)
    if not scene.framed:
        states = trails[::4].reshape(-1, model.size)
        scene = _framed(scene, states[np.abs(states).max(axis=1) <= 10 * np.abs(starts).max()])
    yield Scene(model, scene.units, scene.plane, scene.xlim, scene.ylim, trails=trails)


def growing_orbit(model: Model, start: Floats, steps: int) -> Iterator[Floats]:
    """The orbit of `start`, after its beginning alone if the whole takes a while."""
    quick = 1 + int(_QUICK_WORK / (4 * model.stepper.cost))
    if steps > 3 * quick:
        yield model.orbit(start, quick)
    yield model.orbit(start, steps)


def develop(scene: Scene, max_period: int, ladder: Ladder, known: Any) -> Iterator[Scene]:
    """Fill in what the scene lacks, yielding each state that is worth drawing.

    `known` holds the cycles of a similar model, from which the search starts.
    """
    model = scene.model
    if model.size >= _LARGE:
        rest(0.06)
    if scene.cycles is None:
        scene = replace(scene, cycles=_cycles(model, max_period, _FIRST_BUDGET, known))
    unframed = not scene.framed
    if scene.attractors is None and (unframed or model.size > 2):
        scene = replace(scene, attractors=find_attractors(model, 64).attractors)
    if unframed:
        scene = _framed(scene, landmarks(model, scene.attractors or (), scene.cycles or ()))
    if model.size > 2:  # its basins take a while
        yield replace(scene, basins=None)
        if unframed:
            scene = _deepened(scene, max_period)
            yield replace(scene, basins=None)
    assert scene.xlim is not None
    for resolution in [2 * ladder.full] if model.size == 1 else ladder:
        ylim = None if model.size == 1 else scene.ylim
        found = scene.attractors or ()
        basins = find_basins(model, scene.xlim, ylim, resolution, scene.plane, found)
        scene = replace(scene, basins=basins, attractors=basins.attractors)
        yield scene
    if not scene.deepened and not (
        model.piecewise_linear and scene.cycles and scene.cycles.finished
    ):
        rest()
        yield _deepened(scene, max_period)


def _cycles(model: Model, max_period: int, budget: float, known: Any) -> Cycles:
    """With their multipliers, which would hold up every widget if drawing had to find them."""
    cycles = find_cycles(model, max_period, budget=budget, known=known or ())
    return replace(cycles, cycles=tuple(with_multipliers(cycles)))


def _deepened(scene: Scene, max_period: int) -> Scene:
    model = scene.model
    lingers = not model.piecewise_linear and model.size <= _LARGEST_WITH_SLOW_POINTS
    cycles = _cycles(model, max_period, _FULL_BUDGET, scene.cycles)
    return replace(
        scene, cycles=cycles, slow=slow_points(model) if lingers else None, deepened=True
    )


def _framed(scene: Scene, states: Floats) -> Scene:
    """The scene with whatever it lacks of a view that holds these states."""
    model, plane = scene.model, scene.plane
    if plane is None and scene.units is None:
        plane = principal_plane(model, states)
    elif plane is None and scene.units is not None:
        plane = Plane.of_units(model.size, *scene.units, through=states.mean(axis=0))
    assert plane is not None
    xlim, ylim = first_view(model, plane, states)
    ylim = scene.ylim or (scene.xlim if model.size == 1 else None) or ylim
    return replace(scene, plane=plane, xlim=scene.xlim or xlim, ylim=ylim)
