"""The ReLU networks. In each, A is a matrix or the vector of its diagonal, and C is optional."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plrnn_widgets.checks import MAX_UNITS, Floats, real_array, whole_number
from plrnn_widgets.models.base import Network
from plrnn_widgets.models.form import Form


class _ReluNetwork(Network):
    A: Any
    C: Any

    def _store_linear_part(self) -> int:
        shape = real_array("A", self.A).shape
        if len(shape) not in (1, 2) or len(set(shape)) != 1 or not shape[0]:
            raise ValueError(f"A must be a square matrix or its diagonal, got shape {shape}")
        self._store("A", shape)
        if self.C is not None:
            self._store("C", (shape[0], "inputs"))
        return shape[0]

    def _store_recurrent_part(self) -> int:
        size = self._store_linear_part()
        self._store("W", (size, size))
        self._store("h", (size,))
        return size


class _Draw:
    """Random weights under which a network starts out close to the identity, as training wants."""

    def __init__(self, size: int, seed: int) -> None:
        self.size = whole_number("size", size, 1, MAX_UNITS)
        self.generator = np.random.default_rng(whole_number("seed", seed, 0))

    def uniform(self, bound: float, *shape: int) -> Floats:
        return self.generator.uniform(-bound, bound, shape)

    def diagonal(self) -> Floats:
        return self.generator.uniform(0.5, 0.95, self.size)

    def coupling(self) -> Floats:
        return self.uniform(0.5 / self.size**0.5, self.size, self.size) * (1 - np.eye(self.size))

    def bias(self) -> Floats:
        return self.uniform(0.2, self.size)

    def input_matrix(self, inputs: int) -> Floats | None:
        inputs = whole_number("inputs", inputs, 0, MAX_UNITS)
        return self.uniform(inputs**-0.5, self.size, inputs) if inputs else None


@dataclass(frozen=True, eq=False, repr=False)
class PLRNN(_ReluNetwork):
    """z' = A z + W relu(z) + C s + h.

    >>> pw.PLRNN(A=[0.5, 0.5], W=[[0, -1], [1, 0]], h=[1, 0]).step([2, -2])
    array([2., 1.])
    """

    A: Any
    W: Any
    h: Any
    C: Any = None

    parameter_names = ("A", "W", "h", "C", "s")

    def _store_weights(self) -> int:
        return self._store_recurrent_part()

    def lower(self, p: Mapping[str, Any]) -> Form:
        size = len(p["h"])
        return Form.of(p["A"], p["W"], np.eye(size), p["h"], np.zeros(size), p.get("C"))

    @classmethod
    def random(cls, size: int, seed: int = 0, *, inputs: int = 0) -> Self:
        """A network with a diagonal A in [0.5, 0.95] and a small off-diagonal W."""
        draw = _Draw(size, seed)
        return cls(draw.diagonal(), draw.coupling(), draw.bias(), draw.input_matrix(inputs))


@dataclass(frozen=True, eq=False, repr=False)
class ShallowPLRNN(_ReluNetwork):
    """z' = A z + W1 relu(W2 z + h2) + C s + h1. If `clipped`, W1 relu(W2 z) is subtracted.

    >>> pw.ShallowPLRNN.random(size=3, hidden=50)
    ShallowPLRNN(size=3, hidden=50)
    """

    A: Any
    W1: Any
    W2: Any
    h1: Any
    h2: Any
    C: Any = None
    clipped: bool = False

    parameter_names = ("A", "W1", "W2", "h1", "h2", "C", "s")

    def _store_weights(self) -> int:
        size = self._store_linear_part()
        hidden = self._store("W1", (size, "hidden")).shape[1]
        self._store("W2", (hidden, size))
        self._store("h1", (size,))
        self._store("h2", (hidden,))
        return size

    def lower(self, p: Mapping[str, Any]) -> Form:
        W1, W2, h2 = p["W1"], p["W2"], p["h2"]
        if self.clipped:
            W1, W2, h2 = np.hstack([W1, -W1]), np.vstack([W2, W2]), np.append(h2, np.zeros_like(h2))
        return Form.of(p["A"], W1, W2, p["h1"], h2, p.get("C"))

    def _structure(self) -> dict[str, Any]:
        return {"hidden": len(self.h2), "clipped": self.clipped}

    @classmethod
    def random(
        cls, size: int, hidden: int, seed: int = 0, *, inputs: int = 0, clipped: bool = False
    ) -> Self:
        """A network close to the identity, with borders that cross the unit box.

        Its diagonal A lies in [0.91, 0.98], which suits finely sampled, standardised data.
        """
        draw, hidden = _Draw(size, seed), whole_number("hidden", hidden, 1, MAX_UNITS)
        A, h1, h2 = 0.85 + draw.diagonal() / 7.5, 0.1 * draw.bias(), draw.uniform(1, hidden)
        W1 = draw.uniform(0.03 / hidden**0.5, draw.size, hidden)
        W2 = draw.uniform(draw.size**-0.5, hidden, draw.size)
        return cls(A, W1, W2, h1, h2, draw.input_matrix(inputs), clipped)


@dataclass(frozen=True, eq=False, repr=False)
class DendriticPLRNN(_ReluNetwork):
    """z' = A z + W Σ_b slopes[b] relu(z − thresholds[:, b]) + C s + h.

    If `clipped`, each term is relu(z − thresholds[:, b]) − relu(z), which is bounded.

    >>> pw.DendriticPLRNN.random(size=9, bases=2).thresholds.shape
    (9, 2)
    """

    A: Any
    W: Any
    h: Any
    slopes: Any
    thresholds: Any
    C: Any = None
    clipped: bool = False

    parameter_names = ("A", "W", "h", "slopes", "thresholds", "C", "s")

    def _store_weights(self) -> int:
        size = self._store_recurrent_part()
        self._store("thresholds", (size, len(self._store("slopes", ("bases",)))))
        return size

    def lower(self, p: Mapping[str, Any]) -> Form:
        slopes, thresholds, size = p["slopes"], p["thresholds"].T, len(p["h"])
        if self.clipped:
            slopes = np.append(slopes, -slopes.sum())
            thresholds = np.vstack([thresholds, np.zeros(size)])
        W1, W2 = np.kron(slopes, p["W"]), np.tile(np.eye(size), (len(slopes), 1))
        return Form.of(p["A"], W1, W2, p["h"], -thresholds.ravel(), p.get("C"))

    def _structure(self) -> dict[str, Any]:
        return {"bases": len(self.slopes), "clipped": self.clipped}

    @classmethod
    def random(
        cls, size: int, bases: int, seed: int = 0, *, inputs: int = 0, clipped: bool = False
    ) -> Self:
        """A network like `PLRNN.random`, with thresholds in [−1, 1]."""
        draw, bases = _Draw(size, seed), whole_number("bases", bases, 1, MAX_UNITS)
        A, W, h = draw.diagonal(), draw.coupling(), draw.bias()
        slopes, thresholds = draw.uniform(bases**-0.5, bases), draw.uniform(1, draw.size, bases)
        return cls(A, W, h, slopes, thresholds, draw.input_matrix(inputs), clipped)


@dataclass(frozen=True, eq=False, repr=False)
class AlmostLinearRNN(_ReluNetwork):
    """z' = A z + W f(z) + C s + h, where f rectifies the last `n_relu` units and passes the rest.

    >>> pw.AlmostLinearRNN.random(size=20, n_relu=2)
    AlmostLinearRNN(size=20, n_relu=2)
    """

    A: Any
    W: Any
    h: Any
    n_relu: int
    C: Any = None

    parameter_names = ("A", "W", "h", "C", "s")

    def _store_weights(self) -> int:
        size = self._store_recurrent_part()
        object.__setattr__(self, "n_relu", whole_number("n_relu", self.n_relu, 0, size))
        return size

    def lower(self, p: Mapping[str, Any]) -> Form:
        size = len(p["h"])
        linear = np.arange(size) < size - self.n_relu
        A = (np.diag(p["A"]) if p["A"].ndim == 1 else p["A"]) + p["W"] * linear
        W1, W2 = p["W"][:, ~linear], np.eye(size)[~linear]
        return Form.of(A, W1, W2, p["h"], np.zeros(self.n_relu), p.get("C"))

    def _structure(self) -> dict[str, Any]:
        return {"n_relu": str(self.n_relu)}

    @classmethod
    def random(cls, size: int, n_relu: int, seed: int = 0, *, inputs: int = 0) -> Self:
        """A network like `PLRNN.random`, with a W weak enough for its linear units."""
        draw = _Draw(size, seed)
        A, W, h = draw.diagonal(), 0.3 * draw.coupling(), draw.bias()
        return cls(A, W, h, n_relu, draw.input_matrix(inputs))
