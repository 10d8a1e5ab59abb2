"""The shapes in a phase portrait, and the choice of a first view."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.attractors import sample_starts
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.dynamics.sampling import thinned
from plrnn_widgets.dynamics.scouting import natural_scale
from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.canvas import padded_range
from plrnn_widgets.widgets.layers import Range


def flatten(plane: Plane, states: Any) -> Floats:
    """Where states (n, M) are drawn: projected, or on the diagonal of a cobweb plot."""
    states = np.reshape(states, (-1, plane.size))
    return np.hstack([states, states]) if plane.size == 1 else plane.project(states)


def path(plane: Plane, states: Floats) -> Floats:
    """The line through successive states. A cobweb goes up to the graph, then across."""
    if plane.size > 1:
        return plane.project(states)
    doubled = np.repeat(states.ravel(), 2)
    return np.column_stack([doubled[:-1], doubled[1:]])


def near_view(plane: Plane, states: Floats, xlim: Range, ylim: Range) -> Floats:
    """The states (n, M), with NaN for those too far outside the view to draw a line to."""
    limits = np.array([xlim, ylim])
    offsets = np.abs(flatten(plane, states) - limits.mean(axis=1))
    return np.where((offsets < 100 * np.diff(limits).ravel()).all(axis=1)[:, None], states, np.nan)


def graph(model: Model, xlim: Range) -> Floats:
    """(z, F(z)) for a one-unit model, with every kink as a vertex."""
    with np.errstate(all="ignore"):
        kinks = -model.form.h2 / model.form.W2[:, 0]
    z = np.union1d(np.linspace(*xlim, 200), kinks[(xlim[0] < kinks) & (kinks < xlim[1])])
    return np.column_stack([z, model.step(z[:, None])])


def borders(model: Model, plane: Plane, xlim: Range, ylim: Range) -> Floats:
    """Segments (n, 2, 2) of the lines in view on which a unit that matters switches."""
    if not model.piecewise_linear:
        return np.empty((0, 2, 2))
    form, limits = model.form, np.array([xlim, ylim])
    centre, half = limits.mean(axis=1), np.diff(limits).ravel() / 2
    normals = form.W2 @ plane.directions.T * half  # in units in which the view is [−1, 1]²
    offsets = form.arguments(plane.embed(*centre))
    shown = form.W1.any(axis=0) & (np.abs(offsets) < np.abs(normals).sum(axis=1))
    lengths = np.hypot(*normals[shown].T)[:, None]
    normals = normals[shown] / lengths
    nearest, along = -offsets[shown, None] / lengths * normals, 1.5 * normals[:, ::-1] * [1, -1]
    return centre + half * np.stack([nearest - along, nearest + along], axis=1)


def landmarks(model: Model, attractors: Iterable[Any], cycles: Iterable[Any]) -> Floats:
    """The states that a first view should hold: the attractors, and the cycles not far off."""
    sets = [each.points for each in attractors]
    others = sorted((each.points for each in cycles), key=lambda points: np.abs(points).max())
    sets = sets or others[:1] or [np.zeros((1, model.size))]
    reach = 4 * max(natural_scale(model), *(np.abs(points).max() for points in sets))
    return np.vstack([*sets, *(points for points in others if np.abs(points).max() <= reach)])


def principal_plane(model: Model, states: Floats) -> Plane:
    """The principal components of the landmarks, or, if they span no plane, of transients too."""
    large = model.size > 256  # so a sample has to do
    states = thinned(states, 256) if large else states
    if np.linalg.matrix_rank(states[:64] - states[0]) >= 2:
        return Plane.of_principal_components(states)
    transients = model.orbit(sample_starts(model, 16), 30)[5 :: 1 + 4 * large].reshape(
        -1, model.size
    )
    transients = transients[(np.abs(transients) < 1e100).all(axis=1)]
    weight = max(1, len(transients) // len(states))
    spread = Plane.of_principal_components(np.vstack([transients, states.repeat(weight, axis=0)]))
    return Plane(states.mean(axis=0), spread.directions, spread.labels)


def first_view(model: Model, plane: Plane, states: Floats) -> tuple[Range, Range]:
    """Limits that hold the states with room around them."""
    if not model.piecewise_linear and model.size <= 2:
        return (-1.1, 1.1), (-1.1, 1.1)
    scale, gains = natural_scale(model), np.abs(model.form.W2).max(axis=1, initial=0)
    least = 1.2 * np.ptp(flatten(plane, states), axis=0).max()
    if least < 1e-3 * scale or not least:  # a lone point: show it among its borders
        to_borders = np.abs(model.form.arguments(states[0]))[gains > 0] / gains[gains > 0]
        least = 3 * max(scale, np.median(to_borders) if len(to_borders) else 0)
    small = model.size <= 2
    x, y = flatten(plane, np.vstack([states, np.zeros(model.size)]) if small else states).T
    margin = 0.3 if small else 0.15
    return padded_range(x, margin, least), padded_range(y, margin, least)
