"""Inputs whose runs of equal symbols have limited lengths: section 2.1 of the echo paper."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, frozen, real_array, whole_number, within_memory
from plrnn_widgets.echo.words import MAX_STEPS, Symbols, read_symbols, runs
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.addresses import Addressable
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MarkovGraph(Result):
    """The Markov chain of a shift (Fig. 2); its arrows alone are the graph of Fig. 1.

    State (i, r) emits the r-th symbol i of a run. Without a maximum, the last state of a symbol
    loops on itself. `matrix[a, b]` is the probability of going from `states[a]` to `states[b]`.
    """

    states: tuple[tuple[int, int], ...]
    matrix: Floats

    def __repr__(self) -> str:
        arrows = counted(int(np.count_nonzero(self.matrix)), "arrow")
        return f"MarkovGraph({counted(len(self.states), 'state')}, {arrows})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (*self.states[a], *self.states[b], self.matrix[a, b])
            for a, b in np.argwhere(self.matrix)
        ]
        columns = ["symbol", "repeat", "next symbol", "next repeat", "probability"]
        return pd.DataFrame(rows, columns=columns)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RepetitionShift(Addressable):
    """Sequences in which a run of symbol i lasts from `min_repeats[i]` to `max_repeats[i]` steps.

    Once it has its minimum length, a run goes on with probability `repeat_probability[i]` at each
    step, until its maximum, which may be `None` or `np.inf`. The symbols follow one another
    cyclically, unless `transitions[i, j]` gives the probability that a run of j follows one of i.

    >>> shift = pw.RepetitionShift([3, 4], [None, 6], [0, 1])
    >>> pw.echo.spell(shift.sample(18))
    '0^3 1^6 0^3 1^6'
    >>> "0001110" in shift
    False
    """

    min_repeats: Any
    max_repeats: Any
    repeat_probability: Any
    transitions: Any = None

    def __post_init__(self) -> None:
        minimum = real_array("min_repeats", self.min_repeats, ("symbols",))
        probability = real_array("repeat_probability", self.repeat_probability, minimum.shape)
        given = np.array(self.max_repeats, dtype=object)
        unbounded = np.equal(given, np.array(None)) | (given == np.inf)
        maximum = real_array("max_repeats", np.where(unbounded, 0, given).tolist(), minimum.shape)
        maximum[unbounded] = np.inf
        check_limits(minimum, maximum, probability)
        object.__setattr__(self, "min_repeats", frozen(minimum.astype(np.int64)))
        object.__setattr__(self, "max_repeats", frozen(maximum))
        object.__setattr__(self, "repeat_probability", frozen(probability))
        if self.transitions is not None:
            transitions = _read_transitions(self.transitions, len(minimum))
            object.__setattr__(self, "transitions", frozen(transitions))

    @property
    def parameters(self) -> Mapping[str, Any]:
        names = "min_repeats", "max_repeats", "repeat_probability"
        return {name: getattr(self, name) for name in names}

    def _rebuilt(self, changed: dict[str, Any]) -> Self:
        return dataclasses.replace(self, **changed)

    @property
    def n_symbols(self) -> int:
        return len(self.min_repeats)

    @property
    def successors(self) -> Floats:
        """`transitions`, or the cyclic order as such a matrix."""
        cyclic = self.transitions is None
        return np.roll(np.eye(self.n_symbols), 1, axis=1) if cyclic else self.transitions

    def sample(self, steps: int, seed: int = 0) -> Symbols:
        """A sequence that begins with a run of 0. A longer sample extends a shorter one."""
        limits = [np.array([value], dtype=np.float64) for value in self.parameters.values()]
        return sample_many(limits, self.successors, steps, seed)[0]

    def contains(self, symbols: Any, periodic: bool = False) -> bool:
        """Whether the word has no forbidden part; if `periodic`, when it is repeated for ever.

        The first and last runs of a finite word may be cut short. Probabilities play no part.
        """
        sequence = read_symbols("symbols", symbols)
        if sequence.max() >= self.n_symbols:
            return False
        order, lengths = runs(np.tile(sequence, 3) if periodic else sequence)
        if periodic and len(order) == 1:
            return bool(self.max_repeats[order[0]] == np.inf)
        return bool(
            (lengths <= self.max_repeats[order]).all()
            and (lengths >= self.min_repeats[order])[1:-1].all()
            and self.successors[order[:-1], order[1:]].all()
        )

    __contains__ = contains

    def forbidden_words(self) -> list[str]:
        """The shortest words that never occur. With over ten symbols, commas separate them.

        >>> pw.RepetitionShift([3, 4], [None, 6], [0.5, 0.5]).forbidden_words()
        ['101', '1001', '010', '0110', '01110', '1111111']
        """
        longest = int(self._run_states().max()) + 2
        within_memory("the forbidden words", longest * int(self.min_repeats.sum()) * self.n_symbols)
        allowed = self.successors > 0
        words = []
        for i, (low, high) in enumerate(zip(self.min_repeats, self.max_repeats, strict=True)):
            before, after = np.flatnonzero(allowed[:, i]), np.flatnonzero(allowed[i])
            words += [[i, j] for j in np.flatnonzero(~allowed[i]) if j != i]
            too_short = itertools.product(range(1, low), before, after)
            words += [[j, *[i] * length, k] for length, j, k in too_short if j != i]
            words += [[i] * (int(high) + 1)] if high < np.inf else []
        return [("," if self.n_symbols > 10 else "").join(map(str, word)) for word in words]

    def markov_graph(self) -> MarkovGraph:
        """The chain that `sample` walks, starting in state (0, 1)."""
        counts = self._run_states()
        within_memory("the Markov graph", int(counts.sum()) ** 2)
        states = [(i, r + 1) for i, count in enumerate(counts.tolist()) for r in range(count)]
        firsts, successors = counts.cumsum() - counts, self.successors
        matrix = np.zeros((len(states), len(states)))
        for a, (i, repeat) in enumerate(states):
            optional = self.repeat_probability[i] * (repeat < self.max_repeats[i])
            go_on = 1.0 if repeat < self.min_repeats[i] else optional
            matrix[a, a + (repeat < counts[i])] += go_on
            matrix[a, firsts] += (1 - go_on) * successors[i]
        return MarkovGraph(tuple(states), frozen(matrix))

    def _run_states(self) -> NDArray[np.int64]:
        """How many repeats of each symbol must be counted."""
        bounded = self.max_repeats < np.inf
        return np.where(bounded, self.max_repeats, self.min_repeats).astype(np.int64)

    def extreme_words(self) -> list[Symbols]:
        """The periodic words that favour or starve one symbol as far as the limits allow.

        For each symbol, its longest run goes with the others' shortest, and the reverse; then come
        all shortest and all longest. A run without a maximum becomes a constant word. The runs
        follow a shortest loop of the allowed transitions; probability 0 or 1 leaves one length.

        >>> [pw.echo.spell(word) for word in pw.examples.echo_shift(10, 17).extreme_words()]
        ['0^40 1', '0^10 1^17', '0^10 1', '0^40 1^17']
        """
        loops = [(i, loop) for i in range(self.n_symbols) if len(loop := self._loop(i))]
        choices = [(loop, loop == i) for i, loop in loops]
        choices += [(loop, loop != i) for i, loop in loops]
        choices += [(loop, np.full(len(loop), long)) for long in (0, 1) for _, loop in loops]
        shortest = np.where(self.repeat_probability == 1, self.max_repeats, self.min_repeats)
        longest = np.where(self.repeat_probability == 0, self.min_repeats, self.max_repeats)
        words = {}
        for loop, long in choices:
            lengths = np.where(long, longest[loop], shortest[loop])
            if lengths.max() == np.inf:
                loop, lengths = loop[[lengths.argmax()]], np.ones(1)
            words[loop.tobytes(), lengths.tobytes()] = np.repeat(loop, lengths.astype(int))
        return list(words.values())

    def _loop(self, symbol: int) -> Symbols:
        """A shortest round trip through `symbol`, from its lowest symbol; empty if none exists."""
        allowed = self.successors > 0
        paths, seen = [[symbol]], {symbol}
        for path in paths:
            if allowed[path[-1], symbol]:
                return np.roll(path, -np.argmin(path)).astype(np.int32)
            fresh = sorted(set(np.flatnonzero(allowed[path[-1]]).tolist()) - seen)
            paths += [[*path, following] for following in fresh]
            seen.update(fresh)
        return np.zeros(0, np.int32)

    def __repr__(self) -> str:
        shown = [f"[{', '.join(f'{v:.9g}' for v in row)}]" for row in self.parameters.values()]
        shown += [] if self.transitions is None else [f"transitions={self.transitions.tolist()}"]
        return f"RepetitionShift({', '.join(shown)})".replace("inf", "None")

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RepetitionShift)
            and all(np.array_equal(value, other[name]) for name, value in self.parameters.items())
            and np.array_equal(self.successors, other.successors)
        )

    def __hash__(self) -> int:
        return hash(self.min_repeats.tobytes())


def check_limits(minimum: Floats, maximum: Floats, probability: Floats) -> None:
    """Refuse impossible limits, naming the symbol, which is the last axis."""
    bounded = maximum < np.inf
    finite = np.where(bounded, maximum, minimum)
    rules = {
        f"whole numbers of repeats from 1 to {MAX_STEPS:,}": (minimum >= 1)
        & (np.maximum(minimum, finite) <= MAX_STEPS)
        & (minimum % 1 == 0)
        & (finite % 1 == 0),
        "min_repeats ≤ max_repeats": minimum <= maximum,
        "a repeat_probability from 0 to 1": (probability >= 0) & (probability <= 1),
        "max_repeats=None, since no other can follow it": ~bounded | (minimum.shape[-1] > 1),
    }
    for rule, holds in rules.items():
        if not holds.all():
            at = tuple(np.argwhere(~holds)[0])
            raise ValueError(
                f"symbol {at[-1]} needs {rule}, got min_repeats={minimum[at]:g}, "
                f"max_repeats={maximum[at]:g}, repeat_probability={probability[at]:g}"
            )


def _read_transitions(value: Any, n_symbols: int) -> Floats:
    matrix = real_array("transitions", value, (n_symbols, n_symbols))
    for symbol, row in enumerate(matrix):
        if row[symbol] or row.min() < 0 or abs(row.sum() - 1) > 1e-6:
            raise ValueError(
                f"the transitions from symbol {symbol} must be probabilities of other symbols "
                f"that sum to 1, got {row.tolist()}"
            )
    return matrix


def sample_many(limits: list[Floats], successors: Floats, steps: int, seed: int) -> Symbols:
    """One sequence for each row of a shift's three parameters, from the same random numbers."""
    minimum, maximum, probability = limits
    steps = whole_number("steps", steps, 1, MAX_STEPS)
    generator = np.random.default_rng(whole_number("seed", seed, 0))
    shortest_pair = np.sort(minimum)[:, :2].mean(axis=1).min()  # a symbol never follows itself
    draws = generator.random((int(steps / shortest_pair) + 2, 2))
    draws[:, 0] = np.log1p(-draws[:, 0])
    thresholds = successors.cumsum(axis=1)
    symbols = np.empty((len(minimum), steps), np.int32)
    _fill_runs(minimum, maximum, probability, thresholds / thresholds[:, -1:], draws, symbols)
    return symbols


@kernel
def _fill_runs(
    minimum: Floats,
    maximum: Floats,
    probability: Floats,
    thresholds: Floats,
    draws: Floats,
    symbols: Symbols,
) -> None:
    """Run k has ⌊log u / log p⌋ optional repeats, where draws[k] = (log u, the next choice)."""
    steps = symbols.shape[1]
    for row in range(len(symbols)):
        t = symbol = run = 0
        while t < steps:
            p = probability[row, symbol]
            extra = draws[run, 0] / np.log(p) if p < 1 else np.inf
            length = int(min(minimum[row, symbol] + extra, maximum[row, symbol], steps - t))
            block = symbols[row, t : t + length]
            for i in range(length):
                block[i] = symbol
            following = 0
            while draws[run, 1] >= thresholds[symbol, following]:
                following += 1
            t, symbol, run = t + length, following, run + 1
