"""Which parameters to offer first, and over what ranges."""

import math
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.addresses import Address, Addressable
from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.layers import Range

_FIXED_RANGES = {"leak": (0.01, 1.0), "amplitude": (0.0, 3.0), "repeat_probability": (0.0, 1.0)}
_BIASES = "h", "h1", "h2", "thresholds"


def natural_range(model: Addressable, address: str) -> Range:
    """A round range about a parameter's value, wide enough to change what the model does."""
    name, value = model.locate(address).name, model[address]
    low, high = _FIXED_RANGES.get(name, (math.inf, -math.inf))
    if low < high:
        return min(low, value), max(high, value)
    reach = max(abs(value), 1.0)
    if name in _BIASES:  # biases set the scale of the state
        biases = (model.parameters.get(other, 0) for other in _BIASES)
        reach = 2 * max(np.abs(bias).max() for bias in biases) or 1.0
    unit = 10 ** math.floor(math.log10(reach)) / 2
    low, high = math.floor((value - reach) / unit), math.ceil((value + reach) / unit)
    return float(f"{low * unit:.12g}"), float(f"{high * unit:.12g}")


def scan_range(model: Model, address: str) -> Range:
    """A slider's range, which for a slope also takes in the multipliers −1 and 1."""
    low, high = natural_range(model, address)
    if address == "a_r":
        return min(low, -4.0), max(high, 1.5)
    if model.locate(address).name in ("a_l", "d", "A"):
        value = abs(model[address])
        return (-1.5, 1.5) if value < 1.4 else (min(low, -1.5), max(high, 1.5))
    return low, high


def telling_parameters(model: Model) -> list[str]:
    """Addresses that are likely to change what the model does, the best first."""
    parameters = model.parameters
    if "a_r" in parameters:
        return ["a_r", "a_l"]
    name = "W1" if "W1" in parameters else "W"
    effects = np.abs(parameters[name]) * _activity(model)[: parameters[name].shape[1]]
    largest = np.argsort(-effects, axis=None, kind="stable")[:2].tolist()
    first, *second = (Address(name, divmod(index, effects.shape[1])) for index in largest)
    others: list[Any] = model.addresses("s")[:1] if "s" in parameters else []
    if "A" not in parameters:
        others.append("leak")
    elif effects.shape != (2, 2):
        others.append(Address("A", first.entry[:1] * np.ndim(parameters["A"])))
    return [str(address) for address in (first, *others, *second)]


def _activity(model: Model) -> Floats:
    """How active the source of each column of weights soon is. A silent unit's do not matter."""
    orbit = model.orbit(np.zeros(model.size), 40 * model.piecewise_linear)
    form, total = model.form, np.nan_to_num(orbit).clip(-1e6, 1e6).sum(axis=0) / 40
    sources = np.maximum(form.arguments(total) if "W1" in model.parameters else total, 0)
    return sources + 1e-3 * (sources.max() or 1)
