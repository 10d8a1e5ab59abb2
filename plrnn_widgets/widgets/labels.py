"""Texts inside a plot that keep clear of each other."""

from collections.abc import Iterable, Sequence

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.widgets.layers import Points, Range

_LETTER, _LINE = 0.037, 0.065  # the room that text needs, as fractions of the smallest plot

Label = tuple[Floats, str]  # a place in fractions of the view, and a text


def fits(label: Label, placed: Iterable[Label]) -> bool:
    """Whether a label lies inside the plot and clear of the others."""
    (u, v), text = label
    inside = abs(u - 0.5) < 0.5 - _LETTER * len(text) / 2 and abs(v - 0.5) < 0.5 - _LINE / 2
    return inside and all(
        abs(u - place[0]) > _LETTER * (len(text) + len(other) + 1) / 2 or abs(v - place[1]) > _LINE
        for place, other in placed
    )


def show_labels(layer: Points, labels: Sequence[Label], view: tuple[Range, Range]) -> None:
    low, high = np.transpose(view)
    places = [low + place * (high - low) for place, _ in labels]
    layer.show(places, texts=[text for _, text in labels])
