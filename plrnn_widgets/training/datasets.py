"""Small data sets of shape (time, observed). Those from differential equations are standardised."""

from collections.abc import Callable, Sequence

import numpy as np

from plrnn_widgets.checks import Floats, real_number, whole_number

MAX_STEPS = 10_000_000
MAX_DURATION = 100_000


def _with_noise(clean: Floats, noise: float, seed: int) -> Floats:
    if real_number("noise", noise) < 0:
        raise ValueError(f"noise must be at least 0, got {noise}")
    generator = np.random.default_rng(whole_number("seed", seed, 0))
    return clean + noise * generator.normal(size=clean.shape)


def _standardised_solution(
    field: Callable[..., Sequence[float]], start: Sequence[float], transient: int, steps: int,
    dt: float,
) -> Floats:  # fmt: skip
    from scipy.integrate import odeint

    steps, dt = whole_number("steps", steps, 2, MAX_STEPS), real_number("dt", dt)
    if dt < 1e-6:
        raise ValueError(f"dt must be at least 1e-06, got {dt:g}")
    if steps * dt > MAX_DURATION:
        raise ValueError(f"steps × dt may be at most {MAX_DURATION:,}, got {steps * dt:g}")
    times = np.append(0, transient + dt * np.arange(steps))
    states = odeint(lambda state, _: field(*state.tolist()), start, times, mxstep=10**8)[1:]
    return (states - states.mean(axis=0)) / states.std(axis=0)


def cycle_data(period: int = 2, steps: int = 200, noise: float = 0.0, seed: int = 0) -> Floats:
    """A cycle in the plane: `period` equally spaced points on the circle through (1, −1).

    >>> pw.examples.cycle_data(period=2, steps=3).round(6)
    array([[ 1., -1.],
           [-1.,  1.],
           [ 1., -1.]])
    """
    period, steps = whole_number("period", period), whole_number("steps", steps, 2, MAX_STEPS)
    points = (1 - 1j) * np.exp(2j * np.pi * (np.arange(steps) % period) / period)
    return _with_noise(np.column_stack([points.real, points.imag]), noise, seed)


def lorenz_data(steps: int = 20_000, dt: float = 0.01, noise: float = 0.0, seed: int = 0) -> Floats:
    """The Lorenz attractor (σ = 10, ρ = 28, β = 8/3), whose largest exponent is about 0.906.

    `seed` chooses the orbit and the Gaussian observation noise.

    >>> pw.examples.lorenz_data(steps=1000).std(axis=0).round(6)
    array([1., 1., 1.])
    """

    def field(x: float, y: float, z: float) -> Sequence[float]:
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    start = np.random.default_rng(whole_number("seed", seed, 0)).normal([-6, -6, 22]).tolist()
    return _with_noise(_standardised_solution(field, start, 30, steps, dt), noise, seed)


def spiking_neuron_data(
    steps: int = 2000, dt: float = 1.0, noise: float = 0.0, seed: int = 0
) -> Floats:
    """Voltage and recovery variable of a FitzHugh–Nagumo neuron that spikes every 39.5 time units.

    v̇ = v − v³/3 − w + 0.5 and ẇ = 0.08 (v + 0.7 − 0.8 w).

    >>> pw.examples.spiking_neuron_data(steps=500).shape
    (500, 2)
    """

    def field(v: float, w: float) -> Sequence[float]:
        return v - v**3 / 3 - w + 0.5, 0.08 * (v + 0.7 - 0.8 * w)

    return _with_noise(_standardised_solution(field, [-1, 1], 200, steps, dt), noise, seed)
