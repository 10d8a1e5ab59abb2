"""Our orbits reproduce the outputs of the packages that made the networks."""

import numpy as np
import pytest

import plrnn_widgets as pw

INPUTS = np.random.default_rng(0).normal(size=(40, 2))


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def nodes():
    return pytest.importorskip("reservoirpy.nodes")


def outputs(model):
    return model.observe(model.orbit(np.zeros(model.size), len(INPUTS), INPUTS))[1:]


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("nonlinearity", ["relu", "tanh"])
def test_torch_rnn(tmp_path, torch, nonlinearity, bias):
    rnn = torch.nn.RNN(2, 5, nonlinearity=nonlinearity, bias=bias).double()
    network = torch.nn.ModuleDict({"rnn": rnn, "fc": torch.nn.Linear(5, 3, bias).double()})
    hidden = rnn(torch.tensor(INPUTS))[0]
    assert np.allclose(outputs(pw.from_state_dict(rnn)), hidden.detach().numpy())

    torch.save(network.state_dict(), tmp_path / "rnn.pt")
    with pytest.raises(ValueError, match="nonlinearity="):
        pw.load(tmp_path / "rnn.pt")
    model = pw.load(tmp_path / "rnn.pt", nonlinearity=nonlinearity)
    assert np.allclose(outputs(model), network.fc(hidden).detach().numpy())


@pytest.mark.parametrize("name", ["encoder", "linear"])
@pytest.mark.parametrize("nonlinearity", ["relu", "tanh"])
def test_a_layer_before_a_torch_rnn_is_asked_about(torch, nonlinearity, name):
    layer, rnn = torch.nn.Linear(2, 3), torch.nn.RNN(3, 5, nonlinearity=nonlinearity)
    network = torch.nn.ModuleDict({name: layer, "rnn": rnn}).double()
    with pytest.raises(ValueError, match=f"{name}.*input_layer="):
        pw.from_state_dict(network)
    with pytest.raises(ValueError, match=f"None or one of.*{name}.*got 'decoder'"):
        pw.from_state_dict(network, input_layer="decoder")
    assert pw.from_state_dict(network, input_layer=None) == pw.from_state_dict(rnn)
    expected = rnn(layer(torch.tensor(INPUTS)))[0].detach().numpy()
    assert np.allclose(outputs(pw.from_state_dict(network, input_layer=name)), expected)


@pytest.mark.parametrize("name", ["weight_hh_l0", "weight_ih_l0", "bias_hh_l0"])
def test_a_pruned_torch_rnn(torch, name):
    rnn = torch.nn.RNN(2, 5, nonlinearity="relu").double()
    pytest.importorskip("torch.nn.utils.prune").l1_unstructured(rnn, name, 0.5)
    expected = rnn(torch.tensor(INPUTS))[0].detach().numpy()
    assert np.allclose(outputs(pw.from_state_dict(rnn)), expected)


def test_a_parametrised_bias_is_not_taken_for_an_absent_one(torch):
    rnn = torch.nn.RNN(2, 5)
    torch.nn.utils.parametrize.register_parametrization(rnn, "bias_hh_l0", torch.nn.Softplus())
    for module in rnn, torch.nn.ModuleDict({"rnn": rnn}):
        with pytest.raises(ValueError, match="remove_parametrizations"):
            pw.from_state_dict(module)


def test_torch_rnn_cell(torch):
    cell = torch.nn.RNNCell(2, 5, nonlinearity="relu").double()
    first = cell(torch.tensor(INPUTS[0])).detach().numpy()
    assert np.allclose(outputs(pw.from_state_dict(cell))[0], first)


