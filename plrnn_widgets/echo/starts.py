"""Where an ensemble starts, and the scale in which its distances are measured."""

from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, real_array, whole_number, within_memory
from plrnn_widgets.echo.drive import Drive
from plrnn_widgets.echo.ensemble import CONTRACTED, Ensemble, follow, looks

MAX_STARTS = 10_000
PROBE_STEPS = 512
_PROBES = 16


def place_starts(drive: Drive, starts: Any, box: Floats | None, seed: int) -> Ensemble:
    """An ensemble in every cell: the given states, or that many filling the box."""
    scale = state_scale(drive, box)
    if np.ndim(starts):
        states = read_states("starts", starts, drive.size)
        whole_number("the number of starts", len(states), 1, MAX_STARTS)
        return Ensemble.of(np.broadcast_to(states, (drive.cells, *states.shape)), scale)
    fractions = fill_cube(whole_number("starts", starts, 2, MAX_STARTS), drive.size, seed)
    return Ensemble.of(in_box(fractions, box, scale), scale)


def read_states(name: str, value: Any, size: int) -> Floats:
    """Validate (count, size) states. A vector is one state, or many if a state is a number."""
    states = real_array(name, value)
    if states.ndim < 2:
        states = states.reshape((-1, 1) if size == 1 else (1, -1))
    return real_array(name, states, ("count", size))


def fill_cube(count: int, size: int, seed: int) -> Floats:
    """A Latin hypercube in [0, 1]^size: uniform, and with no large gap along any unit."""
    within_memory("the starts", count * size)
    generator = np.random.default_rng(whole_number("seed", seed, 0))
    strata = generator.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    return (strata + generator.random((count, size))) / count


def in_box(fractions: Floats, box: Floats | None, scale: Floats) -> Floats:
    """Points of the unit cube, moved into each cell's box, which is ±scale by default."""
    low, high = (-scale, scale) if box is None else np.broadcast_arrays(*box.T, scale)[:2]
    return low[:, None] + fractions * (high - low)[:, None]


def state_scale(drive: Drive, box: Floats | None) -> Floats:
    """The size of each unit's range in each cell, shape (cells, size)."""
    ones = np.ones((drive.cells, drive.size))
    if drive.model is None:
        assert box is not None
        return ones * (box[..., 1] - box[..., 0]) / 2
    if not drive.model.piecewise_linear:
        return ones
    with np.errstate(all="ignore"):
        reach = _reach_from_rest(drive)
        return 2 * np.maximum(reach, _distant_responses(drive, reach))


def _reach_from_rest(drive: Drive) -> Floats:
    """How far each unit goes on the driven orbit of 0, or must go to meet a threshold.

    Rescaling a unit rescales its reach, so the index does not depend on the units of the state.
    """
    assert drive.networks is not None
    A, W1, W2, _, h2 = map(np.abs, drive.networks.forms)
    reach = np.zeros((drive.cells, drive.size))
    for _, trail in drive.trails(reach, np.arange(drive.cells)):
        reach = np.maximum(reach, np.abs(trail).max(axis=1))
    if h2.any():
        reach = np.maximum(reach, _positive_median(h2[..., None, :] / W2.mT))
    # A unit whose inputs cancel on that orbit is still measured by the size of those inputs.
    column = reach[..., None]
    reach = np.maximum(reach, 0.01 * (A @ column + W1 @ (W2 @ column))[..., 0])
    largest = reach.max(axis=1, keepdims=True)
    reach = np.where(reach > 0, reach, largest)
    return np.where((largest > 0) & (largest < 1e290), reach, 1.0)


def _positive_median(values: Floats) -> Floats:
    """The median of the finite positive values along the last axis, or 0 if there are none."""
    usable = (values > 0) & (values < np.inf)
    ordered, count = np.sort(np.where(usable, values, np.inf)), usable.sum(axis=-1, keepdims=True)
    middle = np.take_along_axis(ordered, np.concatenate([count - 1, count], axis=-1) // 2, -1)
    return np.where(count[..., 0], middle.mean(axis=-1), 0.0)


def _distant_responses(drive: Drive, reach: Floats) -> Floats:
    """How far out probes come to rest that start at up to 256 times the reach."""
    directions = 2 * fill_cube(_PROBES, drive.size, 0) - 1
    probes = reach[:, None] * (directions * np.geomspace(8, 256, _PROBES)[:, None])
    ensemble = follow(drive, Ensemble.of(probes, reach), looks(min(drive.steps, PROBE_STEPS)))
    at_rest = ensemble.growth[ensemble.ids] < CONTRACTED
    farthest = np.zeros_like(reach)
    np.maximum.at(farthest, ensemble.cells[at_rest], np.abs(ensemble.states[at_rest]))
    return farthest
