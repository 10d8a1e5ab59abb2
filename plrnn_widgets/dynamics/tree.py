"""The complete search in any dimension: walk the on/off tree of all units at all steps.

Give every unit a reference slope θ and move it into the linear part. Eliminating the states of a
k-cycle then leaves y = q + G (D − θ) y for the n = k L arguments y, where D is the itinerary. Each
level of the tree fixes one entry of D and eliminates one unknown, so that the 2ⁿ systems share
nearly all their work. With generic θ a pivot vanishes only if every leaf below it is singular.
"""

import threading
from collections.abc import Callable

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.catalogue import Catalogue
from plrnn_widgets.dynamics.itineraries import Batch, probe
from plrnn_widgets.jit import kernel
from plrnn_widgets.parallel import slices, spread

MAX_BITS = 48

_LANE_BITS = 6  # this many levels are spread over vector lanes
_LANES = 1 << _LANE_BITS
_TINY_PIVOT = 1e-6
_SLACK = 1e-6
_LEAVES_PER_BLOCK = 1 << 19
_BLOCKS_PER_ROUND = 16
_SECONDS_PER_LEAF = 6e-9


def tree_seconds(system: Balanced, period: int) -> float:
    """The nominal cost of one period, if few of its itineraries are singular."""
    size, hidden = system.W2t.shape
    bits = period * hidden
    setup = 3e-4 + period * (1e-6 + 2e-8 * size**2 + 3e-10 * size**3)
    return setup + _SECONDS_PER_LEAF * 2.0**bits if bits <= MAX_BITS else np.inf


def search_tree(
    catalogue: Catalogue, period: int, limit: float, update: Callable[[], None]
) -> bool:
    """List all cycles whose period divides `period`. False if `limit` was spent first."""
    hidden = len(catalogue.system.h2)
    bits = period * hidden
    catalogue.spent += tree_seconds(catalogue.system, period) - _SECONDS_PER_LEAF * 2**bits
    equations = _equations(catalogue.system, period) if bits > _LANE_BITS + 1 else None
    thread = threading.local()

    def candidates(block: slice) -> Integers:
        if equations is None:
            return np.arange(block.start, block.stop)
        codes = np.empty(block.stop - block.start, np.int64)
        if not hasattr(thread, "levels"):
            thread.levels = np.empty((bits + 1, bits + 1, bits + 1, _LANES))
        count = _sift(*equations, block.start, codes, thread.levels)
        return codes[:count].copy()

    span = _LEAVES_PER_BLOCK * _BLOCKS_PER_ROUND
    for first in range(0, 1 << bits, span):
        leaves = min(span, (1 << bits) - first)
        blocks = [slice(first + b.start, first + b.stop) for b in slices(leaves, _LEAVES_PER_BLOCK)]
        catalogue.spent += _SECONDS_PER_LEAF * leaves
        for codes in spread(candidates, blocks):
            for part in slices(len(codes), 4096):
                patterns = (codes[part, None] >> np.arange(bits) & 1).astype(bool)
                batch = Batch.stacked(patterns.reshape(len(patterns), period, hidden))
                if not catalogue.add(batch, limit) or (part.start and catalogue.spent > limit):
                    return False
        update()
        if catalogue.spent > limit and first + span < 1 << bits:
            return False
    return True


def _equations(system: Balanced, period: int) -> tuple[Floats, Floats] | None:
    """([q | G], θ), or None if every itinerary is singular.

    The steps form a circulant system, which a Fourier transform splits stably by frequency.
    """
    size, hidden = system.W2t.shape
    W1, steps = system.W1t.T, np.arange(period)
    turns = np.exp(2j * np.pi * steps / period)[:, None, None] * np.eye(size)
    for attempt in range(1, 4):
        theta = 0.3 + 0.4 * (np.sqrt(2.0 + attempt * attempt) * np.arange(1, hidden + 1) ** 1.5 % 1)
        linear = system.At.T + (W1 * theta) @ system.W2
        biases = system.h1[steps % len(system.h1)] + W1 @ (theta * system.h2)
        sides = np.empty((period, size, hidden + 2), complex)
        sides[..., :hidden], sides[..., hidden] = W1, np.fft.fft(biases, axis=0)
        sides[..., -1] = probe(size)
        try:
            responses = np.linalg.solve(turns - linear, sides)
        except np.linalg.LinAlgError:
            continue
        if np.abs(responses[..., -1]).max() < 1e7:
            lags = system.W2 @ np.fft.ifft(responses, axis=0).real
            G = lags[steps[:, None] - steps, :, :hidden].transpose(0, 2, 1, 3)
            q = (lags[..., hidden] + system.h2).reshape(-1, 1)
            return np.hstack([q, G.reshape(len(q), len(q))]), np.tile(theta, period)
    return None


