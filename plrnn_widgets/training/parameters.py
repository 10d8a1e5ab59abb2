"""A model's parameters as one vector, and the chain rule from the common form back to them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, real_array
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.maps import PlanarMap, SkewTentMap
from plrnn_widgets.models.networks import PLRNN, AlmostLinearRNN, DendriticPLRNN, ShallowPLRNN
from plrnn_widgets.models.reservoir import EchoStateNetwork

Frozen = str | Iterable[str] | Mapping[str, Any]


class Packing:
    """Converts between named parameters and a vector in the order of `model.addresses()`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._parts: dict[str, tuple[slice, tuple[int, ...]]] = {}
        self.count = 0
        for name, value in model.parameters.items():
            self._parts[name] = slice(self.count, self.count + np.size(value)), np.shape(value)
            self.count += np.size(value)

    def vector(self, named: Mapping[str, Any]) -> Floats:
        return np.concatenate([named[name] for name in self._parts], axis=None)

    def named(self, vector: np.ndarray) -> dict[str, Any]:
        """Views of `vector`. A single number has the shape ()."""
        return {name: vector[part].reshape(shape) for name, (part, shape) in self._parts.items()}

    def form(self, named: Mapping[str, Any]) -> Form:
        form = self.model.lower(named)
        return form.held_at(named["s"]) if "s" in named else form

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


def pull_back(model: Model, p: Mapping[str, Any], g: Form) -> dict[str, Any]:
    """The gradient in the parameters `p`, from the gradient `g` in the entries of their form.

    The arrays of `g` may have leading axes, which the result keeps.
    """
    held = {}
    if "s" in p:
        driven = model.lower(p)
        held["s"] = g.h1 @ driven.C + g.h2 @ driven.C2
        g = g._replace(C=g.h1[..., None] * p["s"], C2=g.h2[..., None] * p["s"])
    gradient = {"C": g.C, **held, **_own_gradient(model, p, g)}
    if "A" in p and p["A"].ndim == 1:
        gradient["A"] = _diagonal(gradient["A"])
    return {name: gradient[name] for name in p}


def _diagonal(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=-2, axis2=-1)


def _own_gradient(model: Model, p: Mapping[str, Any], g: Form) -> dict[str, Any]:
    """The transpose of each class's `lower`."""
    match model:
        case PLRNN():
            return {"A": g.A, "W": g.W1, "h": g.h1}
        case ShallowPLRNN(clipped=clipped):
            hidden = len(p["h2"])
            W1 = g.W1[..., :hidden] - g.W1[..., hidden:] if clipped else g.W1
            W2 = g.W2[..., :hidden, :] + g.W2[..., hidden:, :] if clipped else g.W2
            return {"A": g.A, "W1": W1, "W2": W2, "h1": g.h1, "h2": g.h2[..., :hidden]}
        case DendriticPLRNN(clipped=clipped):
            size, bases = p["thresholds"].shape
            blocks = g.W1.reshape(*g.W1.shape[:-1], bases + clipped, size)
            blocks = blocks[..., :-1, :] - blocks[..., -1:, :] if clipped else blocks
            thresholds = -g.h2[..., : bases * size].reshape(*g.h2.shape[:-1], bases, size)
            return {
                "A": g.A,
                "W": np.einsum("...ibj,b->...ij", blocks, p["slopes"]),
                "h": g.h1,
                "slopes": np.einsum("...ibj,ij->...b", blocks, p["W"]),
                "thresholds": thresholds.swapaxes(-1, -2),
            }
        case AlmostLinearRNN(n_relu=n_relu):
            W = np.concatenate([g.A[..., : len(p["h"]) - n_relu], g.W1], axis=-1)
            return {"A": g.A, "W": W, "h": g.h1}
        case EchoStateNetwork():
            by_unit = {"leak": _diagonal(g.W1) - _diagonal(g.A), "bias": g.h2}
            shared = {name: by_unit[name].sum(axis=-1) for name in by_unit if not np.ndim(p[name])}
            return {"W": g.W2, "W_in": g.C2} | by_unit | shared
        case SkewTentMap():
            right = g.W1[..., 0, 0]
            return {"a_l": g.A[..., 0, 0] - right, "a_r": right, "h": g.h1[..., 0]}
        case PlanarMap():
            a_r, b_r = g.W1[..., 0, 0], g.W1[..., 1, 0]
            return {
                "a_l": g.A[..., 0, 0] - a_r,
                "a_r": a_r,
                "b_l": g.A[..., 1, 0] - b_r,
                "b_r": b_r,
                "c": g.A[..., 0, 1],
                "d": g.A[..., 1, 1],
                "h1": g.h1[..., 0],
                "h2": g.h1[..., 1],
            }
    raise ValueError(f"expected one of the package's model classes, got {type(model).__name__}")
