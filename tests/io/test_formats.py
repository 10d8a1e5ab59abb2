"""The same weights, as each program writes them, give the same model."""

import argparse
import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import plrnn_widgets as pw
from plrnn_widgets.io import readers

WEIGHTS = {  # exact in every precision
    "A": np.array([0.5, 0.25, -0.75]),
    "W": np.array([[0, 1, -2], [0.5, 0, 0], [0, -1.5, 0]]),
    "h": np.array([1, 0, -0.125]),
}
MODEL = pw.PLRNN(**WEIGHTS)


class Trap:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(
    "change",
    [
        {"A": np.diag(WEIGHTS["A"])},
        {"A": WEIGHTS["A"][:, None], "h": WEIGHTS["h"][None]},
        {"h": WEIGHTS["h"][:, None], "W": np.asfortranarray(WEIGHTS["W"], np.float32)},
        {"C": np.zeros((3, 3)), "S": np.eye(3), "b": np.ones(3), "c": np.ones(5), "note": "hi"},
    ],
)
def test_ordinary_variation(tmp_path, change):
    entries = WEIGHTS | change
    np.savez(tmp_path / "m.npz", **entries)
    scipy.io.savemat(tmp_path / "m.mat", entries)
    (tmp_path / "m.json").write_text(json.dumps(entries, default=np.ndarray.tolist))
    for path in list(tmp_path.iterdir()):
        assert pw.load(path) == MODEL
        assert pw.load(str(path.replace(tmp_path / "no_extension"))) == MODEL


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_json_from_windows(tmp_path, encoding):
    text = json.dumps({"model": WEIGHTS}, default=np.ndarray.tolist, indent=1)
    (tmp_path / "m.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert pw.load(tmp_path / "m.json") == MODEL


def test_matlab_struct_with_sparse_weights(tmp_path):
    net = WEIGHTS | {"W": scipy.sparse.csc_array(WEIGHTS["W"]), "B": [[1, 2, 3]]}
    scipy.io.savemat(tmp_path / "m.mat", {"net": net, "labels": np.array(["a", 1], object)})
    assert pw.load(tmp_path / "m.mat") == pw.PLRNN(**WEIGHTS, readout=[[1, 2, 3]])


@pytest.mark.parametrize(("size", "hidden"), [(1, 1), (1, 4), (4, 1)])
def test_matlab_drops_axes_of_length_one(tmp_path, size, hidden):
    model = pw.ShallowPLRNN.random(size, hidden, inputs=1)
    scipy.io.savemat(tmp_path / "m.mat", model.arguments)
    assert pw.load(tmp_path / "m.mat") == model


def test_matlab_7_3_stores_transposes(tmp_path):
    h5py = pytest.importorskip("h5py")
    sparse = scipy.sparse.csc_array(WEIGHTS["W"])
    with h5py.File(tmp_path / "m.mat", "w", userblock_size=512) as file:
        file["A"], file["h"], file["B"] = WEIGHTS["A"][None], WEIGHTS["h"][None], np.eye(3, 2)
        file["W/data"], file["W/ir"], file["W/jc"] = sparse.data, sparse.indices, sparse.indptr
        file["W"].attrs["MATLAB_sparse"] = 3
    with open(tmp_path / "m.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert pw.load(tmp_path / "m.mat") == pw.PLRNN(**WEIGHTS, readout=np.eye(2, 3))


@pytest.mark.parametrize("zipped", [True, False])
def test_torch_checkpoint_with_views_and_company(tmp_path, torch, zipped):
    state = {
        "_orig_mod.A": torch.tensor(np.diag(WEIGHTS["A"]) + WEIGHTS["W"]).diagonal(),
        "_orig_mod.W": torch.tensor(WEIGHTS["W"]).to_sparse(),
        "_orig_mod.h": torch.nn.Parameter(torch.tensor(WEIGHTS["h"]).bfloat16()),
    }
    checkpoint = {
        "model": state,
        "optimizer": torch.optim.Adam([state["_orig_mod.h"]]).state_dict(),
        "args": argparse.Namespace(lr=0.1),
        "loss": np.float64(0.5),
        "history": np.ones(3, np.float32),
    }
    torch.save(checkpoint, tmp_path / "model", _use_new_zipfile_serialization=zipped)
    assert pw.load(tmp_path / "model") == MODEL


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_safetensors(tmp_path, torch, dtype):
    save_file = pytest.importorskip("safetensors.torch").save_file
    tensors = {name: torch.tensor(w, dtype=getattr(torch, dtype)) for name, w in WEIGHTS.items()}
    save_file(tensors, tmp_path / "model.safetensors")
    assert pw.load(tmp_path / "model.safetensors") == pw.load(tmp_path) == MODEL


def test_pickles_are_never_run(tmp_path):
    trap = Trap(tmp_path / "ran")
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(trap))
    np.savez(tmp_path / "needed.npz", **WEIGHTS | {"W": np.array(trap)})
    np.savez(tmp_path / "beside.npz", **WEIGHTS, extra=np.array(trap))
    for name in ("m.pkl", "needed.npz"):
        with pytest.raises(ValueError, match="pickle"):
            pw.load(tmp_path / name)
    assert pw.load(tmp_path / "beside.npz") == MODEL
    assert not (tmp_path / "ran").exists()


def test_torch_objects_are_never_run(tmp_path, torch):
    torch.save({"model": Trap(tmp_path / "ran")}, tmp_path / "m.pt")
    with pytest.raises(ValueError, match="state_dict"):
        pw.load(tmp_path / "m.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("package", "head"),
    [("torch", readers._OLD_TORCH_HEADER), ("safetensors", b"\2\0\0\0\0\0\0\0{}")],
)
def test_a_missing_package_gets_its_install_command(tmp_path, monkeypatch, package, head):
    monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / "model").write_bytes(head)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        pw.load(tmp_path / "model")


