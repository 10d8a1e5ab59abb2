"""Images of the whole state space: pullback images, and how long a run must be to reset it."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers, frozen, real_array, whole_number, within_memory
from plrnn_widgets.echo.attractors import STARTS, FixedPointBasins
from plrnn_widgets.echo.drive import Drive
from plrnn_widgets.echo.ensemble import OVERFLOWING, Ensemble, follow, looks
from plrnn_widgets.echo.index import read_drive
from plrnn_widgets.echo.period_map import UNEXPLAINED
from plrnn_widgets.echo.starts import in_box, place_starts
from plrnn_widgets.echo.systems import SwitchedSystem, require_system
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import progress, slices
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 500  # states whose basins are found together
_ARRIVED = 1e-4  # this close to where it ends, in units of the scale, an orbit is not followed
_SEARCH_WORK = 10_000_000  # states × multiplications a step, in a search for a second attractor


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PullbackImages(Result):
    """`points[d]` is where the state space lies now if it was whole `depths[d]` steps ago."""

    depths: Integers
    points: Floats

    @property
    def diameters(self) -> Floats:
        """The largest distance between two points of each image."""
        from scipy.spatial.distance import pdist

        return np.array([pdist(image).max(initial=0) for image in self.points])

    def __repr__(self) -> str:
        points = counted(self.points.shape[1], "point")
        return f"PullbackImages({points} from up to {self.depths.max():,} steps back)"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"depth": self.depths, "diameter": self.diameters})


def pullback_images(
    system: SwitchedSystem | Model,
    past: Any,
    depths: Any = None,
    starts: Any = STARTS,
    box: Any = None,
    *,
    seed: int = 0,
) -> PullbackImages:
    """X_{−n,0}, the image of the box under the last n inputs of `past`, for each n in `depths`.

    If the maps keep the box inside itself these sets are nested, and they shrink to one point
    exactly when the input has the echo state property. The box is represented by its corners and
    `starts` more points. By default the depths double, up to the whole past.

    >>> images = pw.echo.pullback_images(pw.examples.echo_system(), "1^100", [0, 20, 100])
    >>> images.diameters.round(2)
    array([2.83, 1.49, 0.  ])
    """
    drive, box = read_drive(system, past, box)
    if depths is None:
        depths = sorted({0, drive.steps, *2 ** np.arange(drive.steps.bit_length())})
    depths = real_array("depths", depths, ("count",))
    depths = np.array([whole_number("a depth", depth, 0, drive.steps) for depth in depths])
    states = _state_space(drive, starts, box, seed)
    within_memory("the images", len(depths) * states.size)
    images = [drive.image(states, since=drive.steps - depth) for depth in depths]
    return PullbackImages(frozen(depths), frozen(np.array(images)))


def steps_to_one_basin(
    system: SwitchedSystem,
    symbol: int,
    into: int,
    starts: Any = STARTS,
    box: Any = None,
    *,
    max_steps: int = 10_000,
    seed: int = 0,
) -> int | None:
    """The least m for which m or more steps of f_symbol put the box in one basin of f_into.

    This is m_min of section 3.2 of the echo paper: a run that long makes the system forget which
    basin it was in. The box is represented by its corners and `starts` more points; given states
    replace it. None means that no run of up to `max_steps` does it.

    Every depth is tested, unless all the states so far have reached the only attractor of f_into
    that has turned up. Then, after up to 20,000 states, the tests go on at doubling depths.

    >>> system = pw.examples.echo_system()
    >>> pw.echo.steps_to_one_basin(system, 1, into=0)
    29
    >>> pw.echo.steps_to_one_basin(system, 1, into=0, starts=[0.437, 0.933])
    27
    """
    system = require_system(system, box)
    last = system.n_symbols - 1
    symbol, into = whole_number("symbol", symbol, 0, last), whole_number("into", into, 0, last)
    max_steps = whole_number("max_steps", max_steps, 1, 1_000_000)
    step = Drive.of_system(system, np.array([symbol], np.int32))
    run = step.repeated(max_steps)
    states = _state_space(run, starts, system.box, seed)
    basins = FixedPointBasins(system, into, STARTS, seed)
    scale = basins.map.scale[None]
    ends = follow(run, Ensemble.of(states[None], scale), looks(max_steps))
    if (ends.leaders < 0).any() or (target := basins.of(ends.states[:1])[0]) == UNEXPLAINED:
        return None
    if any(_strays(basins, target, images).any() for images in _afterwards(step, ends.states)):
        return None
    needed, due, allowance = 0, 0, _SEARCH_WORK // max(step.cost, _BATCH)
    for first, images in _approach(step, Ensemble.of(states[None], scale), ends, max_steps):
        depths = first + np.arange(len(images))
        if allowance < 0 and not needed and len(basins.map.orbits) == 1:
            if depths[-1] < due:
                continue
            if not _strays(basins, target, images[-1:])[0]:
                due = 2 * depths[-1]
                continue
        allowance -= images.size // step.size
        needed = int(depths[_strays(basins, target, images)].max(initial=needed - 1)) + 1
    return needed


def _strays(basins: FixedPointBasins, target: int, images: Floats) -> NDArray[np.bool_]:
    """Which of the images (count, states, size) have a state outside the target's basin."""
    labels = basins.of(images.reshape(-1, images.shape[2]))
    return np.asarray((labels != target).reshape(len(images), -1).any(axis=1))


def _afterwards(step: Drive, states: Floats) -> list[Floats]:
    """The states and their next 32 images, in batches."""
    images = step.repeated(32).orbits(states)
    return [images[part] for part in slices(len(images), 1 + _BATCH // len(states))]


def _approach(
    step: Drive, ensemble: Ensemble, ends: Ensemble, max_steps: int
) -> Iterator[tuple[int, Floats]]:
    """Batches of successive images, each with its first depth, until they are at the ends."""
    from scipy.spatial.distance import cdist

    depth, goals = 0, ends.states / ends.scale
    with progress("Following the box", max_steps) as advance:
        while depth < max_steps:
            count = min(1 + _BATCH // len(ensemble.ids), 64, max_steps - depth)
            images = step.repeated(count).orbits(ensemble.states)
            yield depth, images[:-1]
            if cdist(images[-2] / ends.scale, goals, "chebyshev").min(axis=1).max() < _ARRIVED:
                return
            depth, ensemble.states = depth + count, images[-1].copy()
            ensemble.merge(depth, OVERFLOWING)
            advance(count)


def _state_space(drive: Drive, starts: Any, box: Floats | None, seed: int) -> Floats:
    """The starts, and unless they were given, the box's corners (two of them, past 8 units)."""
    ensemble = place_starts(drive, starts, box, seed)
    if np.ndim(starts):
        return ensemble.states
    corners = np.outer([0, 1], np.ones(drive.size))
    if drive.size <= 8:
        corners = np.array(list(itertools.product([0, 1], repeat=drive.size)))
    return np.vstack([in_box(corners, box, ensemble.scale)[0], ensemble.states])
