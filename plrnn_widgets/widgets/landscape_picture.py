"""The picture of a loss landscape: the stages in which it sharpens, and its colours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.training.landscape import Landscape, LossPlane
from plrnn_widgets.widgets.canvas import Key, padded_range
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import DIVERGED, GREY, faded

DECADES = 5
_BANDS = 20
_EXPLOSION = 1e20  # times the data's mean square: a loss beyond this gets no colour
_RAMP = np.array([[253, 231, 37], [53, 183, 121], [49, 104, 142], [68, 1, 84]])  # low to high
_GREYS = [faded(GREY, opacity) for opacity in np.linspace(0.02, 0.3, _BANDS)]
_EXPLODES = Key("explodes", faded(DIVERGED, 0.35))

_FIRST_SECONDS = {2: 0.025, 1: 0.004}  # by the number of axes: a map, and each line of a section
_COARSEST = {2: 8, 1: 16}
_LAST_SECONDS = 4
_USUAL, _LEAST_USUAL = 256, 32
_GROWTH = 9  # of the pixels from one stage to the next


class LossPicture(NamedTuple):
    landscape: Landscape
    bands: NDArray[np.int64]  # each pixel's place among the colours
    colours: list[str]
    keys: list[Key]
    view: tuple[Range, Range]

    @property
    def explodes(self) -> bool:
        """Whether the loss does so everywhere."""
        return bool((self.bands == _BANDS).all())


def pictures(
    plane: LossPlane,
    view: tuple[Range, Range],
    alpha: float,
    resolution: int | None,
    typical: float,
) -> Iterator[LossPicture]:
    """Coarse to fine, all in the colour scale of the first that uses all the data.

    A preview on a part of the data has other losses, so it is grey.
    """
    levels = None
    for count, steps in stages(plane, resolution, axes=2):
        x, y = (cell_centres(*limits, count) for limits in view)
        landscape = plane.landscape(x, y, alpha, steps)
        if steps is not None:
            bands = _bands(landscape.loss, _levels(landscape.loss, typical), typical)
            colours, keys = _GREYS, preview_keys(steps)
        else:
            levels = _levels(landscape.loss, typical) if levels is None else levels
            bands, colours, keys = (
                _bands(landscape.loss, levels, typical),
                _shades(_BANDS),
                _keys(levels),
            )
            keys *= bool((bands < _BANDS).any())
        keys += [_EXPLODES] * bool((bands == _BANDS).any())
        yield LossPicture(landscape, bands, [*colours, _EXPLODES.colour], keys, view)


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


def preview_keys(steps: int | None) -> list[Key]:
    return [] if steps is None else [Key(f"preview: the data up to step {steps:,}", GREY, "…")]


def _levels(loss: Floats, typical: float) -> Floats:
    """The losses in the legend: each power of ten, or four in a narrower range."""
    low, high = np.log10(loss_range(loss, typical, DECADES))
    return np.logspace(low, high, round(high - low) + 1 if high - low > 0.9 else 4)


def _bands(loss: Floats, levels: Floats, typical: float) -> NDArray[np.int64]:
    """Each pixel's band, or one more than the last where the loss explodes."""
    low, high = levels[[0, -1]]
    places = np.log(loss.clip(low, high) / low) / np.log(high / low)
    bands = np.minimum(places * _BANDS, _BANDS - 1).astype(int)
    bands[~(loss < 1e6 * max(typical, low))] = _BANDS
    return bands


def _keys(levels: Floats) -> list[Key]:
    digits = 2 + max(0, int(-np.log10(levels[1] / levels[0] - 1)) + 1)
    texts = [f"{float(f'{level:.{digits}g}'):.{max(digits, 6)}g}" for level in levels]
    texts[0], texts[-1] = f"loss ≤ {texts[0]}", f"≥ {texts[-1]}"
    return list(map(Key, texts, _shades(len(texts))))


def loss_range(loss: Floats, typical: float, decades: int) -> Range:
    """Whole powers of ten, from the lowest loss to a few times `typical`: the rest is cliff.

    Nearly equal losses get a range of their own width, or they would all look the same.
    """
    finite = loss[(loss > 0) & (loss < _EXPLOSION * typical)]
    least, most = np.log10([finite.min(), finite.max()] if finite.size else [typical] * 2)
    if 1e-9 < most - least < 0.5:
        low, high = padded_range([least, most])
        return 10**low, 10**high
    high = min(np.ceil(most), max(np.ceil(np.log10(typical) + 0.5), np.ceil(least) + 2))
    return 10 ** np.clip(np.floor(least), high - decades, high - 1), 10**high


def _shades(count: int) -> list[str]:
    places, stops = np.linspace(0, 1, count), np.linspace(0, 1, len(_RAMP))
    colours = np.column_stack([np.interp(places, stops, channel) for channel in _RAMP.T])
    return [faded("#" + bytes(colour).hex(), 0.55) for colour in colours.round().astype(np.uint8)]
