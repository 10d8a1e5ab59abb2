"""The forced run of the common form and its backward pass, sixteen lanes at a time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.form import Form
from plrnn_widgets.training.lanes import load, store, tanh_rows, total, where_positive, zeros


class Graph(NamedTuple):
    """Compressed rows that compute φ, z' and the output y in the signals [z, s, 1, φ, z', y].

    Unlike a model's `Wiring` it has a place for each weight that may become non-zero.
    """

    row_starts: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    size: int
    inputs: int
    hidden: int
    observed: int
    smooth: bool
    forced: int  # the first units, which the data pull on
    targets: int  # where their targets start in a row [x, s, targets] of the series
    width: int  # the length of such a row


def _entries(form: Form) -> Floats:
    return np.concatenate([array.ravel() for array in form[:-1]])


def _split(entries: NDArray, like: Form) -> Form:
    """The inverse of `_entries`."""
    arrays, first = [], 0
    for array in like[:-1]:
        arrays.append(entries[first : first + array.size].reshape(array.shape))
        first += array.size
    return Form._make([*arrays, like.smooth])


class Layout:
    """The graph for the entries that are non-zero in any of `forms`, and the way to and from it."""

    def __init__(self, forms: Iterable[Form], readout: Floats | None, observed: int) -> None:
        self._like, *others = forms
        used = np.any([_entries(form) != 0 for form in (self._like, *others)], axis=0)
        (size, inputs), hidden = self._like.C.shape, len(self._like.h2)
        output = np.eye(observed, size) if readout is None else readout
        place = _split(np.where(used, np.arange(len(used)), -1), self._like)
        layers = (
            np.column_stack([place.W2, place.C2, place.h2]),
            np.column_stack([place.A, place.C, place.h1, place.W1]),
        )
        self._count, self._output = len(used), output[output != 0]
        self._places: NDArray = np.concatenate([layer[layer >= 0] for layer in layers])
        masks = [layers[0] >= 0, layers[1] >= 0, output != 0]
        columns = [mask.nonzero()[1] for mask in masks]
        columns[2] += size + inputs + 1 + hidden
        self.signals = 2 * size + inputs + 1 + hidden + observed
        self.graph = Graph(
            np.concatenate([[0], *(mask.sum(axis=1) for mask in masks)]).cumsum().astype(np.uint32),
            np.concatenate(columns).astype(np.uint32),
            size,
            inputs,
            hidden,
            observed,
            self._like.smooth,
            forced=observed if readout is None else size,
            targets=0 if readout is None else observed + inputs,
            width=observed + inputs + (0 if readout is None else size),
        )

    def weights(self, form: Form) -> Floats:
        """One weight for each column of the graph."""
        return np.concatenate([_entries(form)[self._places], self._output])

    def form(self, weights: Floats) -> Form:
        """The arrays that hold `weights`, or their gradient, with zeros elsewhere."""
        entries = np.zeros(self._count)
        entries[self._places] = weights[: len(self._places)]
        return _split(entries, self._like)


@kernel(forceinline=True, _nrt=False)
def _fill_rows(
    graph: Graph, weights: Floats, signals: Floats, first: int, last: int, rectify: bool
) -> None:
    offset = graph.size + graph.inputs + 1
    for row in range(np.uint64(first), np.uint64(last)):
        value = zeros()
        for entry in range(graph.row_starts[row], graph.row_starts[row + np.uint64(1)]):
            value = value + load(weights, entry) * load(signals, graph.columns[entry])
        store(signals, offset + np.int64(row), where_positive(value, value) if rectify else value)


@kernel(forceinline=True, _nrt=False)
def _fill_hidden(graph: Graph, weights: Floats, series: Floats, signals: Floats, t: int) -> None:
    """Fill s and φ for the step from time t."""
    for k in range(graph.inputs):
        store(signals, graph.size + k, load(series, t * graph.width + graph.observed + k))
    _fill_rows(graph, weights, signals, np.int64(0), graph.hidden, not graph.smooth)
    if graph.smooth:
        tanh_rows(signals, graph.size + graph.inputs + 1, graph.hidden)


@kernel(_nrt=False)
def sweep_forward(
    graph: Graph, weights: Floats, series: Floats, alpha: float, interval: int, first: int,
    last: int, signals: Floats, tape: Floats, squares: Floats,
) -> None:  # fmt: skip
    """Take the steps from time `first` to `last`, adding the squared errors to `squares[0]`.

    Either `weights` or `series` has lanes. Unless `tape` is empty, it receives each step's forced
    state and errors.
    """
    size, hidden, observed = graph.size, graph.hidden, graph.observed
    following = size + graph.inputs + 1 + hidden
    if first == 0:
        for unit in range(size):
            start = load(series, graph.targets + unit) if unit < graph.forced else zeros()
            store(signals, unit, start)
    sums, due = load(squares, 0), interval - first % interval
    for t in range(first, last):
        _fill_hidden(graph, weights, series, signals, t)
        _fill_rows(graph, weights, signals, hidden, hidden + size + observed, np.bool_(False))
        row, record = (t + 1) * graph.width, t * (size + observed)
        for n in range(observed):
            error = load(signals, following + size + n) - load(series, row + n)
            sums = sums + error * error
            if len(tape):
                store(tape, record + size + n, error)
        due -= 1
        for unit in range(size):
            if len(tape):
                store(tape, record + unit, load(signals, unit))
            state = load(signals, following + unit)
            if due == 0 and unit < graph.forced:
                state = (1.0 - alpha) * state + alpha * load(series, row + graph.targets + unit)
            store(signals, unit, state)
        due = due or interval
    store(squares, 0, sums)


@kernel(_nrt=False)
def sweep_backward(
    graph: Graph, weights: Floats, series: Floats, alpha: float, interval: int, first: int,
    last: int, signals: Floats, tape: Floats, scale: Floats, adjoints: Floats, gradient: Floats,
) -> None:  # fmt: skip
    """Undo those steps, adding the gradient of ½ Σ `scale[0]` error² to `gradient`.

    `adjoints` mirrors `signals` and starts at zero. φ is computed again, to keep the tape short.
    """
    size, hidden, observed = graph.size, graph.hidden, graph.observed
    offset = size + graph.inputs + 1
    following = offset + hidden
    for t in range(last - 1, first - 1, -1):
        record, kept = t * (size + observed), 1.0 - alpha if (t + 1) % interval == 0 else 1.0
        for unit in range(size):
            share = kept if unit < graph.forced else 1.0
            store(adjoints, following + unit, share * load(adjoints, unit))
            store(adjoints, unit, zeros())
            store(signals, unit, load(tape, record + unit))
        for n in range(observed):
            store(adjoints, following + size + n, load(scale, 0) * load(tape, record + size + n))
        _fill_hidden(graph, weights, series, signals, t)
        for row in range(hidden + size + observed - 1, -1, -1):
            delta = load(adjoints, offset + row)
            if row < hidden:
                store(adjoints, offset + row, zeros())
                phi = load(signals, offset + row)
                delta = (1.0 - phi * phi) * delta if graph.smooth else where_positive(phi, delta)
            starts = graph.row_starts
            for entry in range(starts[np.uint64(row)], starts[np.uint64(row + 1)]):
                column = graph.columns[entry]
                gradient[entry] += total(delta * load(signals, column))
                store(adjoints, column, load(adjoints, column) + weights[entry] * delta)
