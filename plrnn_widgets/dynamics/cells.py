"""The complete search in one and two dimensions: follow the cells on which F^k is affine.

The plane is cut along the borders, each convex piece is mapped forward and cut again, depth first.
Only itineraries that some orbit follows are ever visited, and of those only the ones that can
still become the largest rotation of a word. A cell is kept as its image, a polygon in homogeneous
coordinates (x, y, w), so that w = 0 reaches infinity.
"""

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.catalogue import Catalogue
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.itineraries import Batch
from plrnn_widgets.jit import kernel, subroutine

# Borders are moved by this much towards "on", so that a cycle on one lies inside a single cell.
_NUDGE = 1e-12
_ROUNDING = 1e-13
_SLACK = 1e-9
_WORK_PER_BLOCK = 400_000
_SECONDS_PER_WORK = 1.2e-8
_SECONDS_PER_BLOCK = 4e-5


class CellSearch:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, system = catalogue, catalogue.system
        size, hidden = system.W2t.shape
        self.affine = np.zeros((catalogue.phases, 2, 3))  # a line is a plane that maps to y = 0
        self.affine[:, :size, :size], self.affine[:, :size, 2] = system.At.T, system.h1
        self.units = np.zeros((hidden, 5))  # W2 row, h2, W1 column
        self.units[:, :size], self.units[:, 2] = system.W2, system.h2
        self.units[:, 3 : 3 + size] = system.W1t
        self.quadrants = _quadrants(self.units, size)

    def least_seconds(self) -> float:
        """A rough lower bound for one step: n lines in general position cost n³ / 6 tests."""
        if len(self.units) < 100:
            return 0.0
        x, y, offset = self.units[:, :3].T
        lines = len(np.unique(np.arctan2(y, x)[offset != 0].round(9) % np.pi))
        return _SECONDS_PER_WORK * lines**3 / 12

    def search(self, done: int, depth: int, limit: float, expected: float) -> Floats | None:
        """List all cycles with `done` < period ≤ `depth`, or stop with None at `limit` seconds.

        Returns the cost of each period. `expected` is the total foreseen, for the progress bar.
        """
        catalogue, hidden, height = self.catalogue, len(self.units), len(self.quadrants)
        bits = depth * hidden
        corners = np.empty((256, 3))
        corners[: 3 * height] = self.quadrants.reshape(-1, 3)
        stack = np.zeros((bits + 5, 6), np.int64)
        stack[:4, 0], stack[:4, 1], stack[:4, 4] = (0, 3, 6, 9), 3, -1
        word, maps = np.zeros(bits, bool), np.zeros((depth + 1, 8))
        maps[0] = 1, 0, 0, 0, 1, 0, 1, 1
        found, ends = np.empty(max(1 << 16, 2 * bits), bool), np.zeros(1024, np.int64)
        work, checks = np.zeros(depth, np.int64), np.zeros(depth)
        with catalogue.progress(f"Complete search to period {depth}", expected) as update:
            while height:
                update()
                before = work.sum()
                height, count, crowded = _follow_cells(
                    self.affine, self.units, done, corners, stack, height, word, maps, found, ends,
                    work,
                )  # fmt: skip
                if crowded:
                    corners = np.vstack([corners, corners])
                catalogue.spent += _SECONDS_PER_BLOCK + _SECONDS_PER_WORK * int(work.sum() - before)
                batch = Batch(found[: ends[count]].reshape(-1, hidden), ends[: count + 1] // hidden)
                followed = catalogue.spent
                if not catalogue.add(batch, limit) or (height and catalogue.spent > limit):
                    return None
                share = (catalogue.spent - followed) / max(1, count)
                checks += share * np.bincount(batch.periods - 1, minlength=depth)
        # Earlier passes checked the shorter periods, at about the same cost for their work.
        checks[:done] = work[:done] * checks.sum() / max(1, work[done:].sum())
        return _SECONDS_PER_WORK * work + checks


def _quadrants(units: Floats, size: int) -> Floats:
    """The plane as four triangles with two corners at infinity, cut along borders if it has them.

    A line needs only two.
    """
    lines = [(a, b, c - _NUDGE) for a, b, c in units[:, :3].tolist() if a or b]
    a, b, c = lines[0] if lines else (1.0, 0.0, 0.0)
    d, e, f = next((ln for ln in lines if abs(a * ln[1] - b * ln[0]) > 0.1), (-b, a, 0.0))
    determinant = a * e - b * d
    origin = [(b * f - c * e) / determinant, (c * d - a * f) / determinant, 1]
    signs = [(1, 1), (-1, 1), (1, -1), (-1, -1)][: 2 * size]
    return np.array([[origin, [s * e, -s * d, 0], [-t * b, t * a, 0]] for s, t in signs])


@subroutine
def _may_hold_a_cycle(
    units: Floats,
    word: Patterns,
    maps: Floats,
    period: int,
    primitive: bool,
    corners: Floats,
    first: int,
    n: int,
) -> bool:
    """Whether a cycle might follow the word, given rounding.

    Not if the word's own solution leaves its regions, nor if the cell's whole image does on a
    second round. The solution goes into the free row behind the image's `n` corners.
    """
    a, b, u = maps[period, 0], maps[period, 1], maps[period, 2]
    c, d, v = maps[period, 3], maps[period, 4], maps[period, 5]
    determinant, growth = 1 - a - d + maps[period, 6], maps[period, 7]
    regular = abs(determinant) > 1e-9 * (1 + abs(a) + abs(d) + abs(maps[period, 6]))
    if regular and not primitive:
        return False
    x, y = ((1 - d) * u + b * v) / determinant, (c * u + (1 - a) * v) / determinant
    shrink, end, hidden = 1 / (1 + abs(x) + abs(y)), first + n, len(units)
    corners[end, 0], corners[end, 1], corners[end, 2] = x * shrink, y * shrink, shrink
    error = _ROUNDING * (1 + growth * growth / abs(determinant)) if regular else np.inf
    for t in range(period):
        for unit in range(hidden):
            sign = 1.0 if word[t * hidden + unit] else -1.0
            p, q = sign * units[unit, 0], sign * units[unit, 1]
            wx, wy = p * maps[t, 0] + q * maps[t, 3], p * maps[t, 1] + q * maps[t, 4]
            ww = p * maps[t, 2] + q * maps[t, 5] + sign * units[unit, 2]
            outside = True
            for i in range(end, first - 1, -1):
                side = wx * corners[i, 0] + wy * corners[i, 1] + ww * corners[i, 2]
                if i < end:
                    length = abs(corners[i, 0]) + abs(corners[i, 1]) + corners[i, 2]  # 1, or 0
                    outside &= side <= -_SLACK * maps[t, 7] * length
                elif side < -(error + _SLACK) * maps[t, 7]:
                    return False
            if outside:
                return False
    return True


@kernel(_nrt=False)
def _follow_cells(
    affine: Floats,
    units: Floats,
    done: int,
    corners: Floats,
    stack: Integers,
    height: int,
    word: Patterns,
    maps: Floats,
    found: Patterns,
    ends: Integers,
    work: Integers,
) -> tuple[int, int, bool]:
    """Work off the stack for a while. Returns (its height, words found, `corners` is too small).

    A stack row is (first corner, corners, step, unit, that unit's bit or −1, period in bits), and
    `maps[t]` is the first t steps as [P | q] by rows, then det P and the largest entries so far.
    """
    hidden, phases = len(units), len(affine)
    letter = hidden * phases  # a word rotates by whole periods of the input
    count, effort = 0, 0
    while height and effort < _WORK_PER_BLOCK:
        height -= 1
        first, n, t = stack[height, 0], stack[height, 1], stack[height, 2]
        unit, bit, period = stack[height, 3], stack[height, 4], stack[height, 5]
        while True:
            crowded = first + 5 * n + 1 > len(corners)
            if crowded or count + 1 == len(ends) or ends[count] + len(word) > len(found):
                stack[height, 0], stack[height, 1], stack[height, 2] = first, n, t
                stack[height, 3], stack[height, 4], stack[height, 5] = unit, bit, period
                return height + 1, count, crowded
            at = t * hidden + unit
            if bit < 0:
                # While the word ties with its own shift by `period`, it may not exceed it.
                may_be_on = period == 0 or period > at or word[at - period]
                wx, wy, ww = units[unit, 0], units[unit, 1], units[unit, 2] - _NUDGE
                above, below = False, False
                for i in range(first, first + n):
                    side = wx * corners[i, 0] + wy * corners[i, 1] + ww * corners[i, 2]
                    above, below = above | (side > 0), below | (side < 0)
                work[t] += 1
                effort += 1
                if above and not below and not may_be_on:
                    break
                bit = 1 if above and may_be_on else 0
                if above and below:
                    work[t] += 4
                    # The off part stays at `first`, and the on part goes right behind it.
                    kept, out = 0, first + n
                    for half in range(1 + bit):
                        kept, sign, last = out - first - n, 2.0 * half - 1, first + n - 1
                        old = wx * corners[last, 0] + wy * corners[last, 1] + ww * corners[last, 2]
                        for i in range(first, first + n):
                            new = wx * corners[i, 0] + wy * corners[i, 1] + ww * corners[i, 2]
                            if (old > 0 and new < 0) or (old < 0 and new > 0):
                                p, q = new / (new - old), old / (old - new)
                                for axis in range(3):
                                    corners[out, axis] = (
                                        p * corners[last, axis] + q * corners[i, axis]
                                    )
                                out += 1
                            if sign * new >= 0:
                                for axis in range(3):
                                    corners[out, axis] = corners[i, axis]
                                out += 1
                            last, old = i, new
                    for i in range(first + n, out):
                        for axis in range(3):
                            corners[i - n, axis] = corners[i, axis]
                    n = out - first - n
                    if bit:
                        stack[height, 0], stack[height, 1], stack[height, 2] = first, kept, t
                        stack[height, 3], stack[height, 4], stack[height, 5] = unit, 0, period
                        height += 1
                        first, n = first + kept, n - kept
            word[at] = bit
            if period == 0 or (period <= at and word[at - period] and not bit):
                period = (at // letter + 1) * letter
            unit, bit = unit + 1, -1
            if unit < hidden:
                continue

            phase = t % phases if phases > 1 else 0
            a, b, u = affine[phase, 0, 0], affine[phase, 0, 1], affine[phase, 0, 2]
            c, d, v = affine[phase, 1, 0], affine[phase, 1, 1], affine[phase, 1, 2]
            for i in range(hidden):
                if word[t * hidden + i]:
                    p, q = units[i, 3], units[i, 4]
                    a, b, u = a + p * units[i, 0], b + p * units[i, 1], u + p * units[i, 2]
                    c, d, v = c + q * units[i, 0], d + q * units[i, 1], v + q * units[i, 2]
            growth = 0.0
            for j in range(3):
                p = a * maps[t, j] + b * maps[t, 3 + j] + (u if j == 2 else 0.0)
                q = c * maps[t, j] + d * maps[t, 3 + j] + (v if j == 2 else 0.0)
                maps[t + 1, j], maps[t + 1, 3 + j] = p, q
                growth += abs(p) + abs(q)
            maps[t + 1, 6] = maps[t, 6] * (a * d - b * c)
            maps[t + 1, 7] = growth if growth > maps[t, 7] else maps[t, 7]
            work[t] += 3
            effort += 5
            t, unit = t + 1, 0
            closes = t > done and (at + 1) % period == 0
            if t == len(work) and not closes:
                break
            for i in range(first, first + n):
                x, y, w = corners[i, 0], corners[i, 1], corners[i, 2]
                x, y = a * x + b * y + u * w, c * x + d * y + v * w
                shrink = 1 / (abs(x) + abs(y) + w + 1e-300)
                corners[i, 0], corners[i, 1], corners[i, 2] = x * shrink, y * shrink, w * shrink
            primitive = period == at + 1
            if closes and _may_hold_a_cycle(units, word, maps, t, primitive, corners, first, n):
                for i in range(at + 1):
                    found[ends[count] + i] = word[i]
                ends[count + 1] = ends[count] + at + 1
                count += 1
            if t == len(work):
                break
    return height, count, False
