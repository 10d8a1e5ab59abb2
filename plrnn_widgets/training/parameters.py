"""A model's parameters as one vector."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, real_array
from plrnn_widgets.models.base import Model

Frozen = str | Iterable[str] | Mapping[str, Any]


class Packing:
    """Converts between named parameters and a vector in the order of `model.addresses()`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._parts: dict[str, tuple[slice, tuple[int, ...]]] = {}
        self.count = 0
        for name, value in model.parameters.items():
            shape = getattr(value, "shape", ())
            first, self.count = self.count, self.count + math.prod(shape)
            self._parts[name] = slice(first, self.count), shape

    def vector(self, named: Mapping[str, Any]) -> Floats:
        return np.concatenate([named[name] for name in self._parts], axis=None)

    def named(self, vector: np.ndarray) -> dict[str, Any]:
        """Views of `vector`, or of vectors along the last axis. A single number has no axis."""
        return {
            name: vector[..., part].reshape(vector.shape[:-1] + shape)
            for name, (part, shape) in self._parts.items()
        }

    def rebuilt(self, vector: Floats) -> Model:
        return self.model.replace(self.named(vector))

    def free(self, frozen: Frozen) -> np.ndarray:
        """Which entries may change, given the frozen addresses, or masks of them by name."""
        free = np.ones(self.count, dtype=bool)
        views = self.named(free)
        if not isinstance(frozen, Iterable):
            raise ValueError(f"frozen must be addresses, or masks by name, got {frozen!r}")
        for address in [frozen] if isinstance(frozen, str) else frozen:
            name, entry = self.model.locate(address)
            mask = frozen[address] if isinstance(frozen, Mapping) else True
            shape = views[name][entry].shape if np.ndim(mask) else ()
            views[name][entry] &= real_array(f"the mask of {address}", mask, shape) == 0
        return free
