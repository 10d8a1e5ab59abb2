"""The leaky tanh network of the echo paper."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import MAX_UNITS, real_array, real_number, whole_number
from plrnn_widgets.models.base import Network
from plrnn_widgets.models.form import Form


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class EchoStateNetwork(Network):
    """x' = (1 − leak) x + leak tanh(W x + W_in s + bias), equation (13) of the echo paper.

    `W` and `W_in` may be dense or SciPy sparse; steps skip their zeros either way. `leak`, in
    (0, 1], and `bias` are single numbers or have one entry for each unit.

    >>> pw.EchoStateNetwork(W=[[0.5]], W_in=[[1]], leak=0.25).step(0, s=1).round(4)
    array([0.1904])
    """

    W: Any
    W_in: Any
    leak: Any = 1.0
    bias: Any = 0.0

    parameter_names = ("W", "W_in", "leak", "bias", "s")

    def _store_weights(self) -> int:
        size, columns = self._store("W", ("units", "units")).shape
        if size != columns:
            raise ValueError(f"W must be square, got shape {self.W.shape}")
        self._store("W_in", (size, "inputs"))
        self._store("bias", (size,) if np.ndim(self.bias) else ())
        leak = self._store("leak", (size,) if np.ndim(self.leak) else ())
        if (wrong := leak[(leak <= 0) | (leak > 1)]).size:
            raise ValueError(f"leak must lie in (0, 1], got {wrong[0]:g}")
        return size

    def lower(self, p: Mapping[str, Any]) -> Form:
        zeros = np.zeros(len(p["W"]))
        leak, bias = zeros + p["leak"], zeros + p["bias"]
        return Form.of(1 - leak, np.diag(leak), p["W"], zeros, bias, C2=p["W_in"], smooth=True)

    def with_feedback(self, W_fb: ArrayLike, readout: ArrayLike | None = None) -> Self:
        """The network with its linear output fed back: W becomes W + W_fb @ readout.

        This turns equations (10) to (12) of the echo paper into (13). `readout` defaults to the
        network's own.
        """
        if readout is None and self.readout is None:
            raise ValueError("feedback needs a readout matrix, and this network has none")
        output = self.readout if readout is None else readout
        output = real_array("readout", output, ("outputs", self.size))
        feedback = real_array("W_fb", W_fb, (self.size, len(output)))
        offset = self.readout_bias if readout is None else None
        bias = self.bias if offset is None else self.bias + feedback @ offset
        changes = {"W": self.W + feedback @ output, "readout": output, "readout_bias": offset}
        return dataclasses.replace(self, bias=bias, **changes)

    @classmethod
    def random(
        cls,
        size: int,
        seed: int = 0,
        *,
        inputs: int = 1,
        spectral_radius: float = 0.9,
        density: float = 1.0,
        leak: float = 1.0,
    ) -> Self:
        """A Gaussian W with about `density` of its entries, scaled to `spectral_radius`."""
        size = whole_number("size", size, 1, MAX_UNITS)
        inputs = whole_number("inputs", inputs, 1, MAX_UNITS)
        if not 0 < real_number("density", density) <= 1:
            raise ValueError(f"density must lie in (0, 1], got {density}")
        generator = np.random.default_rng(whole_number("seed", seed, 0))
        W = generator.normal(size=(size, size)) * (generator.random((size, size)) < density)
        radius = np.abs(np.linalg.eigvals(W)).max()
        if radius == 0:
            raise ValueError(f"density {density} left W without a loop; expected a larger one")
        W *= real_number("spectral_radius", spectral_radius) / radius
        return cls(W, generator.uniform(-1, 1, (size, inputs)), leak)
