"""From the named weights of each training program to a model."""

import dataclasses
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from plrnn_widgets.checks import real_array, whole_number
from plrnn_widgets.io.layers import readout_of, refuse_layer_before_readout, with_input_layer
from plrnn_widgets.io.reservoirs import recurrent_layer
from plrnn_widgets.io.settings import Settings, stated_in
from plrnn_widgets.io.weights import Weights, flatten, unpruned
from plrnn_widgets.models.base import Network
from plrnn_widgets.models.networks import PLRNN, AlmostLinearRNN, DendriticPLRNN, ShallowPLRNN

_SHALLOW = ("A", "W1", "W2", "h1", "h2")


def from_state_dict(mapping: Any, **hints: Any) -> Network:
    """The model whose weights are in `mapping`: a dictionary, possibly nested, or a torch module.

    The weights do not always determine the map. The error then names the hint to pass:

    - `n_relu`: how many of the last units are rectified, if W's diagonal is not zero;
    - `clipped`: whether a shallow or dendritic network subtracts unshifted ReLUs;
    - `mean_centering`: whether the ReLUs see z − mean(z);
    - `clamp`: the bound to which training clamped the state, or None;
    - `nonlinearity`: "relu" or "tanh", for `torch.nn.RNN`;
    - `input_layer`: the linear layer in front of a `torch.nn.RNN`, or None to leave it out;
    - `subject`: which subject of a hierarchical model;
    - `key`: the prefix of the network to take, if there are several.

    `readout` replaces the readout matrix that was found.

    >>> weights = {"rnn.A": [0.5, 0.5], "rnn.W": [[0.1, 1], [1, 0.1]], "rnn.h": [[1], [0]]}
    >>> pw.from_state_dict(weights, n_relu=1)
    AlmostLinearRNN(size=2, n_relu=1)
    """
    stated = {}
    if hasattr(mapping, "named_modules"):
        layers = [layer for layer in mapping.modules() if hasattr(layer, "nonlinearity")]
        stated = {"nonlinearity": layers[0].nonlinearity} if len(layers) == 1 else {}
        mapping = mapping.state_dict()
    return interpret(mapping, hints, stated)


def interpret(content: Any, hints: Mapping[str, Any], side_file: Mapping[str, Any]) -> Network:
    """`from_state_dict`, with the settings that were found beside the weights."""
    entries = unpruned(dict(flatten(content)))
    if "" in entries:
        raise ValueError(f"expected arrays by name, got {reprlib.repr(content)}")
    groups = Weights.by_prefix(entries)
    prefix = _choose(groups, hints.get("key"), list(entries))
    _refuse_parametrised(entries, prefix)
    weights = groups[prefix]
    side_file = side_file if _describes(side_file, weights) else {}
    networks = [name for name, group in groups.items() if _dialect(group)]
    stated = stated_in(_own(dict(reversed(entries.items())), prefix, networks))
    settings = Settings(hints, {**side_file, **stated})
    if "thetas" in weights and not prefix.endswith("latent_step"):
        _refuse_variational(weights, settings)
    own_layers = _own(groups, prefix, networks)
    model = _dialect(weights)(weights, settings)  # type: ignore[misc]
    if in_torch := _dialect(weights) is _torch_rnn:
        model = with_input_layer(model, own_layers, settings)
    readout = {"readout": settings.get("readout")}
    if "readout" not in settings:
        readout = readout_of(model, own_layers, weights, settings)
        if in_torch and readout:
            refuse_layer_before_readout(model, own_layers, settings)
    if settings.get("mean_centering"):
        model = _centred(model)
    model = dataclasses.replace(model, clamp=settings.get("clamp"), **readout)
    settings.refuse_unused(model)
    return model


