"""Gradients, training and sensitivities."""

import dataclasses
import functools

import numpy as np

import plrnn_widgets as pw
from plrnn_widgets import training

ALPHA = 0.15


def times(weights, rows):
    return rows * weights if weights.ndim == 1 else rows @ weights.T


class Network:
    """z' = A z + W1 f(W2 z + h2) + h1 as its class has it: a diagonal is a vector, I is left out.

    Derivatives are in these weights, so they omit a dendritic network's slopes and thresholds.
    """

    def __init__(self, model):
        form = model.form
        self.p = {name: getattr(form, name) for name in ("A", "W1", "h1", "W2", "h2")}
        self.f, self.slope = np.tanh if form.smooth else lambda u: np.maximum(u, 0), form.slopes
        if "W" in model.parameters and not form.smooth:
            self.p = {"A": model.A, "W1": model.W, "h1": model.h}
        if isinstance(model, pw.DendriticPLRNN):
            self.f = lambda u: np.maximum(u[..., None] - model.thresholds, 0) @ model.slopes
            self.slope = lambda u: (u[..., None] > model.thresholds) @ model.slopes
        if isinstance(model, pw.AlmostLinearRNN):
            floor = np.where(np.arange(model.size) < model.size - model.n_relu, -np.inf, 0)
            self.f, self.slope = lambda u: np.maximum(u, floor), lambda u: u > floor
        if form.smooth:
            self.p |= {"A": form.A.diagonal(), "W1": form.W1.diagonal()}

    def step(self, z):
        """The next state, and the arguments and values of f."""
        p = self.p
        u = times(p["W2"], z) + p["h2"] if "W2" in p else z
        hidden = self.f(u)
        return times(p["A"], z) + times(p["W1"], hidden) + p["h1"], u, hidden

    def back(self, adjoint, slope):
        """The adjoints of the state and of f's arguments, from that of the next state."""
        p = self.p
        inner = times(p["W1"].T, adjoint) * slope
        return times(p["A"].T, adjoint) + (times(p["W2"].T, inner) if "W2" in p else inner), inner

    def derivatives(self, z, hidden, outer, inner):
        """Sums over the first axis. Any axes between an adjoint's first and last are kept."""
        factors = {"A": (outer, z), "W1": (outer, hidden), "W2": (inner, z)}
        found = {}
        for name, weights in self.p.items():
            if name not in factors:
                found[name] = (outer if name == "h1" else inner).sum(axis=0)
            elif weights.ndim == 1:
                found[name] = np.einsum("t...i,ti->...i", *factors[name])
            else:
                found[name] = np.tensordot(*factors[name], (0, 0))
        return found

    def loss_and_gradient(self, x):
        """Backpropagation through time on data (time, observed) or (time, sequence, observed)."""
        size, seen = len(self.p["h1"]), x.shape[-1]
        z, tape, errors = np.zeros((*x.shape[1:-1], size)), [], np.empty_like(x[1:])
        z[..., :seen] = x[0]
        for t, target in enumerate(x[1:]):
            following, u, hidden = self.step(z)
            tape.append((z, u, hidden))
            z = following
            errors[t] = z[..., :seen] - target
            z[..., :seen] -= ALPHA * errors[t]
        z, u, hidden = map(np.array, zip(*tape, strict=True))
        slopes, outer, inner, adjoint = self.slope(u), np.empty_like(z), np.empty_like(u), 0 * z[0]
        for t in reversed(range(len(z))):
            adjoint[..., :seen] = (1 - ALPHA) * adjoint[..., :seen] + errors[t]
            outer[t] = adjoint
            adjoint, inner[t] = self.back(adjoint, slopes[t])
        sums = self.derivatives(*(a.reshape(-1, a.shape[-1]) for a in (z, hidden, outer, inner)))
        return np.mean(errors**2), {name: 2 / errors.size * each for name, each in sums.items()}


def plain_training(s, run):
    """Adam with a clipped gradient, on 16 random stretches of 100 steps. It keeps no snapshots."""
    network, data, generator = Network(s.model), s.data, np.random.default_rng(0)
    mean, square = dict.fromkeys(network.p, 0.0), dict.fromkeys(network.p, 0.0)
    for done, rate in enumerate(np.geomspace(1e-2, 1e-4, max(1, len(run.losses))), 1):
        batch = data[generator.integers(len(data) - 99, size=16) + np.arange(100)[:, None]]
        gradient = network.loss_and_gradient(batch)[1]
        norm = max(1, np.sqrt(sum(np.vdot(each, each) for each in gradient.values())))
        for name, each in gradient.items():
            mean[name] = 0.9 * mean[name] + 0.1 / norm * each
            square[name] = 0.999 * square[name] + 0.001 / norm**2 * each**2
            step = mean[name] / (np.sqrt(square[name] / (1 - 0.999**done)) + 1e-8)
            network.p[name] = network.p[name] - rate / (1 - 0.9**done) * step
    return network.p


