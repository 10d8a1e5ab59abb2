"""Each dialect against its published equation, written out here in NumPy."""

import json

import numpy as np
import pytest

import plrnn_widgets as pw

M, L, B, N = 4, 6, 3, 2
Z = np.random.default_rng(1).normal(size=(20, M))


def relu(x):
    return np.maximum(x, 0)


def draw(**shapes):
    generator = np.random.default_rng(0)
    return {name: generator.normal(size=shape) for name, shape in shapes.items()}


def shallow_weights():
    return draw(A=M, W1=(M, L), W2=(L, M), h1=M, h2=L)


def shallow_step(w, clipped):
    hidden = relu(Z @ w["W2"].T + w["h2"]) - clipped * relu(Z @ w["W2"].T)
    return w["A"] * Z + hidden @ w["W1"].T + w["h1"]


def bptt_weights(bases):
    w = draw(AW=(M, M), h=M, **({"alphas": B, "thetas": (M, B)} if bases else {}))
    others = {"output_layer.weight": np.ones((N, M)), "z0_model.MLP.weight": np.ones((M - N, N))}
    return w, {f"latent_model.latent_step.{name}": w[name] for name in w} | others


def test_a_zero_diagonal_is_a_plrnn_and_any_other_asks_for_n_relu():
    w = draw(A=M, W=(M, M), h=M)
    with pytest.raises(ValueError, match="n_relu="):
        pw.from_state_dict(w)
    assert pw.from_state_dict(w, n_relu=M) == pw.PLRNN(**w)
    np.fill_diagonal(w["W"], 0)
    assert pw.from_state_dict(w) == pw.PLRNN(**w)


@pytest.mark.parametrize("n_relu", [0, 1, M])
def test_al_rnn_rectifies_its_last_units_and_its_b_is_no_readout(n_relu):
    w = draw(A=M, W=(M, M), h=M, B=(N, M))
    model = pw.from_state_dict(w, n_relu=n_relu)
    f = np.where(np.arange(M) >= M - n_relu, relu(Z), Z)
    assert np.allclose(model.step(Z), w["A"] * Z + f @ w["W"].T + w["h"])
    assert np.array_equal(model.observe(Z), Z[:, :N])


@pytest.mark.parametrize("clipped", [False, True])
def test_shallow(clipped):
    w = shallow_weights()
    with pytest.raises(ValueError, match="clipped="):
        pw.from_state_dict(w)
    assert np.allclose(pw.from_state_dict(w, clipped=clipped).step(Z), shallow_step(w, clipped))


@pytest.mark.parametrize("names", [["A", "W₁", "W₂", "h₁", "h₂"], ["a", "w_1", "w_2", "H1", "H2"]])
def test_other_spellings_of_names(names):
    w = shallow_weights()
    renamed = dict(zip(names, w.values(), strict=True))
    assert pw.from_state_dict(renamed, clipped=False) == pw.ShallowPLRNN(**w)


@pytest.mark.parametrize("clipped", [False, True])
def test_julia_dendritic_subtracts_h_and_keeps_its_readout(clipped):
    w = draw(A=M, W=(M, M), h=M, α=B, H=(M, B), B=(N, M), b=N, C=(M, 2))
    model = pw.from_state_dict(w, clipped=clipped)
    f = (relu(Z[..., None] - w["H"]) - clipped * relu(Z[..., None])) @ w["α"]
    assert np.allclose(model.step(Z, [1, 2]), w["A"] * Z + f @ w["W"].T + w["h"] + w["C"] @ [1, 2])
    assert np.allclose(model.observe(Z), Z @ w["B"].T + w["b"])


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("variant", ["PLRNN", "dendr-PLRNN", "clipped-PLRNN"])
def test_bptt_with_its_side_file(tmp_path, variant, centred):
    w, entries = bptt_weights(bases=variant != "PLRNN")
    np.savez(tmp_path / "model_10.npz", **entries)
    with pytest.raises(ValueError, match=r"mean_centering=.*clamp="):
        pw.load(tmp_path / "model_10.npz")
    (tmp_path / "hypers.txt").write_bytes(
        f"name my run\r\ndim_z {M}\r\nlatent_model {variant}\r\nmean_centering {centred}\r\n"
        "clip_range 10\r\nload_model_path None\r\n".encode("utf-8-sig")
    )
    model = pw.load(tmp_path / "model_10.npz")

    clipped, u = variant == "clipped-PLRNN", Z - centred * Z.mean(axis=1, keepdims=True)
    f = relu(u)
    if variant != "PLRNN":
        f = (relu(u[..., None] + w["thetas"]) - clipped * f[..., None]) @ w["alphas"]
    A = np.diag(w["AW"])
    assert np.allclose(model.step(Z), A * Z + f @ (w["AW"] - np.diag(A)).T + w["h"])
    assert model.clamp == (None if clipped else 10)
    assert model.outside_clamp(np.full(M, 11.0)) == (not clipped)
    assert np.array_equal(model.readout, entries["output_layer.weight"])


