"""Saving and loading."""

import tempfile
from pathlib import Path

import plrnn_widgets as pw


def save_and_load(s):
    with tempfile.TemporaryDirectory() as folder:
        pw.save(s.model, Path(folder, "model.npz"))
        return pw.load(Path(folder, "model.npz"))


JOBS = {"`save` and `load`": (save_and_load, None)}
