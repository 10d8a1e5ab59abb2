"""The package's own file format. Every later release must still open version 1."""

import contextlib
import dataclasses
import importlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

VERSION = 1
_MARK = "plrnn_widgets"
_FOREIGN_SUFFIXES = (".mat", ".pt", ".pth", ".safetensors", ".npy", ".pkl")
_MODULES = {  # the only classes that a file can name
    "PLRNN": "models.networks",
    "ShallowPLRNN": "models.networks",
    "DendriticPLRNN": "models.networks",
    "AlmostLinearRNN": "models.networks",
    "PlanarMap": "models.maps",
    "SkewTentMap": "models.maps",
    "EchoStateNetwork": "models.reservoir",
    "SwitchedSystem": "echo",
    "RepetitionShift": "echo",
    "TrainingRun": "training",
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, training run, switched system or shift, so that `load` gives it back exactly.

    The file is JSON if `path` ends in .json, and otherwise an .npz archive. A failed write leaves
    the file that was there untouched.

    >>> import tempfile
    >>> model = pw.ShallowPLRNN.random(size=3, hidden=10)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pw.save(model, f"{folder}/model.npz")
    ...     pw.load(f"{folder}/model.npz") == model
    True
    """
    if type(model).__name__ not in _MODULES:
        raise ValueError(f"expected one of {', '.join(_MODULES)}, got {type(model).__name__}")
    file = Path(path).expanduser()
    if file.suffix.lower() in _FOREIGN_SUFFIXES:
        raise ValueError(f"expected a name ending in .npz or .json, got {file.name}")
    arrays: dict[str, Any] | None = None if file.suffix.lower() == ".json" else {}
    header = {"version": VERSION, "content": _encode(model, "", arrays)}
    with replacing(file) as stream:
        if arrays is None:
            stream.write(json.dumps({_MARK: header}).encode())
        else:
            # Trained weights do not compress, and trying takes thirty times as long as writing.
            sparse = sum(2 * np.count_nonzero(array) - array.size for array in arrays.values()) < 0
            arrays[_MARK] = json.dumps(header)
            (np.savez_compressed if sparse else np.savez)(stream, **arrays)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose contents replace `path` once they are all on disk, or not at all."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"expected the folder {path.parent} to exist")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _encode(value: Any, name: str, arrays: dict[str, Any] | None) -> Any:
    """A JSON value. Arrays go into `arrays` under their dotted `name`, or inline without it."""

    def each(items: Mapping[Any, Any]) -> dict[str, Any]:
        return {k: _encode(v, f"{name}.{k}".lstrip("."), arrays) for k, v in items.items()}

    if type(value).__name__ in _MODULES:
        given = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if given.pop("functions", None):
            raise ValueError(f"expected a system built on a model, got {value!r}, which are code")
        arguments = {key: argument for key, argument in given.items() if argument is not None}
        return {"class": type(value).__name__, "arguments": each(arguments)}
    if isinstance(value, dict):
        return {"dict": each(value)}
    if isinstance(value, list | tuple):
        return list(each(dict(enumerate(value))).values())
    if isinstance(value, np.ndarray):
        if arrays is None:
            return {"dtype": value.dtype.name, "shape": value.shape, "values": value.tolist()}
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(f"expected numbers and arrays to save, got {type(value).__name__} in {name}")


def is_saved(content: Any) -> bool:
    return isinstance(content, Mapping) and _MARK in content


def restore(content: Mapping[str, Any]) -> Any:
    """The object in the contents of a file from `save`."""
    try:
        header = content[_MARK]
        header = header if isinstance(header, dict) else json.loads(str(header))
        if header["version"] != VERSION:
            raise ValueError(
                f"expected format version {VERSION}, got {header['version']!r}. "
                "A newer plrnn_widgets wrote it: upgrade this one"
            )
        return _decode(header["content"], content)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"expected a whole file from pw.save, got a damaged one: {error}"
        ) from None


def _decode(node: Any, arrays: Mapping[str, Any]) -> Any:
    match node:
        case {"class": name, "arguments": arguments}:
            if name not in _MODULES:
                raise ValueError(f"expected one of {', '.join(_MODULES)}, got the class {name!r}")
            build = getattr(importlib.import_module(f"plrnn_widgets.{_MODULES[name]}"), name)
            return build(**_decode({"dict": arguments}, arrays))
        case {"dict": items}:
            return {key: _decode(child, arrays) for key, child in items.items()}
        case list():
            return [_decode(child, arrays) for child in node]
        case {"array": name}:
            return arrays[name]
        case {"dtype": dtype, "shape": shape, "values": values}:
            return np.array(values, dtype).reshape(shape)
    return node
