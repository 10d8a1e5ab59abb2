"""Reading training data: one trial or several, with or without inputs."""

from typing import Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats, Integers, real_array
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.results import counted

_SHAPES = "(time, observed) or (trial, time, observed)"
_TRANSPOSED = f"time seems to run along the wrong axis: expected {_SHAPES}"


class Trials(NamedTuple):
    """The trials end to end. A row is [x, s], followed by B⁺x if the model has a readout B.

    x is the data less the readout's `bias`.
    """

    series: Floats
    starts: Integers
    lengths: Integers
    observed: int
    readout: Floats | None
    bias: Floats

    @classmethod
    def of(cls, model: Model, data: Any, inputs: Any = None) -> "Trials":
        readout = getattr(require_model(model), "readout", None)
        if getattr(model, "rectified_output", False):
            raise ValueError(
                "teacher forcing inverts the readout, so it expected a linear one, "
                f"got the rectified output of {model!r}"
            )
        trials = _split("data", data)
        for trial in trials:
            _check_shape(model, readout, trial.shape, trials[0].shape[1])
        steps, columns = trials[0].shape
        if (
            readout is None
            and steps < columns < model.size
            and len(trials) == 1
            and np.ndim(data) == 2
        ):
            raise ValueError(
                f"data have {steps} time steps of {columns} units, so {_TRANSPOSED}. "
                "If that shape is meant, pass it as one trial, data[None]"
            )
        lengths = np.array([len(trial) for trial in trials])
        bias = model.observe(np.zeros(model.size))[: trials[0].shape[1]]
        x = np.concatenate(trials) - bias
        columns = [x, _read_inputs(model, inputs, lengths)]
        if readout is not None:
            columns.append(x @ np.linalg.pinv(readout).T)
        starts = lengths.cumsum() - lengths
        return cls(np.hstack(columns), starts, lengths, len(bias), readout, bias)

    def trial(self, index: int) -> Floats:
        return self.series[self.starts[index] :][: self.lengths[index]]

    def observations(self) -> Floats:
        """The first trial as it was given."""
        return self.trial(0)[:, : self.observed] + self.bias

    def states(self, model: Model, count: int) -> Floats:
        """The first data states of the first trial. Unobserved units are zero."""
        rows = self.trial(0)[:count]
        if self.readout is not None:
            return rows[:, -model.size :]
        return np.pad(rows[:, : self.observed], ((0, 0), (0, model.size - self.observed)))

    def free_run(self, model: Model, steps: int) -> Floats:
        """The output of `model` from the first data state, under its inputs, with no forcing."""
        rows = self.trial(0)[:-1][:steps]
        inputs = rows[:, self.observed :][:, : model.n_inputs] if model.n_inputs else None
        states = model.orbit(self.states(model, 1)[0], len(rows), inputs)
        return model.observe(states)[:, : self.observed]


def _split(name: str, value: Any) -> list[Floats]:
    """The trials of an array, or of a list of arrays that may differ in length."""
    if isinstance(value, list | tuple) and value and getattr(value[0], "ndim", 0) == 2:
        return [
            real_array(f"trial {index} of {name}", trial, ("time", "columns"))
            for index, trial in enumerate(value)
        ]
    array = real_array(name, value)
    if not 1 <= array.ndim <= 3 or not array.size:
        raise ValueError(f"{name} must have shape {_SHAPES}, got shape {array.shape}")
    return list(array) if array.ndim == 3 else [array.reshape(len(array), -1)]


def _check_shape(model: Model, readout: Floats | None, shape: tuple[int, ...], first: int) -> None:
    steps, columns = shape
    allowed = range(1, model.size + 1) if readout is None else [len(readout)]
    if columns not in allowed:
        wanted = (
            f"at most {counted(model.size, 'column')}, one for each observed unit"
            if readout is None
            else f"{counted(len(readout), 'column')}, one for each row of the readout"
        )
        hint = f"; {_TRANSPOSED}" if steps in allowed else ""
        raise ValueError(f"data must have {wanted}, got a trial of shape {shape}{hint}")
    if columns != first:
        raise ValueError(f"all trials must have the same columns, got {first} and {columns}")
    if steps < 2:
        hint = f"; {_TRANSPOSED}" if columns > 1 else ""
        raise ValueError(
            f"data must have at least 2 time steps, got a trial of shape {shape}{hint}"
        )


def _read_inputs(model: Model, inputs: Any, lengths: Integers) -> Floats:
    """One row for each row of the data. The last of a trial drives nothing and may be left out."""
    series = np.zeros((lengths.sum(), model.n_inputs))
    if inputs is None:
        return series
    trials = _split("inputs", inputs)
    if len(trials) not in (1, len(lengths)):
        raise ValueError(f"inputs must have {len(lengths)} trials like the data, got {len(trials)}")
    for index, (end, length) in enumerate(zip(lengths.cumsum(), lengths, strict=True)):
        trial = trials[index % len(trials)]
        steps = length - (len(trial) == length - 1)
        series[end - length :][:steps] = model.read_inputs(trial, int(steps))
    return series
