"""Saving and loading."""

import tempfile
from pathlib import Path

import numpy as np

import plrnn_widgets as pw


def save_and_load(s):
    with tempfile.TemporaryDirectory() as folder:
        pw.save(s.model, Path(folder, "model.npz"))
        return pw.load(Path(folder, "model.npz"))


def plain_save_and_load(s, _):
    """`np.savez` and `np.load` of the model's parameters.

    It records no class, validates nothing, builds no model, and does not wait for the disk, so a
    crash can leave half a file.
    """
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "model.npz"), **s.model.parameters)
        with np.load(Path(folder, "model.npz")) as archive:
            return dict(archive)


JOBS = {"`save` and `load`": (save_and_load, plain_save_and_load)}
