"""Everything that a phase portrait shows of one model, computed from coarse to fine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plrnn_widgets.dynamics.attractors import find_attractors
from plrnn_widgets.dynamics.basins import Basins, find_basins
from plrnn_widgets.dynamics.cycles import Cycles, find_cycles
from plrnn_widgets.dynamics.fixed_points import slow_points
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.portrait_geometry import first_view, landmarks, principal_plane
from plrnn_widgets.widgets.runner import Ladder, rest

_FIRST_BUDGET = 0.003  # nominal seconds of cycle search before the first picture
_FULL_BUDGET = 0.25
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

    def for_model(self, model: Model) -> "Scene":
        """The same view of another model."""
        return Scene(model, self.units, self.plane, self.xlim, self.ylim)


def default_resolution(model: Model) -> int:
    """512 in the plane. A larger network gets as many starts as its weights allow."""
    if model.size <= 2:
        return 512
    return int(np.clip(2000 / max(1, len(model.wiring.weights)) ** 0.5, 8, 384))


def develop(scene: Scene, max_period: int, ladder: Ladder, known: Any) -> Iterator[Scene]:
    """Fill in what the scene lacks, yielding each state that is worth drawing.

    `known` holds the cycles of a similar model, from which the search starts.
    """
    model = scene.model
    if scene.cycles is None:
        scene = replace(scene, cycles=_cycles(model, max_period, _FIRST_BUDGET, known))
    unframed = None in (scene.plane, scene.xlim, scene.ylim)
    if scene.attractors is None and (unframed or model.size > 2):
        scene = replace(scene, attractors=find_attractors(model, 64).attractors)
    if unframed:
        scene = _framed(scene)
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
    return find_cycles(model, max_period, budget=budget, known=known or ())


def _deepened(scene: Scene, max_period: int) -> Scene:
    model = scene.model
    lingers = not model.piecewise_linear and model.size <= _LARGEST_WITH_SLOW_POINTS
    cycles = _cycles(model, max_period, _FULL_BUDGET, scene.cycles)
    return replace(
        scene, cycles=cycles, slow=slow_points(model) if lingers else None, deepened=True
    )


def _framed(scene: Scene) -> Scene:
    model, plane = scene.model, scene.plane
    states = landmarks(model, scene.attractors or (), scene.cycles or ())
    if plane is None and scene.units is None:
        plane = principal_plane(model, states)
    elif plane is None and scene.units is not None:
        plane = Plane.of_units(model.size, *scene.units, through=states.mean(axis=0))
    assert plane is not None
    xlim, ylim = first_view(model, plane, states)
    ylim = scene.ylim or (scene.xlim if model.size == 1 else None) or ylim
    return replace(scene, plane=plane, xlim=scene.xlim or xlim, ylim=ylim)
