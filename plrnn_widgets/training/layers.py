"""One step of each model class as layers of weighted sums, in which a weight is a parameter.

The common form multiplies parameters out: a dendritic network's W1 holds W once for each basis.
Training keeps the factors, so that a step costs what the class's own equation costs, and the
gradient in the weights is the gradient in the parameters.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.maps import PlanarMap, SkewTentMap
from plrnn_widgets.models.networks import PLRNN, AlmostLinearRNN, DendriticPLRNN, ShallowPLRNN
from plrnn_widgets.models.reservoir import EchoStateNetwork
from plrnn_widgets.training.parameters import Packing
from plrnn_widgets.training.places import CONSTANTS, Places

LINEAR, RELU, TANH = range(3)
_ONE = range(1)  # the signal that biases multiply


class Term(NamedTuple):
    """A matrix, or a diagonal, times the signals `source`. A lone signal or weight is repeated."""

    places: Places
    source: range


class Layer(NamedTuple):
    """The activation of the terms' sum, plus the signals from `origin` on unless that is 0."""

    rows: range
    terms: list[Term]
    activation: int
    origin: int


def structure(model: Model) -> tuple[Any, ...]:
    """All that a model's layers depend on."""
    options = (getattr(model, name, None) for name in ("clipped", "n_relu"))
    return type(model), *model.shapes.items(), *options


class Layers(list[Layer]):
    """The signals are [1, z, s], then the rows of each layer. `following` is z' among them."""

    def __init__(self, packing: Packing, readout: Floats | None = None) -> None:
        self.model = model = packing.model
        self.state = range(1, 1 + model.size)
        self.inputs = range(self.state.stop, self.state.stop + model.n_inputs)
        self.signals = self.inputs.stop
        first = len(CONSTANTS) + packing.count
        p = packing.named(np.arange(len(CONSTANTS), first, dtype=np.int32))
        s = self._add(len(p["s"]), (p["s"], _ONE)) if "s" in p else self.inputs
        self.following = self.output = self._add(model.size, *self._step(p, self.state, s))
        if readout is not None:
            places = first + np.arange(readout.size).reshape(readout.shape)
            self.output = self._add(len(readout), (places, self.following))

    def _add(
        self, size: int, *terms: tuple[Any, range], activation: int = LINEAR, origin: int = 0
    ) -> range:
        rows = range(self.signals, self.signals + size)
        kept = [Term(np.asarray(places), source) for places, source in terms if source]
        self.append(Layer(rows, kept, activation, origin))
        self.signals = rows.stop
        return rows

    def _relu(self, source: range, *terms: tuple[Any, range]) -> range:
        return self._add(len(source), *terms, activation=RELU, origin=source.start)

    def _step(self, p: Mapping[str, Any], z: range, s: range) -> list[tuple[Any, range]]:
        """Add the hidden layers, and return the terms of z'."""
        common = [(p[name], at) for name, at in [("A", z), ("C", s), ("h", _ONE)] if name in p]
        match self.model:
            case PLRNN():
                return [*common, (p["W"], self._relu(z))]
            case ShallowPLRNN(clipped=False):
                affine = np.column_stack([p["h2"], p["W2"]]), range(z.stop)
                phi = self._add(len(p["h2"]), affine, activation=RELU)
                return [*common, (p["h1"], _ONE), (p["W1"], phi)]
            case ShallowPLRNN():
                sums = self._add(len(p["h2"]), (p["W2"], z))
                shifted, plain = self._relu(sums, (p["h2"], _ONE)), self._relu(sums)
                phi = self._add(len(sums), (-1, plain), origin=shifted.start)
                return [*common, (p["h1"], _ONE), (p["W1"], phi)]
            case DendriticPLRNN(clipped=clipped):
                bases = [self._relu(z, (-column, _ONE)) for column in p["thresholds"].T]
                terms = list(zip(p["slopes"], bases, strict=True))
                if clipped:
                    plain = self._relu(z)
                    terms += [(-slope, plain) for slope in p["slopes"]]
                return [*common, (p["W"], self._add(len(z), *terms))]
            case AlmostLinearRNN(n_relu=n_relu):
                split = len(z) - n_relu
                linear, rectified = np.hsplit(p["W"], [split])
                return [*common, (linear, z[:split]), (rectified, self._relu(z[split:]))]
            case EchoStateNetwork():
                driven = (p["W"], z), (p["W_in"], s), (p["bias"], _ONE)
                phi = self._add(len(z), *driven, activation=TANH)
                return [(1, z), (-p["leak"], z), (p["leak"], phi)]
            case SkewTentMap():
                right = self._relu(z)
                return [*common, (p["a_l"], z), (-p["a_l"], right), (p["a_r"], right)]
            case PlanarMap():
                x, right = z[:1], self._relu(z[:1])
                on_left, on_right = np.array([[p["a_l"], p["b_l"]], [p["a_r"], p["b_r"]]])
                rest = ([p["c"], p["d"]], z[1:]), ([p["h1"], p["h2"]], _ONE)
                return [*rest, (on_left, x), (-on_left, right), (on_right, right)]
        name = type(self.model).__name__
        raise ValueError(f"expected one of the package's model classes, got {name}")
