"""The layers before and behind a recurrent network in a checkpoint."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, real_array, whole_number
from plrnn_widgets.io.settings import Settings
from plrnn_widgets.io.weights import Weights
from plrnn_widgets.models.base import Network

_OUTPUT_LAYERS = ("output_layer", "readout", "fc", "linear", "out", "output", "decoder", "head")


def with_input_layer(model: Network, layers: Mapping[str, Weights], settings: Settings) -> Network:
    """The layer s = E x + b folded into the network, whose input is then x.

    Weights do not say how layers are joined, so one of the right shape raises the question.
    """
    shapes = {
        name: shape
        for name, shape in _shapes(layers).items()
        if shape[0] == model.n_inputs and not (_is_output(name) and shape[1:] == (model.size,))
    }
    if shapes:
        settings.require(f"a torch.nn.RNN beside the layers {list(shapes)}", "input_layer")
    if (name := settings.get("input_layer")) is None:
        return model
    linear = [name for name in shapes if len(shapes[name]) == 2 and "weight" in layers[name]]
    if name not in linear:
        raise ValueError(f"expected input_layer= to be None or one of {linear}, got {name!r}")
    inputs, bias = ("C", "h") if model.piecewise_linear else ("W_in", "bias")
    changes = {inputs: model[inputs] @ layers[name].array("weight")}
    if "bias" in layers[name]:
        offset = real_array(f"{name}.bias", layers[name].vector("bias"), (model.n_inputs,))
        changes[bias] = model[bias] + model[inputs] @ offset
    return model.replace(changes)


def refuse_layer_before_readout(
    model: Network, layers: Mapping[str, Weights], settings: Settings
) -> None:
    """One that keeps the number of units would go unnoticed."""
    for name, shape in _shapes(layers).items():
        if (
            set(shape) == {model.size}
            and not _is_output(name)
            and name != settings.get("input_layer")
        ):
            raise ValueError(
                f"expected the readout to see the RNN's state, but the layer {name!r} may lie "
                "between them. Pass readout=, a matrix or None"
            )


def _shapes(layers: Mapping[str, Weights]) -> dict[str, tuple[int, ...]]:
    """Of the weights of torch's linear, normalising and parametrised layers."""
    keys = {
        name: layer.first_of("weight", "running_mean", "weight_v", "original", "original1")
        for name, layer in layers.items()
    }
    shapes = {name: layers[name].shape(key) for name, key in keys.items() if key}
    return {name: shape for name, shape in shapes.items() if shape}


def _is_output(name: str) -> bool:
    return name.rpartition(".")[2].lower() in _OUTPUT_LAYERS


def readout_of(
    model: Network, layers: Mapping[str, Weights], own: Weights, settings: Settings
) -> dict[str, Any]:
    """The output layer nearest to the network's own weights, as arguments of a model."""
    size = model.size
    if settings.get("observed") is not None:
        return _first_units(whole_number("output_dim", settings.get("observed"), 1, size), size)
    for name, weights in layers.items():
        if (matrix := weights.optional_matrix("obs_matrix", rows=size)) is not None:
            return {"readout": matrix.T}
        for key in ("weight", "readout", "B") if _is_output(name) else ("readout", "B"):
            if (matrix := weights.optional_matrix(key, columns=size)) is None:
                continue
            makes_start = "n_relu" in settings or ("alphas" in own and "H" in own)
            if key == "B" and makes_start and not weights.has_exactly("b"):
                return _first_units(len(matrix), size)
            bias = {"weight": "bias", "readout": "readout_bias", "B": "b"}[key]
            if weights.has_exactly(bias) and weights.has_exactly(key):
                offset = weights.optional_matrix(bias, rows=len(matrix))
                if offset is not None and offset.shape[1] == 1:
                    return {"readout": matrix, "readout_bias": offset[:, 0]}
            return {"readout": matrix}
    return {}


def _first_units(count: int, size: int) -> dict[str, Floats]:
    return {"readout": np.eye(count, size)} if count < size else {}