def test_torch_layers_that_do_not_fit(torch):
    refused = [
        (torch.nn.RNN(2, 3, num_layers=2), "stacked"),
        (torch.nn.RNN(2, 3, bidirectional=True), "bidirectional"),
        (torch.nn.GRU(2, 3), "gates"),
        (torch.nn.LSTM(2, 3), "gates"),
    ]
    for layer, reason in refused:
        with pytest.raises(ValueError, match=reason):
            pw.from_state_dict(layer.state_dict(), nonlinearity="relu")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lr": 0.3, "bias": 0.2, "rc_connectivity": 1.0, "input_connectivity": 1.0},
        {"lr": np.linspace(0.1, 1, 30), "bias": np.linspace(-1, 1, 30), "activation": np.tanh},
        {"activation": "relu", "bias": 0.1},
    ],
)
def test_reservoirpy(nodes, options):
    reservoir = nodes.Reservoir(30, sr=0.9, seed=0, **options)
    with pytest.raises(ValueError, match="initialised"):
        pw.from_reservoirpy(reservoir)
    states = reservoir.run(INPUTS)
    assert np.allclose(outputs(pw.from_reservoirpy(reservoir)), states)

    network = (reservoir >> nodes.Ridge(1e-3)).fit(INPUTS, np.roll(INPUTS, 1, axis=0) + 3)
    network.reset()
    assert np.allclose(outputs(pw.from_reservoirpy(network)), network.run(INPUTS))


def test_reservoirpy_models_that_do_not_fit(nodes):
    def reservoir(**options):
        return nodes.Reservoir(20, seed=0, **options)

    refused = [
        (reservoir(activation="sigmoid"), "tanh or relu, got sigmoid"),
        (reservoir(activation="relu", lr=0.5), "expected lr=1"),
        (reservoir() >> reservoir(), "got Reservoir, Reservoir"),
        (nodes.IPReservoir(20, seed=0), "got IPReservoir"),
    ]
    for node, reason in refused:
        node.initialize(INPUTS)
        with pytest.raises(ValueError, match=reason):
            pw.from_reservoirpy(node)
    looped, readout = reservoir(), nodes.Ridge()
    with pytest.raises(ValueError, match="feedback"):
        pw.from_reservoirpy((looped >> readout) & (looped << readout))


@pytest.mark.parametrize(
    ("kind", "options", "clamp"),
    [
        ("shallow_plrnn", {"hidden_dim": 7}, None),
        ("dend_plrnn", {"n_bases": 3, "clip_range": 50.0, "learn_z0": True}, 50),
        ("dend_plrnn", {"n_bases": 3, "clip_range": 50.0, "use_clipping": True}, None),
        ("alrnn", {"n_linear": 3, "clip_range": 50.0, "use_clipping": True, "learn_z0": True}, 50),
    ],
)
def test_neuralrnn(tmp_path, torch, kind, options, clamp):
    neuralrnn = pytest.importorskip("neuralrnn")
    sizes = {"latent_dim": 5, "input_dim": 2, "output_dim": 3}
    theirs = neuralrnn.AutoModel.from_config(
        neuralrnn.AutoConfig.for_model(kind, **sizes, **options)
    )
    theirs.save_pretrained(str(tmp_path))
    model, z, s = pw.load(tmp_path), torch.randn(10, 5), torch.randn(2)
    with torch.no_grad():
        expected = theirs.recurrence(s.expand(10, 2), z)
    assert np.allclose(model.step(z.numpy(), s.numpy()), expected.numpy(), atol=1e-5)
    assert np.array_equal(model.observe(z.numpy()), z.numpy()[:, :3])
    assert model.clamp == clamp


def test_layers_that_cannot_be_folded_in_are_asked_about(torch):
    nn = torch.nn
    rnn = nn.RNN(2, 6)
    for front in nn.BatchNorm1d(2), nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)):
        with pytest.raises(ValueError, match=r"front.*input_layer="):
            pw.from_state_dict(nn.ModuleDict({"front": front, "rnn": rnn}))
    for between in nn.LayerNorm(6), nn.Linear(6, 6):
        network = nn.ModuleDict({"rnn": rnn, "between": between, "fc": nn.Linear(6, 3)})
        with pytest.raises(ValueError, match=r"between.*readout="):
            pw.from_state_dict(network)
        assert pw.from_state_dict(network, readout=None) == pw.from_state_dict(rnn)