def _choose(groups: Mapping[str, Weights], key: str | None, names: list[str]) -> str:
    """The prefix of the one network in the checkpoint."""
    found = [prefix for prefix, weights in groups.items() if _dialect(weights)]
    if not found:
        raise ValueError(
            "expected weights named A, W, h; or A, W1, W2, h1, h2; or AW, h; or those of "
            f"torch.nn.RNN. Got {', '.join(names[:20]) or 'none'}{' …' * (len(names) > 20)}"
        )
    if key is None and any("gating_network" in name for name in names):
        raise ValueError(
            "expected one piecewise-linear map, got a mixture of experts, whose softmax gate is "
            f"not piecewise linear. Pass key={found[0]!r} for a single expert"
        )
    chosen = [prefix for prefix in found if key is None or f".{key}." in f".{prefix}."]
    chosen = [key] if key in found else chosen
    if len(chosen) != 1:
        raise ValueError(f"expected key= to name one of the networks {found}, got {key!r}")
    return chosen[0]


def _refuse_parametrised(entries: Mapping[str, Any], prefix: str) -> None:
    """The weights that torch computes from such entries would otherwise count as absent."""
    for path in entries:
        owner, parametrised, _ = f".{path}".partition(".parametrizations.")
        if parametrised and owner[1:] == prefix:
            raise ValueError(
                f"expected plain weights, got {path}. Call "
                "torch.nn.utils.parametrize.remove_parametrizations before saving"
            )


def _own(parts: Mapping[str, Any], prefix: str, networks: list[str]) -> dict[str, Any]:
    """The parts that are no nearer to another network than to this one, the nearest first."""
    return {
        name: parts[name]
        for name in sorted(parts, key=lambda name: -_shared_depth(name, prefix))
        if all(_shared_depth(name, other) <= _shared_depth(name, prefix) for other in networks)
    }


def _describes(side_file: Mapping[str, Any], weights: Weights) -> bool:
    """False for the side file of a network of another size, which merely shares the folder."""
    bias = weights.first_of("h", "h1", "p2h1")
    sizes = [side_file[name] for name in ("latent_dim", "dim_z") if side_file.get(name)]
    return not bias or all(size == weights.vector(bias).shape[-1] for size in sizes)


def _dialect(weights: Weights) -> Callable[[Weights, Settings], Network] | None:
    signatures = (
        (_torch_rnn, ("weight_hh_l0",)),
        (_torch_rnn, ("weight_hh",)),
        (_shallow, ("p_vector", "p2A")),
        (_shallow, _SHALLOW),
        (_merged, ("AW", "h")),
        (_separate, ("A", "W", "h")),
    )
    return next((read for read, names in signatures if all(n in weights for n in names)), None)


def _separate(weights: Weights, settings: Settings) -> Network:
    """A, W and h: a PLRNN, an almost-linear RNN or, with bases, a dendritic PLRNN."""
    A, h = weights.linear_part(), weights.vector("h")
    W, C = weights.matrix("W", len(h)), weights.input_matrix(len(h))
    slopes = weights.first_of("alphas", "slopes", "α", "alpha")
    has_H = weights.has_exactly("H") and weights.has_exactly("h")
    thresholds = "H" if has_H else weights.first_of("thresholds")
    if "thetas" in weights or (slopes and weights.first_of("theta", "θ")):
        raise ValueError(
            "expected thresholds named H or thresholds, which are subtracted, beside A and W. "
            "Got thetas, which some programs add and others subtract"
        )
    if slopes and thresholds:
        settings.require("a dendritic PLRNN", "clipped")
        bases = weights.vector(slopes), weights.matrix(thresholds, len(h))
        return DendriticPLRNN(A, W, h, *bases, C, settings.get("clipped"))
    if weights.first_of("alphas", "slopes", "thresholds"):
        raise ValueError("expected both the slopes (alphas) and the thresholds (H), got only one")
    model = PLRNN(A, W, h, C)
    if W.diagonal().any():
        settings.require(f"this network of {len(h)} units, with a nonzero diagonal in W,", "n_relu")
    n_relu = whole_number("n_relu", settings.get("n_relu", len(h)), 0, len(h))
    return model if n_relu == len(h) else AlmostLinearRNN(A, W, h, n_relu, C)


