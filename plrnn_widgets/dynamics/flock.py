"""Iterating many states at once, until each is trapped or has escaped."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.traps import Traps, find_traps
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepping import Wiring, step_block
from plrnn_widgets.parallel import checkpoint, slices, spread

DIVERGED = -1
UNDECIDED = -2

Labels = NDArray[np.int32]

_LANES = 256  # states that step together; their signals stay in the first cache
_PICKED_UNITS = [], [[1]], [[1, 0]], [[0, 1]], [[1, 0], [0, 1]]
_WORK_PER_BLOCK = 3e7  # weights × states × steps


def step_cost(model: Model) -> int:
    """About the number of operations in one step of one state."""
    return len(model.wiring.weights) + model.wiring.signals


def prefers_matrices(model: Model) -> bool:
    """Whether the weights are so many and so dense that BLAS beats the compiled step."""
    return step_cost(model) > max(4000, model.form.W1.size / 6)


def matrix_product(matrix: Floats) -> Callable[[Floats], Floats]:
    """The function `columns -> matrix @ columns`, which is quick for a diagonal matrix too."""
    diagonal = matrix.diagonal()[:, None]
    if len(matrix) == matrix.shape[1] and np.count_nonzero(matrix) == np.count_nonzero(diagonal):
        return lambda columns: diagonal * columns
    return lambda columns: matrix @ columns


class Flock:
    """Runs states of one model. A state with an entry beyond ±`bound` has diverged."""

    def __init__(self, model: Model, bound: float) -> None:
        self.model, self.bound = model, bound
        self._planar = planar_weights(model.form)[: 2 * (model.size == 2)]
        self._products = None
        if prefers_matrices(model):
            self._products = [matrix_product(m) for m in model.form[:3]]

    def trace(self, starts: Floats, steps: int) -> Floats:
        """`model.orbit` for finite starts of shape (n, M)."""
        if self._products is None:
            return self.model.orbit(starts, steps)
        orbits = np.empty((steps + 1, *starts.shape))
        orbits[0] = starts
        for t in range(steps):
            orbits[t + 1] = self._step(orbits[t].T).T
        return orbits

    def follow(self, states: Floats, steps: int, traps: Traps) -> tuple[Labels, int]:
        """Advance `states` (n, M) in place by `steps`, or until they are trapped or diverge.

        Returns each one's trap, `DIVERGED` or `UNDECIDED`, and when the last was decided.
        """
        fates = np.full(len(states), UNDECIDED, np.int32)
        affordable = _WORK_PER_BLOCK / (step_cost(self.model) * max(steps, 1))
        size = _LANES * int(np.clip(affordable // _LANES, 1, 64))
        if self._products is not None:
            size = _LANES // 2

        def work(block: slice) -> int:
            return self._follow_block(states[block], steps, traps, fates[block])

        label = "Following orbits" if len(states) > 100 * affordable else None
        return fates, max(spread(work, slices(len(states), size), label), default=0)

    def _follow_block(self, states: Floats, steps: int, traps: Traps, fates: Labels) -> int:
        wiring, latest = self.model.wiring, 0
        tallies = np.zeros((2, len(states)), np.int32)
        signals = np.zeros((wiring.signals, _LANES + 8))
        scratch, lanes = np.empty((3, _LANES)), np.empty((4, _LANES), np.int32)
        affordable = _WORK_PER_BLOCK // (step_cost(self.model) * min(len(states), _LANES))
        span = 7 if self._products is not None else max(7, int(4 * affordable))
        for leg in slices(steps, span):
            checkpoint()
            start = leg.start
            if self._products is not None:
                columns = states[running := fates == UNDECIDED].T
                for _ in range(leg.stop - start + (start // span) % 2):
                    columns = self._step(columns)
                states[running], start = columns.T, leg.stop
            decided = _follow(
                wiring, self._planar, traps, self.bound, start, leg.stop, states, fates, tallies,
                signals, scratch, lanes,
            )  # fmt: skip
            latest = max(latest, decided)
            if leg.stop < steps and UNDECIDED not in fates:
                break
        return latest

    def _step(self, columns: Floats) -> Floats:
        assert self._products is not None
        checkpoint()
        (A, W1, W2), form = self._products, self.model.form
        with np.errstate(all="ignore"):
            arguments = W2(columns) + form.h2[:, None]
            activity = np.tanh(arguments) if form.smooth else np.maximum(arguments, 0)
            return A(columns) + W1(activity) + form.h1[:, None]


def planar_weights(form: Form) -> Floats:
    """[A W h] if the form is z' = A z + W relu(z) + h in the plane, and no rows if it is not.

    A map of the line gets a second unit that stays at zero.
    """
    size, W2 = len(form.h1), form.W2
    if size > 2 or form.smooth or form.h2.any() or W2.tolist() not in _PICKED_UNITS:
        return np.zeros((0, 5))
    weights = np.zeros((2, 5))
    weights[:size, :size], weights[:size, 2 : 2 + size] = form.A, form.W1 @ W2
    weights[:size, 4] = form.h1
    return weights


@kernel(fastmath={"contract"})
def _advance_planar(weights: Floats, xs: Floats, ys: Floats, count: int, steps: int) -> None:
    """`step_block` with every weight in a register."""
    a, b, c, d, e = weights[0, 0], weights[0, 1], weights[0, 2], weights[0, 3], weights[0, 4]
    f, g, h, j, k = weights[1, 0], weights[1, 1], weights[1, 2], weights[1, 3], weights[1, 4]
    for _ in range(steps):
        for i in range(count):
            x, y = xs[i], ys[i]
            u, v = max(x, 0.0), max(y, 0.0)
            xs[i] = e + a * x + b * y + c * u + d * v
            ys[i] = k + f * x + g * y + h * u + j * v


@kernel
def _follow(
    wiring: Wiring, planar: Floats, traps: Traps, bound: float, start: int, stop: int,
    states: Floats, fates: Labels, tallies: Labels, signals: Floats, scratch: Floats, lanes: Labels,
) -> int:  # fmt: skip
    """Step the undecided states from time `start` to `stop`, and test them at uneven intervals.

    `tallies` holds the trap that each state was last seen in, and a score that rises with each
    sighting and falls with each miss. Returns the time of the last decision.
    """
    size, boxes, patience = wiring.size, traps.boxes, traps.patience
    owners, found, suspects, scores = lanes[0], lanes[1], lanes[2], lanes[3]
    latest = waiting = 0
    while waiting < len(states):
        count = 0
        while waiting < len(states) and count < len(owners):
            if fates[waiting] == UNDECIDED:
                owners[count] = waiting
                suspects[count], scores[count] = tallies[0, waiting], tallies[1, waiting]
                for unit in range(size):
                    signals[unit, count] = states[waiting, unit]
                count += 1
            waiting += 1
        now = start
        while count:
            stride = min(11 + min(now // 4, 96) + now % 5, stop - now)
            now += stride
            if len(planar):
                _advance_planar(planar, signals[0], signals[1], (count + 7) & -8, stride)
            else:
                for _ in range(stride):
                    step_block(wiring, signals, (count + 7) & -8)
            find_traps(traps, signals, count, scratch, found)
            for unit in range(size):
                z = signals[unit]
                for i in range(count):
                    found[i] = found[i] if abs(z[i]) <= bound else -2
            for i in range(count - 1, -1, -1):
                trap = found[i]
                if trap >= 0 and patience[trap] > 1:
                    for unit in range(size):
                        if not boxes[trap, 0, unit] <= signals[unit, i] <= boxes[trap, 1, unit]:
                            trap = -1
                            break
                    if trap >= 0:
                        scores[i] = scores[i] + 1 if suspects[i] == trap else 1
                        suspects[i] = trap
                        if scores[i] < patience[trap]:
                            continue
                if trap == -1:
                    scores[i] = max(scores[i] - 1, 0)
                    continue
                fates[owners[i]], latest = trap if trap >= 0 else DIVERGED, max(latest, now)
                count -= 1
                owners[i], suspects[i], scores[i] = owners[count], suspects[count], scores[count]
                for unit in range(size):
                    signals[unit, i] = signals[unit, count]
            if now == stop:
                break
        for i in range(count):
            tallies[0, owners[i]], tallies[1, owners[i]] = suspects[i], scores[i]
            for unit in range(size):
                states[owners[i], unit] = signals[unit, i]
    return latest