def test_hints_win_over_the_side_file_and_another_networks_side_file_is_ignored(tmp_path):
    np.savez(tmp_path / "model.npz", **shallow_weights())
    (tmp_path / "args.json").write_text(json.dumps({"model": "clippedShallowPLRNN"}))
    assert pw.load(tmp_path / "model.npz").clipped
    assert not pw.load(tmp_path / "model.npz", clipped=False).clipped
    (tmp_path / "args.json").write_text(json.dumps({"model": "shallowPLRNN", "latent_dim": 9}))
    with pytest.raises(ValueError, match="clipped="):
        pw.load(tmp_path / "model.npz")


def test_variational_names_are_not_taken_for_bptt():
    w, _ = bptt_weights(bases=True)
    hints = {"mean_centering": False, "clamp": None}
    with pytest.raises(ValueError, match="VI code"):
        pw.from_state_dict(w, clipped=False, **hints)
    with pytest.raises(ValueError, match="leaky"):
        pw.from_state_dict(w | {"clipping": 1.0}, latent_model="dendr-PLRNN", **hints)
    assert pw.from_state_dict(w, latent_model="dendr-PLRNN", **hints).thresholds.shape == (M, B)


def test_hierarchical_subjects():
    shapes = {name: (5, *value.shape) for name, value in shallow_weights().items()}
    stacks, extra = draw(**shapes), draw(p_vector=(7, 5), obs_matrix=(M, N))
    with pytest.raises(ValueError, match="subject="):
        pw.from_state_dict(stacks, clipped=True)
    baseline = pw.from_state_dict(stacks, subject=2, clipped=True)
    assert np.allclose(baseline.step(Z), shallow_step({k: v[2] for k, v in stacks.items()}, True))

    entries = {f"p2{name}": stack for name, stack in stacks.items()} | extra
    projected = pw.from_state_dict(entries, subject=6, clipped=False)
    w = {k: np.einsum("f,f...->...", extra["p_vector"][6], v) for k, v in stacks.items()}
    assert np.allclose(projected.step(Z), shallow_step(w, False))
    assert np.allclose(projected.observe(Z), Z @ extra["obs_matrix"])


def test_several_networks_need_a_key_and_keep_their_own_readouts():
    w = shallow_weights()
    entries = {"model": w, "ema": {"rnn": w | {"h1": -w["h1"]}, "fc.weight": np.ones((N, M))}}
    with pytest.raises(ValueError, match=r"key=.*'model', 'ema.rnn'"):
        pw.from_state_dict(entries, clipped=False)
    assert pw.from_state_dict(entries, clipped=False, key="model") == pw.ShallowPLRNN(**w)
    assert pw.from_state_dict(entries, clipped=False, key="ema").readout.shape == (N, M)


def test_a_mixture_of_experts_is_refused_but_one_expert_loads():
    entries = {"experts": [draw(A=M, W=(M, M), h=M)], "gating_network.weight": np.ones(3)}
    with pytest.raises(ValueError, match="mixture of experts"):
        pw.from_state_dict(entries, n_relu=2)
    assert pw.from_state_dict(entries, n_relu=2, key="experts.0").n_relu == 2


def test_settings_inside_a_checkpoint():
    checkpoint = {"state_dict": draw(A=M, W=(M, M), h=M), "args": {"n_relu": 3}, "epoch": 7}
    assert pw.from_state_dict(checkpoint).n_relu == 3


@pytest.mark.parametrize(
    ("change", "hints", "message"),
    [
        ({"W2": None}, {}, "expected weights named .* Got A, W1"),
        ({"W2": np.ones((M, L))}, {"clipped": False}, r"W2 must have shape \(6, 4\)"),
        ({"C": np.ones((M + 1, 2))}, {"clipped": False}, "C must have shape"),
        ({"h1": np.full(M, np.nan)}, {"clipped": False}, "h1 must be finite"),
        ({}, {"clipped": "no"}, "clipped must be True or False"),
        ({}, {"cliped": True}, "expected hints among .* got cliped"),
        ({}, {"clipped": False, "n_relu": 2}, "expected no n_relu="),
        ({}, {"clipped": False, "mean_centering": True}, "expected mean_centering only"),
    ],
)
def test_refusals(change, hints, message):
    with pytest.raises(ValueError, match=message):
        pw.from_state_dict(shallow_weights() | change, **hints)


def test_each_network_of_a_checkpoint_has_its_own_settings():
    weights = draw(A=M, W=(M, M), h=M)
    runs = {f"run{count}": {**weights, "n_relu": count} for count in (1, 2, 3)}
    for count, key in enumerate(runs, 1):
        assert pw.from_state_dict(runs, key=key) == pw.from_state_dict(weights, n_relu=count)


def test_a_matrix_B_with_a_bias_is_the_readout():
    weights = draw(A=M, W=(M, M), h=M, B=(N, M), b=N)
    model = pw.from_state_dict(weights, n_relu=M)
    assert np.allclose(model.observe(Z), Z @ weights["B"].T + weights["b"])


@pytest.mark.parametrize(("slopes", "thresholds"), [("alpha", "theta"), ("α", "θ")])
def test_thresholds_of_unknown_sign_are_not_dropped(slopes, thresholds):
    weights = draw(A=M, W=(M, M), h=M, **{slopes: B, thresholds: (M, B)})
    with pytest.raises(ValueError, match="thresholds named H"):
        pw.from_state_dict(weights)