def plain_landscape(model, data, landscape):
    """All pixels in one array, stepped by the model, plus what each pixel's two weights add."""
    network, changes, seen = Network(model), [], data.shape[1]
    grids = np.reshape(np.meshgrid(landscape.x, landscape.y), (2, -1))
    for address, grid in zip(landscape.addresses, grids, strict=True):
        moved = Network(model.replace({address: model[address] + 1}))
        for name, weights in network.p.items():
            at = np.argwhere(slopes := moved.p[name] - weights)
            if len(at) == 1:
                changes.append((name, *at[0, [0, -1]], slopes.sum() * (grid - model[address])))
            elif len(at):  # one bias for all units
                changes.append((name, slice(None), None, grid[:, None] - model[address]))
    z, squares, p = np.zeros((landscape.loss.size, model.size)), 0, network.p
    z[:, :seen] = data[0]

    def changed(sums, sources):
        for name, row, column, shift in changes:
            if name in sources:
                sums[:, row] += shift if name[0] == "h" else shift * sources[name][:, column]
        return sums

    for target in data[1:]:
        u = changed(times(p["W2"], z) + p["h2"], {"W2": z, "h2": 1}) if "W2" in p else z
        hidden = network.f(u)
        following = times(p["A"], z) + times(p["W1"], hidden) + p["h1"]
        z = changed(following, {"A": z, "W1": hidden, "h1": 1})
        errors = z[:, :seen] - target
        squares = squares + np.einsum("ij,ij->i", errors, errors)
        z[:, :seen] -= ALPHA * errors
    return squares / data[1:].size


def plain_orbit_sensitivity(s, _):
    """Backpropagation through time from each unit of the last state."""
    network, z, tape = Network(s.model), s.start, []
    for _ in range(100):
        following, u, hidden = network.step(z)
        tape.append((z, u, hidden))
        z = following
    z, u, hidden = map(np.array, zip(*tape, strict=True))
    slopes, adjoint = network.slope(u), np.eye(z.shape[1])
    outer, inner = (np.empty((100, len(adjoint), each.shape[1])) for each in (z, u))
    for t in reversed(range(100)):
        outer[t] = adjoint
        adjoint, inner[t] = network.back(adjoint, slopes[t])
    return network.derivatives(z, hidden, outer, inner)


@functools.cache
def fixed_point(stepper):
    """Keyed by identity, since hashing a model costs as much as the job."""
    if not (points := pw.find_fixed_points(stepper.form)):
        raise ValueError("no fixed point")
    return points[0]


def cycle_sensitivity(s):
    """Of a copy, which does not know its multipliers yet."""
    return training.cycle_sensitivity(s.model, dataclasses.replace(fixed_point(s.model.stepper)))


def plain_cycle_sensitivity(s, ours):
    """(I − J)⁻¹ ∂F/∂θ. It does not check that the point is one, or that no multiplier is 1."""
    network, z, identity = Network(s.model), ours.points, np.eye(s.model.size)
    _, u, hidden = network.step(z)
    slope = network.slope(u)
    outer = np.linalg.inv(identity - network.back(identity, slope)[0])
    return network.derivatives(
        z, hidden, outer[None], (times(network.p["W1"].T, outer) * slope)[None]
    )


def plain_bound(s, _):
    """Each spectral norm by `np.linalg.norm`, unless the matrix is diagonal."""

    def norm(matrix):
        diagonal = matrix.diagonal()
        sparse = np.count_nonzero(matrix) == np.count_nonzero(diagonal)
        return np.abs(diagonal).max() if sparse else np.linalg.norm(matrix, 2)

    A, W1, W2 = map(norm, s.model.form[:3])
    return max(0, 1 - 1 / (A + W1 * W2))


JOBS = {
    "`loss_and_gradient`, 300 steps": (
        lambda s: pw.loss_and_gradient(s.model, s.data),
        lambda s, _: Network(s.model).loss_and_gradient(s.data),
    ),
    "`train`, 20 updates": (lambda s: pw.train(s.model, s.data, updates=20), plain_training),
    "`loss_landscape`, 32²": (
        lambda s: training.loss_landscape(s.model, s.data, *s.plane, resolution=32),
        lambda s, ours: plain_landscape(s.model, s.data, ours),
    ),
    "`orbit_sensitivity`, 100 steps": (
        lambda s: training.orbit_sensitivity(s.model, s.start, 100),
        plain_orbit_sensitivity,
    ),
    "`cycle_sensitivity` of a fixed point": (cycle_sensitivity, plain_cycle_sensitivity),
    "`forcing_bound`": (lambda s: training.forcing_bound(s.model), plain_bound),
}
