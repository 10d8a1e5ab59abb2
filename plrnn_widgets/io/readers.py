"""From a file to a mapping of names, through each format's own library. None of them runs code."""

import argparse
import contextlib
import importlib
import json
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

MAX_FILE_BYTES = 2_000_000_000
_OLD_TORCH_HEADER = b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"
_FORMATS = ".npz, MATLAB .mat, JSON, safetensors or a torch checkpoint"


def read_file(path: Path) -> Any:
    """The contents of a file, whose format is recognised by its first bytes."""
    _within_limit(path.stat().st_size)
    label, reader = _recognise(path)
    try:
        return reader(path)
    except (ImportError, PermissionError):
        raise
    except Exception as error:  # each library has exceptions of its own for a damaged file
        raise ValueError(f"could not be read as {label}: {error}") from error


def _within_limit(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"expected at most {MAX_FILE_BYTES:,} bytes, got {size:,}")


def _recognise(path: Path) -> tuple[str, Callable[[Path], Any]]:
    with path.open("rb") as file:
        head = file.read(16)
    if head.startswith(b"PK"):
        if any(name.endswith("data.pkl") for name in _members(path)):
            return "a torch checkpoint", _read_torch
        return "an .npz archive", _read_npz
    if head.startswith(_OLD_TORCH_HEADER):
        return "a torch checkpoint", _read_torch
    if head.startswith(b"MATLAB 7.3"):
        return "a MATLAB 7.3 file", _read_hdf5_mat
    if head[4:9] == b"\0\0\0\0{":
        return "safetensors", _read_safetensors
    if head.startswith(b"MATLAB") or path.suffix.lower() == ".mat":
        return "a MATLAB file", _read_mat
    if head.startswith(b"\x80"):
        raise ValueError(
            f"expected {_FORMATS}, got a pickle, which can run code. If you trust it, unpickle it "
            "yourself and call pw.from_state_dict or pw.from_reservoirpy"
        )
    if path.suffix.lower() == ".bson":
        raise ValueError(
            f"expected {_FORMATS}, got Julia's BSON. Write the model's fields with NPZ.jl or MAT.jl"
        )
    if head.startswith(b"version https://"):
        raise ValueError(f"expected {_FORMATS}, got a Git LFS pointer. Run `git lfs pull`")
    return ("JSON" if path.suffix.lower() == ".json" else _FORMATS), read_json


def _members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            _within_limit(sum(member.file_size for member in archive.infolist()))
            return archive.namelist()
    except zipfile.BadZipFile:
        raise ValueError("expected a whole archive, got a damaged or truncated one") from None


def _optional(package: str, purpose: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise ImportError(f"reading {purpose} needs {package}: pip install {package}") from error


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _read_npz(path: Path) -> dict[str, Any]:
    arrays = {}
    with np.load(path, allow_pickle=False) as archive:
        for name in archive:
            try:
                arrays[name] = archive[name]
            except ValueError:  # an error only if the model turns out to need this entry
                arrays[name] = "pickled or damaged"
    return arrays


def _read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        return loadmat(file, simplify_cells=True)


def _read_hdf5_mat(path: Path) -> dict[str, Any]:
    from scipy.sparse import csc_array

    h5py = _optional("h5py", "a MATLAB 7.3 file")

    def convert(node: Any) -> Any:
        if isinstance(node, h5py.Dataset):
            _within_limit(node.nbytes)
            return np.zeros(0) if node.attrs.get("MATLAB_empty") else node[()].T
        if "MATLAB_sparse" in node.attrs:
            shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            return csc_array((node.get("data", []), node.get("ir", []), node["jc"]), shape)
        return {name: convert(child) for name, child in node.items() if name != "#refs#"}

    with h5py.File(path) as file:
        return convert(file)


def _read_safetensors(path: Path) -> dict[str, Any]:
    safetensors = _optional("safetensors", "a safetensors file")

    def tensors(framework: str) -> dict[str, Any]:
        with safetensors.safe_open(path, framework) as file:
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118

    with contextlib.suppress(TypeError):
        return tensors("numpy")
    _optional("torch", "bfloat16 weights")
    return tensors("pt")


def _read_torch(path: Path) -> Any:
    torch = _optional("torch", "a torch checkpoint")
    if torch.__version__ < "2.6":
        raise ImportError("torch before 2.6 can run a checkpoint's code: pip install -U torch")
    try:
        with torch.serialization.safe_globals(_plain_data()), path.open("rb") as file:
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise ValueError(
            "expected tensors and plain data, got Python objects, whose loading could run code. "
            "Save model.state_dict() instead of the model"
        ) from None


def _plain_data() -> list[Any]:
    """What checkpoints hold beside the tensors: parsed arguments, and NumPy's numbers."""
    builders: list[Any] = [value.__reduce__()[0] for value in (np.float64(0), np.zeros(0))]
    numpy_1_names = [(build, f"numpy.core.multiarray.{build.__name__}") for build in builders]
    dtypes = [type(np.dtype(code)) for code in "?efdilqBI"]
    return [argparse.Namespace, np.ndarray, np.dtype, *builders, *numpy_1_names, *dtypes]
