"""Stability regions as pixels and names."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.dynamics.regions import StabilityRegions
from plrnn_widgets.widgets.labels import Label, fits
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import CLEAR, GREY, LONG_PERIOD, PERIODS, faded

_STRIPES = 56
_COLOURS = [*PERIODS, LONG_PERIOD]
PALETTE = [CLEAR, *(faded(c, 0.55) for c in _COLOURS), *(faded(c, 0.9) for c in _COLOURS)]
OUTDATED_PALETTE = [CLEAR, *[faded(GREY, 0.25)] * 2 * len(_COLOURS)]


class RegionPicture(NamedTuple):
    regions: StabilityRegions
    codes: NDArray[np.uint8]
    labels: list[Label]
    view: tuple[Range, Range]

    @classmethod
    def of(cls, regions: StabilityRegions, view: tuple[Range, Range]) -> "RegionPicture":
        return cls(regions, _codes(regions), _name_labels(regions), view)


def _codes(regions: StabilityRegions) -> NDArray[np.uint8]:
    """Each pixel's place in the palette. Where n cycles are stable, they take turns in stripes."""
    count = regions.count
    codes, shared = np.zeros(count.shape, np.uint8), np.nonzero(count > 1)
    turn = (shared[0] + shared[1]) // max(1, round(len(count) / _STRIPES)) % count[shared]
    striped, previous = np.zeros(len(turn), np.uint8), np.zeros(len(turn), np.uint8)
    for period in regions.periods:
        own, code = regions.count_of(period), min(period, len(_COLOURS))
        codes[own > 0] = code
        own = own[shared]
        again = (turn > 0) | (previous == code)  # a second cycle of one colour is darker
        np.copyto(striped, code + len(_COLOURS) * again, "unsafe", (turn >= 0) & (turn < own))
        previous[own > 0], turn = code, turn - own
    codes[shared] = striped
    return codes


def _name_labels(regions: StabilityRegions) -> list[Label]:
    """Short names for the large regions, deep inside the part that each has to itself."""
    step, size = 1 + len(regions.x) // 96, np.array([len(regions.x), len(regions.y)])
    areas = [np.diff(runs).sum() / size.prod() for runs in regions.runs.values()]
    labels: list[Label] = []
    for index in np.argsort(areas)[::-1][:8].tolist():
        if areas[index] < 0.01 or len(name := regions.names[index]) > 8:
            continue
        core = regions.stable(name)[::step, ::step] & (regions.count[::step, ::step] == 1)
        depth = 0
        while (inner := _eroded(core)).any():
            core, depth = inner, depth + 1
        if depth * step > 0.02 * size[0]:
            deepest = np.argwhere(core)[core.sum() // 2, ::-1] + depth
            label = (deepest * step + 0.5) / size, name
            labels += [label] if fits(label, labels) else []
    return labels


def _eroded(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The inner cells that are set together with their four neighbours."""
    across = mask[1:-1, :-2] & mask[1:-1, 1:-1] & mask[1:-1, 2:]
    return across & mask[:-2, 1:-1] & mask[2:, 1:-1]
