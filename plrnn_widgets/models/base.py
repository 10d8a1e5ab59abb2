"""What every model can do, written against its common form."""

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, flag, frozen, real_array, whole_number, within_memory
from plrnn_widgets.models.addresses import Addressable
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepper import Stepper
from plrnn_widgets.models.stepping import Wiring


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model(Addressable):
    """An immutable map z' = F(z, s) with named float64 parameters."""

    parameter_names: ClassVar[tuple[str, ...]]

    @abstractmethod
    def lower(self, p: Mapping[str, Any]) -> Form:
        """The common form of a model of this structure with the parameter values `p`.

        It is affine in each single number, so scans can interpolate between forms exactly.
        """

    @cached_property
    def form(self) -> Form:
        """The model as z' = A z + W1 φ(W2 z + h2 + C2 s) + h1 + C s."""
        return self.form_with({})

    def form_with(self, changes: Mapping[str, Any]) -> Form:
        """`replace(changes).form`, without validating the values."""
        values = self.parameters | self._changed(changes)
        form = self.lower(values)
        return form.held_at(values["s"]) if "s" in values else form

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.form)

    @property
    def wiring(self) -> Wiring:
        return self.stepper.wiring

    @cached_property
    def parameters(self) -> MappingProxyType[str, Any]:
        values = ((name, getattr(self, name)) for name in self.parameter_names)
        return MappingProxyType({name: value for name, value in values if value is not None})

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that build this model again."""
        values = ((field.name, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {name: value for name, value in values if value is not None}

    @property
    def size(self) -> int:
        """The dimension of the state."""
        return len(self.form.h1)

    @property
    def n_inputs(self) -> int:
        """The dimension of the input: 0 without an input matrix, or while the input is held."""
        return self.form.C.shape[1]

    @property
    def piecewise_linear(self) -> bool:
        return not self.form.smooth

    def step(self, z: ArrayLike, s: ArrayLike | None = None) -> Floats:
        """F(z, s) for one state, or for states along the last axis. No `s` means zero input."""
        return self.orbit(z, 1, None if s is None else self.read_input(s)[None])[1]

    def orbit(self, start: ArrayLike, steps: int, inputs: ArrayLike | None = None) -> Floats:
        """The states z₀ … z_steps with z_{t+1} = F(z_t, inputs[t]), shape (steps + 1, ..., size).

        A diverging orbit ends in inf or NaN.

        >>> pw.SkewTentMap(0.5, -2, 1).orbit(0, 3).ravel()
        array([ 0. ,  1. , -1. ,  0.5])
        """
        starts = self.read_states("start", start)
        steps = whole_number("steps", steps, 0)
        within_memory("an orbit", (steps + 1) * starts.size)
        orbits = self.stepper.orbits(starts.reshape(-1, self.size), self.read_inputs(inputs, steps))
        return orbits.reshape(steps + 1, *starts.shape)

    def jacobian(self, z: ArrayLike, s: ArrayLike | None = None) -> Floats:
        """∂F/∂z at a state. On a border the unit counts as off."""
        form = self.form if s is None else self.form.held_at(self.read_input(s))
        return form.jacobian(self.read_states("z", z))

    def with_input(self, s: ArrayLike | None) -> Self:
        """The autonomous model under the constant input `s`, which is addressed "s[0]", "s[1]" …"""
        raise ValueError(f"expected a network with an input matrix, got {self!r}")

    def observe(self, z: ArrayLike) -> Floats:
        """The output for states along the last axis: `readout @ z`, or z without a readout."""
        return np.array(z, dtype=np.float64)

    def outside_clamp(self, z: Floats) -> NDArray[np.bool_]:
        """Which states lie beyond the box that a network was clamped to in training."""
        return np.zeros(np.shape(z)[:-1], dtype=bool)

    def read_states(self, name: str, z: ArrayLike) -> Floats:
        """Validate states along the last axis. A one-unit model also takes a plain number."""
        states = np.atleast_1d(real_array(name, z))
        if states.shape[-1] != self.size:
            raise ValueError(
                f"{name} must have {self.size} entries along its last axis, one for each unit, "
                f"got shape {np.shape(z)}"
            )
        return states

    def read_input(self, s: ArrayLike) -> Floats:
        """Validate the input of one step."""
        self._require_inputs()
        return real_array("s", np.atleast_1d(real_array("s", s)), (self.n_inputs,))

    def read_inputs(self, inputs: ArrayLike | None, steps: int | None = None) -> Floats:
        """Validate a series as (steps, n_inputs). One input may come as a vector; None is zeros."""
        if inputs is None:
            return np.zeros((steps or 0, self.n_inputs))
        self._require_inputs()
        series = real_array("inputs", inputs)
        if series.ndim == 1 and self.n_inputs == 1:
            series = series[:, None]
        return real_array("inputs", series, ("time" if steps is None else steps, self.n_inputs))

    def _require_inputs(self) -> None:
        if not self.n_inputs:
            reason = "its input is held" if "s" in self.parameters else "it has no input matrix"
            raise ValueError(f"expected no input for {self!r}, since {reason}, but got one")

    def _store(self, name: str, shape: tuple[int | str, ...]) -> Floats:
        """Validate the field `name` and keep it as a float or a read-only array."""
        array = frozen(real_array(name, getattr(self, name), shape))
        object.__setattr__(self, name, array if shape else float(array))
        return array

    def _rebuilt(self, changed: dict[str, Any]) -> Self:
        return dataclasses.replace(self, **changed)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model) or type(other) is not type(self):
            return NotImplemented
        ours, theirs = self.arguments, other.arguments
        return ours.keys() == theirs.keys() and all(
            np.array_equal(ours[name], theirs[name]) for name in ours
        )

    def __hash__(self) -> int:
        return hash((type(self), *(float(np.sum(value)) for value in self.parameters.values())))

    def __reduce__(self) -> tuple[Any, ...]:
        return _build, (type(self), self.arguments)


def _build(model_class: type[Model], arguments: dict[str, Any]) -> Model:
    return model_class(**arguments)


def require_model(model: Any, piecewise_linear: bool = False) -> Model:
    """Check that a function's `model` argument is one."""
    if not isinstance(model, Model):
        raise ValueError(f"expected a model such as pw.PLRNN, got {type(model).__name__}")
    if piecewise_linear and not model.piecewise_linear:
        raise ValueError(f"expected a piecewise-linear model, got the tanh network {model!r}")
    return model


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network(Model):
    """A model that may have inputs, a `readout` matrix, and the `clamp` of its training.

    Its output is `readout @ z + readout_bias`, with relu(z) for z if `rectified_output`.
    The map itself never clamps: results beyond ±`clamp` are marked as not the model's.
    """

    readout: Any = None
    readout_bias: Any = None
    rectified_output: bool = False
    clamp: float | None = None
    s: Any = None

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.type is bool:
                object.__setattr__(self, field.name, flag(field.name, getattr(self, field.name)))
        size = self._store_weights()
        if self.readout is not None:
            size = len(self._store("readout", ("outputs", size)))
        if self.readout_bias is not None:
            self._store("readout_bias", (size,))
        if self.clamp is not None and self._store("clamp", ()) <= 0:
            raise ValueError(f"clamp must be positive, got {self.clamp}")
        if self.s is not None:
            inputs = self.lower(self.arguments).C.shape[1]  # `parameters` would keep the raw s
            if not inputs:
                raise ValueError("expected a network with an input matrix C to hold an input")
            object.__setattr__(self, "s", np.atleast_1d(self.s))
            self._store("s", (inputs,))

    @abstractmethod
    def _store_weights(self) -> int:
        """Validate and keep the class's own fields, and return the number of units."""

    def with_input(self, s: ArrayLike | None) -> Self:
        return dataclasses.replace(self, s=s)

    def observe(self, z: ArrayLike) -> Floats:
        states = super().observe(z)
        if states.shape[-1:] != (self.size,):
            raise ValueError(f"z must end in an axis of {self.size} units, got {states.shape}")
        with np.errstate(all="ignore"):
            output = np.maximum(states, 0) if self.rectified_output else states
            output = output if self.readout is None else output @ self.readout.T
            return output if self.readout_bias is None else output + self.readout_bias

    def outside_clamp(self, z: Floats) -> NDArray[np.bool_]:
        return np.asarray((np.abs(z) > (self.clamp or np.inf)).any(axis=-1))

    def _structure(self) -> dict[str, Any]:
        """What the repr shows besides the size."""
        return {}

    def __repr__(self) -> str:
        facts = {"size": self.size, **self._structure(), "inputs": self.n_inputs}
        facts |= {"s": self.s is not None and self.s.tolist(), "clamp": self.clamp}
        shown = ", ".join(f"{name}={value}" for name, value in facts.items() if value)
        return f"{type(self).__name__}({shown})"
