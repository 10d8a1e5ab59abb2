import pickle

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.training import Trainer, forcing_bound, loss_jumps
from plrnn_widgets.training.look_ahead import comes_to_rest

CYCLE = pw.examples.cycle_data(steps=50)


def flat(named):
    return np.concatenate(list(named.values()), axis=None)


def test_sgd_follows_its_schedule_and_clips():
    model = expected = pw.PLRNN.random(3)
    run = pw.train(model, CYCLE, updates=3, optimizer="sgd", learning_rate=(0.1, 0.001), clip=0.2)
    for update, rate in enumerate([0.1, 0.01, 0.001]):
        loss, gradient = pw.loss_and_gradient(expected, CYCLE)
        norm = np.linalg.norm(flat(gradient))
        assert norm > 0.2
        assert (run.losses[update], run.gradient_norms[update]) == pytest.approx((loss, norm))
        steps = {name: rate * 0.2 / norm * g for name, g in gradient.items()}
        expected = expected.replace({name: expected[name] - step for name, step in steps.items()})
    np.testing.assert_allclose(flat(run.model.parameters), flat(expected.parameters))


def test_adam_agrees_with_torch():
    torch = pytest.importorskip("torch")
    model = pw.PLRNN.random(2)
    A, W, h = (torch.tensor(v, requires_grad=True) for v in model.parameters.values())
    optimizer, x = torch.optim.Adam([A, W, h], 0.01), torch.tensor(CYCLE[:10])
    for _ in range(15):
        z, loss = x[0], 0
        for target in x[1:]:
            z = A * z + W @ z.relu() + h
            loss, z = loss + ((z - target) ** 2).sum() / 18, 0.85 * z + 0.15 * target
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    run = pw.train(model, CYCLE[:10], updates=15, learning_rate=0.01, clip=None)
    np.testing.assert_allclose(run.model.W, W.detach(), rtol=1e-8)


def test_defaults_fit_a_spiking_neuron_with_every_class(random_model):
    model = random_model(0)
    run = pw.train(model, pw.examples.spiking_neuron_data(400)[:, : model.size][:, :2], updates=300)
    assert run.status == "finished"
    assert run.losses[-20:].mean() < 0.7 * run.losses[0]
    assert type(run.model) is type(model)


def test_a_shallow_plrnn_learns_the_lorenz_exponent():
    data, exponents = pw.examples.lorenz_data(), []
    for seed in range(5):
        run = pw.train(pw.ShallowPLRNN.random(3, 50, seed), data, 0.15, 10_000, seed)
        exponents.append(pw.lyapunov_spectrum(run.model, data[0], 100_000)[0] / 0.01)
    assert sum(abs(exponent - 0.9) <= 0.15 for exponent in exponents) >= 4, exponents


def test_a_driven_teacher_is_recovered_from_trials_of_different_lengths():
    teacher, normal = pw.PLRNN.random(2, 5, inputs=1), np.random.default_rng(0).normal
    inputs = [normal(size=(steps, 1)) for steps in (8, 30, 60)]
    data = [teacher.orbit(normal(size=2), len(s), s) for s in inputs]
    start = pw.PLRNN.random(2, 6, inputs=1)
    run = pw.train(start, data, 0.5, 3000, inputs=inputs, sequence_length=20)
    np.testing.assert_allclose(run.model.C, teacher.C, atol=1e-2)


def test_structure_frozen_entries_and_a_held_input_survive():
    model = pw.PLRNN.random(3, inputs=1).with_input(0.5)
    run = pw.train(model, CYCLE, updates=20, frozen={"W": np.eye(3), "h[1]": True})
    assert run.model.A.shape == (3,)
    assert not run.model.W.diagonal().any()
    assert set(run.values("h[1]")) == {model.h[1]}
    assert run.model.s == 0.5
    assert run.model.h[0] != model.h[0]


def test_pausing_changes_nothing_and_the_seed_does():
    model, data = pw.PLRNN.random(2), pw.examples.spiking_neuron_data(300)
    trainer = Trainer(model, data, updates=100, seed=3)
    for count in (1, 62, 500):
        trainer.advance(count)
    assert trainer.run.model == pw.train(model, data, updates=100, seed=3).model
    assert trainer.run.model != pw.train(model, data, updates=100, seed=4).model


@pytest.mark.parametrize("limit", [2, 3, 10, 64])
def test_snapshots_are_bounded_and_even(limit):
    run = pw.train(pw.PLRNN.random(2), CYCLE, updates=101, snapshots=limit)
    assert limit // 2 <= len(run.models) <= limit
    assert run.snapshot_updates[[0, -1]].tolist() == [0, 101]
    assert len(set(np.diff(run.snapshot_updates[:-1]))) <= 1
    for update, model in zip(run.snapshot_updates[:-1], run.models, strict=False):
        assert pw.loss_and_gradient(model, CYCLE)[0] == pytest.approx(run.losses[update])
    assert pickle.loads(pickle.dumps(run)).model == run.model


