"""Iterating many states at once, until each is trapped or has escaped."""

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.steppers import advance_narrow, advance_planar, tuned_weights
from plrnn_widgets.dynamics.traps import Traps, find_traps
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.panels import Panels, advance_panels
from plrnn_widgets.models.stepping import Wiring, step_block
from plrnn_widgets.parallel import checkpoint, slices, spread

DIVERGED = -1
UNDECIDED = -2

Labels = NDArray[np.int32]

_LANES = 256  # states that step together; their signals stay in the first cache
_PANEL_LANES = 32  # the same with panels, where they stay in the second
_SIGHTING = 6  # how many misses one sighting in an aperiodic trap outweighs
_WORK_PER_BLOCK = 3e7  # weights × states × steps


class Flock:
    """Runs states of one model. A state with an entry beyond ±`bound` has diverged."""

    def __init__(self, model: Model, bound: float) -> None:
        self.model, self.bound = model, bound
        self.cost = model.stepper.cost
        self._weights = tuned_weights(model)

    def follow(self, states: Floats, steps: int, traps: Traps) -> tuple[Labels, int]:
        """Advance `states` (n, M) in place by `steps`, or until they are trapped or diverge.

        Returns each one's trap, `DIVERGED` or `UNDECIDED`, and when the last was decided.
        """
        fates = np.full(len(states), UNDECIDED, np.int32)
        affordable = _WORK_PER_BLOCK / (self.cost * max(steps, 1))
        lanes = _LANES if self._weights[-1] is None else _PANEL_LANES
        size = lanes * int(np.clip(affordable // lanes, 1, 64))

        def work(block: slice) -> int:
            return self._follow_block(states[block], steps, traps, fates[block])

        label = "Following orbits" if len(states) > 300 * affordable else None
        return fates, max(spread(work, slices(len(states), size), label), default=0)

    def _follow_block(self, states: Floats, steps: int, traps: Traps, fates: Labels) -> int:
        planar, narrow, wiring, panels = self._weights
        latest, width = 0, min(_LANES, len(states))
        panels = panels and panels.with_room(min(width, _PANEL_LANES))
        tallies = np.zeros((2, len(states)), np.int32)
        rows = max(6, self.model.size if wiring is None else wiring.signals)
        signals = np.zeros((rows, (width + 7) // 8 * 8 + 8))
        scratch, lanes = np.empty((3, width)), np.empty((4, width), np.int32)
        span = max(11, int(4 * _WORK_PER_BLOCK / (self.cost * max(width, 32))))
        slack = 96 if self.cost < 80 else 16  # beside a costly step, tests are cheap
        for leg in slices(steps, span):
            checkpoint()
            decided = _follow(
                planar, narrow, wiring, panels, traps, self.bound, leg.start, leg.stop, slack,
                states, fates, tallies, signals, scratch, lanes,
            )  # fmt: skip
            latest = max(latest, decided)
            if leg.stop < steps and UNDECIDED not in fates:
                break
        return latest


@kernel
def _follow(
    planar: Floats | None, narrow: Floats | None, wiring: Wiring | None, panels: Panels | None,
    traps: Traps, bound: float, start: int, stop: int, slack: int, states: Floats, fates: Labels,
    tallies: Labels, signals: Floats, scratch: Floats, lanes: Labels,
) -> int:  # fmt: skip
    """Step the undecided states from time `start` to `stop`, and test them at uneven intervals.

    `tallies` holds the trap that each state was last seen in, and a score that rises with each
    sighting and falls with each miss. Returns the time of the last decision.
    """
    size, boxes, patience = states.shape[1], traps.boxes, traps.patience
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
            stride = min(11 + min(now // 4, slack) + now % 5, stop - now)
            now += stride
            padded = (count + 7) & -8
            for unit in range(size, 3):  # units that a tuned step has, and the model has not
                for i in range(padded if wiring is None else 0):
                    signals[unit, i] = 0.0
            if planar is not None:
                advance_planar(planar, signals, padded, stride)
            if narrow is not None:
                advance_narrow(narrow, signals, padded, stride)
            if wiring is not None:
                for _ in range(stride):
                    step_block(wiring, signals, padded)
            if panels is not None:
                advance_panels(panels, signals, count, stride)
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
                        scores[i] = scores[i] + _SIGHTING if suspects[i] == trap else _SIGHTING
                        suspects[i] = trap
                        if scores[i] <= _SIGHTING * (patience[trap] - 1):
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
