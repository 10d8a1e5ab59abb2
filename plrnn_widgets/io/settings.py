"""What the weights leave open: settings from the caller, the checkpoint and its side file."""

import ast
import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plrnn_widgets.checks import flag
from plrnn_widgets.io.readers import read_json

QUESTIONS = {
    "n_relu": "n_relu=, the number of rectified units, which are the last ones (all in a PLRNN)",
    "clipped": "clipped=True or False, whether each ReLU has an unshifted one subtracted",
    "mean_centering": "mean_centering=True or False, whether the ReLUs see z − mean(z)",
    "clamp": "clamp=, the clip_range of training, or None if the state was not clamped",
    "nonlinearity": 'nonlinearity="relu" or "tanh"',
    "input_layer": "input_layer=, the linear layer through which the input reaches it, or None",
    "subject": "subject=, the index of one subject",
    "latent_model": 'latent_model="dendr-PLRNN" or "clipped-PLRNN" if it was trained by BPTT_TF',
}
_SWITCHES = ("clipped", "mean_centering")
_VARIANTS: dict[str, dict[str, Any]] = {
    "PLRNN": {"clipped": False},
    "dendr-PLRNN": {"clipped": False},
    "clipped-PLRNN": {"clipped": True, "clamp": None},
    "mcPLRNN": {"mean_centering": True},
    "shallowPLRNN": {"clipped": False},
    "clippedShallowPLRNN": {"clipped": True},
    "dendPLRNN": {"clipped": False},
    "clippedDendPLRNN": {"clipped": True},
}


class Settings:
    """The caller's hints, which win, and what the files state."""

    def __init__(self, hints: Mapping[str, Any], stated: Mapping[str, Any]) -> None:
        if unknown := hints.keys() - {*QUESTIONS, "key", "readout"}:
            raise ValueError(
                f"expected hints among {', '.join(QUESTIONS)}, key and readout, "
                f"got {', '.join(sorted(unknown))}"
            )
        if hints.get("latent_model", "PLRNN") not in list(_VARIANTS):
            raise ValueError(f"expected {QUESTIONS['latent_model']}, got {hints['latent_model']!r}")
        self._hints = hints
        self._values = {**_translated(stated), **_translated(hints), **hints}
        self._unused = {name for name, value in hints.items() if value is not None} - {"key"}
        self._unused -= {name for name in _SWITCHES if hints.get(name) is False}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get(self, name: str, default: Any = None) -> Any:
        self._unused.discard(name)
        value = self._values.get(name, default)
        return flag(name, value) if name in _SWITCHES and name in self else value

    def require(self, what: str, *names: str) -> None:
        """Ask for all that is missing at once."""
        if missing := [QUESTIONS[name] for name in names if name not in self]:
            raise ValueError(
                f"the weights of {what} do not determine its map. Pass {'; and '.join(missing)}"
            )

    def refuse_unused(self, model: Any) -> None:
        if self._unused:
            names = ", ".join(f"{name}=" for name in sorted(self._unused))
            raise ValueError(f"expected no {names} for these weights, which are those of {model!r}")


def _translated(stated: Mapping[str, Any]) -> dict[str, Any]:
    """Other programs' settings under our names."""
    values = {name: stated[name] for name in QUESTIONS if name in stated}
    if "clip_range" in stated:
        values["clamp"] = stated["clip_range"]
    kind = str(stated.get("model_type"))
    if kind in ("shallow_plrnn", "dend_plrnn", "alrnn"):  # neuralrnn
        values["observed"] = stated.get("output_dim")
        if kind == "shallow_plrnn":
            values["clipped"] = False
        elif kind == "alrnn" and {"latent_dim", "n_linear"} <= stated.keys():
            values["n_relu"] = stated["latent_dim"] - stated["n_linear"]
        elif kind == "dend_plrnn" and "use_clipping" in stated:
            values |= _VARIANTS["clipped-PLRNN" if stated["use_clipping"] else "dendr-PLRNN"]
    return values | _VARIANTS.get(str(stated.get("latent_model", stated.get("model"))), {})


def stated_in(entries: Mapping[str, Any]) -> dict[str, Any]:
    """The single numbers and words that a checkpoint holds beside its weights. The first counts."""
    stated: dict[str, Any] = {}
    for path, value in entries.items():
        if hasattr(value, "item") and np.prod(value.shape) == 1:
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            stated.setdefault(path.rpartition(".")[2], value)
    return stated


def stated_beside(path: Path) -> dict[str, Any]:
    """The contents of the side files that training programs write next to their weights."""
    folder = path.absolute().parent
    run = folder.parent if folder.name == "checkpoints" else folder
    stated: dict[str, Any] = {}
    for side_file in (run / "args.json", folder / "config.json", folder / "hypers.txt"):
        if side_file.is_file() and side_file != path.absolute():
            try:
                reader = read_json if side_file.suffix == ".json" else _read_hypers
                content = reader(side_file)
            except ValueError as error:
                raise ValueError(f"could not read {side_file.name} beside it: {error}") from error
            stated |= content if isinstance(content, dict) else {}
    return stated


def _read_hypers(path: Path) -> dict[str, Any]:
    """One name and one value on each line."""
    values: dict[str, Any] = {}
    for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        if len(words := line.split(maxsplit=1)) == 2:
            name, text = words[0].rstrip(":"), words[1].strip()
            values[name] = text
            with contextlib.suppress(ValueError, SyntaxError):
                values[name] = ast.literal_eval(text)
    return values
