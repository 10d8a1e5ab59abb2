"""The linear regions that exist. L borders in r dimensions leave O(L^r) of the 2^L patterns."""

import itertools
import math

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.parallel import checkpoint

_JIGGLE = 1e-12
_MAX_BYTES = 200_000_000


def all_patterns(hidden: int) -> Patterns:
    return (np.arange(1 << hidden)[:, None] >> np.arange(hidden)[::-1] & 1).astype(bool)


def regions_seconds(system: Balanced, exact: bool = False) -> float:
    """The nominal cost of listing the regions and solving each."""
    hidden, rank = _normals(system).shape
    corners = math.comb(hidden, rank)
    if corners * 2**rank * (hidden // 8 + 8) > _MAX_BYTES:
        return np.inf
    regions = sum(math.comb(hidden, borders) for borders in range(rank + 1))
    listing = (1 + exact) * corners * (1e-6 + 2**rank * (3e-7 + 2e-9 * hidden))
    return 5e-4 + listing + regions * 3 * system.seconds_per_solve(1)


def regions(system: Balanced, exact: bool = False) -> Patterns:
    """The pattern of every region with an interior, shape (regions, hidden).

    Borders that meet in one point are jiggled apart, which adds tiny regions unless `exact`.
    """
    normals = _normals(system)
    hidden, rank = normals.shape
    if rank == hidden:
        return all_patterns(hidden)
    jiggle = _JIGGLE * np.random.default_rng(0).uniform(1, 2, hidden) * normals.any(axis=1)
    codes = _around_corners(normals, system.h2 - jiggle)
    if exact:  # by convexity, what survives a jiggle and its opposite is there without one
        codes = np.intersect1d(codes, _around_corners(normals, system.h2 + jiggle))
    packed = codes.view(np.uint8).reshape(len(codes), -1)
    return np.unpackbits(packed, axis=1, count=hidden).astype(bool)


def _normals(system: Balanced) -> Floats:
    """W2 in a basis of its row space, where every region has a corner."""
    if system.picks is not None:
        return system.W2.compress(system.W2.any(axis=0), 1)
    _, values, right = np.linalg.svd(system.W2, full_matrices=False)
    basis = right[values > 1e-13 * values.max(initial=0)]
    return system.W2 if len(basis) == len(system.W2t) else system.W2 @ basis.T


def _around_corners(normals: Floats, offsets: Floats) -> np.ndarray:
    """The distinct packed patterns of the 2^r regions around each meeting of r borders."""
    hidden, rank = normals.shape
    choices, single = all_patterns(rank), np.packbits(np.eye(hidden, dtype=bool), axis=1)
    meetings, found = itertools.combinations(range(hidden), rank), []
    while block := list(itertools.islice(meetings, 1 + (16384 >> rank))):
        checkpoint()
        borders = np.array(block, np.int64)
        borders = borders[np.abs(np.linalg.det(normals[borders])) > 1e-14]
        corners = np.linalg.solve(normals[borders], -offsets[borders, None])[..., 0]
        sides = corners @ normals.T + offsets > 0
        np.put_along_axis(sides, borders, False, axis=1)
        packed = np.packbits(sides, axis=1)[:, None] + choices.astype(np.uint8) @ single[borders]
        found.append(np.unique(packed.view(f"V{packed.shape[2]}")))
    return np.unique(np.concatenate(found))