@pytest.mark.parametrize("name", ["m.npz", "m.mat", "m.json"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    np.savez(tmp_path / "m.npz", **WEIGHTS)
    scipy.io.savemat(tmp_path / "m.mat", WEIGHTS)
    (tmp_path / "m.json").write_text(json.dumps(WEIGHTS, default=np.ndarray.tolist))
    path = tmp_path / name
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(ValueError, match=name):
        pw.load(path)


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "m.npz", **WEIGHTS, data=np.zeros(100_000))
    monkeypatch.setattr(readers, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(ValueError, match="at most 100,000 bytes"):
        pw.load(tmp_path / "m.npz")


def test_what_is_no_model_file(tmp_path):
    (tmp_path / "list.json").write_text("[1, 2]")
    with pytest.raises(ValueError, match="expected arrays by name"):
        pw.load(tmp_path / "list.json")
    with pytest.raises(ValueError, match="got a folder"):
        pw.load(tmp_path)
    with pytest.raises(ValueError, match="from_state_dict"):
        pw.load(WEIGHTS)
    with pytest.raises(FileNotFoundError):
        pw.load(tmp_path / "absent.npz")


@pytest.mark.parametrize(
    ("name", "hints", "radii"),
    [
        ("lorenz_m20_p2", {"n_relu": 2}, [1.00088, 1.00234, 1.07819, 1.09071]),
        ("lorenz_m30_p10", {"n_relu": 10}, [0.98872, 1.01476, 1.09888]),
        ("LorenzPLRNN.mat", {}, [0.97523, 1.00122, 1.03804, 1.28249]),
    ],
)
def test_published_networks_have_their_known_fixed_points(name, hints, radii):
    if "PLRNN_WIDGETS_MODELS" not in os.environ:
        pytest.skip("PLRNN_WIDGETS_MODELS names no folder of published networks")
    model = pw.load(Path(os.environ["PLRNN_WIDGETS_MODELS"], name), **hints)
    found = [np.abs(point.multipliers).max() for point in pw.find_cycles(model, 1)]
    assert sorted(found) == pytest.approx(radii, abs=1e-5)
