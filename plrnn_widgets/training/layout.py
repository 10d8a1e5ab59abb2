"""Where the kernels find each weight: in packed panels if its matrix is dense, else in a list."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import QUAD, lane_rows
from plrnn_widgets.training.layers import CONSTANTS, Layer, Layers, Places, Term
from plrnn_widgets.training.parameters import Packing
from plrnn_widgets.training.products import OVERHANG, as_panels, as_tiles
from plrnn_widgets.training.trials import Trials

_LEAST_DENSE = 32  # weights
_DENSE_SHARE = 0.2
_TRAINED_SHARE = 0.1  # fewer free weights than this are listed, and their matrix needs no gradient


class Graph(NamedTuple):
    """A step as the kernels read it. A frame holds its signals, and then their adjoints.

    layers : rows of (first signal, end, activation, first block, end, origin). The sums start from
        the signals at `origin` (the layer's own, if it has blocks), or from zero if that is 0.
    blocks : the dense matrices: (first source, end, start of its panels, start of its transpose's).
    outers : for `add_outers`, the adjoints and signals whose product is a trained block's gradient.
    row_starts, columns : the other weights, as compressed rows with one row for each signal.
    """

    layers: NDArray[np.int64]
    blocks: NDArray[np.int64]
    outers: NDArray[np.int64]
    row_starts: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    signals: int
    size: int
    inputs: int
    observed: int
    following: int  # the first signal of z'
    output: int  # and of the prediction
    taped: int  # the first signals, which the backward pass reads and does not compute again
    forced: int  # the first units, which the data pull on
    targets: int  # where their targets start in a row [x, s, targets] of the series
    width: int  # the length of such a row


def _joined(parts: list[Any]) -> Places:
    return np.concatenate([np.empty(0, dtype=np.int32), *parts], axis=None, dtype=np.int32)


def _table(rows: list[Any], width: int) -> NDArray[np.int64]:
    return np.array(rows, dtype=np.int64).reshape(-1, width)


class Layout:
    """The graph of a model whose `free` parameters will vary, for so many `lanes`.

    `listed`, `packed` and `trained` give the place among the values, as in `Term`, of each weight
    in the graph's rows, in its panels, and in the gradient. The last begins like the first.
    """

    def __init__(
        self, packing: Packing, free: NDArray[np.bool_], trials: Trials, lanes: int
    ) -> None:
        layers, self.lanes = Layers(packing, trials.readout), lanes
        self._readout = np.empty(0) if trials.readout is None else trials.readout.ravel()
        values = self.values(packing.vector(packing.model.parameters))
        self._free = np.zeros(len(values), dtype=bool)
        self._free[len(CONSTANTS) :][: len(free)] = free
        self._used, self._signals = self._free | (values != 0), layers.signals
        self._entries: list[NDArray[np.int64]] = []  # each holds rows, columns and places
        self._blocks: list[tuple[int, ...]] = []
        self._outers: list[tuple[int, ...]] = []
        self._packed: list[Places] = []
        self._trained: list[Places] = []
        table = _table([self._add_layer(layer) for layer in layers], 6)

        entries = np.concatenate(self._entries, axis=1)
        entries = entries[:, self._used[np.abs(entries[2])]]
        rows, columns, places = entries[:, entries[0].argsort(kind="stable")]
        self.listed, self.packed = _joined([places]), _joined(self._packed)
        self.trained = _joined([places, np.zeros(-len(places) % QUAD, int), *self._trained])
        outers = _table(self._outers, 5)
        outers[:, 4] += -(-len(places) // QUAD)
        size, inputs, direct = len(layers.state), len(layers.inputs), trials.readout is None
        hidden = range(layers.inputs.stop, layers.following.start)
        multiplied = any(
            first in hidden and start < stop for first, _, _, start, stop, _ in table.tolist()
        )
        self.graph = Graph(
            table,
            _table(self._blocks, 4),
            outers,
            rows.searchsorted(np.arange(layers.signals + 1)).astype(np.uint32),
            columns.astype(np.uint32),
            layers.signals,
            size,
            inputs,
            trials.observed,
            layers.following.start,
            layers.output.start,
            taped=hidden.stop if multiplied and len(hidden) <= 2 * size else hidden.start,
            forced=trials.observed if direct else size,
            targets=0 if direct else trials.observed + inputs,
            width=trials.series.shape[1],
        )

    @property
    def cost(self) -> int:
        """About the time of a step forward, counted in multiplications by a packed weight."""
        return len(self.packed) // 2 + 2 * len(self.listed) + 4 * self.graph.signals

    def frame(self) -> Floats:
        """Room for a sweep forward: the signals of a step, and at the end a row of the series."""
        return lane_rows(self.graph.signals + OVERHANG + self.graph.width, self.lanes)

    def values(self, vector: Floats) -> Floats:
        return np.concatenate([CONSTANTS, vector, self._readout])

    def _add_layer(self, layer: Layer) -> tuple[int, ...]:
        first = len(self._blocks)
        for places, source in layer.terms:
            if places.ndim == 2:
                places = self._add_block(layer.rows, Term(places, source))
                rows, columns = places.nonzero()
                entries = np.array([rows, columns, places[rows, columns]])
                entries[:2] += [[layer.rows.start], [source.start]]
            else:
                entries = np.empty((3, len(layer.rows)), dtype=np.int64)
                entries[0], entries[1], entries[2] = layer.rows, source, places
            self._entries.append(entries)
        origin = layer.rows.start if len(self._blocks) > first else layer.origin
        return layer.rows.start, layer.rows.stop, layer.activation, first, len(self._blocks), origin

    def _add_block(self, rows: range, term: Term) -> Places:
        """Pack a matrix if it is dense, and return what remains to be listed."""
        places, source = term
        used, free = self._used[places], self._free[places]
        if np.count_nonzero(used) < max(_LEAST_DENSE, _DENSE_SHARE * used.size):
            return places * used
        trained = np.count_nonzero(free) > _TRAINED_SHARE * free.size
        dense = places if trained else places * ~free
        varying = dense[:, source.start == 0 :]  # the constant signal needs no adjoint
        forward, backward = as_panels(dense, self.lanes), as_panels(varying.T, self.lanes)
        first = sum(part.size for part in self._packed)
        self._blocks.append((source.start, source.stop, first, first + forward.size))
        self._packed += [forward, backward]
        if trained:
            adjoints = self._signals + rows.start, self._signals + rows.stop
            signals, tall = (source.start, source.stop), len(rows) >= len(source)
            first = sum(part.size for part in self._trained) // QUAD
            self._outers.append(
                (*adjoints, *signals, first) if tall else (*signals, *adjoints, first)
            )
            self._trained.append(as_tiles(places if tall else places.T))
        return places - dense


def weights_at(places: Places, values: Floats) -> Floats:
    weights = lane_rows(len(places), 1)
    take_from_places(places, values, weights)
    return weights


@kernel(_nrt=False)
def take_from_places(places: Places, values: Floats, weights: Floats) -> None:
    for index in range(len(places)):
        value = values[np.uint32(abs(places[index]))]
        weights[index] = -value if places[index] < 0 else value


@kernel(_nrt=False)
def add_to_places(places: Places, by_weight: Floats, by_value: Floats) -> None:
    """The transpose of `take_from_places`."""
    for index in range(len(places)):
        value = by_weight[index]
        by_value[np.uint32(abs(places[index]))] += -value if places[index] < 0 else value
