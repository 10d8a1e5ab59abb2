"""The one-border maps on which the theory is worked out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plrnn_widgets.checks import real_number
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form


@dataclass(frozen=True, eq=False, repr=False)
class _OneBorderMap(Model):
    def __post_init__(self) -> None:
        for name in self.parameter_names:
            object.__setattr__(self, name, real_number(name, getattr(self, name)))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:g}" for name, value in self.parameters.items())
        return f"{type(self).__name__}({values})"


@dataclass(frozen=True, eq=False, repr=False)
class PlanarMap(_OneBorderMap):
    """z' = [[a, c], [b, d]] z + (h1, h2), with (a, b) = (a_l, b_l) for z₁ ≤ 0, else (a_r, b_r).

    This is equation (11) of the bifurcation paper.

    >>> pw.PlanarMap(1.7, -1.7, 0.5, 0.5, 1, 0, 1, 0).step([1, 0])
    array([-0.7,  0.5])
    """

    a_l: float
    a_r: float
    b_l: float
    b_r: float
    c: float
    d: float
    h1: float
    h2: float

    parameter_names = ("a_l", "a_r", "b_l", "b_r", "c", "d", "h1", "h2")

    def lower(self, p: Mapping[str, Any]) -> Form:
        left = [[p["a_l"], p["c"]], [p["b_l"], p["d"]]]
        change = [[p["a_r"] - p["a_l"]], [p["b_r"] - p["b_l"]]]
        return Form.of(left, change, [[1, 0]], [p["h1"], p["h2"]], [0])


@dataclass(frozen=True, eq=False, repr=False)
class SkewTentMap(_OneBorderMap):
    """z' = a_l z + h for z ≤ 0, and a_r z + h for z > 0.

    >>> pw.SkewTentMap(a_l=0.2, a_r=-2, h=1).step(1)
    array([-1.])
    """

    a_l: float
    a_r: float
    h: float

    parameter_names = ("a_l", "a_r", "h")

    def lower(self, p: Mapping[str, Any]) -> Form:
        return Form.of([p["a_l"]], [[p["a_r"] - p["a_l"]]], [[1]], [p["h"]], [0])
