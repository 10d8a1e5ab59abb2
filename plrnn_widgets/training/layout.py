"""Where the kernels find each weight: in packed panels if its matrix is dense, else in a list."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.lanes import QUAD, lane_rows
from plrnn_widgets.training.layers import RELU, Layer, Layers, Term
from plrnn_widgets.training.parameters import Packing
from plrnn_widgets.training.places import CONSTANTS, Places
from plrnn_widgets.training.products import OVERHANG, as_columns, as_panels
from plrnn_widgets.training.sums import TILE, height_for
from plrnn_widgets.training.trials import Trials

_LEAST_DENSE = 32  # weights
_DENSE_SHARE = 0.2
_WORTH_A_LOOK = 128  # rows times lanes that a silent source would spare
_TRAINED_SHARE = 0.1  # fewer free weights than this are listed, and their matrix needs no gradient


class Graph(NamedTuple):
    """A step as the kernels read it. A frame holds its signals, and then their adjoints.

    layers : rows of (first signal, end, activation, first block, end, origin). The sums start from
        the signals at `origin` (the layer's own, if it has blocks), or from zero if that is 0.
    blocks : the dense matrices: (first source, end, start of its panels, start and stride of its
        columns after any for the constant signal, whether to look for silent sources).
    outers : for `add_outers`, the adjoints and signals whose product is a trained block's gradient.
    row_starts, columns : the other weights, as compressed rows with one row for each signal.
    """

    layers: Integers
    blocks: Integers
    outers: Integers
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


def _table(rows: list[Any], width: int) -> Integers:
    return np.array(rows, dtype=np.int64).reshape(-1, width)


class Layout:
    """The graph of a model whose `free` parameters will vary, for so many `lanes`.

    `listed`, `packed` and `trained` give the place among the `values` of each weight in the graph's
    rows, in its panels, and in the gradient. The last begins like the first. Whoever owns a layout
    may write other parameters to `values[parameters]`.
    """

    def __init__(
        self, packing: Packing, free: NDArray[np.bool_], trials: Trials, lanes: int
    ) -> None:
        layers, self.lanes = Layers(packing, trials.readout), lanes
        readout = () if trials.readout is None else trials.readout
        parameters = packing.model.parameters.values()
        self.values = values = np.concatenate([CONSTANTS, *parameters, readout], axis=None)
        self.parameters = slice(len(CONSTANTS), len(CONSTANTS) + packing.count)
        self._free = np.zeros(len(values), dtype=bool)
        self._free[self.parameters] = free
        self._used, self._signals = self._free | (values != 0), layers.signals
        self._rectified = {layer.rows for layer in layers if layer.activation == RELU}
        self._entries: list[Integers] = []  # each holds rows, columns and places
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
            _table(self._blocks, 6),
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
        dense = int(np.diff(self.graph.blocks[:, :2])[:, 0] @ self.graph.blocks[:, 4])
        return dense + 2 * len(self.listed) + 4 * self.graph.signals

    def frame(self) -> Floats:
        """Room for a sweep forward: the signals of a step, and at the end a row of the series."""
        return lane_rows(self.graph.signals + OVERHANG + self.graph.width, self.lanes)

    def _add_layer(self, layer: Layer) -> tuple[int, ...]:
        first = len(self._blocks)
        for places, source in layer.terms:
            if places.ndim == 2:
                listed = self._add_block(layer.rows, Term(places, source))
                rows, columns = np.divmod(listed, len(source))
                entries = np.array([rows, columns, places[rows, columns]])
                entries[:2] += [[layer.rows.start], [source.start]]
            else:
                entries = np.empty((3, len(layer.rows)), dtype=np.int64)
                entries[0], entries[1], entries[2] = layer.rows, source, places
            self._entries.append(entries)
        origin = layer.rows.start if len(self._blocks) > first else layer.origin
        return layer.rows.start, layer.rows.stop, layer.activation, first, len(self._blocks), origin

    def _add_block(self, rows: range, term: Term) -> NDArray[np.intp]:
        """Pack a matrix if it is dense, and return the flat indices that remain to be listed."""
        places, source = term
        free = self._free[places]
        used = free if free.all() else self._used[places]
        if np.count_nonzero(used) < max(_LEAST_DENSE, _DENSE_SHARE * used.size):
            return np.flatnonzero(used)
        trained = np.count_nonzero(free) > _TRAINED_SHARE * free.size
        self._pack(rows, places if trained else places * ~free, source)
        if not trained:
            return np.flatnonzero(free)
        self._add_outer(rows, term)
        return np.arange(0)

    def _pack(self, rows: range, places: Places, source: range) -> None:
        """A single lane reads the columns in both directions. More read panels on the way out."""
        columns, start = as_columns(places), sum(part.size for part in self._packed)
        panels = as_panels(places, height_for(self.lanes)) if self.lanes > 1 else places[:0]
        self._packed += [panels, columns]
        stride = columns.shape[2]
        varying = start + panels.size + stride * (source.start == 0)
        worthwhile = self.lanes == 1 or len(rows) * self.lanes >= _WORTH_A_LOOK
        look = worthwhile and source in self._rectified
        self._blocks.append((source.start, source.stop, start, varying, stride, look))

    def _add_outer(self, rows: range, term: Term) -> None:
        """With lanes, the shorter side is the cheaper to turn. Without, the longer fills a tile."""
        (places, source), first = term, sum(part.size for part in self._trained)
        adjoints = self._signals + rows.start, self._signals + rows.stop
        signals, lone = (source.start, source.stop), self.lanes == 1
        by_row = len(rows) < min(len(source), TILE) if lone else len(rows) > len(source)
        stretches = (*adjoints, *signals) if by_row else (*signals, *adjoints)
        self._outers.append((*stretches, first // QUAD))
        self._trained.append(as_columns(places.T if by_row else places, TILE if lone else QUAD))
