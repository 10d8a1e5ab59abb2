"""Line segments in the plane: measuring, clipping, joining and mapping them."""

from functools import reduce

import numpy as np

from plrnn_widgets.checks import Floats, frozen
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.stepping import Wiring, step_point

Segments = Floats  # (n, 2, 2): segment, end, coordinate

_SLIVER = 1e-13  # a part this short beside its place on the line is rounding


@kernel(_nrt=False)
def length_of(segments: Segments, unit: Floats) -> float:
    """Of all together, with each axis measured in its own `unit`."""
    total = 0.0
    for i in range(len(segments)):
        across, up = segments[i, 1, 0] - segments[i, 0, 0], segments[i, 1, 1] - segments[i, 0, 1]
        total += np.hypot(across / unit[0], up / unit[1])
    return total


def span(values: Floats, rates: Floats) -> Floats:
    """The ends (..., 2) of the range of t in which values + t rates ≥ 0 all along the last axis."""
    roots = -values / rates
    low = np.where(rates > 0, roots, np.where((rates == 0) & (values < 0), np.inf, -np.inf))
    high = np.where(rates < 0, roots, np.inf)
    ends = np.empty((*roots.shape[:-1], 2))
    ends[..., 0], ends[..., 1] = (
        low.max(axis=-1, initial=-np.inf),
        high.min(axis=-1, initial=np.inf),
    )
    return ends


def in_box(origins: Floats, directions: Floats, box: Floats) -> Floats:
    values = np.concatenate([origins - box[0], box[1] - origins], axis=-1)
    return span(values, np.concatenate([directions, -directions], axis=-1))


def pieces(origins: Floats, directions: Floats, *spans: Floats) -> Segments:
    """The parts of the lines origin + t direction that have t in all the spans."""
    low = reduce(np.maximum, (each[..., 0] for each in spans))
    high = reduce(np.minimum, (each[..., 1] for each in spans))
    kept = high - low > _SLIVER * (np.abs(high) + np.abs(low))
    ends = np.stack([low[kept], high[kept]], axis=1)
    return origins[kept][:, None] + ends[..., None] * directions[kept][:, None]


def clipped(segments: Segments, box: Floats) -> Segments:
    parts = np.empty(segments.shape)
    return parts[: _clip(segments, box, parts)]


@kernel(_nrt=False)
def _clip(segments: Segments, box: Floats, parts: Segments) -> int:
    """Returns the number of `parts`. An end inside the box keeps every digit."""
    count = 0
    for i in range(len(segments)):
        low, high, meets = 0.0, 1.0, True
        for axis in range(2):
            start, rate = segments[i, 0, axis], segments[i, 1, axis] - segments[i, 0, axis]
            if rate:
                one, other = (box[0, axis] - start) / rate, (box[1, axis] - start) / rate
                low, high = max(low, min(one, other)), min(high, max(one, other))
            meets &= abs(rate) < np.inf and (rate != 0 or box[0, axis] <= start <= box[1, axis])
        for axis in range(2):
            start, end = segments[i, 0, axis], segments[i, 1, axis]
            parts[count, 0, axis] = start + low * (end - start)
            parts[count, 1, axis] = start + high * (end - start) if high < 1 else end
        count += meets and high - low > _SLIVER * (high + low)
    return count


def joined(generations: list[Segments], view: Floats) -> Floats:
    """Visible segments as points, joined where one ends at the start of the next."""
    segments = clipped(np.concatenate(generations), view)
    gaps = np.abs(segments[1:, 0] - segments[:-1, 1]) > 1e-9 * (view[1] - view[0])
    kept = np.ones((len(segments), 3), bool)
    kept[1:, :2], kept[:1, 0] = gaps.any(axis=1)[:, None], False
    return frozen(np.concatenate([np.full((len(segments), 1, 2), np.nan), segments], axis=1)[kept])


@kernel(_nrt=False)
def cut_and_map(
    wiring: Wiring, signals: Floats, segments: Segments, arguments: Floats, images: Segments
) -> int:
    """Cut where the ends' `arguments` (n, 2, L) change sign, so that each image is straight.

    Returns the number of `images`.
    """
    count = 0
    for i in range(len(segments)):
        low = 0.0
        while low < 1:
            high = 1.0
            for unit in range(arguments.shape[2]):
                cut = arguments[i, 0, unit] / (arguments[i, 0, unit] - arguments[i, 1, unit])
                high = cut if low < cut < high else high
            for end in range(2):
                share = high if end else low
                for axis in range(2):
                    signals[axis] = (1 - share) * segments[i, 0, axis] + share * segments[
                        i, 1, axis
                    ]
                step_point(wiring, signals)
                images[count, end, 0], images[count, end, 1] = signals[0], signals[1]
            count, low = count + (high - low > 1e-12), high
    return count
