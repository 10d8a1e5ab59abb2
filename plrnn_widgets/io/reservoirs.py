"""Layers of the form x' = f(W x + W_in s + bias): ReservoirPy's and torch's."""

import dataclasses
from itertools import pairwise
from typing import Any

import numpy as np

from plrnn_widgets.models.base import Network
from plrnn_widgets.models.networks import PLRNN
from plrnn_widgets.models.reservoir import EchoStateNetwork

_PROBE = np.array([-1e3, -7.0, -1.3, -0.2, 0.0, 0.1, 0.8, 2.5, 9.0, 1e3])


def recurrent_layer(W: Any, W_in: Any, bias: Any, nonlinearity: Any, leak: Any = 1.0) -> Network:
    """With ReLU the state is the pre-activation z, and the layer's own state is relu(z)."""
    if nonlinearity == "tanh":
        return EchoStateNetwork(W, W_in, leak, bias)
    if nonlinearity != "relu":
        raise ValueError(f'nonlinearity must be "relu" or "tanh", got {nonlinearity!r}')
    if np.any(np.not_equal(leak, 1)):
        raise ValueError(
            "expected lr=1 in a ReLU reservoir: with a leak, the input acts inside the ReLU, "
            "which a PLRNN of the same size cannot express"
        )
    zeros = np.zeros(W.shape[0])
    return PLRNN(zeros, W, zeros + bias, W_in, rectified_output=True)


def from_reservoirpy(node: Any) -> Network:
    """The model of an initialised ReservoirPy `Reservoir`, or of `reservoir >> readout`.

    `model.observe` of its orbit from zero is the output of a fresh `node.run`. A tanh reservoir
    becomes an `EchoStateNetwork`, and a ReLU one without leak a `PLRNN` in the pre-activation.
    """
    reservoir, readout = _parts(node)
    if not all(part.initialized for part in (reservoir, readout) if part is not None):
        raise ValueError("expected initialised nodes, got ones without weights: run or fit first")
    bias = reservoir.bias.toarray() if hasattr(reservoir.bias, "toarray") else reservoir.bias
    nonlinearity = _nonlinearity(reservoir.activation)
    model = recurrent_layer(
        reservoir.W, reservoir.Win, np.squeeze(bias), nonlinearity, np.squeeze(reservoir.lr)
    )
    if readout is None:
        return model
    offset = np.zeros(readout.Wout.shape[1]) + np.ravel(readout.bias)
    return dataclasses.replace(model, readout=readout.Wout.T, readout_bias=offset)


def _parts(node: Any) -> tuple[Any, Any]:
    """The reservoir and its linear readout, if any."""
    nodes, edges = getattr(node, "execution_order", [node]), getattr(node, "edges", [])
    if any(delay for _, delay, _ in edges):
        raise ValueError(
            "expected a model without feedback. Load the reservoir alone, and close the loop "
            "with EchoStateNetwork.with_feedback"
        )
    core = [part for part in nodes if type(part).__name__ not in ("Input", "Output")]
    kinds = [type(part).__name__ for part in core]
    in_a_row = {(source, target) for source, _, target in edges} == set(pairwise(nodes))
    if kinds == ["Reservoir"] and in_a_row:
        return core[0], None
    if kinds in (["Reservoir", readout] for readout in ("Ridge", "RLS", "LMS")) and in_a_row:
        return core[0], core[1]
    raise ValueError(
        "expected a ReservoirPy Reservoir or reservoir >> readout, "
        f"got {', '.join(kinds)}{'' if in_a_row else ' with further connections'}"
    )


def _nonlinearity(activation: Any) -> str:
    """Recognised by its values, since ReservoirPy, NumPy and users each have their own tanh."""
    with np.errstate(all="ignore"):
        values = activation(_PROBE.copy())
    for name, expected in {"tanh": np.tanh(_PROBE), "relu": np.maximum(_PROBE, 0)}.items():
        if np.allclose(values, expected, rtol=1e-6, atol=1e-7):
            return name
    name = getattr(activation, "__name__", repr(activation))
    raise ValueError(f"expected the activation tanh or relu, got {name}")
