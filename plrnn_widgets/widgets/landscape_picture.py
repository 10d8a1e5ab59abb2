"""The picture of a loss landscape: the stages in which it sharpens, its colours and curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.conditions import seconds_per_value
from plrnn_widgets.dynamics.curves import BifurcationCurves, edges_of
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.regions import stability_regions
from plrnn_widgets.models.base import Model
from plrnn_widgets.training.landscape import LossPlane
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import DIVERGED, GREY, faded

DECADES = 5
_BANDS = 20
_RAMP = np.array([[253, 231, 37], [53, 183, 121], [49, 104, 142], [68, 1, 84]])  # low to high

_FIRST_SECONDS = {2: 0.025, 1: 0.004}  # by the number of axes: a map, and each line of a section
_COARSEST = {2: 8, 1: 16}
_LAST_SECONDS = 4
_USUAL, _LEAST_USUAL = 256, 32
_GROWTH = 9  # of the pixels from one stage to the next
_SECONDS_PER_ROW, _FEWEST_ROWS, _MOST_OUTLINED = 0.05, 8, 80  # of the stability regions


def stages(plane: LossPlane, resolution: int | None, axes: int) -> Iterator[tuple[int, int | None]]:
    """The values along each axis, coarse to fine, and the steps of data, or None for all of them.

    If even the coarsest picture would keep the user waiting, it starts on the first steps alone.
    """
    per_pixel = plane.seconds_per_step * plane.steps
    full = resolution or int(
        np.clip((_LAST_SECONDS / per_pixel) ** (1 / axes), _LEAST_USUAL, _USUAL)
    )
    pixels, coarsest = _FIRST_SECONDS[axes] / per_pixel, min(_COARSEST[axes], full)
    if pixels < coarsest**axes:
        yield coarsest, max(1, int(plane.steps * pixels / coarsest**axes))
        pixels = max(coarsest**axes, _GROWTH * pixels)
    while (count := round(pixels ** (1 / axes))) < 0.75 * full:
        yield count, None
        pixels *= _GROWTH
    yield full, None


def stability_edges(model: Model, x: Any, y: Any, max_period: int) -> BifurcationCurves:
    """The edges of the largest regions, which a large network seeks on a coarser grid."""
    rows = _SECONDS_PER_ROW / seconds_per_value(Family.of(model, {}), 1)
    regions = stability_regions(model, x, y, max_period, int(np.clip(rows, _FEWEST_ROWS, _USUAL)))
    return edges_of(regions, (x[1:], y[1:]), most=_MOST_OUTLINED)


def preview_keys(steps: int | None) -> list[Key]:
    return [] if steps is None else [Key(f"preview: the data up to step {steps:,}", GREY, "…")]


def shaded(loss: Floats, typical: float) -> tuple[NDArray[np.int64], list[str], list[Key]]:
    """Each pixel's band, the bands' colours, and the legend."""
    low, high = np.log10(loss_range(loss, typical, DECADES))
    logs = np.log10(np.clip(loss, 10**low, 10**high))
    bands = np.minimum((logs - low) / (high - low) * _BANDS, _BANDS - 1).astype(int)
    bands[~(loss < 1e6 * max(typical, 10**low))] = _BANDS
    texts = [f"{10**power:g}" for power in np.arange(low, high + 0.5)]
    texts[0], texts[-1] = f"loss ≤ {texts[0]}", f"≥ {texts[-1]}"
    explodes = faded(DIVERGED, 0.35)
    keys = list(map(Key, texts, _shades(len(texts))))
    keys += [Key("explodes", explodes)] * bool((bands == _BANDS).any())
    return bands, [*_shades(_BANDS), explodes], keys


def loss_range(loss: Floats, typical: float, decades: int) -> Range:
    """Whole powers of ten, from the lowest loss to a few times `typical`: the rest is cliff."""
    finite = loss[(loss > 0) & (loss < 1e200)]
    least, most = np.log10([finite.min(), finite.max()] if finite.size else [typical] * 2)
    high = min(np.ceil(most), max(np.ceil(np.log10(typical) + 0.5), np.ceil(least) + 2))
    return 10 ** np.clip(np.floor(least), high - decades, high - 1), 10**high


def _shades(count: int) -> list[str]:
    places, stops = np.linspace(0, 1, count), np.linspace(0, 1, len(_RAMP))
    colours = np.column_stack([np.interp(places, stops, channel) for channel in _RAMP.T])
    return [faded("#" + bytes(colour).hex(), 0.55) for colour in colours.round().astype(np.uint8)]
