"""Models of every class, size and behaviour, to which nothing was tuned."""

from typing import NamedTuple

import numpy as np

import plrnn_widgets as pw


class Specimen(NamedTuple):
    """A model, and two of its parameters to scan."""

    model: object
    first: str
    second: str

    def axis(self, address):
        return address, self.model[address] - 0.5, self.model[address] + 0.5

    @property
    def plane(self):
        return self.axis(self.first), self.axis(self.second)

    @property
    def start(self):
        return np.full(self.model.size, 0.1)

    @property
    def data(self):
        phases = np.arange(min(self.model.size, 3))
        return np.sin(0.2 * np.arange(300)[:, None] + phases)

    @property
    def system(self):
        """The model switched between two inputs."""
        model = self.model
        if not isinstance(model, pw.EchoStateNetwork):
            form, inputs = model.form, np.cos(np.arange(model.size))[:, None]
            model = (
                type(model)(**model.arguments, C=inputs)
                if "C" in model.parameter_names
                else pw.ShallowPLRNN(*form[:5], C=inputs)
            )
        return pw.SwitchedSystem(model, [[0.3], [-0.3]])


def _stronger(model, gain):
    return model.replace(W=gain * model.W)


_SLOW = pw.PLRNN.random(5, seed=11)
_ENTRIES = "W[0,1]", "h[0]"
ZOO = {
    "1 unit, chaotic": Specimen(pw.SkewTentMap(0.61, -3.3, 0.4), "a_r", "a_l"),
    "planar": Specimen(pw.PlanarMap(0.35, -1.6, -0.3, -0.55, 0.9, 0.15, 0.8, 0.1), "a_r", "a_l"),
    "5 units, slow": Specimen(_stronger(_SLOW, 0.002).replace(A=np.full(5, 0.998)), *_ENTRIES),
    "20 units, diverging": Specimen(_stronger(pw.PLRNN.random(20, seed=11), 6), *_ENTRIES),
    "dendritic 30×5": Specimen(pw.DendriticPLRNN.random(30, 5, seed=11), *_ENTRIES),
    "almost linear 50": Specimen(pw.AlmostLinearRNN.random(50, 10, seed=11), *_ENTRIES),
    "shallow 3×1000": Specimen(pw.ShallowPLRNN.random(3, 1000, seed=11), "A[0]", "h1[0]"),
    "tanh 100, chaotic": Specimen(
        pw.EchoStateNetwork.random(100, seed=11, spectral_radius=1.8), "W[0,1]", "bias"
    ),
    "500 units": Specimen(_stronger(pw.PLRNN.random(500, seed=11), 0.4), *_ENTRIES),
}


def chosen(names, words):
    """The names that hold one of the words, or all of them if none does."""
    return [name for name in names if any(word in name for word in words)] or list(names)
