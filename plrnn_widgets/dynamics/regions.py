"""Which cycles are stable where, in the plane of two parameters."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import (
    MAX_RESOLUTION,
    Floats,
    Integers,
    frozen,
    raster_size,
    real_number,
    whole_number,
)
from plrnn_widgets.dynamics.cycle import name_of
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.frontier import Seeds
from plrnn_widgets.dynamics.normal_form import TILE
from plrnn_widgets.dynamics.one_border import EVERY_WORD_UP_TO, scan_words
from plrnn_widgets.dynamics.tracing import Tracer
from plrnn_widgets.dynamics.words import Key, every_word, in_order, key_of, patterns_of, read_word
from plrnn_widgets.models.addresses import Axis, read_plane
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import slices, spread
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

Runs = Integers  # rows (start, stop) of flat pixel indices, each within one raster row

MAX_PERIOD = 256
_WORD_TESTS_PER_BLOCK = 2_400_000


@dataclass(frozen=True, eq=False, repr=False)
class StabilityRegions(Result):
    """Where each cycle is stable. Rasters are indexed [y, x].

    Up to the period `complete_up_to` every word was tested at every pixel. Beyond it the cycles
    come from a search at sample pixels, so a region that touches no other may be missing.
    """

    model: Model
    axes: tuple[Axis, Axis]
    runs: Mapping[Key, Runs]
    max_period: int
    complete_up_to: int

    @property
    def x(self) -> Floats:
        return self.axes[0].values

    @property
    def y(self) -> Floats:
        return self.axes[1].values

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The cycles that are stable somewhere, by period."""
        return tuple(name_of(patterns_of(key)) for key in self.runs)

    @property
    def periods(self) -> tuple[int, ...]:
        """The periods that occur."""
        return tuple(sorted({period for period, _ in self.runs}))

    @cached_property
    def count(self) -> NDArray[np.int64]:
        """How many cycles are stable at each pixel."""
        return frozen(self.count_of(None))

    def stable(self, which: Any = None) -> NDArray[np.bool_]:
        """Where a cycle is stable: one of this period, the one with this word or name, or any."""
        return self.count_of(which) > 0

    def count_of(self, which: Any) -> NDArray[np.int64]:
        """How many of those cycles are stable at each pixel."""
        rows, columns = len(self.y), len(self.x)
        runs = [np.array([[0, rows * columns]]), *(self.runs[key] for key in self._keys(which))]
        ends = np.concatenate(runs).ravel()  # starts at even places. The first run does not count.
        order = ends.argsort()
        counts, ends = (1 - 2 * (order & 1)).cumsum() - 1, ends[order]
        return counts[:-1].repeat(ends[1:] - ends[:-1]).reshape(rows, columns)

    def _keys(self, which: Any) -> list[Any]:
        if which is None:
            return list(self.runs)
        if np.ndim(which) == 0 and not isinstance(which, str):
            period = whole_number("the period", which, 1, self.max_period)
            return [key for key in self.runs if key[0] == period]
        if isinstance(which, str) and which in self.names:
            return [list(self.runs)[self.names.index(which)]]
        key = key_of(read_word(self.model.form, which))
        whole_number(f"the period of {which!r}", key[0], 1, self.max_period)
        return [key] if key in self.runs else []

    @cached_property
    def _table(self) -> tuple[Runs, Runs]:
        """All runs, and the index of each one's cycle."""
        runs = np.concatenate([np.empty((0, 2), np.int64), *self.runs.values()])
        return runs, np.repeat(np.arange(len(self.runs)), [len(r) for r in self.runs.values()])

    def indices_at(self, x: float, y: float) -> list[int]:
        """The positions in `names` of the cycles that are stable at the nearest pixel."""
        column = np.abs(self.x - real_number("x", x)).argmin()
        pixel = np.abs(self.y - real_number("y", y)).argmin() * len(self.x) + column
        runs, owners = self._table
        return list(owners[(runs[:, 0] <= pixel) & (pixel < runs[:, 1])].tolist())

    def at(self, x: float, y: float) -> tuple[str, ...]:
        """The names of the cycles that are stable at the nearest pixel."""
        return tuple(self.names[index] for index in self.indices_at(x, y))

    def __repr__(self) -> str:
        plane = " × ".join(f"{len(values)} {address}" for address, values in self.axes)
        found = f"{counted(len(self.runs), 'cycle')} up to period {self.max_period}"
        return f"StabilityRegions({plane}, {found}, {'complete' if self.complete else 'searched'})"

    @property
    def complete(self) -> bool:
        return self.complete_up_to == self.max_period

    def to_frame(self) -> "pd.DataFrame":
        """Each cycle with the share of the plane in which it is stable."""
        import pandas as pd

        shares = [np.diff(runs).sum() / (len(self.x) * len(self.y)) for runs in self.runs.values()]
        periods = [period for period, _ in self.runs]
        return pd.DataFrame({"name": self.names, "period": periods, "share": shares})


