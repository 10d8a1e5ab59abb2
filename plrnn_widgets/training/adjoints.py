"""The derivative of a state in every parameter, by passing all its units back through the layers.

This is backpropagation through time with a gradient for each unit, and a lane for each unit.
"""

from functools import partial
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, frozen, within_memory
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import as_numbers, lane_rows, load, store
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import slices, spread
from plrnn_widgets.training.layers import LINEAR
from plrnn_widgets.training.parameters import Packing
from plrnn_widgets.training.places import CONSTANTS, take_from_places
from plrnn_widgets.training.products import OVERHANG, choose, close_list, multiply_back
from plrnn_widgets.training.sums import Chosen
from plrnn_widgets.training.terms import Terms, fill_signals

_LANES = 8
_WORK_PER_BLOCK = 40_000_000  # weights times steps times groups of lanes
_TAPE_ROWS = 500_000  # signals times steps
_STEPS_PER_WRITE = 64  # writing a derivative takes about as long as so many steps
_STRETCH = 32  # steps in a product, which leaves out the signals that are silent in all of them
_FEW_STEPS = 4  # up to here, writing the derivatives takes longer than the products
_PAGE = 512  # numbers


class Derivatives:
    """Derivatives in a model's parameters, for each unit of so many `points`."""

    def __init__(self, model: Model, points: int) -> None:
        self._packing = packing = Packing(model)
        within_memory("the sensitivities", points * model.size * packing.count)
        values = np.concatenate([CONSTANTS, *model.parameters.values()], axis=None)
        self._terms = terms = Terms.of(packing)
        self._weights = np.empty(len(terms.places))
        take_from_places(terms.places, values, self._weights)
        self._sums = np.zeros((points, model.size, len(values)))

    def set(self, point: int, effect: Floats, steps: Floats) -> None:
        """Set a point's derivatives to `effect` ∂z/∂θ, and use up `effect`.

        z is the state after these `steps`, which are as for `fill_signals`.
        """
        terms, weights, known = self._terms, self._weights, self._terms.following
        length = 1 + min(_WORK_PER_BLOCK // len(weights), _TAPE_ROWS // terms.signals)
        for part in reversed(slices(len(steps), length)):
            run = np.ascontiguousarray(steps[part])
            signals, gains = np.empty((known, len(run))), np.empty((len(run), known))
            fill_signals(terms, weights, run, signals, gains, np.empty(known))
            fresh = part.stop == len(steps)
            work = partial(self._pass_back, signals, gains, effect, self._sums[point], fresh)
            groups = 1 + _WORK_PER_BLOCK // (4 * len(weights) * (len(run) + _STEPS_PER_WRITE))
            spread(work, slices(len(effect), _LANES * groups))

    def _pass_back(
        self, signals: Floats, gains: Floats, effect: Floats, sums: Floats, fresh: bool,
        units: slice,
    ) -> None:  # fmt: skip
        terms, steps = self._terms, len(gains)
        if fresh:  # a page that is read before it is written faults twice, and is never huge
            sums[units, ::_PAGE] = 0
        rows = lane_rows(2 * terms.signals + terms.narrow + steps * terms.wide, _LANES)
        lists = np.empty((3 + steps // _STRETCH, terms.signals + OVERHANG), np.int64)
        _pass_back(terms, self._weights, signals, gains, effect[units], sums[units], rows, lists)

    def named(self, shape: tuple[int, ...]) -> dict[str, Floats]:
        """By parameter, with the axes of the points first."""
        return self._packing.named(frozen(self._sums).reshape(*shape, -1)[..., len(CONSTANTS) :])


@kernel(_nrt=False)
def _pass_back(
    terms: Terms, weights: Floats, signals: Floats, gains: Floats, effect: Floats, sums: Floats,
    rows: Floats, lists: Chosen,
) -> None:  # fmt: skip
    """Carry the rows of `effect` back through a run, and add their derivatives to `sums`.

    `rows` holds the adjoints of the signals, those of the state, and the tape.
    """
    size, carried, tape = effect.shape[1], rows[terms.signals :], rows[2 * terms.signals :]
    numbers = as_numbers(carried)
    for unit in range(0, len(effect), _LANES):
        lanes = min(_LANES, len(effect) - unit)
        for lane in range(lanes):
            for i in range(size):
                numbers[i * _LANES + lane] = effect[unit + lane, i]
        for i in range(terms.narrow):
            store(tape, i, 0.0)
        for t in range(len(gains) - 1, -1, -1):
            for i in range(terms.following):
                store(rows, i, 0.0)
            for i in range(size):
                store(rows, terms.following + i, load(carried, i))
            _undo_step(terms, weights, signals, gains[t], t, rows, tape, lists[0])
            for i in range(size):
                store(carried, i, load(rows, 1 + i))
        for lane in range(lanes):
            for i in range(size):
                effect[unit + lane, i] = numbers[i * _LANES + lane]
        _add_derivatives(terms, signals, tape, rows, lists, sums[unit : unit + lanes])


@subroutine
def _undo_step(
    terms: Terms, weights: Floats, signals: Floats, gain: Floats, t: int, adjoints: Floats,
    tape: Floats, chosen: Chosen,
) -> None:  # fmt: skip
    """`tape` sums the narrow terms' derivatives, and then keeps each wide row's adjoint by step."""
    steps, numbers = signals.shape[1], as_numbers(signals)
    for index in range(len(terms.table) - 1, -1, -1):
        term = terms.table[index]
        first, height, source, shift = term.first, term.height, term.source, term.shift
        at, kept = term.at, term.kept
        for row in range(first, first + (height if term.activation != LINEAR else 0)):
            store(adjoints, row, load(gain, row) * load(adjoints, row))
        if term.width > 1:
            for r in range(height):
                store(tape, terms.narrow + (kept + r) * steps + t, load(adjoints, first + r))
            count = choose(gain, source, source + term.width, np.int64(1), np.int64(0), chosen)
            last = first + height
            multiply_back(
                weights, at, height, adjoints, first, last, adjoints, source, chosen, count
            )
            continue
        for r in range(height):
            delta, column = load(adjoints, first + r), source + shift * r
            store(tape, kept + r, load(tape, kept + r) + numbers[column * steps + t] * delta)
            if column:
                store(adjoints, column, load(adjoints, column) + load(weights, at + r) * delta)


@subroutine
def _add_derivatives(
    terms: Terms, signals: Floats, tape: Floats, products: Floats, lists: Chosen, sums: Floats
) -> None:
    """Add a group's `tape` to its `sums`, by parameter. `products` and `lists` are work space."""
    steps, heard, places = signals.shape[1], lists[0], lists[1]
    taped, numbers = as_numbers(tape), as_numbers(products)
    for term in terms.table:
        height, source, at = term.height, term.source, term.at
        if term.width == 1:
            for lane in range(len(sums)):
                for r in range(height):
                    place, value = terms.places[at + r], taped[(term.kept + r) * _LANES + lane]
                    sums[lane, np.uintp(abs(place))] += -value if place < 0 else value
            continue
        sources = signals[source : source + term.width]
        if steps <= _FEW_STEPS:
            _add_outers(terms, term, sources, tape, products, sums)
            continue
        count = _choose_sources(sources, np.int64(0), steps, heard)
        for t in range(0, steps, _STRETCH):
            chosen = lists[2 + t // _STRETCH]
            chosen[-1] = _choose_sources(sources, t, min(t + _STRETCH, steps), chosen)
        for r in range(height):
            for j in range(count):
                store(products, load(heard, j), 0.0)
            for t in range(0, steps, _STRETCH):
                chosen, row = lists[2 + t // _STRETCH], terms.narrow + (term.kept + r) * steps + t
                multiply_back(
                    sources[0], t, steps, tape, row, row + min(_STRETCH, steps - t), products,
                    np.int64(0), chosen, chosen[-1],
                )  # fmt: skip
            for j in range(count):
                places[j] = load(terms.places, at + load(heard, j) * height + r)
            for lane in range(len(sums)):
                own = as_numbers(sums[lane])
                for j in range(count):  # a matrix has no negative places
                    own[load(places, j)] += numbers[load(heard, j) * _LANES + lane]


@subroutine(fastmath={"contract"})
def _add_outers(
    terms: Terms, term: Any, sources: Floats, tape: Floats, work: Floats, sums: Floats
) -> None:
    """Step by step. A row's places are consecutive, but for the first, which may be a bias."""
    (width, steps), height = sources.shape, term.height
    taped, signal, places = as_numbers(tape), as_numbers(work), terms.places[term.at :]
    for t in range(steps):
        for k in range(width):
            signal[k] = sources[k, t]
        for lane in range(len(sums)):
            own = as_numbers(sums[lane])
            for r in range(height):
                delta = taped[(terms.narrow + (term.kept + r) * steps + t) * _LANES + lane]
                if delta != 0:
                    own[np.intp(load(places, r))] += delta * sources[0, t]
                    start = np.intp(load(places, height + r)) - 1
                    for k in range(1, width):
                        own[start + k] += delta * signal[k]


@subroutine
def _choose_sources(sources: Floats, start: int, stop: int, chosen: Chosen) -> int:
    """List the sources that are heard in any of these steps."""
    count = 0
    for k in range(len(sources)):
        chosen[count], heard = k, False
        for t in range(start, stop):
            heard |= sources[k, t] != 0
        count += heard
    close_list(chosen, count)
    return count
