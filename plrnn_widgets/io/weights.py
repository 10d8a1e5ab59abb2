"""Finding named arrays in a nested checkpoint, however their names and shapes are spelled."""

import argparse
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, real_array, within_memory


def flatten(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested mappings, under dotted names."""
    if isinstance(value, argparse.Namespace):
        value = vars(value)
    elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping) and not hasattr(value, "toarray"):
        for name, child in value.items():
            yield from flatten(child, f"{path}.{name}".replace("/", "."))
    else:
        yield path.lstrip("."), value


def unpruned(entries: Mapping[str, Any]) -> dict[str, Any]:
    """With each array that `torch.nn.utils.prune` keeps as an original and a mask put together."""
    names = (path.removesuffix("_mask") for path in entries if path.endswith("_mask"))
    pruned = (name for name in names if f"{name}_orig" in entries)
    return {
        name: _real(name, entries[f"{name}_orig"]) * _real(name, entries[f"{name}_mask"])
        for name in pruned
    } | dict(entries)


def _real(name: str, value: Any) -> Floats:
    if hasattr(value, "shape"):
        within_memory(name, int(np.prod(value.shape, dtype=float)))
    if hasattr(value, "detach"):
        value = value.detach().cpu().to_dense()
        value = (value.double() if value.is_floating_point() else value).numpy()
    return real_array(name, value)


def _plain(name: str) -> str:
    """W₁ and W_1 are both W1."""
    return unicodedata.normalize("NFKC", name).replace("_", "").strip()


class Weights:
    """The entries of a checkpoint that share one prefix. A name in the exact case wins."""

    def __init__(self) -> None:
        self._entries: dict[str, Any] = {}
        self._names: list[str] = []  # as the file spells them

    @classmethod
    def by_prefix(cls, entries: Mapping[str, Any]) -> dict[str, "Weights"]:
        groups: dict[str, Weights] = {}
        for path, value in entries.items():
            prefix, _, name = path.rpartition(".")
            if value is not None:
                group = groups.setdefault(prefix, cls())
                group._entries[_plain(name)] = value
                group._names.append(name)
        return groups

    def _key(self, name: str) -> str | None:
        name = _plain(name)
        alike = (key for key in self._entries if key.casefold() == name.casefold())
        return name if name in self._entries else next(alike, None)

    def __contains__(self, name: str) -> bool:
        return self._key(name) is not None

    def has_exactly(self, name: str) -> bool:
        return _plain(name) in self._entries

    def first_of(self, *names: str) -> str | None:
        return next((name for name in names if name in self), None)

    def array(self, name: str) -> Floats:
        key = self._key(name)
        if key is None:
            raise ValueError(f"expected an array {name} beside {', '.join(self._names)}")
        return _real(name, self._entries[key])

    def shape(self, name: str) -> tuple[int, ...]:
        """Without reading the entry, which may be anything."""
        value = self._entries.get(self._key(name) or "")
        return tuple(getattr(value, "shape", None) or np.array(value, object).shape)

    def vector(self, name: str) -> Floats:
        """A row, a column or a single number as a vector."""
        return np.atleast_1d(self.array(name).squeeze())

    def matrix(self, name: str, rows: int | None = None, columns: int | None = None) -> Floats:
        """A matrix, with the axis of length one put back that MATLAB and JSON drop."""
        array = self.array(name)
        length = rows or columns or 1
        if array.ndim < 2 and array.size % length == 0:
            return array.reshape((length, -1) if rows else (-1, length))
        return array

    def linear_part(self, name: str = "A") -> Floats:
        """A diagonal matrix as its diagonal, so that both spellings give the same model."""
        A = self.vector(name)
        diagonal = A.ndim == 2 and np.array_equal(A, np.diag(A.diagonal()))
        return A.diagonal() if diagonal else A

    def optional_matrix(
        self, name: str, rows: int | None = None, columns: int | None = None
    ) -> Floats | None:
        """The matrix, unless it is absent, all zero, or an unrelated entry of another shape."""
        try:
            matrix = self.matrix(name, rows, columns)
        except ValueError:
            return None
        fits = matrix.ndim == 2 and (rows == matrix.shape[0] or columns == matrix.shape[1])
        fits &= self.has_exactly(name) or self.array(name).ndim == 2
        return matrix if fits and matrix.any() else None

    def input_matrix(self, size: int) -> Floats | None:
        """C. Under its exact name it is never taken for an unrelated entry."""
        if self.has_exactly("C"):
            C = self.matrix("C", rows=size)
            return C if C.any() else None
        return self.optional_matrix("C", rows=size)