def stability_regions(
    model: Model,
    x: Any,
    y: Any,
    max_period: int = 8,
    resolution: int | tuple[int, int] = 512,
    *,
    budget: float = 1.0,
    seed: int = 0,
    known: StabilityRegions | None = None,
    executor: Executor | None = None,
) -> StabilityRegions:
    """Where cycles up to `max_period` exist and are stable, as two parameters vary.

    `x` and `y` are `(address, low, high)` or `(address, values)`. Nothing is simulated: at each
    pixel an itinerary's cycle is solved for, and tested against its regions and the unit circle.
    With one border, in one or two dimensions, every word up to period 14 is tested. Otherwise a
    cycle search at sample pixels, of `budget` nominal seconds, proposes the itineraries, as does
    an earlier result that is `known`; each is then followed to the edge of its region.

    >>> model = pw.examples.overlapping_cycles()
    >>> regions = pw.stability_regions(model, x=("a_l", -1, 1), y=("a_r", -4, 1))
    >>> regions.at(0.22, -2.9), int(regions.count.max())
    (('RL', 'RLL'), 2)
    >>> regions.stable("RLL").shape
    (512, 512)
    """
    model = require_model(model, piecewise_linear=True)
    axes = read_plane(x, y, model, raster_size(resolution))
    for axis in axes:
        whole_number("resolution", len(axis.values), 1, MAX_RESOLUTION)
    max_period = whole_number("max_period", max_period, 1, MAX_PERIOD)
    seed, budget = whole_number("seed", seed, 0), read_budget(budget)
    return regions_on(model, axes, max_period, budget, seed, known, executor)


def regions_on(
    model: Model, axes: tuple[Axis, Axis], max_period: int, budget: float, seed: int = 0,
    known: StabilityRegions | None = None, executor: Executor | None = None, search: bool = True,
) -> StabilityRegions:  # fmt: skip
    """`stability_regions` for checked arguments. Without a `search`, orbits propose the cycles."""
    family, (xs, ys) = Family.of(model, dict(axes)), (frozen(axis.values) for axis in axes)
    complete_up_to = min(max_period, EVERY_WORD_UP_TO) if family.one_border else 0
    runs: dict[Key, Runs] = {}
    if complete_up_to:
        runs = _scan_every_word(family, xs, ys, complete_up_to, executor)
    if complete_up_to < max_period:
        seeds = (s for s in _seeds(known, model, axes) if s[0][0] <= max_period)
        tracer = Tracer(family, xs, ys, max_period, True, budget, seed)
        traced = tracer.regions(seeds, executor, search)
        runs |= {key: traced[key] for key in traced if key[0] > complete_up_to}
    ordered = {key: frozen(runs[key]) for key in in_order(runs)}
    return StabilityRegions(model, axes, ordered, max_period, complete_up_to)


def read_budget(budget: Any) -> float:
    if not (seconds := real_number("budget", budget)) > 0:
        raise ValueError(f"budget must be a positive number of seconds, got {seconds:g}")
    return seconds


def _scan_every_word(
    family: Family, x: Floats, y: Floats, max_period: int, executor: Executor | None
) -> dict[Key, Runs]:
    words = every_word(max_period)
    rows = TILE * max(1, _WORD_TESTS_PER_BLOCK // (TILE * max(len(x), 64) * (len(words) + 10)))
    scan = partial(scan_words, family, x, y, max_period)
    table = np.concatenate(spread(scan, slices(len(y), rows), "stability regions", executor))
    owners, runs = table[:, 0], table[:, 1:]
    return {words[w]: runs.compress(owners == w, axis=0) for w in set(owners.tolist())}


def _seeds(
    known: StabilityRegions | None, model: Model, axes: tuple[Axis, Axis]
) -> Iterable[Seeds]:
    """The middle of each run of an earlier result, moved to the nearest new pixel."""
    if known is None:
        return
    same_axes = isinstance(known, StabilityRegions) and dict(known.axes).keys() == dict(axes).keys()
    if not same_axes or known.model.form.W1.shape != model.form.W1.shape:
        raise ValueError(f"known must be regions of such a model over the same axes, got {known!r}")
    columns, rows = (
        np.abs(old.values[:, None] - new.values).argmin(axis=1)
        for old, new in zip(known.axes, axes, strict=True)
    )
    for key, runs in known.runs.items():
        row, column = np.divmod((runs.sum(axis=1) - 1) // 2, len(known.x))
        yield key, rows[row] * len(axes[0].values) + columns[column]
