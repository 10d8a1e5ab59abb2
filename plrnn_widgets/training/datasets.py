"""Small data sets of shape (time, observed). Those from differential equations are standardised."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, real_number, whole_number

MAX_STEPS = 10_000_000
MAX_DURATION = 100_000

# Two states of one Lorenz orbit, and the time between them. After the second, which grazes the
# origin, it spirals out of each wing's centre in turn. From the first, rounding would lose that.
_FIRST_STATE = (6.8991073985, 9.4953066885, 20.575686039)
_GRAZING_STATE = (0.10821191547, 0.23206927693, 1.20788365345)
_GRAZING_TIME = 4.99881


def _with_noise(clean: Floats, noise: float, seed: int) -> Floats:
    if real_number("noise", noise) < 0:
        raise ValueError(f"noise must be at least 0, got {noise}")
    generator = np.random.default_rng(whole_number("seed", seed, 0))
    return clean + noise * generator.normal(size=clean.shape)


def _times(steps: int, dt: float) -> Floats:
    steps, dt = whole_number("steps", steps, 2, MAX_STEPS), real_number("dt", dt)
    if dt < 1e-6:
        raise ValueError(f"dt must be at least 1e-06, got {dt:g}")
    if steps * dt > MAX_DURATION:
        raise ValueError(f"steps × dt may be at most {MAX_DURATION:,}, got {steps * dt:g}")
    return dt * np.arange(steps, dtype=np.float64)


def _solution(
    field: Callable[..., Sequence[float]], start: ArrayLike, times: Floats, error: float = 1e-9
) -> Floats:
    from scipy.integrate import odeint

    accuracy = {"rtol": error, "atol": error, "mxstep": 10**8}
    return odeint(lambda z, _: field(*z.tolist()), start, np.append(0, times), **accuracy)[1:]


def _standardised(states: Floats) -> Floats:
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

    The attractor rarely visits the centres of its wings. A network that has never seen them often
    puts a stable point there, which traps its chaos in the end. So a series of 100 time units or
    more follows an orbit that visits both centres in its first 50. `seed` chooses the rest of the
    orbit, and the Gaussian observation noise.

    >>> pw.examples.lorenz_data(steps=1000).std(axis=0).round(6)
    array([1., 1., 1.])
    """

    def field(x: float, y: float, z: float) -> Sequence[float]:
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    times = _times(steps, dt)
    shift = np.random.default_rng(whole_number("seed", seed, 0)).normal(size=3)
    if len(times) * dt < 100:
        states = _solution(field, shift + np.array([-6, -6, 22]), 30 + times)
    else:
        before, after = np.split(times, [times.searchsorted(_GRAZING_TIME)])
        rest = _solution(field, 1e-9 * shift + _GRAZING_STATE, after - _GRAZING_TIME)
        states = np.vstack([_solution(field, _FIRST_STATE, before, 1e-12), rest])
    return _with_noise(_standardised(states), noise, seed)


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

    states = _solution(field, [-1, 1], 200 + _times(steps, dt))
    return _with_noise(_standardised(states), noise, seed)
