"""What every result has: a short repr, a notebook table, and `to_frame()`."""

import html
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class Result(ABC):
    """Base of the frozen dataclasses (`eq=False, repr=False`) that public functions return."""

    @abstractmethod
    def __repr__(self) -> str:
        """One line, without digits that could differ between processors."""

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """The result as a pandas table."""

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=12, float_format="{:.4g}".format, border=0)
        return f"<p><code>{html.escape(repr(self))}</code></p>{table}"


def counted(count: int, noun: str) -> str:
    """`counted(2, "cycle")` is "2 cycles"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def subscript(number: int) -> str:
    return str(number).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))


def superscript(number: int | str) -> str:
    return str(number).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
