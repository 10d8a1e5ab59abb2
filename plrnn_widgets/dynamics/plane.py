"""A plane in state space: what a picture of a larger network is projected on and sliced along."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, frozen, real_array, whole_number
from plrnn_widgets.results import subscript


def unit_name(unit: int) -> str:
    """The axis label of a unit. Code counts from 0 and the papers from 1, so unit 0 is "z₁"."""
    return f"z{subscript(unit + 1)}"


@dataclass(frozen=True, eq=False, repr=False)
class Plane:
    """The states `origin + x * directions[0] + y * directions[1]`, with a label for each axis.

    For a one-unit model the second direction is zero.

    >>> plane = Plane.of_units(3, 0, 2, through=[7, 8, 9])
    >>> plane.embed(1, 2), plane.project([1, 5, 2])
    (array([1., 8., 2.]), array([1., 2.]))
    """

    origin: Floats
    directions: Floats
    labels: tuple[str, str] = ("x", "y")

    def __post_init__(self) -> None:
        origin = real_array("origin", self.origin, ("units",))
        directions = real_array("directions", self.directions, (2, len(origin)))
        if np.linalg.matrix_rank(directions) < min(2, len(origin)):
            raise ValueError("directions must span a plane, got two that are parallel or zero")
        if len(self.labels) != 2:
            raise ValueError(f"labels must name the two axes, got {self.labels!r}")
        object.__setattr__(self, "origin", frozen(origin))
        object.__setattr__(self, "directions", frozen(directions))
        object.__setattr__(self, "labels", tuple(map(str, self.labels)))

    @classmethod
    def of_units(cls, size: int, i: int = 0, j: int = 1, through: ArrayLike | None = None) -> Self:
        """Units `i` and `j` as x and y. The others are held as in the state `through`, or at 0."""
        if whole_number("size", size) == 1:
            return cls(np.zeros(1), np.eye(2, 1), ("z", ""))
        i, j = whole_number("i", i, 0, size - 1), whole_number("j", j, 0, size - 1)
        if i == j:
            raise ValueError(f"expected two different units, got unit {i} twice")
        origin = np.zeros(size) if through is None else real_array("through", through, (size,))
        origin[[i, j]] = 0
        directions = np.equal.outer([i, j], np.arange(size))
        return cls(origin, directions, (unit_name(i), unit_name(j)))

    @classmethod
    def of_principal_components(cls, states: ArrayLike) -> Self:
        """The plane through the mean of `states` (..., M) along which they vary most.

        Each direction's largest entry is positive, so similar states give a similar picture.
        """
        cloud = np.atleast_2d(real_array("states", states))
        if not cloud.size:
            raise ValueError(f"expected at least one state, got shape {cloud.shape}")
        cloud = cloud.reshape(-1, cloud.shape[-1])
        mean = cloud.mean(axis=0)
        if len(mean) == 1:
            return cls.of_units(1)
        if not (extent := np.abs(cloud - mean).max()):
            return cls(mean, np.eye(2, len(mean)), ("PC 1", "PC 2"))
        centred = (cloud - mean) / extent
        if len(cloud) < len(mean):  # the smaller of the two Gram matrices is enough
            weights = np.linalg.eigh(centred @ centred.T)[1][:, :-3:-1]
            directions = np.linalg.qr(centred.T @ weights)[0].T
        else:
            directions = np.linalg.eigh(centred.T @ centred)[1].T[:-3:-1]
        signs = np.sign(directions[[0, 1], np.abs(directions).argmax(axis=1)])
        return cls(mean, directions * signs[:, None], ("PC 1", "PC 2"))

    @property
    def size(self) -> int:
        """The dimension of the state space."""
        return len(self.origin)

    def project(self, states: ArrayLike) -> Floats:
        """(x, y) of the nearest point of the plane, shape (..., 2). Diverged states give NaN."""
        states = np.asarray(states, dtype=np.float64)
        if states.shape[-1:] != (self.size,):
            raise ValueError(f"states must end in an axis of {self.size} units, got {states.shape}")
        with np.errstate(all="ignore"):
            return (states - self.origin) @ self._inverse

    @cached_property
    def _inverse(self) -> Floats:
        return np.asarray(np.linalg.pinv(self.directions), np.float64)

    def embed(self, x: ArrayLike, y: ArrayLike = 0.0) -> Floats:
        """The states at these coordinates, which are broadcast: shape (..., M)."""
        along_x, along_y = self.directions
        return self.origin + np.multiply.outer(x, along_x) + np.multiply.outer(y, along_y)

    def __repr__(self) -> str:
        return f"Plane({self.labels[0]}, {self.labels[1]} in {self.size} dimensions)"
