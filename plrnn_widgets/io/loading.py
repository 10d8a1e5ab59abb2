"""From a path to a model."""

import os
from pathlib import Path
from typing import Any

from plrnn_widgets.io.dialects import interpret
from plrnn_widgets.io.readers import read_file
from plrnn_widgets.io.saving import is_saved, restore
from plrnn_widgets.io.settings import stated_beside


def load(path: str | os.PathLike[str], **hints: Any) -> Any:
    """The network in a file, or whatever `save` wrote there. Nothing in the file is run.

    It reads .npz, MATLAB .mat, JSON, safetensors and torch checkpoints, whatever their
    extension, and a folder that holds `model.safetensors`. Settings come from `hypers.txt`,
    `config.json` or `args.json` beside the file, or from the hints of `from_state_dict`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/net.npz", A=[0.5, 0.5], W=[[0, 1], [-1, 0]], h=[1, 0])
    ...     pw.load(f"{folder}/net.npz")
    PLRNN(size=2)
    """
    if not isinstance(path, str | os.PathLike):
        raise ValueError(
            f"expected a path, got {type(path).__name__}. For weights in memory, call "
            "pw.from_state_dict"
        )
    file = Path(path).expanduser()
    try:
        if file.is_dir():
            file = file / "model.safetensors"
            if not file.exists():
                raise ValueError("expected a file, got a folder without a model.safetensors")
        content = read_file(file)
        if not is_saved(content):
            return interpret(content, hints, stated_beside(file))
        if hints:
            raise ValueError(f"expected no hints for a file from pw.save, got {', '.join(hints)}")
        return restore(content)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from error.__cause__
