"""Trapping neighbourhoods: unions of balls from which orbits go on to one attractor."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.cycle import Cycle
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.dynamics.sampling import thinned
from plrnn_widgets.dynamics.tangents import Wires, carrier, carry
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.panels import Panels
from plrnn_widgets.parallel import checkpoint

_EXACT_UP_TO = 16  # units; beyond, a few random displacements stand for all
_BALLS = 32  # around a cycle, unless that leaves gaps of more than a dozen steps
_RADIUS_WORK = 1e8


class Traps(NamedTuple):
    """T traps with B balls in all, as plain arrays.

    Each trap has a square grid over a projection of the state space, and each cell of the grid
    names the one ball worth testing there. So a test costs the same for any number of balls.
    """

    frames: Floats  # (T, 2, M + 1): (z, 1) to the grid's coordinates
    sides: Integers  # (T,) cells along a side
    boxes: Floats  # (T, 2, M): bounds on each unit
    patience: Integers  # (T,) how often an orbit must be found inside
    ball_counts: Integers  # (T,)
    cells: NDArray[np.uint16]  # each trap's side² cells in turn
    balls: Floats  # (B, M + 1): the centre, and 1 / radius

    @classmethod
    def none(cls, size: int) -> Self:
        counts = np.zeros(0, np.int64)
        frames, boxes = np.zeros((0, 2, size + 1)), np.zeros((0, 2, size))
        return cls(
            frames, counts, boxes, counts, counts, np.zeros(0, np.uint16), frames[:, 0].copy()
        )

    def plus(self, *others: "Traps") -> "Traps":
        return Traps(*map(np.concatenate, zip(self, *others, strict=True)))


def ball_trap(centres: Floats, radii: Floats) -> Traps:
    """One trap of these balls, which needs no second look."""
    side = 1 if len(centres) == 1 else min(4 * len(centres), 32)
    frame = _frame(centres, _directions(centres), side)
    places = centres @ frame[:, :-1].T + frame[:, -1]
    offsets = np.arange(side) + 0.5 - places.T[..., None]
    distances = offsets[0][:, :, None] ** 2 + offsets[1][:, None, :] ** 2
    box = np.full((2, centres.shape[1]), np.inf) * [[-1], [1]]
    return _one_trap(frame, box, 1, distances.argmin(axis=0), centres, radii)


def cycle_trap(model: Model, cycle: Cycle, scale: float) -> Traps:
    """Around points of a stable cycle, the largest balls whose orbits never change its itinerary.

    Inside them the map is affine, so they converge. For tanh they keep the slopes so nearly
    constant that the cycle's contraction outweighs the change.
    """
    form, points, (period, size) = model.form, cycle.points, cycle.points.shape
    if form.smooth:
        gap = (1 - cycle.spectral_radius) / math.sqrt(period)
        gain = np.linalg.norm(form.W1 @ form.W2) / math.sqrt(size)
        margins = np.full((period, len(form.h2)), 0.1 * gap / max(gain, gap))
    else:
        margins = np.abs(form.arguments(points))
    matters = form.W1.any(axis=0) & form.W2.any(axis=1)
    if cycle.touching is not None:
        matters = matters & ~cycle.touching
    margins = np.where(matters, margins, np.inf)
    if size <= _EXACT_UP_TO:
        displacements = np.eye(size)
    else:
        displacements = np.random.default_rng(0).normal(size=(size, 8)).T.copy()
    phases = np.arange(0, period, min(-(-period // _BALLS), 13))
    work = model.stepper.cost * len(displacements) * len(phases)
    horizon = int(np.clip(_RADIUS_WORK / work, 2 * period + 64, 20 * period + 50_000))
    weights, states = carrier(model, len(displacements)), np.array(points)
    silence, gains = np.zeros((1, model.n_inputs)), np.zeros(len(form.h2))
    radii = np.empty(len(phases))
    for ball, phase in enumerate(phases.tolist()):
        checkpoint()
        radii[ball] = _radius(
            *weights, states, margins, phase, horizon, displacements.copy(), silence,
            np.empty(size), gains,
        )  # fmt: skip
    scale = max(scale, np.abs(points).max())
    if cycle.on_border:  # the derivative describes one side only
        radii = np.maximum(0.01 * radii if cycle.stable else np.zeros_like(radii), 1e-11 * scale)
    return ball_trap(points[phases], np.clip(radii, 1e-300, 1e300))


@kernel(fastmath={"contract"}, _nrt=False)
def _radius(
    wires: Wires | None, panels: Panels | None, points: Floats, margins: Floats, first: int,
    horizon: int, vectors: Floats, silence: Floats, z: Floats, gains: Floats,
) -> float:  # fmt: skip
    """The least margin / |W2 Φ| over units and times, until Φ maps the ball into itself."""
    radius, phase = np.inf, first
    for _ in range(horizon):
        for unit in range(len(z)):
            z[unit] = points[phase, unit]
        carry(wires, panels, z, silence, vectors, gains)
        for row in range(len(gains)):
            radius = min(radius, margins[phase, row] / np.sqrt(gains[row]))
        phase = phase + 1 if phase + 1 < len(points) else 0
        if phase == first:
            square = 0.0
            for i in range(len(vectors)):
                for unit in range(len(z)):
                    square += vectors[i, unit] ** 2
            if square < 1:
                break
    return radius


def cloud_trap(cloud: Floats) -> Traps:
    """Balls around a sample of an aperiodic attractor, as small as the sample's density allows.

    The grid is the finest on which most of the sample would be caught by the rest of it.
    """
    order = np.argsort(np.arange(len(cloud)) // 256 % 2, kind="stable")  # two fair halves
    cloud = cloud.take(order, axis=0)
    directions, half = _directions(thinned(cloud, 1024)), len(cloud) // 2
    held_out = np.arange(half, len(cloud), 1 + half // 512)
    finest = _frame(cloud, directions, 256)
    places = (finest[:, :-1] @ cloud.T + finest[:, -1:]).astype(np.int64).clip(0, 255)
    for shift in range(9):
        side = 256 >> shift
        cell = (places[0] >> shift) * side + (places[1] >> shift)
        owners = np.full(side * side, -1, np.int32)
        owners[cell[:half]] = np.arange(half)
        neighbours = owners[cell[held_out]]
        if np.mean(neighbours >= 0) >= 0.8:
            break
    low, high = ranges(cloud)
    extent = (high - low).max()
    gaps = ((cloud[held_out] - cloud[neighbours]) / extent)[neighbours >= 0]
    distances = np.sort(np.linalg.norm(gaps, axis=1))
    relative = max(min(3 * distances[len(gaps) // 2], 1.1 * distances[-1 - len(gaps) // 20]), 3e-3)
    owners[cell] = np.arange(len(cloud))
    occupied = np.flatnonzero(owners >= 0)
    cells = np.zeros(side * side, np.uint16)
    cells[occupied] = np.arange(len(occupied))
    padding = (high - low) / 4 + relative * extent / math.sqrt(len(low))
    box, patience = np.array([low - padding, high + padding]), 3 + min(int(30 * relative), 13)
    centres, radii = cloud.take(owners[occupied], 0), np.full(len(occupied), relative * extent)
    return _one_trap(finest / 2**shift, box, patience, cells.reshape(side, side), centres, radii)


def ranges(states: Floats) -> Floats:
    """The least and the greatest value of each unit in states (n, M), shape (2, M)."""
    ordered = np.asfortranarray(states) if states.shape[1] < 16 else states  # NumPy wants long runs
    return np.array([ordered.min(axis=0), ordered.max(axis=0)])


def _directions(states: Floats) -> Floats:
    if states.shape[1] <= 2:
        return np.eye(2, states.shape[1])
    sample = thinned(states, 200) if states.shape[1] > 200 else states
    return Plane.of_principal_components(sample).directions


def _frame(states: Floats, directions: Floats, side: int) -> Floats:
    """The affine map under which the states fill a grid with `side` cells each way."""
    places = directions @ states.T
    low, high = places.min(axis=1), places.max(axis=1)
    width = np.maximum(high - low, 1e-3 * (high - low).max())
    zoom = np.divide(side * 0.999, width, out=np.zeros(2), where=width > 1e-300)
    return np.column_stack([directions, -low]) * zoom[:, None]


def _one_trap(
    frame: Floats, box: Floats, patience: int, cells: NDArray, centres: Floats, radii: Floats
) -> Traps:
    return Traps(
        frame[None],
        np.array([len(cells)]),
        box[None],
        np.array([patience]),
        np.array([len(centres)]),
        cells.astype(np.uint16).ravel(),
        np.ascontiguousarray(np.column_stack([centres, 1 / radii])),
    )


@subroutine(fastmath={"contract"})
def find_traps(
    traps: Traps, states: Floats, count: int, scratch: Floats, found: NDArray[np.int32]
) -> None:
    """Set `found[i]` to a trap whose balls hold column i of `states`, or -1. Cycles come first."""
    frames, sides, _, patience, ball_counts, cells, balls = traps
    size = balls.shape[1] - 1
    across, down, square = scratch[0], scratch[1], scratch[2]
    for i in range(count):
        found[i] = -1
    first_cell = first_ball = 0
    for trap in range(len(sides)):
        side, certain = sides[trap], patience[trap] == 1
        if ball_counts[trap] <= 8:
            for ball in range(first_ball, first_ball + ball_counts[trap]):
                for i in range(count):
                    square[i] = 0.0
                for unit in range(size):
                    z, centre, zoom = states[unit], balls[ball, unit], balls[ball, size]
                    for i in range(count):
                        square[i] += ((z[i] - centre) * zoom) ** 2
                for i in range(count):
                    found[i] = trap if (square[i] < 1) & (certain | (found[i] < 0)) else found[i]
        else:
            u, v = frames[trap, 0, size], frames[trap, 1, size]
            for i in range(count):
                across[i], down[i] = u, v
            for unit in range(size):
                z, u, v = states[unit], frames[trap, 0, unit], frames[trap, 1, unit]
                for i in range(count):
                    across[i] += u * z[i]
                    down[i] += v * z[i]
            last = side - 1.0
            for i in range(count):
                a = np.int32(min(across[i], last) if across[i] > 0 else 0.0)
                b = np.int32(min(down[i], last) if down[i] > 0 else 0.0)
                near = np.uint64(first_ball + cells[np.uint64(first_cell + a * side + b)])
                total, zoom = 0.0, balls[near, np.uint64(size)]
                for unit in range(np.uint64(size)):
                    total += ((states[unit, np.uint64(i)] - balls[near, unit]) * zoom) ** 2
                found[i] = trap if (total < 1) & (certain | (found[i] < 0)) else found[i]
        first_cell += side * side
        first_ball += ball_counts[trap]