def _merged(weights: Weights, settings: Settings) -> Network:
    """dendPLRNN's BPTT_TF: A is the diagonal of AW, and the thresholds are added."""
    h = weights.vector("h")
    AW = real_array("AW", weights.matrix("AW", len(h)), (len(h), len(h)))
    A, W = AW.diagonal(), AW - np.diag(AW.diagonal())
    settings.get("latent_model")
    if "thetas" not in weights and "alphas" not in weights:
        settings.require("a BPTT_TF PLRNN without its hypers.txt", "mean_centering", "clamp")
        return PLRNN(A, W, h, weights.input_matrix(len(h)))
    clipped = settings.get("clipped")
    needed = ["clipped", "mean_centering"] + ([] if clipped else ["clamp"])
    settings.require("a BPTT_TF dendritic PLRNN without its hypers.txt", *needed)
    bases = weights.vector("alphas"), -weights.matrix("thetas", len(h))
    return DendriticPLRNN(A, W, h, *bases, weights.input_matrix(len(h)), clipped)


def _refuse_variational(weights: Weights, settings: Settings) -> None:
    """dendPLRNN's variational half uses the names of BPTT_TF for another map."""
    if "clipping" in weights:
        raise ValueError(
            "expected a BPTT_TF network, got one from dendPLRNN's variational (VI) code, which "
            "has leaky ReLUs and subtracts its thetas. That dialect is not supported"
        )
    if "AW" in weights:
        what = "a network with AW and thetas, names that the unsupported VI code also uses,"
        settings.require(what, "latent_model")


def _shallow(weights: Weights, settings: Settings) -> Network:
    if "p_vector" in weights or weights.array("W1").ndim == 3:
        settings.require("a hierarchical shallow PLRNN", "subject", "clipped")
        weights = _one_subject(weights, settings.get("subject"))
    settings.require("a shallow PLRNN", "clipped")
    h1, h2 = weights.vector("h1"), weights.vector("h2")
    W1, W2 = weights.matrix("W1", rows=len(h1)), weights.matrix("W2", columns=len(h1))
    C = weights.input_matrix(len(h1))
    return ShallowPLRNN(weights.linear_part(), W1, W2, h1, h2, C, settings.get("clipped"))


def _one_subject(weights: Weights, subject: Any) -> Weights:
    """HierarchicalDSR stacks its subjects' weights, or projects them from a few features."""
    projected = "p_vector" in weights
    features = weights.array("p_vector") if projected else np.eye(len(weights.array("W1")))
    row = features[whole_number("subject", subject, 0, len(features) - 1)]
    stacks = {name: weights.array(f"p2{name}" if projected else name) for name in _SHALLOW}
    return Weights.by_prefix({name: np.tensordot(row, stacks[name], 1) for name in stacks})[""]


def _torch_rnn(weights: Weights, settings: Settings) -> Network:
    if weights.first_of("weight_hh_l1", "weight_hh_l0_reverse"):
        raise ValueError("expected one forward layer, got a stacked or bidirectional RNN")
    layer = "_l0" if "weight_hh_l0" in weights else ""
    W = np.atleast_2d(weights.array(f"weight_hh{layer}"))
    if W.shape[0] != W.shape[1]:
        raise ValueError(
            f"expected a square weight_hh, got shape {W.shape}: the gates of a GRU or an LSTM "
            "multiply the state, which no model here can express"
        )
    settings.require("a torch.nn.RNN", "nonlinearity")
    biases = (f"bias_{part}{layer}" for part in ("ih", "hh"))
    bias = sum((weights.vector(name) for name in biases if name in weights), np.zeros(len(W)))
    W_in = weights.matrix(f"weight_ih{layer}", len(W))
    return recurrent_layer(W, W_in, bias, settings.get("nonlinearity"))


def _centred(model: Network) -> ShallowPLRNN:
    """Subtracting the mean is a matrix, so it moves into W2."""
    if not isinstance(model, PLRNN | DendriticPLRNN):
        raise ValueError(f"expected mean_centering only in a plain or dendritic PLRNN, got {model}")
    form = model.form
    W2 = form.W2 - form.W2.mean(axis=1, keepdims=True)
    return ShallowPLRNN(model.A, form.W1, W2, form.h1, form.h2, model.C)


def _shared_depth(prefix: str, other: str) -> int:
    pairs = zip(prefix.split("."), other.split("."), strict=False)
    return int(np.cumprod([ours == theirs for ours, theirs in pairs]).sum())
