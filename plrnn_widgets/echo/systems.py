"""One map for each input symbol: the switched system (7) of the echo paper."""

import dataclasses
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from plrnn_widgets.checks import Floats, frozen, real_array, real_number, whole_number
from plrnn_widgets.models.addresses import Addressable
from plrnn_widgets.models.base import Model, require_model

INPUT_PARAMETERS = ("input_values", "amplitude")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SwitchedSystem(Addressable):
    """x' = f_u(x), where symbol u gives `model` the input `amplitude * input_values[u]`.

    Its parameters are the model's, `input_values` and `amplitude`. `box` is where starts are
    drawn by default: (low, high), or one such pair for each unit.

    >>> system = pw.SwitchedSystem(pw.examples.echo_network(), [[0.25, 0.05], [-0.25, -0.5]])
    >>> system.replace(amplitude=2).map(1)
    EchoStateNetwork(size=2, s=[-0.5, -1.0])
    """

    model: Any
    input_values: Any
    amplitude: float = 1.0
    box: Any = dataclasses.field(default=None, kw_only=True)
    functions: tuple[Callable[[Any], Any], ...] = dataclasses.field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if self.box is not None:
            size = None if self.functions else require_model(self.model).size
            object.__setattr__(self, "box", frozen(read_box(self.box, size)))
        if self.functions:
            return
        inputs = require_model(self.model).n_inputs
        if not inputs:
            raise ValueError(
                f"expected a network with an input matrix and no held input, got {self.model!r}"
            )
        values = real_array("input_values", self.input_values)
        values = values[:, None] if values.ndim == 1 and inputs == 1 else values
        values = real_array("input_values", values, ("symbols", inputs))
        object.__setattr__(self, "input_values", frozen(values))
        object.__setattr__(self, "amplitude", real_number("amplitude", self.amplitude))

    @classmethod
    def from_maps(cls, *functions: Callable[[Any], Any], box: Any = None) -> Self:
        """A system of plain Python functions, one for each symbol, called on one state at a time.

        `box`, given here or with each question, sets the state space. With (low, high) the state is
        a number; with one such pair for each coordinate it is a vector.

        >>> pw.SwitchedSystem.from_maps(lambda x: x / 2, lambda x: 1 - x / 2, box=(0, 1))
        SwitchedSystem(2 plain functions)
        """
        if not functions or not all(map(callable, functions)):
            raise ValueError(f"expected a function for each symbol, got {reprlib.repr(functions)}")
        return cls(None, None, box=box, functions=functions)

    @property
    def parameters(self) -> Mapping[str, Any]:
        if self.functions:
            return {}
        return {**self.model.parameters, **{name: getattr(self, name) for name in INPUT_PARAMETERS}}

    def _rebuilt(self, changed: dict[str, Any]) -> Self:
        own = {name: changed.pop(name) for name in INPUT_PARAMETERS if name in changed}
        model = self.model.replace(changed) if changed else self.model
        return dataclasses.replace(self, model=model, **own)

    @property
    def n_symbols(self) -> int:
        return len(self.functions or self.input_values)

    @property
    def size(self) -> int:
        """The dimension of the state. Plain functions have that of their box."""
        if not self.functions:
            return int(self.model.size)
        return 1 if self.box is None else self.box.size // 2

    @property
    def inputs(self) -> Floats:
        """The input that each symbol stands for, shape (symbols, inputs)."""
        if self.functions:
            return np.zeros((self.n_symbols, 0))
        return np.asarray(self.amplitude * self.input_values)

    def map(self, symbol: int) -> Model | Callable[[Any], Any]:
        """f_symbol: the model held at that input, or the plain function."""
        symbol = whole_number("symbol", symbol, 0, self.n_symbols - 1)
        if self.functions:
            return self.functions[symbol]
        return self.model.with_input(self.inputs[symbol])

    def __repr__(self) -> str:
        if self.functions:
            return f"SwitchedSystem({self.n_symbols} plain functions)"
        scaled = "" if self.amplitude == 1 else f", amplitude={self.amplitude:g}"
        return f"SwitchedSystem({self.model!r}, symbols={self.n_symbols}{scaled})"

    def __eq__(self, other: object) -> bool:
        names = (*INPUT_PARAMETERS, "box")
        return (
            isinstance(other, SwitchedSystem)
            and (self.model, self.functions) == (other.model, other.functions)
            and all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)
        )

    def __hash__(self) -> int:
        return hash((self.model, self.functions, self.amplitude))


def read_box(box: Any, size: int | None) -> Floats:
    """Validate (low, high), or one such pair for each of `size` coordinates."""
    array = real_array("box", box)
    array = real_array("box", array, (2,) if array.ndim < 2 else (size or "coordinates", 2))
    if not (array[..., 0] < array[..., 1]).all():
        raise ValueError(f"box must have low < high, got {reprlib.repr(array.tolist())}")
    return array


def require_system(system: Any, box: Any = None) -> SwitchedSystem:
    """Check a function's `system` argument, and put it in `box` if one is given."""
    if not isinstance(system, SwitchedSystem):
        raise ValueError(f"expected a pw.SwitchedSystem, got {type(system).__name__}")
    if box is not None:
        return dataclasses.replace(system, box=box)
    if system.functions and system.box is None:
        raise ValueError("plain functions need a box of starts, such as box=(-1, 1), got none")
    return system
