"""The address grammar ("a_l", "W[0,1]", "min_repeats[0]") behind sliders, scans and `replace`."""

import functools
import operator
import re
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from plrnn_widgets.checks import Floats, interval, real_array

_ADDRESS = re.compile(r"\s*(\w+)\s*(?:\[\s*(\d+(?:\s*,\s*\d+)*)\s*\])?\s*")


class Address(NamedTuple):
    """A whole parameter (empty `entry`) or one entry. `str` gives its standard spelling."""

    name: str
    entry: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}[{','.join(map(str, self.entry))}]" if self.entry else self.name


@functools.lru_cache(1024)
def _parse(address: str) -> Address | None:
    if match := _ADDRESS.fullmatch(address):
        return Address(match[1], tuple(map(int, match[2].split(","))) if match[2] else ())
    return None


class Addressable(ABC):
    """An immutable object whose numbers can be read and replaced by address."""

    @property
    @abstractmethod
    def parameters(self) -> Mapping[str, Any]:
        """Each parameter's name and value, a number or a read-only array."""

    @abstractmethod
    def _rebuilt(self, changed: dict[str, Any]) -> Self:
        """A validated copy in which these whole parameters differ."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: np.shape(value) for name, value in self.parameters.items()}

    def locate(self, address: str) -> Address:
        """Parse an address and check that it exists."""
        parameters = self.parameters
        located = _parse(address) if isinstance(address, str) else None
        if located is None or located.name not in parameters:
            valid = ", ".join(_span(name, value) for name, value in parameters.items())
            raise ValueError(
                f"{type(self).__name__} has no parameter {address!r}; the valid ones are {valid}"
            )
        name, entry = located
        shape = np.shape(parameters[name]) if entry else ()
        if len(entry) != len(shape) or any(map(operator.ge, entry, shape)):
            raise ValueError(f"expected {_span(name, parameters[name])}, got {address!r}")
        return located

    def locate_number(self, address: str) -> Address:
        """Like `locate`, for an address that must name a single number."""
        located = self.locate(address)
        if not located.entry and np.ndim(self.parameters[located.name]):
            entries = _span(located.name, self[address])
            raise ValueError(f"expected a single entry, {entries}, got the array {address!r}")
        return located

    def addresses(self, name: str | None = None) -> list[str]:
        """The address of every single number, or of those under the address `name`."""
        if name is None:
            return [address for whole in self.parameters for address in self.addresses(whole)]
        whole, entry = self.locate(name)
        return [str(Address(whole, entry + rest)) for rest in np.ndindex(np.shape(self[name]))]

    def __getitem__(self, address: str) -> Any:
        name, entry = self.locate(address)
        return self.parameters[name][entry].item() if entry else self.parameters[name]

    def replace(self, changes: Mapping[str, Any] | None = None, /, **named: Any) -> Self:
        """A copy with other values: `replace(a_l=0.2)` or `replace({"W[0,1]": 0.3})`."""
        return self._rebuilt(self._changed({**(changes or {}), **named}))

    def _changed(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The whole parameters that result from assignments to addresses."""
        changed: dict[str, Any] = {}
        for address, value in changes.items():
            name, entry = self.locate(address)
            if not entry:
                changed[name] = value
                continue
            if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
                raise ValueError(f"{address} must be a single number, got {reprlib.repr(value)}")
            changed[name] = np.array(changed.get(name, self.parameters[name]), dtype=np.float64)
            changed[name][entry] = value
        return changed


def _span(name: str, value: Any) -> str:
    lengths = ",".join(f"0..{length - 1}" if length > 1 else "0" for length in np.shape(value))
    return f"{name}[{lengths}]" if lengths else name


class Axis(NamedTuple):
    """The values that one address takes in a scan."""

    address: str
    values: Floats


def cell_centres(low: float, high: float, count: int) -> Floats:
    """The centres of `count` equal cells that fill [low, high]."""
    return low + (np.arange(count) + 0.5) * ((high - low) / count)


def read_axis(name: str, axis: Any, owner: Addressable, count: int) -> Axis:
    """Read `(address, low, high)`, which gives `count` cell centres, or `(address, values)`."""
    if not isinstance(axis, tuple | list) or len(axis) not in (2, 3):
        raise ValueError(
            f"{name} must be (address, low, high) or (address, values), got {reprlib.repr(axis)}"
        )
    address = str(owner.locate_number(axis[0]))
    if len(axis) == 3:
        return Axis(address, cell_centres(*interval(f"the range of {address}", axis[1:]), count))
    return Axis(address, real_array(f"the values of {address}", axis[1], ("at least 1",)))


def read_plane(x: Any, y: Any, owner: Addressable, size: tuple[int, int]) -> tuple[Axis, Axis]:
    """Read the two axes of a scan with `size = (columns, rows)`."""
    axes = read_axis("x", x, owner, size[0]), read_axis("y", y, owner, size[1])
    if axes[0].address == axes[1].address:
        raise ValueError(f"x and y must be different parameters, got {axes[0].address} twice")
    return axes
