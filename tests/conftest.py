import numpy as np
import pytest

import plrnn_widgets as pw

RELU_MODELS = {
    "plrnn": lambda seed: pw.PLRNN.random(3, seed, inputs=2),
    "shallow": lambda seed: pw.ShallowPLRNN.random(3, 5, seed, inputs=2),
    "clipped shallow": lambda seed: pw.ShallowPLRNN.random(2, 3, seed, inputs=2, clipped=True),
    "dendritic": lambda seed: pw.DendriticPLRNN.random(3, 2, seed, inputs=2),
    "clipped dendritic": lambda seed: pw.DendriticPLRNN.random(2, 2, seed, inputs=2, clipped=True),
    "almost linear": lambda seed: pw.AlmostLinearRNN.random(4, 2, seed, inputs=2),
    "planar": lambda seed: pw.PlanarMap(*np.random.default_rng(seed).uniform(-1.2, 1.2, 8)),
    "skew tent": lambda seed: pw.SkewTentMap(*np.random.default_rng(seed).uniform(-2, 1, 3)),
}
MODELS = RELU_MODELS | {
    "reservoir": lambda seed: pw.EchoStateNetwork.random(4, seed, inputs=2, leak=0.6)
}


@pytest.fixture(params=RELU_MODELS)
def random_relu_model(request):
    """A function from a seed to a small model, for each piecewise-linear class."""
    return RELU_MODELS[request.param]


@pytest.fixture(params=MODELS)
def random_model(request):
    """The same for every class, the tanh reservoir too."""
    return MODELS[request.param]