def test_an_interrupt_keeps_everything_so_far(monkeypatch, caplog):
    model, calls = pw.PLRNN.random(2), iter(range(33))
    whole = pw.train(model, CYCLE, updates=100)

    def interrupt_in_time():
        if next(calls, None) is None:
            raise KeyboardInterrupt

    monkeypatch.setattr("plrnn_widgets.training.gradient.checkpoint", interrupt_in_time)
    run = pw.train(model, CYCLE, updates=100)
    assert (run.status, len(run.to_frame())) == ("interrupted", 16)
    assert run.model == whole.model_at(16)
    assert "interrupted after 16 of 100" in caplog.text


def test_a_non_finite_loss_keeps_the_last_finite_model(caplog):
    run = pw.train(pw.PLRNN.random(2), CYCLE, 0, 100, optimizer="sgd", learning_rate=3)
    assert run.status == "diverged"
    assert pw.loss_and_gradient(run.model, CYCLE, 0)[0] == pytest.approx(run.losses[-1])
    assert "not finite" in caplog.text
    hopeless = pw.PLRNN([1e9, 1e9], np.zeros((2, 2)), [1, 1])
    assert pw.train(hopeless, CYCLE).model == hopeless


def test_forcing_can_follow_the_bound():
    run = pw.train(pw.PLRNN.random(2), CYCLE, "bound", 200)
    margins = run.forcing - [forcing_bound(model) for model in run.models[:-1]]
    assert ((margins > 0) | (run.forcing == 0)).all()
    assert margins.max() <= 0.0101
    assert np.ptp(run.forcing) > 0.05
    with pytest.raises(ValueError, match="all 3 units forced"):
        pw.train(pw.PLRNN.random(3), CYCLE, "bound")


def test_look_ahead_leaps_across_the_flip():
    data, start = pw.examples.skew_tent(-2).orbit(6 / 7, 40), pw.examples.skew_tent(-0.5)
    settings = {"frozen": ["a_l", "h"], "learning_rate": 0.01}
    plain, ahead = (pw.train(start, data, 0, 100, look_ahead=k, **settings) for k in (None, 10))
    (leap,) = ahead.leaps
    slopes = ahead.values("a_r")
    assert slopes[leap] > -1 > slopes[leap + 1]
    assert slopes[leap + 1] - slopes[leap] == pytest.approx(10 * np.diff(plain.values("a_r"))[leap])


@pytest.mark.parametrize(
    ("a_r", "rests"), [(0.5, True), (-0.999, True), (-1.001, False), (99, False)]
)
def test_coming_to_rest(a_r, rests):
    assert comes_to_rest(pw.examples.skew_tent(a_r), np.array([0.3])) == rests


def test_jumps_are_sudden_changes_and_not_noise_spikes_or_steady_convergence():
    noise = np.random.default_rng(0).lognormal(0, 0.15, 600)
    curve = np.repeat([1, 0.1, 0.5], 200) * noise
    curve[100] = 1e6
    fall, rise = loss_jumps(curve)
    assert (fall.update, rise.update) == pytest.approx((200, 400), abs=1)
    assert (fall.factor, rise.factor) == pytest.approx((0.1, 5), rel=0.35)
    assert loss_jumps(0.9 ** np.arange(300)) == loss_jumps([]) == loss_jumps(np.zeros(99)) == ()


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "lbfgs"},
        {"learning_rate": 0},
        {"learning_rate": [[1]]},
        {"clip": -1},
        {"look_ahead": True},
        {"updates": 10**9},
        {"batch_size": 0},
        {"teacher_forcing": "much"},
        {"epochs": 3},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        pw.train(pw.PLRNN.random(2), CYCLE, **settings)


def test_the_data_sets():
    assert np.allclose(pw.examples.cycle_data(5, 12)[5:], pw.examples.cycle_data(5, 7))
    voltage = pw.examples.spiking_neuron_data(4000, dt=0.1)[:, 0]
    spikes = np.flatnonzero(np.diff(np.sign(voltage)) > 0)
    assert np.diff(spikes) == pytest.approx(395, abs=1)
    x, y, _ = pw.examples.lorenz_data(5000, dt=0.002).T
    _, residual, *_ = np.linalg.lstsq(np.c_[x, y, x * 0 + 1][1:-1], (x[2:] - x[:-2]) / 0.004)
    assert residual[0] / 5000 < 1e-4  # the first Lorenz equation is linear
    long = pw.examples.lorenz_data(10_000)
    assert np.abs(np.diff(long[490:506], 4, axis=0)).max() < 5e-5  # no kink where it grazes
    turns = long[:4900].reshape(-1, 70, 3)
    tight = turns[np.ptp(turns[..., 2], axis=1) < 0.8]
    assert set(np.sign(tight[:, 0, 0])) == {-1, 1}  # it visits both centres
    with pytest.raises(ValueError, match="dt"):
        pw.examples.lorenz_data(dt=0)