@kernel(_nrt=False, fastmath={"contract"})
def _sift(equations: Floats, theta: Floats, first: int, codes: Integers, levels: Floats) -> int:
    """Put into `codes` the leaves from `first` on that are admissible or in doubt, and count them.

    The unknowns are u = (D − θ) y, and a leaf is admissible when none is negative. Bit i of a
    code is entry i of D. `levels[m]` holds the equations with m unknowns left,
    the constant in column 0; its row m is the one just solved, and its row n has the smallest
    pivot so far.
    """
    n = len(theta)
    for i in range(n):
        for j in range(n + 1):
            for lane in range(_LANES):
                levels[n, i, j, lane] = equations[i, j]
    for lane in range(_LANES):
        levels[n, n, 0, lane] = 1
    count, u, scores = 0, levels[n, n, 1], levels[n, n, 2]
    for branch in range(first >> _LANE_BITS, (first + len(codes)) >> _LANE_BITS):
        changed = 0 if branch > first >> _LANE_BITS else n - 1
        while changed < n - 1 and not branch >> changed & 1:
            changed += 1
        for m in range(changed, -1, -1):
            old, new, reference = levels[m + 1], levels[m], theta[m]
            for lane in range(_LANES):
                slope = ((lane << (n - _LANE_BITS) | branch) >> m & 1) - reference
                pivot, least = 1 - slope * old[m, m + 1, lane], old[n, 0, lane]
                new[n, 0, lane] = abs(pivot) if abs(pivot) < least else least
                scores[lane] = slope / pivot
            for j in range(m + 1):
                for lane in range(_LANES):
                    new[m, j, lane] = scores[lane] * old[m, j, lane]
                for i in range(m):
                    for lane in range(_LANES):
                        new[i, j, lane] = old[i, j, lane] + old[i, m + 1, lane] * new[m, j, lane]

        # Five unknowns in all lanes at once rule out nearly every leaf.
        a, b, c, d, e = levels[0, 0], levels[1, 1], levels[2, 2], levels[3, 3], levels[4, 4]
        for k in range(_LANES):
            u0 = a[0, k]
            u1 = b[0, k] + b[1, k] * u0
            u2 = c[0, k] + c[1, k] * u0 + c[2, k] * u1
            u3 = d[0, k] + d[1, k] * u0 + d[2, k] * u1 + d[3, k] * u2
            u4 = e[0, k] + e[1, k] * u0 + e[2, k] * u1 + e[3, k] * u2 + e[4, k] * u3
            slack = -_SLACK * (1 + abs(u0) + abs(u1) + abs(u2) + abs(u3) + abs(u4))
            wrong = (u0 < slack) | (u1 < slack) | (u2 < slack) | (u3 < slack) | (u4 < slack)
            scores[k] = 0.0 if wrong & (levels[0, n, 0, k] > _TINY_PIVOT) else 1.0
        for lane in range(_LANES):
            if not scores[lane]:
                continue
            code, extent, m = lane << (n - _LANE_BITS) | branch, 1.0, 0
            while m < n and levels[0, n, 0, lane] > _TINY_PIVOT:
                value = levels[m, m, 0, lane]
                for j in range(m):
                    value += levels[m, m, j + 1, lane] * u[j]
                u[m], extent = value, extent + abs(value)
                if value < -_SLACK * extent or (value == 0 and code >> m & 1):
                    break  # an argument of exactly zero is left to the leaf where it is off
                m += 1
            else:
                codes[count] = code
                count += 1
    return count
