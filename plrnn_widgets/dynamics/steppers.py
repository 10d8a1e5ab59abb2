"""The step of the common form, tuned for the plane, and for up to three units."""

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import subroutine
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.panels import Panels
from plrnn_widgets.models.stepping import Wiring

DETUNING = 1 - 1e-14  # takes weights off the round numbers with which chaotic orbits collapse

_PICKED_UNITS = [[], [[1]], [[1, 0]], [[0, 1]], [[1, 0], [0, 1]]]  # W2 where relu acts on z itself


def planar_weights(form: Form) -> Floats:
    """[A W h] if the form is z' = A z + W relu(z) + h in the plane, and no rows if it is not.

    A map of the line gets a second unit that stays at zero.
    """
    size, W2 = len(form.h1), form.W2
    if size > 2 or form.smooth or form.h2.any() or W2.tolist() not in _PICKED_UNITS:
        return np.zeros((0, 5))
    weights = np.zeros((2, 5))
    weights[:size, :size], weights[:size, 2 : 2 + size] = form.A, form.W1 @ W2
    weights[:size, 4] = form.h1
    return weights


def tuned_weights(
    model: Model,
) -> tuple[Floats | None, Floats | None, Wiring | None, Panels | None]:
    """The weights for one of `advance_planar`, `advance_narrow`, `step_block`, `advance_panels`.

    The others are None. numba drops a branch on None, so only the step in use is compiled.
    """
    if len(planar := planar_weights(model.form)):
        return planar, None, None, None
    if model.size <= 3 and model.piecewise_linear:
        return None, narrow_weights(model.form), None, None
    if model.stepper.prefers_panels:
        return None, None, None, model.stepper.panels
    return None, None, model.wiring, None


def narrow_weights(form: Form) -> Floats:
    """Three rows [A h1], then an even number of rows [W2 h2 W1ᵀ], padded to three units."""
    hidden, size = form.W2.shape
    weights = np.zeros((3 + hidden + hidden % 2, 7))
    weights[:size, :size], weights[:size, 3] = form.A, form.h1
    units = weights[3 : 3 + hidden]
    units[:, :size], units[:, 3], units[:, 4 : 4 + size] = form.W2, form.h2, form.W1.T
    return weights


@subroutine(fastmath={"contract"})
def advance_planar(weights: Floats, signals: Floats, count: int, steps: int) -> None:
    """Step the first `count` columns of the rows x and y, with every weight in a register."""
    a, b, c, d, e = weights[0, 0], weights[0, 1], weights[0, 2], weights[0, 3], weights[0, 4]
    f, g, h, j, k = weights[1, 0], weights[1, 1], weights[1, 2], weights[1, 3], weights[1, 4]
    xs, ys = signals[0], signals[1]
    for _ in range(steps):
        for i in range(count):
            x, y = xs[i], ys[i]
            u, v = max(x, 0.0), max(y, 0.0)
            xs[i] = e + a * x + b * y + c * u + d * v
            ys[i] = k + f * x + g * y + h * u + j * v


@subroutine(fastmath={"contract"})
def advance_narrow(packed: Floats, signals: Floats, count: int, steps: int) -> None:
    """The same for the rows x, y and z, two hidden units at a time. Three more rows hold sums."""
    xs, ys, zs, us, vs, ws = signals[0], signals[1], signals[2], signals[3], signals[4], signals[5]
    for _ in range(steps):
        for unit in range(3):
            (a, b, c, d, _, _, _), sums = _seven(packed[unit]), signals[3 + unit]
            for i in range(count):
                sums[i] = d + a * xs[i] + b * ys[i] + c * zs[i]
        for row in range(3, len(packed), 2):
            p, q = _seven(packed[row]), _seven(packed[row + 1])
            for i in range(count):
                u = max(p[3] + p[0] * xs[i] + p[1] * ys[i] + p[2] * zs[i], 0.0)
                v = max(q[3] + q[0] * xs[i] + q[1] * ys[i] + q[2] * zs[i], 0.0)
                us[i] = us[i] + p[4] * u + q[4] * v
                vs[i] = vs[i] + p[5] * u + q[5] * v
                ws[i] = ws[i] + p[6] * u + q[6] * v
        for i in range(count):
            xs[i], ys[i], zs[i] = us[i], vs[i], ws[i]


@subroutine(forceinline=True)
def _seven(row: Floats) -> tuple[float, ...]:
    return row[0], row[1], row[2], row[3], row[4], row[5], row[6]
