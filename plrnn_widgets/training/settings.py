"""The settings of a training run, with their defaults and their checks."""

import dataclasses
import reprlib
from typing import Any, Self

import numpy as np

from plrnn_widgets.checks import Floats, real_array, real_number, whole_number
from plrnn_widgets.training.forcing import read_interval, read_strength

MAX_UPDATES = 10_000_000


@dataclasses.dataclass
class Settings:
    """See `train`. After the checks every value is a plain number, string, list or None."""

    teacher_forcing: Any = 0.15
    updates: int = 10_000
    seed: int = 0
    forcing_interval: int = 1
    optimizer: str = "adam"
    learning_rate: Any = (1e-2, 1e-4)
    clip: Any = "auto"
    batch_size: int = 16
    sequence_length: int | None = None
    look_ahead: float | None = None
    snapshots: int = 500

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        names = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(given.keys() - names):
            raise ValueError(f"expected settings among {', '.join(names)}, got {unknown[0]!r}")
        return cls(**given)

    def __post_init__(self) -> None:
        if not isinstance(self.teacher_forcing, str):
            self.teacher_forcing = read_strength(self.teacher_forcing)
        elif self.teacher_forcing != "bound":
            raise ValueError(
                f'teacher_forcing must be a number or "bound", got {self.teacher_forcing!r}'
            )
        if str(self.optimizer).lower() not in ("adam", "sgd"):
            raise ValueError(f'optimizer must be "adam" or "sgd", got {self.optimizer!r}')
        self.optimizer = self.optimizer.lower()
        self.updates = whole_number("updates", self.updates, 0, MAX_UPDATES)
        self.seed = whole_number("seed", self.seed, 0)
        self.forcing_interval = read_interval(self.forcing_interval)
        self.batch_size = whole_number("batch_size", self.batch_size, 1, 65_536)
        self.snapshots = whole_number("snapshots", self.snapshots, 2)
        if self.sequence_length is not None:
            self.sequence_length = whole_number("sequence_length", self.sequence_length, 2)
        if isinstance(self.clip, str) and self.clip == "auto":
            self.clip = 1.0 if self.optimizer == "adam" else None
        for name, floor in ("clip", 0), ("look_ahead", 1):
            if (value := getattr(self, name)) is not None:
                if real_number(name, value) <= floor:
                    raise ValueError(f"{name} must be above {floor}, or None, got {value}")
                setattr(self, name, float(value))
        rates = real_array("learning_rate", self.learning_rate)
        if rates.ndim > 1 or not rates.size or rates.min() <= 0:
            raise ValueError(
                "learning_rate must be a positive number or a sequence of them, "
                f"got {reprlib.repr(self.learning_rate)}"
            )
        self.learning_rate = rates.tolist()

    def schedule(self) -> Floats:
        """The rate of each update: geometric between the given rates, which are evenly spread."""
        logs = np.log(np.atleast_1d(self.learning_rate))
        places = np.linspace(0, len(logs) - 1, self.updates)
        return np.exp(np.interp(places, np.arange(len(logs)), logs))
