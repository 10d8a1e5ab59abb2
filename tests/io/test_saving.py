import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest

import plrnn_widgets as pw

STORED = Path(__file__).parent / "version_1"
A, W, h, C = [0.5, 0.25], [[0, -1], [0.1, 0]], [1, -2], [[1], [3]]
OUTPUT = {"readout": [[1, 2]], "readout_bias": [3], "rectified_output": True, "clamp": 10}
RESERVOIR = pw.EchoStateNetwork(W, C, leak=[0.5, 1], bias=0.1)
VERSION_1 = {  # never write these files again: users have ones like them
    "plrnn.npz": pw.PLRNN(A, W, h, C, s=[2], **OUTPUT),
    "shallow.json": pw.ShallowPLRNN(W, C, [[1, 2]], h, [0.5], clipped=True),
    "dendritic.npz": pw.DendriticPLRNN(A, W, h, [2], C, clipped=True),
    "almost_linear.npz": pw.AlmostLinearRNN(A, W, h, n_relu=1),
    "planar.json": pw.PlanarMap(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    "skew_tent.json": pw.SkewTentMap(0.2, -2, 1),
    "system.npz": pw.SwitchedSystem(RESERVOIR, [-1, 1], amplitude=2, box=(-3, 3)),
}
each_format = pytest.mark.parametrize("name", ["model.npz", "model.json", "model"])


def reopened(thing, path):
    pw.save(thing, path)
    return pw.load(path)


@pytest.mark.parametrize("name", VERSION_1)
def test_version_1_models_still_open(name):
    assert pw.load(STORED / name) == VERSION_1[name]


def test_version_1_shift_and_run_still_open():
    shift = pw.load(STORED / "shift.json")
    assert shift.forbidden_words() == ["101", "111"]
    run = pw.load(STORED / "run.npz")
    assert run.initial == pw.PLRNN(A, W, h)
    assert run.model == pw.PLRNN(A, W, [1, -3])
    assert run.to_frame()["loss"].tolist() == [3, 2]
    assert repr(run) == "TrainingRun(PLRNN(size=2), finished 2 updates)"


@each_format
def test_every_model_round_trips_exactly(tmp_path, random_model, name):
    model = random_model(0)
    assert reopened(model, tmp_path / name) == model
    assert os.listdir(tmp_path) == [name]


@each_format
def test_structure_and_extreme_values_round_trip(tmp_path, name):
    extreme = pw.PLRNN(np.diag([1e-310, 1e300]), [[np.pi, 0], [0, 1 / 3]], h)
    for thing in (extreme, *VERSION_1.values()):
        assert reopened(thing, tmp_path / name) == thing


@each_format
def test_a_shift_round_trips(tmp_path, name):
    transitions = [[0, 0.5, 0.5], [1, 0, 0], [1, 0, 0]]
    shift = pw.RepetitionShift([1, 2, 3], [None, 4, 5], [0.1, 0.2, 0.3], transitions)
    assert np.array_equal(reopened(shift, tmp_path / name).sample(500), shift.sample(500))


@each_format
def test_a_training_run_round_trips(tmp_path, name):
    data = np.random.default_rng(0).normal(size=(60, 2))
    run = pw.train(pw.ShallowPLRNN.random(2, 4), data, updates=20)
    again = reopened(run, tmp_path / name)
    assert again.model == run.model
    for field in dataclasses.fields(run):
        ours, theirs = getattr(run, field.name), getattr(again, field.name)
        np.testing.assert_equal(theirs, ours)
        assert getattr(theirs, "dtype", None) == getattr(ours, "dtype", None)


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, error):
    old, path = pw.PLRNN.random(2), tmp_path / "model.npz"
    pw.save(old, path)

    def fail(stream, **_):
        stream.write(b"PK half")
        raise error

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(type(error)):
        pw.save(pw.PLRNN.random(3), path)
    assert pw.load(path) == old
    assert list(tmp_path.iterdir()) == [path]


def test_a_sparse_reservoir_makes_a_small_file(tmp_path):
    model, path = pw.EchoStateNetwork.random(200, density=0.02), tmp_path / "model.npz"
    pw.save(model, path)
    assert pw.load(path) == model
    assert path.stat().st_size < model.W.nbytes / 10


def test_what_cannot_be_saved(tmp_path):
    model = pw.PLRNN.random(2)
    with pytest.raises(ValueError, match=r"got \w+Path"):
        pw.save(tmp_path / "m.npz", model)
    with pytest.raises(ValueError, match="plain functions"):
        pw.save(pw.SwitchedSystem.from_maps(abs), tmp_path / "m.npz")
    with pytest.raises(ValueError, match=r"got m\.pt"):
        pw.save(model, tmp_path / "m.pt")
    with pytest.raises(FileNotFoundError, match="absent"):
        pw.save(model, tmp_path / "absent" / "m.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"version": 1}, "damaged"),
        ({"version": 1, "content": {"class": "Popen", "arguments": {}}}, "got the class 'Popen'"),
        ({"version": 1, "content": {"class": "PLRNN", "arguments": {}}}, "damaged"),
    ],
)
def test_newer_and_damaged_files(tmp_path, header, message):
    (tmp_path / "m.json").write_text(json.dumps({"plrnn_widgets": header}))
    with pytest.raises(ValueError, match=message):
        pw.load(tmp_path / "m.json")
