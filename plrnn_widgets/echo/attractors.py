"""The attractors of each map, and the sequences in which switching visits them: section 2.2."""

import dataclasses
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, Integers, frozen, whole_number
from plrnn_widgets.echo.drive import Drive
from plrnn_widgets.echo.period_map import UNEXPLAINED
from plrnn_widgets.echo.periodic import (
    BUDGET,
    LONGEST_PERIOD,
    in_order,
    map_and_starts,
    search_cycles,
)
from plrnn_widgets.echo.starts import fill_cube
from plrnn_widgets.echo.systems import SwitchedSystem, require_system
from plrnn_widgets.echo.words import read_symbols, runs
from plrnn_widgets.results import Result

if TYPE_CHECKING:
    import pandas as pd

STARTS = 200
_MARGIN = 1e-4  # how far inside a basin an attractor must lie, in units of the scale
_NEIGHBOURS = 8


class FixedPointBasins:
    """The stable fixed points of one map, and which of them a state reaches."""

    def __init__(self, system: SwitchedSystem, symbol: int, starts: Any, seed: int) -> None:
        drive = Drive.of_system(system, np.array([symbol], np.int32))
        self.map, states = map_and_starts(drive, starts, system.box, seed, LONGEST_PERIOD)
        self.share = float(np.mean(self.of(states) != UNEXPLAINED))
        search_cycles(self.map, 1, BUDGET, seed)
        self.map.orbits = sorted(in_order(self.map), key=lambda orbit: orbit.period > 1)

    def of(self, states: Floats) -> Integers:
        """The number of the fixed point that each state reaches, or −1."""
        labels = self.map.explain(states)[0]
        fixed = np.array([orbit.period == 1 for orbit in self.map.orbits] + [False])
        return np.where(fixed, fixed.cumsum() - 1, UNEXPLAINED)[labels]

    @property
    def points(self) -> Floats:
        fixed = [orbit.points[0] for orbit in self.map.orbits if orbit.period == 1]
        return np.reshape(fixed, (-1, self.map.drive.size))

    def holding(self, point: Floats) -> int:
        """The basin that holds a point and its surroundings, or −1."""
        nudges = _MARGIN * self.map.scale * (2 * fill_cube(_NEIGHBOURS, len(point), 0) - 1)
        labels = self.of(np.vstack([point, point + nudges, point - nudges]))
        return int(labels[0]) if (labels == labels[0]).all() else UNEXPLAINED


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class AttractorTable(Result):
    """`points[i][j]` is the stable fixed point x_i^j of f_i, in ascending order of the state.

    `table[i, j, k]` is P(i, j, k), the attractor of f_k whose basin holds x_i^j. It is −1 where
    that point lies on a basin boundary or reaches no fixed point. `shares[i]` is the share of the
    starts that reach a fixed point of f_i.
    """

    points: tuple[Floats, ...]
    shares: Floats
    entries: tuple[Integers, ...]  # [i][j, k]

    @property
    def counts(self) -> list[int]:
        """L(i), the number of stable fixed points of each map."""
        return [len(points) for points in self.points]

    def __getitem__(self, index: tuple[int, int, int]) -> int:
        i, j, k = index
        i = whole_number("i", i, 0, len(self.points) - 1)
        j = whole_number("j", j, 0, self.counts[i] - 1)
        return int(self.entries[i][j, whole_number("k", k, 0, len(self.points) - 1)])

    def forward_sequences(self, symbols: Any) -> Integers:
        """A[k] = P(v[k−1], A[k−1], v[k]), equation (8): a row for each attractor of f_{v[0]}.

        >>> pw.echo.attractor_table(pw.examples.echo_system()).forward_sequences("00110")
        array([[0, 0, 0, 0, 0],
               [1, 1, 0, 0, 0]])
        """
        order, lengths = runs(read_symbols("symbols", symbols, len(self.points)))
        columns = [np.arange(self.counts[order[0]])]
        for before, after in itertools.pairwise(order.tolist()):
            columns.append(self.entries[before][columns[-1], after])
            if (columns[-1] == UNEXPLAINED).any():
                j = columns[-2][columns[-1].argmin()]
                raise ValueError(
                    f"expected attractor {j} of map {before} inside the basin of a fixed point of "
                    f"map {after}, as Assumption 2.1(iv) demands, but it is not"
                )
        return np.repeat(np.transpose(columns), lengths, axis=1)

    def entire_sequences(self, word: Any) -> Integers:
        """The attractor sequences that have a past as well, when `word` repeats for ever.

        Each row covers one word; the rows follow one another in cycles.
        """
        symbols = read_symbols("word", word, len(self.points))
        sequences = self.forward_sequences(np.append(symbols, symbols[0]))
        survivors = np.arange(len(sequences))
        for _ in sequences:
            survivors = np.unique(sequences[survivors, -1])
        return sequences[survivors, :-1]

    def lower_bound(self, word: Any) -> int:
        """E of Theorem 2.3: with long enough runs, the echo index of `word` is at least E.

        >>> table = pw.echo.attractor_table(pw.examples.echo_system())
        >>> table.lower_bound("0"), table.lower_bound("01")
        (2, 1)
        """
        return len(self.entire_sequences(word))

    def __repr__(self) -> str:
        return f"AttractorTable(stable fixed points of each map: {self.counts})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (i, j, point.round(4) + 0.0, *self.entries[i][j])
            for i, points in enumerate(self.points)
            for j, point in enumerate(points)
        ]
        columns = ["i", "j", "point", *(f"P(i, j, {k})" for k in range(len(self.points)))]
        return pd.DataFrame(rows, columns=columns).set_index(["i", "j"])


def attractor_table(
    system: SwitchedSystem, starts: Any = STARTS, box: Any = None, *, seed: int = 0
) -> AttractorTable:
    """The stable fixed points of each map, and the table P(i, j, k) of Assumption 2.1(iv).

    Saddles and slow points come from `pw.find_fixed_points` and `pw.slow_points` of
    `system.map(i)`.

    >>> table = pw.echo.attractor_table(pw.examples.echo_system())
    >>> table.points[0].round(3)
    array([[ 0.437, -0.914],
           [ 0.437,  0.933]])
    >>> table[0, 1, 1], table[1, 0, 0]
    (0, 0)
    """
    system = require_system(system, box)
    basins = [FixedPointBasins(system, symbol, starts, seed) for symbol in range(system.n_symbols)]
    entries: list[list[list[int]]] = [[] for _ in basins]
    # One map's attractor may lead to an attractor of another that no start had reached.
    while missing := [i for i, own in enumerate(basins) if len(entries[i]) < len(own.points)]:
        i = missing[0]
        point, j = basins[i].points[len(entries[i])], len(entries[i])
        entries[i].append([j if k == i else other.holding(point) for k, other in enumerate(basins)])
    return AttractorTable(
        tuple(frozen(own.points) for own in basins),
        frozen(np.array([own.share for own in basins])),
        tuple(frozen(np.array(rows, np.intp).reshape(-1, len(basins))) for rows in entries),
    )
