"""The step of a network for a block of states, four rows by eight states at a time.

The sums stay in registers, so a full network runs at the speed of a matrix product and a sparse one
skips its zeros. Each state may have a network of its own, out of a family.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.lanes import add_product, lane, load, store, zeros
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepping import tanh

LANES = 8
_ROWS = 4
_LONG = 16  # shared entries, from which two states are worth a loop of their own

Places = NDArray[np.uint32]


class Bundles(NamedTuple):
    """Weights over the signals [z, s, 1, φ, z', factors], for bundles of four rows.

    An entry has a weight for each row. A bundle's shared entries, which come first, read one signal
    for all four rows; each of its other entries reads four. The bundles of φ precede those of z'.
    """

    bounds: Places  # (2 * bundles + 1,) where each bundle's shared and other entries begin
    weights: Floats  # (entries, 4)
    sources: Places  # (4, entries)
    varying: Places  # (3, count) signal[0] += slope * signal[1] * signal[2], where [1] is a factor
    slopes: Floats  # (count,)
    size: int
    inputs: int
    hidden: int
    factors: int
    signals: int
    smooth: bool

    @classmethod
    def of(cls, form: Form, slopes: Sequence[Form] = ()) -> "Bundles":
        """The network `form + Σ factors[k] * slopes[k]`."""
        (size, inputs), hidden = form.C.shape, len(form.h2)
        counts, weights, sources = zip(*map(_bundled, _layers(form)), strict=True)
        firsts = np.cumsum([size + inputs + 1, _padded(hidden), _padded(size)])
        varying = [np.empty((4, 0))]
        for layer, matrices in enumerate(zip(*map(_layers, slopes), strict=True)):
            for k, matrix in enumerate(matrices):
                rows, columns = matrix.nonzero()
                factor = np.full(len(rows), firsts[2] + k)
                values = matrix[rows, columns]
                varying.append(np.array([firsts[layer] + rows, factor, columns, values]))
        *places, values = np.hstack(varying)
        return cls(
            np.concatenate([[0], *counts]).cumsum().astype(np.uint32),
            np.concatenate(weights),
            np.hstack(sources),
            np.array(places, np.uint32),
            values,
            size,
            inputs,
            hidden,
            len(slopes),
            int(firsts[2]) + len(slopes),
            form.smooth,
        )

    @property
    def cost(self) -> int:
        """The work of one step of one state, in multiplications."""
        return self.weights.size + len(self.slopes) + 8 * self.hidden + 2 * self.size


def _padded(rows: int) -> int:
    return -(-rows // _ROWS) * _ROWS


def _layers(form: Form) -> tuple[Floats, Floats]:
    return (
        np.hstack([form.W2, form.C2, form.h2[:, None]]),
        np.hstack([form.A, form.C, form.h1[:, None], form.W1]),
    )


def _bundled(matrix: Floats) -> tuple[NDArray[np.intp], Floats, Places]:
    """The numbers of shared and of other entries of each bundle, their weights and sources."""
    count, width = matrix.shape
    filled = np.zeros((_padded(count) // _ROWS, _ROWS, width), bool)
    filled.reshape(-1, width)[:count] = matrix != 0
    heights = np.minimum(count - _ROWS * np.arange(len(filled)), _ROWS).astype(np.uint8)
    shared = filled.sum(axis=1, dtype=np.uint8) > heights[:, None] // 2
    filled &= ~shared[:, None]
    lengths = np.count_nonzero(filled, axis=2)
    counts = np.column_stack([np.count_nonzero(shared, axis=1), lengths.max(axis=1)]).ravel()
    firsts = counts.cumsum() - counts
    weights, sources = np.zeros((counts.sum(), _ROWS)), np.zeros((_ROWS, counts.sum()), np.uint32)

    bundles, columns = np.divmod(np.flatnonzero(shared), width)
    entries = _count_on(firsts[::2], counts[::2])
    sources[0, entries] = columns
    for row in range(_ROWS):
        weights[entries, row] = matrix.take((_ROWS * bundles + row) * width + columns, mode="clip")

    places = np.flatnonzero(filled)
    rows, columns = np.divmod(places, width)
    entries = _count_on(firsts[1::2].repeat(_ROWS), lengths.ravel())
    sources[rows % _ROWS, entries], weights[entries, rows % _ROWS] = columns, matrix.take(places)
    return counts, weights, sources


def _count_on(firsts: NDArray[np.intp], lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    """`range(first, first + length)` for each pair, in a row."""
    return np.arange(lengths.sum()) + np.repeat(firsts + lengths - lengths.cumsum(), lengths)


@kernel(fastmath={"contract"}, _nrt=False)
def step_bundles(net: Bundles, block: Floats, count: int) -> None:
    """Advance z in the first `count` columns of `block`, whose width is a multiple of `LANES`."""
    width, varying = block.shape[1], net.varying
    hidden = net.size + net.inputs + 1
    bundles = -(-net.hidden // _ROWS)
    following, waiting = hidden + _ROWS * bundles, 0
    for layer in range(2):
        first, last = (0, bundles) if layer == 0 else (bundles, len(net.bounds) // 2)
        for bundle in range(first, last):
            _weigh(net, block, count, bundle, hidden + _ROWS * bundle)
        while waiting < len(net.slopes) and varying[0, waiting] < hidden + _ROWS * last:
            total, slope = block[varying[0, waiting]], net.slopes[waiting]
            factor, source = block[varying[1, waiting]], block[varying[2, waiting]]
            for i in range(width):
                total[i] += slope * factor[i] * source[i]
            waiting += 1
        if layer == 0:
            _activate(block, hidden, net.hidden, net.smooth)
    for i in range(0, net.size * width, LANES):
        store(block, i, load(block, following * width + i, LANES))


@kernel(fastmath={"contract"}, _nrt=False, forceinline=True)
def _activate(block: Floats, first: int, rows: int, smooth: bool) -> None:
    values = block[first]  # unchecked indices run on through the following rows
    if smooth:
        for i in range(rows * len(values)):
            values[i] = tanh(values[i])
    else:
        for i in range(rows * len(values)):
            values[i] = max(values[i], 0.0)


@kernel(_nrt=False, forceinline=True)
def _weigh(net: Bundles, block: Floats, count: int, bundle: int, row: int) -> None:
    """Write the weighted sums of one bundle into four rows of `block`."""
    weights, sources, width = net.weights, net.sources, block.shape[1]
    first, middle = np.int64(net.bounds[2 * bundle]), np.int64(net.bounds[2 * bundle + 1])
    pairs = (middle - first) // 2 if count <= 2 and middle - first >= _LONG else 0
    for i in range(0, width, LANES):
        a = b = c = d = zeros(LANES)
        for entry in range(np.uint64(first + 2 * pairs), np.uint64(middle)):
            signal, w = load(block, sources[0, entry] * width + i, LANES), weights[entry]
            a, b = add_product(a, w[0], signal), add_product(b, w[1], signal)
            c, d = add_product(c, w[2], signal), add_product(d, w[3], signal)
        for entry in range(np.uint64(middle), np.uint64(net.bounds[2 * bundle + 2])):
            a = add_product(a, weights[entry, 0], load(block, sources[0, entry] * width + i, LANES))
            b = add_product(b, weights[entry, 1], load(block, sources[1, entry] * width + i, LANES))
            c = add_product(c, weights[entry, 2], load(block, sources[2, entry] * width + i, LANES))
            d = add_product(d, weights[entry, 3], load(block, sources[3, entry] * width + i, LANES))
        store(block, row * width + i, a)
        store(block, (row + 1) * width + i, b)
        store(block, (row + 2) * width + i, c)
        store(block, (row + 3) * width + i, d)
    if pairs:
        _weigh_for_two(net, block, first, pairs, row)


@kernel(_nrt=False, forceinline=True)
def _weigh_for_two(net: Bundles, block: Floats, first: int, pairs: int, row: int) -> None:
    """Add pairs of shared entries for two states, which leaves the lanes free for the rows."""
    a = b = c = d = zeros(_ROWS)
    for entry in range(first, first + 2 * pairs, 2):
        u, v = (
            load(net.weights, _ROWS * entry, _ROWS),
            load(net.weights, _ROWS * (entry + 1), _ROWS),
        )
        x, y = net.sources[0, np.uint64(entry)], net.sources[0, np.uint64(entry + 1)]
        a, b = add_product(a, block[x, 0], u), add_product(b, block[x, 1], u)
        c, d = add_product(c, block[y, 0], v), add_product(d, block[y, 1], v)
    for k in range(_ROWS):
        block[row + k, 0] += lane(a, k) + lane(c, k)
        block[row + k, 1] += lane(b, k) + lane(d, k)
